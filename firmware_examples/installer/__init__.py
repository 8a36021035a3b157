"""What install.sh does. It runs before edgeface is installed, so it uses only the standard library."""

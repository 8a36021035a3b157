"""Training the compact network to give a teacher's vectors. Nothing outside this package imports PyTorch."""

"""The long-running door: its configuration, sockets, outputs and main loop."""

#!/bin/sh
# Makes this board a door, or upgrades it:  sudo firmware_examples/install.sh
# --help lists the options, and docs/install.md explains them. The work is done in installer/, by the system's Python.
set -eu
here=$(cd "$(dirname "$0")" && pwd)
command -v python3 >/dev/null || { echo "error: this needs Python; run: sudo apt install python3-venv" >&2; exit 2; }
exec python3 -I -B -u -c 'import sys; sys.path[:0] = [sys.argv.pop(1)]; from installer.main import main; main()' "$here" "$@"

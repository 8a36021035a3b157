#!/usr/bin/env python3
"""The kiosk's hook: turn the event on standard input into one line in a file, for a screen to show as plain text."""

import json
import sys
from pathlib import Path

event, screen = json.load(sys.stdin), Path(sys.argv[1])
if event["event"] == "accepted":
    text = f"Welcome, {event['name']}"
else:
    text = event.get("prompt", "not_recognised").replace("_", " ").capitalize()
partial = screen.with_suffix(".partial")
partial.write_text(text + "\n", encoding="utf-8")
partial.chmod(0o640)
partial.replace(screen)

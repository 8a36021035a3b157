#!/opt/edgeface/bin/python
"""A kiosk that reads its own camera and draws its own screen.

    kiosk.py MODEL STORE CAMERA SCREEN.jpg [NAME]

With NAME it enrols that person. Otherwise it greets whoever it knows, until the camera ends.
"""

import sys
import time
from collections.abc import Callable, Iterator
from itertools import chain
from pathlib import Path

import cv2
import numpy as np

import edgeface

Frames = Iterator[tuple[np.ndarray, float]]
Show = Callable[[np.ndarray, str], None]
GREEN, WHITE = (0, 255, 0), (255, 255, 255)
EMPTY_SECONDS = 1


def camera(source: str) -> Frames:
    capture = cv2.VideoCapture(int(source) if source.isdecimal() else source)
    if not capture.isOpened():
        sys.exit("cannot open the camera")
    while (frame := capture.read()[1]) is not None:
        is_clip = Path(source).is_file()
        yield frame, capture.get(cv2.CAP_PROP_POS_MSEC) / 1000 if is_clip else time.monotonic()


def screen(path: Path) -> Show:
    """Replace this with your own display. It shows a mirror image, as people expect, and prints each new text."""
    partial, last = path.with_suffix(".partial"), None

    def show(picture: np.ndarray, text: str) -> None:
        nonlocal last
        mirrored = cv2.putText(cv2.flip(picture, 1), text, (20, 50), cv2.FONT_HERSHEY_SIMPLEX, 1.2, WHITE, 2)
        partial.touch(0o640)
        partial.write_bytes(cv2.imencode(".jpg", mirrored)[1].tobytes())
        partial.replace(path)
        if text and text != last:
            print(text, flush=True)
        last = text

    return show


def feed(guide, frames: Frames, show: Show) -> np.ndarray | None:
    """An attempt and an enrolment are fed alike. Returns the last picture."""
    picture = None
    for frame, seconds in frames:
        progress, picture = guide.feed(frame, seconds), frame.copy()
        if progress.box:
            cv2.rectangle(picture, progress.box, GREEN, 2)
            for x, y in progress.landmarks:
                cv2.circle(picture, (round(x), round(y)), 3, GREEN, -1)
        show(picture, (progress.prompt or "").replace("_", " ").capitalize())
        if progress.decision is not None:
            break
    return picture


def enrol(door: edgeface.Verifier, name: str, frames: Frames, show: Show) -> None:
    with door.begin_enrolment(name) as enrolment:
        picture = feed(enrolment, frames, show)
        show(picture, f"Enrolled {enrolment.finish().name}")


def check(door: edgeface.Verifier, frames: Frames, show: Show) -> edgeface.Decision:
    with door.begin(None, liveness="challenge") as attempt:
        picture = feed(attempt, frames, show)
        decision = attempt.finish()
    if decision.accepted:
        show(picture, f"Welcome, {decision.name}")
    elif decision.retry_after:
        show(picture, f"Come back in {decision.retry_after} s")
    else:
        show(picture, "Step away and try again")
    return decision


def greet(door: edgeface.Verifier, frames: Frames, show: Show) -> None:
    """Each visitor gets one attempt. Its result stays on the screen until the view has been empty for a while."""
    for frame, seconds in frames:
        if not has_face(door, frame):
            show(frame, "")
            continue
        check(door, chain([(frame, seconds)], frames), show)
        wait_until_empty(door, frames)


def has_face(door: edgeface.Verifier, frame: np.ndarray) -> bool:
    """A still's decision must not let anybody in, so only its box is used."""
    return door.identify(frame).box is not None


def wait_until_empty(door: edgeface.Verifier, frames: Frames) -> None:
    last_seen = None
    for frame, seconds in frames:
        if last_seen is None or has_face(door, frame):
            last_seen = seconds
        elif seconds - last_seen > EMPTY_SECONDS:
            return


if __name__ == "__main__":
    if len(sys.argv) not in (5, 6):
        sys.exit(__doc__)
    model, store, source, screen_file, *newcomer = sys.argv[1:]
    try:
        with edgeface.Verifier(model, store) as verifier:
            if newcomer:
                enrol(verifier, newcomer[0], camera(source), screen(Path(screen_file)))
            else:
                greet(verifier, camera(source), screen(Path(screen_file)))
    except (edgeface.EdgefaceError, OSError) as error:
        sys.exit(f"error: {error}")

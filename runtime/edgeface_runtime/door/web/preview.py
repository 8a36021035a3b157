"""The camera's picture with the face's box. One thread makes it for every watcher, and only while there is one."""

from __future__ import annotations

import threading
import time
from contextlib import closing
from typing import NamedTuple

import cv2

from edgeface_runtime.common.arrays import Image
from edgeface_runtime.common.errors import CameraError, describe
from edgeface_runtime.diagnostics.status import ask_door
from edgeface_runtime.door.web.desk import Desk
from edgeface_runtime.media.frames import DEADLINE_SECONDS
from edgeface_runtime.media.images import to_bgr
from edgeface_runtime.media.sharing import SharedCamera
from edgeface_runtime.vision.face import Face
from edgeface_runtime.vision.outline import outline
from edgeface_runtime.vision.tracker import Tracker

_FRAME_SECONDS, _LINGER_SECONDS = 0.1, 1.5
_LONGEST_SIDE, _QUALITY = 720, 75
#: In BGR.
_BOX_COLOUR = (150, 230, 60)


class Picture(NamedTuple):
    jpeg: bytes
    #: What the door itself is asking for.
    prompt: str | None


class Preview:
    def __init__(self, desk: Desk) -> None:
        self._desk = desk
        self._news = threading.Condition()
        #: Or why there is none.
        self._newest: Picture | str = ""
        self._wanted_until, self._is_running = 0.0, False

    def next_picture(self) -> Picture:
        with self._news:
            self._wanted_until = time.monotonic() + _LINGER_SECONDS
            if not self._is_running:
                self._is_running = True
                threading.Thread(target=self._run, name="preview", daemon=True).start()
            newest = self._newest if self._news.wait(3 * DEADLINE_SECONDS) else "the camera gives no picture"
        if isinstance(newest, str):
            raise CameraError(newest)
        return newest

    def _publish(self, newest: Picture | str) -> bool:
        """Whether to go on. Ending and telling the watchers are one step, so that none waits for a thread that left."""
        with self._news:
            self._newest = newest
            self._is_running = isinstance(newest, Picture) and time.monotonic() < self._wanted_until
            self._news.notify_all()
            return self._is_running

    def _run(self) -> None:
        try:
            tracker = Tracker(self._desk.verifier.detector)
            while self._watch(tracker):
                pass
        except Exception as error:  # Whatever it is, the watchers are told.
            self._publish(describe(error))

    def _watch(self, tracker: Tracker) -> bool:
        """True if the frames have ended, as a clip's do, and are still wanted."""
        store = self._desk.brief.store
        camera = SharedCamera.ask(store, None, guiding=False)
        if camera is None:
            raise CameraError("the door does not share its camera")
        with closing(camera):
            due = time.monotonic()
            for image, _ in camera.framing.of_frames(camera.frames()):
                jpeg = _drawn(image, tracker.update(image))
                if not self._publish(Picture(jpeg, ask_door(store).get("prompt"))):
                    return False
                due = max(due + _FRAME_SECONDS, time.monotonic())
                time.sleep(max(0.0, due - time.monotonic()))
        return True


def _drawn(image: Image, face: Face | None) -> bytes:
    scale = min(1.0, _LONGEST_SIDE / max(image.shape[:2]))
    picture = to_bgr(cv2.resize(image, None, fx=scale, fy=scale))
    if box := outline(face, scale).box:
        cv2.rectangle(picture, box, _BOX_COLOUR, 2, cv2.LINE_AA)
    return cv2.imencode(".jpg", picture, [cv2.IMWRITE_JPEG_QUALITY, _QUALITY])[1].tobytes()

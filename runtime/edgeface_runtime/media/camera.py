"""A live camera: one thread drains it and reconnects, and each consumer gets the newest frame or a timely error."""

from __future__ import annotations

import threading
import time
from collections.abc import Iterator
from contextlib import closing

import cv2

from edgeface_runtime.common.arrays import Image
from edgeface_runtime.common.errors import CameraError, CameraStartingError, EdgefaceError
from edgeface_runtime.media.exposure import Exposure
from edgeface_runtime.media.frames import DEADLINE_SECONDS, START_SECONDS, Connect, Frame, Reader
from edgeface_runtime.media.images import is_black

_FIRST_PAUSE, _LONGEST_PAUSE = 0.25, 8.0


def _repeats(image: Image, last: Image | None) -> bool:
    """A black picture can honestly repeat, at night or between infrared flashes."""
    if last is None or last.shape != image.shape or (image[::32, ::32] != last[::32, ::32]).any():
        return False
    return not is_black(image) and not cv2.norm(image, last, cv2.NORM_INF)


class Camera:
    def __init__(
        self,
        connect: Connect,
        label: str,
        deadline: float = DEADLINE_SECONDS,
        identity: str | None = None,
        patient: bool = True,
    ) -> None:
        """A door has other work, so it is not `patient`: it is told that the camera is starting, and does not wait."""
        self._connect, self._label, self._deadline, self._patient = connect, label, deadline, patient
        self.identity = identity
        self._reader: Reader | None = None
        self._news = threading.Condition()
        self._frame: Frame | None = None
        #: Why the last connection ended, until a new one gives a frame.
        self._fault: str | None = None
        self._frozen = False
        self._opened_at = time.monotonic()
        self._closed = threading.Event()
        self._thread = threading.Thread(target=self._run, name="camera", daemon=True)
        self._thread.start()

    @property
    def _starting(self) -> bool:
        """A reader that gets no first frame gives up by itself, and says why. This only bounds the wait for that."""
        in_time = time.monotonic() < self._opened_at + START_SECONDS + DEADLINE_SECONDS
        return in_time and not (self._frame or self._fault or self._frozen)

    def frames(self) -> Iterator[Frame]:
        """Only frames whose read began after this call count, so nothing queued before a request is judged."""
        return self._after(time.monotonic())

    def _after(self, moment: float) -> Iterator[Frame]:
        while True:
            frame = self._next(moment)
            moment = frame.time
            yield frame

    def _next(self, moment: float) -> Frame:
        with self._news:
            while True:
                self._news.wait_for(lambda: self._fault or (self._frame and self._frame.time > moment), self._deadline)
                if self._frame and self._frame.time > moment:
                    return self._frame
                if not self._starting:
                    silence = "the picture is frozen" if self._frozen else f"no frame came for {self._deadline:g} s"
                    raise CameraError(f"{self._label}: {self._fault or silence}")
                if not self._patient:
                    raise CameraStartingError(f"{self._label}: the camera is still starting")

    def _run(self) -> None:
        pause = _FIRST_PAUSE
        while not self._closed.is_set():
            connected = time.monotonic()
            try:
                with closing(self._connect()) as reader:
                    self._reader = reader
                    self._drain(reader)
            except Exception as error:  # This thread must outlive whatever a driver raises.
                cause = str(error) if isinstance(error, EdgefaceError) else f"it failed ({type(error).__name__})"
                with self._news:
                    self._frame, self._fault = None, cause
                    self._news.notify_all()
            if time.monotonic() - connected > 2 * self._deadline:
                pause = _FIRST_PAUSE
            self._closed.wait(pause)
            pause = min(2 * pause, _LONGEST_PAUSE)

    def _drain(self, reader: Reader) -> None:
        last, changed, exposure = None, time.monotonic(), Exposure()
        while not self._closed.is_set():
            began = time.monotonic()
            image = reader.read()
            if last is None and reader.start_seconds > DEADLINE_SECONDS:
                began = time.monotonic()  # Nothing was queued before the first frame, and the wait is not its age.
            self._frozen = _repeats(image, last)
            if not self._frozen:
                last, changed = image, time.monotonic()
                self._publish(Frame(image, began), exposure)
            elif time.monotonic() - changed > self._deadline:
                raise CameraError("the picture is frozen")

    def _publish(self, frame: Frame, exposure: Exposure) -> None:
        exposure.see(frame)
        if exposure.settled:
            with self._news:
                self._frame, self._fault = frame, None
                self._news.notify_all()

    def close(self) -> None:
        self._closed.set()
        if self._reader:
            self._reader.interrupt()
        # Leaving Python while this thread is inside OpenCV can abort the process, so wait out a blocked read.
        self._thread.join(START_SECONDS)

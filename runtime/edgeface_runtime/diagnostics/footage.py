"""What `doctor` looks at: a still, or a moment of a camera or clip."""

from __future__ import annotations

from itertools import islice, takewhile
from typing import NamedTuple

from edgeface_runtime.common.arrays import Image
from edgeface_runtime.common.errors import CameraError
from edgeface_runtime.common.files import PathLike
from edgeface_runtime.media.camera_pool import CameraPool
from edgeface_runtime.media.frames import Frame
from edgeface_runtime.media.images import mean_level, read_image
from edgeface_runtime.media.setup import CameraSetup, Framing
from edgeface_runtime.media.sources import is_still

#: The camera is watched for at most so many frames and seconds.
_FRAMES, _SECONDS = 30, 2.0


class Footage(NamedTuple):
    frames: list[Frame]
    #: What has been done to them.
    framing: Framing
    camera: str | None

    @property
    def is_still(self) -> bool:
        return len(self.frames) == 1

    @property
    def rate(self) -> float:
        return (len(self.frames) - 1) / (self.frames[-1].time - self.frames[0].time)

    @property
    def brightest(self) -> Image:
        return max((frame.image for frame in self.frames), key=mean_level)


def look(source: PathLike | None, setup: CameraSetup, store_path: PathLike) -> Footage:
    if source is not None and is_still(source):
        setup.refuse_still(source)
        return Footage([Frame(read_image(source), 0)], setup.framing, None)
    with CameraPool(store_path).open(source, setup, guiding=False) as camera:
        stream = camera.frames()
        first = next(stream)
        frames = [first, *takewhile(lambda frame: frame.time - first.time <= _SECONDS, islice(stream, _FRAMES - 1))]
    if len(frames) < 2:
        raise CameraError(f"fewer than two frames came in {_SECONDS:g} s")
    return Footage(frames, camera.framing, camera.identity)

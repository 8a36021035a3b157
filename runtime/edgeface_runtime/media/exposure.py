"""A camera that has just been opened needs a moment to find its exposure."""

from __future__ import annotations

from itertools import pairwise

from edgeface_runtime.media.frames import Frame
from edgeface_runtime.media.images import is_dim, mean_level

#: It has settled once the picture's level has stayed within this share for so many seconds, and is not dim.
_STEADY_SHARE, _STEADY_SECONDS = 0.04, 0.25
#: A scene that flickers or stays dark is passed on after so many seconds all the same.
_LONGEST_SECONDS = 2.5


class Exposure:
    def __init__(self) -> None:
        self.settled = False
        self._times: list[float] = []
        self._levels: list[float] = []
        self._lit_at = -1

    def see(self, frame: Frame) -> None:
        if self.settled:
            return
        self._times.append(frame.time)
        self._levels.append(mean_level(frame.image))
        if not is_dim(frame.image):
            self._lit_at = len(self._times)
        self.settled = frame.time - self._times[0] > _LONGEST_SECONDS or self._is_steady()

    def _is_steady(self) -> bool:
        """Of each two frames the brighter counts, since an infrared camera lights only every other one."""
        older = sum(time <= self._times[-1] - _STEADY_SECONDS for time in self._times)
        levels = [max(pair) for pair in pairwise(self._levels[max(older - 2, 0) :])]
        is_lit = self._lit_at >= len(self._times) - 1
        return older > 0 and len(levels) > 1 and is_lit and max(levels) - min(levels) <= _STEADY_SHARE * max(levels)

"""The head turn that a flat photo cannot make."""

from __future__ import annotations

from bisect import insort
from collections.abc import Iterable
from statistics import fmean

#: How far the nose must travel sideways, in eye distances, and the largest step that still counts as one movement.
TURN, _STEP = 0.24, 0.15
#: The finder misplaces the nose of a steeply tilted photo. A head turns far enough before it is squeezed by this much.
SQUEEZE = 0.14
_MOST = 600


class Sweep:
    """The sideways positions that one face was seen in."""

    def __init__(self, yaws: Iterable[float] = ()) -> None:
        self._yaws = sorted(yaws)

    def add(self, yaw: float) -> None:
        if len(self._yaws) == _MOST:
            del self._yaws[1::2]
        insort(self._yaws, yaw)

    def widened_by(self, yaw: float) -> bool:
        return len(self._yaws) < 3 or not self._yaws[1] - 0.03 <= yaw <= self._yaws[-2] + 0.03

    @property
    def turned(self) -> bool:
        """Each end is a mean of two frames, so one bad landmark is no turn. There is no gap, so two photos are none."""
        yaws, start = self._yaws, 0
        for end in range(1, len(yaws)):
            if yaws[end] - yaws[end - 1] > _STEP:
                start = end
            elif end - start >= 3 and fmean(yaws[end - 1 : end + 1]) - fmean(yaws[start : start + 2]) >= TURN:
                return True
        return False

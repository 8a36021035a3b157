"""The head turn that a flat photo cannot make."""

from __future__ import annotations

from bisect import insort
from collections.abc import Iterable

#: How far the nose must travel sideways, in eye distances, and the largest step that still counts as one movement.
TURN, _STEP = 0.22, 0.15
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
        """Each end needs two frames, so that one bad landmark is no turn; and no gap, so that two photos are none."""
        yaws, start = self._yaws, 0
        for end in range(1, len(yaws)):
            if yaws[end] - yaws[end - 1] > _STEP:
                start = end
            elif end - start >= 3 and yaws[end - 1] - yaws[start + 1] >= TURN:
                return True
        return False

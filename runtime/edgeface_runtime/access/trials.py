"""Gathering good frames of one face into a trial, which is one comparison with the gallery."""

from __future__ import annotations

from msgspec import Struct

from edgeface_runtime.access.continuity import Continuity
from edgeface_runtime.matching.probe import Probe
from edgeface_runtime.vision.face import Face
from edgeface_runtime.vision.quality import Fault, Quality

#: A trial judges this many frames, so that one lucky or unlucky frame does not decide.
_JUDGED_FRAMES = 3
#: They are the best of at most so many, which span at least so many seconds and are no older than the last figure.
_MOST_FRAMES, _SHORTEST_SPAN, _OLDEST = 7, 0.15, 1.5


class GoodFrame(Struct, frozen=True):
    time: float
    quality: Quality
    probe: Probe

    @property
    def fault_for_trial(self) -> Fault | None:
        return self.quality.live_fault or (None if self.probe.is_clear else Fault.UNCLEAR)


class Trial(Struct, frozen=True):
    probe: Probe
    #: The faces that it judges.
    judged: list[Face]


class Gathering:
    def __init__(self, continuity: Continuity) -> None:
        self._continuity = continuity
        self._frames: list[GoodFrame] = []

    def clear(self) -> None:
        self._frames = []

    def add(self, newest: GoodFrame) -> Trial | None:
        """Returns a trial once there are enough frames, and starts afresh."""
        recent = [frame for frame in self._frames[1 - _MOST_FRAMES :] if newest.time - frame.time <= _OLDEST]
        earlier = [frame for frame in recent if self._continuity.agree(frame.probe, newest.probe)]
        self._frames = frames = [*earlier, newest]
        long_enough = newest.time - frames[0].time >= _SHORTEST_SPAN or len(frames) == _MOST_FRAMES
        if len(frames) < _JUDGED_FRAMES or not long_enough:
            return None

        self.clear()
        best = sorted(frames, key=lambda frame: -frame.quality.merit)[:_JUDGED_FRAMES]
        return Trial(Probe.of_frames([frame.probe for frame in best]), [frame.probe.face for frame in best])

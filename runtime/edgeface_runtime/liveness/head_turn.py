"""The head turn, which a flat photo cannot make."""

from __future__ import annotations

import math
from bisect import insort
from collections.abc import Sequence
from statistics import fmean, median
from typing import NamedTuple

from edgeface_runtime.liveness.check import LivenessCheck
from edgeface_runtime.liveness.prompts import TURN_HEAD
from edgeface_runtime.vision.face import Face

#: A step counts as one movement up to this size, so that two photos are no turn.
_USUAL_STEP = 0.15
#: At a slow camera a step may be as large as a quick head makes it, but never this share of the whole turn.
_LARGEST_SHARE = 0.7
#: Each end of a turn is the mean of this many frames, so that one bad landmark is none.
_END_FRAMES = 2
#: The detector misplaces the nose of a tilted photo, so a face may be only this much wider.
_WIDER = 0.14
#: A head narrows too, but only as its nose moves aside: by this times the square of that, and up to the most.
_SQUEEZE_BY_TURN, _MOST_SQUEEZE = 3.0, 0.3
#: An offset that lies less than this beyond the ends is within the landmarks' noise.
_NOISE = 0.03
_MOST_OFFSETS = 600


class Limits(NamedTuple):
    #: How far the nose must travel sideways, in eye distances. The landmarks' noise on a waved photo stays below this.
    least_turn: float
    #: A quick head's speed, in eye distances a second.
    quick: float
    #: How much narrower a face may get while its nose stays in place.
    narrower: float


_PLAIN = Limits(least_turn=0.24, quick=1.6, narrower=0.05)


class Sweep:
    """The offsets at which one face's nose was seen."""

    def __init__(self, limits: Limits = _PLAIN) -> None:
        self._limits = limits
        self._offsets: list[float] = []
        self._last_time = -math.inf
        self._frame_seconds = math.inf

    def add(self, offset: float, time: float) -> None:
        if len(self._offsets) == _MOST_OFFSETS:
            del self._offsets[1::2]
        insort(self._offsets, offset)
        self._frame_seconds = min(self._frame_seconds, time - self._last_time)
        self._last_time = time

    def widened_by(self, offset: float) -> bool:
        if len(self._offsets) <= _END_FRAMES:
            return True
        low, high = self._offsets[_END_FRAMES - 1], self._offsets[-_END_FRAMES]
        return not low - _NOISE <= offset <= high + _NOISE

    @property
    def is_turn(self) -> bool:
        """Whether some run of offsets with no gap in it spans a turn."""
        offsets, start, widest_step = self._offsets, 0, 0.0
        gap = max(_USUAL_STEP, self._limits.quick * self._frame_seconds)
        for end in range(2, len(offsets) + 1):
            step = offsets[end - 1] - offsets[end - 2]
            widest_step = max(widest_step, step)
            if step > gap:
                start, widest_step = end - 1, 0.0
            elif end - start >= 2 * _END_FRAMES:
                span = fmean(offsets[end - _END_FRAMES : end]) - fmean(offsets[start : start + _END_FRAMES])
                if span >= max(self._limits.least_turn, widest_step / _LARGEST_SHARE):
                    return True
        return False


class HeadTurn(LivenessCheck):
    failure_reason = "no_head_turn"
    prompt = TURN_HEAD
    looks_back = True
    passed = False

    def __init__(self, matched: Sequence[Face], mirrored: bool, limits: Limits = _PLAIN) -> None:
        self._limits, self._sweep = limits, Sweep(limits)
        self._offset = median(face.nose_offset for face in matched)
        self._proportion = median(face.proportion for face in matched)

    def lose_track(self) -> None:
        self._sweep = Sweep(self._limits)

    def needs(self, face: Face) -> bool:
        return not self.passed and self._is_in_shape(face) and self._sweep.widened_by(face.nose_offset)

    def observe(self, face: Face, time: float) -> None:
        if not self.passed and self._is_in_shape(face):
            self._sweep.add(face.nose_offset, time)
            self.passed = self._sweep.is_turn

    def _is_in_shape(self, face: Face) -> bool:
        squeeze = min(self._limits.narrower + _SQUEEZE_BY_TURN * (face.nose_offset - self._offset) ** 2, _MOST_SQUEEZE)
        return 1 - squeeze < face.proportion / self._proportion < 1 + max(_WIDER, squeeze)

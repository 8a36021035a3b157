"""The challenge: turns to a side and at a moment that the door picks, which a recording cannot know.

A recording has the right side at one cue in two, and the right moment at no more than 1.4 in 3.2, which is the time
for a reaction over the longest wait. It therefore passes two cues less than once in twenty, however it was cut.
"""

from __future__ import annotations

import math
import secrets
from collections.abc import Sequence

from edgeface_runtime.liveness.check import LivenessCheck
from edgeface_runtime.liveness.head_turn import HeadTurn, Limits
from edgeface_runtime.liveness.prompts import LOOK_AT_CAMERA, TURN_LEFT, TURN_RIGHT
from edgeface_runtime.vision.face import Face
from edgeface_runtime.vision.quality import FRONTAL

_CUES = 2
#: A head rests once it has faced the camera, and its nose has stayed within this many eye distances, for so long.
_STILL, _REST_SECONDS = 0.06, 0.3
#: The cue comes at most so many seconds after that.
_LONGEST_WAIT = 3.2
#: A turn has begun when the nose is this far from where it rested, and from the middle.
_BEGUN = 0.13
#: It must begin between these seconds after the cue.
_SOONEST, _LATEST = 0.25, 1.65
#: A wide, quick turn leaves few frames that can be recognised, so the way back counts too. So many seconds after the
#: turn began the person is called back, and by so many it must have been seen.
_CALLED_BACK, _DONE_BY = 1.0, 3.5
#: More lenient than for a plain turn, which may add up two sides and is in no hurry. A photo would have to get this far
#: to one side, twice, and on cue.
_LIMITS = Limits(least_turn=0.18, quick=2.8, narrower=0.12)
_CHANCE = secrets.SystemRandom()


class _Round:
    """One cue: the head rests, waits, and turns."""

    def __init__(self, matched: Sequence[Face], mirrored: bool, earlier: _Round | None) -> None:
        self._earlier = earlier
        self._cue, self._wait = _CHANCE.choice((TURN_LEFT, TURN_RIGHT)), _CHANCE.uniform(0, _LONGEST_WAIT)
        #: A person's left is at the right of a plain camera's picture, where offsets are positive.
        self._side = 1 if (self._cue == TURN_LEFT) != mirrored else -1
        self.turn = HeadTurn(matched, mirrored, _LIMITS)
        self.failed = self._answered = False
        self.prompt = LOOK_AT_CAMERA
        self._rest, self._rest_since = math.inf, 0.0
        self._due = self._cued_at = self._begun_at = math.inf

    @property
    def is_under_way(self) -> bool:
        return self._due < math.inf

    @property
    def begun(self) -> bool:
        return self._begun_at < math.inf

    def watch(self, face: Face | None, time: float) -> None:
        if not self.is_under_way:
            if face:
                self._await_rest(face, time)
            return
        if time >= self._due:
            self._cued_at = min(self._cued_at, time)
        side = self._side_of(face) if face else 0
        since_cue, since_begun = time - self._cued_at, time - self._begun_at
        too_early = side != 0 and since_cue < _SOONEST
        too_late = since_begun > _DONE_BY if self.begun else since_cue > _LATEST
        self.failed |= too_early or too_late or side == -self._side
        if side == self._side:
            self._begun_at = min(self._begun_at, time)
        self.prompt = self._cue if since_cue >= 0 and since_begun < _CALLED_BACK else LOOK_AT_CAMERA

    def is_completed_by(self, face: Face, time: float) -> bool:
        """For a frame of the recognised person. Anybody's can fail a round, but only theirs can answer the cue."""
        if self.is_under_way:
            self.turn.observe(face, time)
            self._answered |= time >= self._begun_at and self._side_of(face) == self._side
        return self._answered and self.turn.passed

    def _await_rest(self, face: Face, time: float) -> None:
        holds_last_turn = self._earlier and self._earlier._side_of(face)
        if abs(face.yaw) > FRONTAL or holds_last_turn:
            self._rest = math.inf
        elif abs(face.nose_offset - self._rest) > _STILL:
            self._rest, self._rest_since = face.nose_offset, time
        elif time - self._rest_since >= _REST_SECONDS:
            self._due = time + self._wait

    def _side_of(self, face: Face) -> int:
        """0 while it has not turned. Straightening up to face the camera is no turn."""
        if face.nose_offset > max(self._rest, 0) + _BEGUN:
            return 1
        return -1 if face.nose_offset < min(self._rest, 0) - _BEGUN else 0


class Challenge(LivenessCheck):
    failure_reason = "challenge_failed"
    extra_seconds = _CUES * (_LONGEST_WAIT + _LATEST)

    def __init__(self, matched: Sequence[Face], mirrored: bool) -> None:
        self._rounds = [_Round(matched, mirrored, None)]
        while len(self._rounds) < _CUES:
            self._rounds.append(_Round(matched, mirrored, self._rounds[-1]))

    @property
    def passed(self) -> bool:
        return not self._rounds

    @property
    def prompt(self) -> str:
        return self._rounds[0].prompt

    def watch(self, face: Face | None, time: float) -> None:
        if self._rounds:
            self._rounds[0].watch(face, time)
            self.failed = self._rounds[0].failed

    def lose_track(self) -> None:
        if self._rounds:
            self._rounds[0].turn.lose_track()

    def needs(self, face: Face) -> bool:
        return not self.passed and self._rounds[0].begun and self._rounds[0].turn.needs(face)

    def observe(self, face: Face, time: float) -> None:
        if self._rounds and self._rounds[0].is_completed_by(face, time):
            del self._rounds[0]

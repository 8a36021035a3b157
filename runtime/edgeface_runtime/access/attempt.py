"""One live attempt: recognise the face, see that same face pass the liveness check, and see it again from the front.

    GATHERING --a trial matches--> CHECKING_LIVENESS --passed, frontal, nearest--> DECIDED
           |                           |
           +--the last trial fails-----+--the check fails------------------------> DECIDED

A match is kept when the face nods or is lost. Every later frame must show that same person to count, and a face that
is found again must first match their template once more.
The time-out, or `finish`, ends any state with a rejection. No lock is held between frames.
"""

from __future__ import annotations

import math
from collections import Counter, deque
from collections.abc import Iterable
from dataclasses import replace
from enum import Enum, auto
from typing import NamedTuple

from msgspec import Struct

from edgeface_runtime.access.continuity import Continuity, Link
from edgeface_runtime.access.record import AttemptRecord, Occasion
from edgeface_runtime.access.trials import Gathering, GoodFrame, Trial
from edgeface_runtime.common.validation import require
from edgeface_runtime.liveness.check import LivenessCheck
from edgeface_runtime.liveness.choices import check_named
from edgeface_runtime.liveness.prompts import CUES, LOOK_AT_CAMERA, REMEDIES, OnPrompt, Prompter
from edgeface_runtime.matching.decision import Decision
from edgeface_runtime.matching.matcher import Matcher
from edgeface_runtime.matching.probe import Probe
from edgeface_runtime.media.frames import Frame, check_timeout
from edgeface_runtime.store.store import Store
from edgeface_runtime.vision.face import Face
from edgeface_runtime.vision.outline import outline
from edgeface_runtime.vision.quality import Fault, Quality
from edgeface_runtime.vision.tracker import Sighting, Tracker, View

#: An attempt has at most this many trials, each at that share of the false-accept rate, so waiting gains nothing.
MOST_TRIALS = 3
DEFAULT_TIMEOUT = 10.0
#: The seconds after a failed trial in which frames are passed over, so that the next trial sees something new.
_PAUSE = 0.4
#: Frames of a face that has yet to match are held back for at most so many seconds and frames.
MEMORY_SECONDS, MEMORY_FRAMES = 3.0, 90
#: The prompt stays as it is while the face has been missing for fewer seconds than this.
_FLICKER = 0.25
#: A frame that the check does not need is recognised only after so many seconds, or once the nose has moved this far.
_GLANCE, _UNTURNED = 0.25, 0.05


class State(Enum):
    GATHERING = auto()
    CHECKING_LIVENESS = auto()
    DECIDED = auto()


class AttemptOptions(Struct, frozen=True):
    liveness: bool | str = True
    timeout: float = DEFAULT_TIMEOUT
    on_prompt: OnPrompt | None = None
    #: Whether the camera swaps left and right.
    mirrored: bool = False

    def __post_init__(self) -> None:
        check_named(self.liveness)
        check_timeout(self.timeout)
        require(isinstance(self.mirrored, bool), "mirrored", "must be True or False")


class Step(NamedTuple):
    """Where an attempt stands after a frame."""

    state: State
    face: Face | None
    #: What the person should do now, if anything.
    prompt: str | None
    decision: Decision | None


class _Match(NamedTuple):
    """A trial that matched. Everything after it must show the same person."""

    probe: Probe
    decision: Decision
    check: LivenessCheck


class Attempt:
    """Use it in a `with` block: an attempt that is left before its decision still counts towards the lockout."""

    def __init__(
        self,
        matcher: Matcher,
        store: Store,
        tracker: Tracker,
        name: str | None,
        occasion: Occasion,
        options: AttemptOptions,
    ) -> None:
        """None for `name` identifies."""
        self._matcher, self._tracker, self._camera, self._options = matcher, tracker, occasion.camera, options
        self._name = matcher.claim(name)
        self._record = AttemptRecord(store, self._name, occasion)
        self._check_kind = check_named(options.liveness)
        self._prompter = Prompter(options.on_prompt)
        self._continuity = Continuity(matcher.model, matcher.thresholds())
        self._gathering = Gathering(self._continuity)

        self._start: float | None = None
        self._paused_until = -math.inf
        self._track: int | None = None
        self._face_seen_at = -math.inf
        self._held_back: deque[GoodFrame] = deque(maxlen=MEMORY_FRAMES)
        self._trials = self._failed_rechecks = 0
        #: Whether the face has been followed without a break since it last matched.
        self._is_followed = False
        self._match: _Match | None = None
        self._last_shown: GoodFrame | None = None
        self._prompt: str | None = None
        #: What the rejection will rest on: the last trial, or else why no frame would do.
        self._last_trial: Decision | None = None
        self._last_fault = Fault.NO_FACE
        self._faults: Counter[Fault] = Counter()
        self.judged_face: Face | None = None

        self.decision: Decision | None = None
        if (outcome := self._record.at_once()) is not None:
            self._conclude(outcome)

    def __enter__(self) -> Attempt:
        return self

    def __exit__(self, *exception: object) -> None:
        if self.decision is None:
            self.decision = self._rejection()
            self._record.abandon(self.decision, self._matched)

    @property
    def state(self) -> State:
        if self.decision is not None:
            return State.DECIDED
        return State.CHECKING_LIVENESS if self._match else State.GATHERING

    @property
    def _matched(self) -> str | None:
        return self._match.decision.name if self._match else None

    @property
    def view(self) -> View | None:
        """The frame that was last judged, or else seen."""
        return View(self.judged_face.frame, self.judged_face) if self.judged_face else self._tracker.view

    def feed(self, frame: Frame) -> Step:
        return self.observe(self._tracker.see(frame))

    def observe(self, sighting: Sighting) -> Step:
        """`feed`, for a frame that this attempt's tracker has already seen."""
        if self.decision is None:
            outcome = self._rejection() if self._is_over(sighting.time) else self._step(sighting)
            if outcome is None:
                is_cue = self._prompt not in REMEDIES.values()
                self._prompter.offer(self._prompt, sighting.time, at_once=is_cue)
            else:
                self._conclude(outcome)
        return Step(self.state, sighting.face, self._prompt, self.decision)

    def catch_up(self, earlier: Iterable[Sighting]) -> None:
        """Take in what the tracker saw before the attempt began, unless the liveness check would be too late for it."""
        if self._check_kind.looks_back:
            for sighting in earlier:
                self.observe(sighting)

    def run(self, frames: Iterable[Frame]) -> Decision:
        """Feed frames until there is a decision, or they end."""
        if self.decision is None:
            for frame in frames:
                if self.feed(frame).state is State.DECIDED:
                    break
        return self.finish()

    def finish(self) -> Decision:
        """The decision, or the rejection that the time-out would give."""
        return self._conclude(self._rejection()) if self.decision is None else self.decision

    def _conclude(self, outcome: Decision) -> Decision:
        self._prompt = None
        # If the store cannot take the outcome, this stands. That is not the person's failure, and is not counted.
        self.decision = self._rejection()
        for commonest, _ in self._faults.most_common(1):
            outcome = replace(outcome, quality=commonest.value)
        self.decision = self._record.settle(outcome, self._matched)
        return self.decision

    def _is_over(self, time: float) -> bool:
        if self._start is None:
            self._start = time
        extra = self._match.check.extra_seconds if self._match else 0
        return time > self._start + self._options.timeout + extra

    def _step(self, sighting: Sighting) -> Decision | None:
        face, track, time = sighting
        if track != self._track:
            self._track = track
            self._lose_track()
        if self._match:
            self._match.check.watch(face, time)
            if self._match.check.failed:
                return self._rejection()
        if not face:
            if time - self._face_seen_at > _FLICKER:
                self._ask_to_mend(Fault.NO_FACE)
            return None

        self._face_seen_at = time
        frame = GoodFrame(time, Quality.of(face), Probe(self._matcher.model, face))
        fault = frame.quality.fault if self._match else frame.fault_for_trial  # After the match a turn is no fault.
        if fault:
            self._faults[fault] += 1
        if self._match:
            return self._check_liveness(frame, self._match)
        self._ask_to_mend(fault)
        self._last_fault = fault or self._last_fault
        outcome = None if fault else self._gather(frame)
        if self._check_kind.looks_back and not (self._match or frame.quality.fault):
            self._hold_back(frame)
        return outcome

    def _hold_back(self, frame: GoodFrame) -> None:
        self._held_back.append(GoodFrame(frame.time, frame.quality, frame.probe.without_frame()))

    def _lose_track(self) -> None:
        self._is_followed = False
        self._gathering.clear()
        self._held_back.clear()
        self._continuity.lose_track()
        if self._match:
            self._match.check.lose_track()

    def _ask_to_mend(self, fault: Fault | None) -> None:
        """A cue stands whatever the frame is like, and so does a turn that blurs it."""
        check = self._match.check if self._match else None
        asked = check.prompt if check and not check.passed else None
        if asked in CUES or (asked and fault is Fault.BLURRED):
            self._prompt = asked
        else:
            self._prompt = REMEDIES[fault] if fault else None

    def _gather(self, frame: GoodFrame) -> Decision | None:
        ready = frame.time >= self._paused_until and self._trials < MOST_TRIALS
        trial = self._gathering.add(frame) if ready else None
        if trial is None:
            return None
        decision = self._judge(trial)
        if decision.accepted and not (self._match and self._match.decision.name == decision.name):
            self._match = self._match_of(trial, decision, frame.time)
            return self._check_liveness(frame, self._match)
        self._paused_until = frame.time + _PAUSE
        hopeless = self._trials == MOST_TRIALS or decision.reason == "not_calibrated"
        return self._rejection() if hopeless and not self._match else None

    def _judge(self, trial: Trial) -> Decision:
        self._trials += 1
        if not self._match:
            self.judged_face = trial.probe.face
        decision = self._matcher.decide(trial.probe, self._name, self._camera, MOST_TRIALS)
        self._last_trial = decision.at(outline(trial.probe.face))
        return self._last_trial

    def _match_of(self, trial: Trial, decision: Decision, time: float) -> _Match:
        self.judged_face = trial.probe.face
        match = _Match(trial.probe, decision, self._check_kind(trial.judged, self._options.mirrored))
        self._follow(match, time)
        return match

    def _follow(self, match: _Match, time: float) -> None:
        """The face has just matched, so the frames that were held back count too."""
        self._is_followed = True
        for earlier in self._held_back:
            if time - earlier.time <= MEMORY_SECONDS and not match.check.passed:
                self._show(earlier, match, closing=False)
        self._held_back.clear()

    def _recheck(self, frame: GoodFrame, match: _Match) -> None:
        """Whoever took the place of a photo gets no more chances here than an attempt has trials."""
        if frame.fault_for_trial or frame.time < self._paused_until or self._failed_rechecks == MOST_TRIALS:
            return
        if self._matches(frame.probe, match):
            self._follow(match, frame.time)
        else:
            self._failed_rechecks += 1
            self._paused_until = frame.time + _PAUSE

    def _show(self, frame: GoodFrame, match: _Match, closing: bool) -> Link:
        """To the check, if it is of the recognised person."""
        face, frontal = frame.probe.face, not frame.quality.live_fault
        needed = frontal if closing else match.check.needs(face)
        if not needed and (closing or self._adds_nothing(frame)):
            return Link.UNSURE
        self._last_shown = frame
        link = self._continuity.link(frame.probe, match.probe, frontal=frontal, needed=needed)
        if link is Link.SAME:
            match.check.observe(face, frame.time)
        return link

    def _adds_nothing(self, frame: GoodFrame) -> bool:
        """Whether a frame is so like the last one shown that it is not worth recognising."""
        last = self._last_shown
        if last is None or abs(frame.time - last.time) > _GLANCE:
            return False
        return abs(frame.probe.face.nose_offset - last.probe.face.nose_offset) < _UNTURNED

    def _check_liveness(self, frame: GoodFrame, match: _Match) -> Decision | None:
        if frame.quality.fault:
            self._ask_to_mend(frame.quality.fault)
            return None
        if not self._is_followed:
            self._recheck(frame, match)
        if not self._is_followed:
            self._hold_back(frame)
            self._prompt = LOOK_AT_CAMERA if match.check.passed else match.check.prompt
            return self._try_next_person(frame) if self._failed_rechecks == MOST_TRIALS else None

        passed = match.check.passed  # The frame that completes the check cannot also close the attempt.
        link = self._show(frame, match, closing=passed)
        self._prompt = LOOK_AT_CAMERA if match.check.passed else match.check.prompt
        if link is Link.OTHER:
            return self._try_next_person(frame)
        if not passed or link is not Link.SAME or frame.quality.live_fault:
            return None
        if not frame.probe.is_clear:
            self._prompt = REMEDIES[Fault.UNCLEAR]
            return None
        return self._close(frame, match)

    def _try_next_person(self, frame: GoodFrame) -> Decision | None:
        return self._gather(frame) if self._name is None and not frame.fault_for_trial else None

    def _close(self, frame: GoodFrame, match: _Match) -> Decision | None:
        closing = frame.probe
        if not (self._tracker.is_nearest(closing.face) and self._continuity.confirms(closing, match.probe)):
            return None
        if not self._matches(match.probe, match):  # The person may have been removed or replaced since the trial.
            return replace(self._rejection(), reason="mismatch", liveness=match.check.when_unchecked)
        return replace(match.decision, liveness=match.check.when_passed).at(outline(closing.face))

    def _matches(self, probe: Probe, match: _Match) -> bool:
        again = self._matcher.decide(probe, self._name, self._camera, MOST_TRIALS)
        return again.accepted and again.name == match.decision.name

    def _rejection(self) -> Decision:
        """For when the trials, the time or the frames have run out."""
        check = self._check_kind
        last = self._match.decision if self._match else self._last_trial
        if last is None:
            return replace(Decision.unusable(self._name, self._last_fault), liveness=check.when_unchecked)
        if not last.accepted:
            return replace(last, liveness=check.when_unchecked)
        return replace(last, accepted=False, name=self._name, reason=check.failure_reason, liveness=check.when_failed)

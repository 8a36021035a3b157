"""One live attempt: recognise the face, see that same face pass the liveness check, and see it again from the front.

    GATHERING --a trial matches--> CHECKING_LIVENESS --passed, frontal, nearest--> DECIDED
        ^  |                           |
        |  +--the last trial fails-----|--------------------------------------> DECIDED
        +------another face------------+

The time-out, or `finish`, ends any state with a rejection. No lock is held between frames.
"""

from __future__ import annotations

import math
from collections.abc import Iterable
from dataclasses import replace
from enum import Enum, auto
from typing import NamedTuple

from msgspec import Struct

from edgeface_runtime.access.continuity import Continuity, Link
from edgeface_runtime.access.record import AttemptRecord, Occasion
from edgeface_runtime.access.trials import Gathering, GoodFrame, Trial
from edgeface_runtime.liveness.check import LivenessCheck
from edgeface_runtime.liveness.choices import check_named
from edgeface_runtime.liveness.prompts import LOOK_AT_CAMERA, REMEDIES, OnPrompt, Prompter
from edgeface_runtime.matching.decision import Decision
from edgeface_runtime.matching.matcher import Matcher
from edgeface_runtime.matching.probe import Probe
from edgeface_runtime.media.frames import Frame, check_timeout
from edgeface_runtime.store.store import Store
from edgeface_runtime.vision.face import Face
from edgeface_runtime.vision.quality import Fault, Quality
from edgeface_runtime.vision.tracker import Sighting, Tracker, View

#: An attempt has at most this many trials, each at that share of the false-accept rate, so waiting gains nothing.
MOST_TRIALS = 3
DEFAULT_TIMEOUT = 10.0
#: The seconds after a failed trial in which frames are passed over, so that the next trial sees something new.
_PAUSE = 0.4


class State(Enum):
    GATHERING = auto()
    CHECKING_LIVENESS = auto()
    DECIDED = auto()


class AttemptOptions(Struct, frozen=True):
    liveness: bool | str = True
    timeout: float = DEFAULT_TIMEOUT
    on_prompt: OnPrompt | None = None

    def __post_init__(self) -> None:
        check_named(self.liveness)
        check_timeout(self.timeout)


class Progress(NamedTuple):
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
        self._matcher, self._tracker, self._camera, self._timeout = matcher, tracker, occasion.camera, options.timeout
        self._name = matcher.claim(name)
        self._record = AttemptRecord(store, self._name, occasion)
        self._check_kind = check_named(options.liveness)
        self._prompter = Prompter(options.on_prompt)
        self._continuity = Continuity(matcher.model, matcher.thresholds())
        self._gathering = Gathering(self._continuity)

        self._deadline: float | None = None
        self._paused_until = -math.inf
        self._track: int | None = None
        self._trials = 0
        self._match: _Match | None = None
        self._prompt: str | None = None
        #: What the rejection will rest on: the last trial, or else why no frame would do.
        self._last_trial: Decision | None = None
        self._last_fault = Fault.NO_FACE
        self._judged_face: Face | None = None

        self.decision: Decision | None = None
        if (refusal := self._record.refusal()) is not None:
            self._conclude(refusal)

    def __enter__(self) -> Attempt:
        return self

    def __exit__(self, *exception: object) -> None:
        if self.decision is None:
            self.decision = self._rejection()
            self._record.abandon(self.decision)

    @property
    def state(self) -> State:
        if self.decision is not None:
            return State.DECIDED
        return State.CHECKING_LIVENESS if self._match else State.GATHERING

    @property
    def view(self) -> View | None:
        """The frame that was last judged, or else seen."""
        return View(self._judged_face.frame, self._judged_face) if self._judged_face else self._tracker.view

    def feed(self, frame: Frame) -> Progress:
        return self.observe(self._tracker.see(frame))

    def observe(self, sighting: Sighting) -> Progress:
        """`feed`, for a frame that this attempt's tracker has already seen."""
        if self.decision is None:
            if self._deadline is None:
                self._deadline = sighting.time + self._timeout
            outcome = self._rejection() if sighting.time > self._deadline else self._step(sighting)
            if outcome is None:
                is_cue = self._prompt not in REMEDIES.values()
                self._prompter.offer(self._prompt, sighting.time, at_once=is_cue)
            else:
                self._conclude(outcome)
        return Progress(self.state, sighting.face, self._prompt, self.decision)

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
        self.decision = self._record.settle(outcome)
        return self.decision

    def _step(self, sighting: Sighting) -> Decision | None:
        face = sighting.face
        if not face:
            self._prompt = REMEDIES[Fault.NO_FACE]
            return None
        if sighting.track != self._track:
            self._track = sighting.track
            self._start_over()
        if self.state is State.GATHERING and self._trials == MOST_TRIALS:
            return self._rejection()

        frame = GoodFrame(sighting.time, Quality.of(face), Probe(self._matcher.model, face))
        # A trial needs clear, frontal frames. The liveness check needs the others too.
        fault = frame.fault_for_trial if self.state is State.GATHERING else frame.quality.fault
        self._prompt = REMEDIES[fault] if fault else None
        if fault:
            self._last_fault = fault
            return None
        return self._check_liveness(frame, self._match) if self._match else self._gather(frame)

    def _start_over(self) -> None:
        """What was seen so far counts for nothing. The trials that it took stay spent."""
        self._gathering.clear()
        self._match = None

    def _gather(self, frame: GoodFrame) -> Decision | None:
        trial = self._gathering.add(frame) if frame.time >= self._paused_until else None
        if trial is None:
            return None
        decision = self._judge(trial)
        if decision.accepted:
            self._match = _Match(trial.probe, decision, self._check_kind(trial.judged, trial.earlier))
            return self._check_liveness(frame, self._match)
        self._paused_until = frame.time + _PAUSE
        hopeless = self._trials == MOST_TRIALS or decision.reason == "not_calibrated"
        return self._rejection() if hopeless else None

    def _judge(self, trial: Trial) -> Decision:
        self._trials += 1
        self._judged_face = trial.probe.face
        self._last_trial = self._matcher.decide(trial.probe, self._name, self._camera, MOST_TRIALS)
        return self._last_trial

    def _check_liveness(self, frame: GoodFrame, match: _Match) -> Decision | None:
        face, frontal = frame.probe.face, not frame.quality.live_fault
        link = self._continuity.link(frame.probe, match.probe, frontal=frontal, needed=match.check.needs(face))
        if link is Link.OTHER:
            self._start_over()
            return None

        passed = match.check.passed  # The frame that completes the check cannot also close the attempt.
        if link is Link.SAME:
            match.check.observe(face, frame.time)
        if not (passed and link is Link.SAME and frontal):
            self._prompt = LOOK_AT_CAMERA if passed else match.check.prompt
            return None
        if not frame.probe.is_clear:
            self._prompt = REMEDIES[Fault.UNCLEAR]
            return None
        return self._close(frame, match)

    def _close(self, frame: GoodFrame, match: _Match) -> Decision | None:
        if not self._tracker.is_nearest(frame.probe.face):  # A nearer face starts a new track, and so starts over.
            return None
        if not (self._continuity.confirms(frame.probe, match.probe) and self._still_enrolled(match)):
            self._start_over()
            return None
        return replace(match.decision, liveness=match.check.when_passed)

    def _still_enrolled(self, match: _Match) -> bool:
        """The person may have been removed or replaced since the trial."""
        again = self._matcher.decide(match.probe, self._name, self._camera, MOST_TRIALS)
        return again.accepted and again.name == match.decision.name

    def _rejection(self) -> Decision:
        """For when the trials, the time or the frames have run out."""
        check, last = self._check_kind, self._last_trial
        if last is None:
            return replace(Decision.unusable(self._name, self._last_fault), liveness=check.when_unchecked)
        if not last.accepted:
            return replace(last, liveness=check.when_unchecked)
        return replace(last, accepted=False, name=self._name, reason=check.failure_reason, liveness=check.when_failed)

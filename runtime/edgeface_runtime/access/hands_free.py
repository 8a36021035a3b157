"""Hands-free: waiting, without recognising anybody, for a face that turns."""

from __future__ import annotations

import math
from collections import deque

from edgeface_runtime.access.attempt import MEMORY_FRAMES, MEMORY_SECONDS
from edgeface_runtime.access.continuity import Link, cheap_link
from edgeface_runtime.liveness.head_turn import Sweep
from edgeface_runtime.liveness.prompts import COME_CLOSER, TURN_HEAD, OnPrompt, Prompter
from edgeface_runtime.matching.probe import Probe
from edgeface_runtime.model.model import Model
from edgeface_runtime.vision.embedding import without_frame
from edgeface_runtime.vision.face import Face
from edgeface_runtime.vision.quality import MIN_WIDTH, Quality
from edgeface_runtime.vision.tracker import Sighting

#: A face that was lost for fewer seconds than this is still the same visit.
_ABSENCE = 1.0


class _Visitor:
    """Somebody who has had their attempt. They are known by their face, which is compared with no template."""

    def __init__(self, model: Model, face: Face | None) -> None:
        """With no face, it is whoever is seen first."""
        self._model = model
        self._probe = Probe(model, face).without_frame() if face else None
        self._track: int | None = None
        self._last_seen: float | None = None

    def is_in(self, sighting: Sighting) -> bool:
        face, track, time = sighting
        present = face is not None and face.width >= MIN_WIDTH and self._owns(face, track)
        if present or self._last_seen is None:
            self._last_seen = time
        return present

    def has_left(self, time: float) -> bool:
        return self._last_seen is not None and time - self._last_seen > _ABSENCE

    def _owns(self, face: Face, track: int) -> bool:
        frontal = not Quality.of(face).live_fault
        if self._probe is None and frontal:
            self._probe = Probe(self._model, face).without_frame()
        if self._probe is None:
            link = Link.UNSURE
        else:
            link = cheap_link(self._model, Probe(self._model, face), self._probe, frontal=frontal)
        if link is Link.SAME or self._track is None:
            self._track = track
        return link is not Link.OTHER and track == self._track


class HandsFree:
    def __init__(self, model: Model, on_prompt: OnPrompt) -> None:
        self._model, self._on_prompt = model, on_prompt
        self._prompter = Prompter(on_prompt)
        #: An attempt starts before the turn, so that the turn which asked for it also counts for it.
        self._recent: deque[Sighting] = deque(maxlen=MEMORY_FRAMES)
        self._visitor: _Visitor | None = None

    def spend_visit(self, face: Face | None = None) -> None:
        """That face, or else whoever is there now, has had an attempt, and must leave before the next."""
        self._visitor = _Visitor(self._model, face)
        self._recent.clear()

    def observe(self, sighting: Sighting) -> list[Sighting] | None:
        """Once a new face has turned, the frames with which its attempt starts."""
        face, _, time = sighting
        if self._visitor and self._visitor.is_in(sighting):
            self._recent.clear()
            return None
        if self._visitor and self._visitor.has_left(time):
            self._visitor, self._prompter = None, Prompter(self._on_prompt)
        if not face:
            self._forget_before(time - _ABSENCE)
            return None
        if face.width < MIN_WIDTH:
            self._prompter.offer(None if self._visitor else COME_CLOSER, time)
            return None

        self._remember(sighting._replace(face=without_frame(self._model, face)))
        if self._visitor:
            return None
        self._prompter.offer(TURN_HEAD, time, at_once=True)
        return list(self._recent) if self._has_turned() else None

    def _forget_before(self, time: float) -> None:
        """A face that has been gone since then gets its prompt again when it comes back."""
        if self._recent and self._recent[-1].time < time:
            self._recent.clear()
            self._prompter = Prompter(self._on_prompt)

    def _remember(self, sighting: Sighting) -> None:
        recent = self._recent
        if recent and recent[-1].track != sighting.track:
            self._forget_before(math.inf)
        while recent and sighting.time - recent[0].time > MEMORY_SECONDS:
            recent.popleft()
        recent.append(sighting)

    def _has_turned(self) -> bool:
        sweep = Sweep()
        for face, _, time in self._recent:
            assert face
            sweep.add(face.nose_offset, time)
        return sweep.is_turn

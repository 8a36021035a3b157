"""Hands-free: waiting, without recognising anybody, for a face that turns."""

from __future__ import annotations

from collections import deque

from edgeface_runtime.live.session import OnPrompt, Prompter, Sighting
from edgeface_runtime.live.turn import Sweep
from edgeface_runtime.quality import MIN_WIDTH

#: The attempt starts this long before the turn, so that the turn which asked for it also counts for it.
_MEMORY_SECONDS, _MEMORY_FRAMES = 3.0, 90
#: A face that was lost for less than this is still the same visit.
_ABSENCE = 1.0


class Watch:
    def __init__(self, on_prompt: OnPrompt) -> None:
        self._on_prompt = on_prompt
        self._recent: deque[Sighting] = deque(maxlen=_MEMORY_FRAMES)
        self._prompter = Prompter(on_prompt)
        self._spent = False
        self._last_seen: float | None = None

    def spend(self) -> None:
        """Whoever is there now has had their attempt, and must leave before the next."""
        self._spent, self._last_seen = True, None
        self._recent.clear()

    def see(self, sighting: Sighting) -> list[Sighting] | None:
        """Once the face has turned, the frames with which its attempt starts."""
        face, track, time = sighting
        if face or self._last_seen is None:
            self._last_seen = time
        elif time - self._last_seen > _ABSENCE:
            self._spent, self._prompter = False, Prompter(self._on_prompt)
            self._recent.clear()
        if not face or self._spent:
            return None
        self._prompter.offer("turn_head" if face.width >= MIN_WIDTH else "come_closer", time)
        if face.width < MIN_WIDTH:
            return None
        while self._recent and (self._recent[0].track != track or time - self._recent[0].time > _MEMORY_SECONDS):
            self._recent.popleft()
        self._recent.append(Sighting(face.without_frame(), track, time))
        if not Sweep(seen.face.yaw for seen in self._recent if seen.face).turned:
            return None
        return list(self._recent)

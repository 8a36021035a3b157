"""Whether the face of a later frame is still the one that was recognised."""

from __future__ import annotations

from enum import Enum, auto

from edgeface_runtime.matching.probe import Probe
from edgeface_runtime.matching.thresholds import CameraThresholds
from edgeface_runtime.model.model import Model

#: A frontal face that scores this many deviations below the level of one person is plainly somebody else.
_PLAINLY_OTHER = 1.5
#: In deviations: what a turn may cost a face, short of that level.
_TURNED_ALLOWANCE = 1.0
#: The best stage may deny this many frames of an attempt. Each costs time, and gives impostors a chance.
_MOST_DENIALS = 12


class Link(Enum):
    SAME = auto()
    UNSURE = auto()
    OTHER = auto()


def _margin(probe: Probe, reference: Probe, by: CameraThresholds) -> float:
    """How far two faces score above the level of one person, in impostors' deviations."""
    score = probe.scores(by.stage, reference.mean_vector(by.stage)[None]).item()
    return float((score - by.base.same_person) / by.base.spread)


def cheap_link(model: Model, probe: Probe, reference: Probe, *, frontal: bool) -> Link:
    """By the cheapest stage alone. A turned face says too little to be somebody else's."""
    margin = _margin(probe, reference, CameraThresholds(model.cheapest))
    if margin >= 0:
        return Link.SAME
    return Link.OTHER if frontal and margin < -_PLAINLY_OTHER else Link.UNSURE


class Continuity:
    """The cheapest stage follows the face. The best one is asked when that is unsure, and about the closing frame."""

    def __init__(self, model: Model, best: CameraThresholds) -> None:
        self._model, self._best = model, best
        self._has_better = model.best is not model.cheapest
        self._denials = 0
        self._last_linked: Probe | None = None

    def agree(self, earlier: Probe, later: Probe) -> bool:
        return cheap_link(self._model, earlier, later, frontal=False) is Link.SAME

    def link(self, probe: Probe, recognised: Probe, *, frontal: bool, needed: bool) -> Link:
        """`needed` says that the attempt has a use for this frame."""
        link = cheap_link(self._model, probe, recognised, frontal=frontal)
        if link is Link.SAME:
            self._last_linked = probe
            return link
        if needed and (self._bridges(probe, recognised, frontal) or self._best_agrees(probe, recognised)):
            return Link.SAME
        return link

    def lose_track(self) -> None:
        self._last_linked = None

    def _bridges(self, probe: Probe, recognised: Probe, frontal: bool) -> bool:
        """A turned face may score a little less, if it matches the last frame that did not need this."""
        if frontal or self._last_linked is None:
            return False
        nearly = _margin(probe, recognised, CameraThresholds(self._model.cheapest)) >= -_TURNED_ALLOWANCE
        return nearly and self.agree(probe, self._last_linked)

    def _best_agrees(self, probe: Probe, recognised: Probe) -> bool:
        if not self._has_better or self._denials == _MOST_DENIALS:
            return False
        agrees = _margin(probe, recognised, self._best) >= 0
        self._denials += not agrees
        return agrees

    def confirms(self, closing: Probe, recognised: Probe) -> bool:
        """Whether the best stage, too, sees the recognised person in the frame that ends the attempt."""
        already_judged = closing.face is recognised.face or not self._has_better
        return already_judged or _margin(closing, recognised, self._best) >= 0

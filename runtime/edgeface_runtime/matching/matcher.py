"""From a probe to a decision: the model's best stage scores it against each person's own threshold."""

from __future__ import annotations

import math
from statistics import median

from edgeface_runtime.matching.decision import Decision
from edgeface_runtime.matching.gallery import Gallery
from edgeface_runtime.matching.probe import Probe
from edgeface_runtime.matching.thresholds import CameraThresholds
from edgeface_runtime.model.model import Model
from edgeface_runtime.store.store import Store
from edgeface_runtime.vision.quality import Fault

#: A face must score more for the claimed person than for their nearest impostor. This much more is no rounding error.
_MORE = 1e-6


class Matcher:
    """Every call sees the store as it stands then. Threads may share one, and wait for each other only that long."""

    def __init__(self, model: Model, store: Store) -> None:
        self.model = model
        #: For use under the store's lock.
        self.gallery = Gallery(model, store)
        self.store, self._lock = store, store.lock

    def thresholds(self) -> CameraThresholds:
        with self._lock:
            self.gallery.refresh()
            return self.gallery.thresholds

    def claim(self, name: str | None) -> str | None:
        """The claimed name as it is stored. Raises if there is nobody to compare with, unless they have no face."""
        with self._lock:
            self.gallery.refresh()
            if name is not None and self.gallery.find(name) is None and self.store.people.is_faceless(name):
                return self.store.people.stored_name(name)
            row = self._loaded_row(name)
            return None if row is None else self.gallery.names[row]

    def has_template(self, name: str) -> bool:
        """As of the last look at the store, so it costs no query."""
        return self.gallery.find(name) is not None

    def decide(self, probe: Probe, name: str | None, camera: str | None, trials: int = 1) -> Decision:
        """Verify against one name, or with None identify. The false-accept rate is split over an attempt's trials."""
        with self._lock:
            return self._decide(probe, self._row(name), camera, trials)

    def decide_each(self, probe: Probe, camera: str | None) -> dict[str, Decision]:
        """What `decide` would say for each enrolled name."""
        with self._lock:
            self._row(None)
            self.gallery.find_impostors(range(len(self.gallery)))
            return {name: self._decide(probe, row, camera, 1) for row, name in enumerate(self.gallery.names)}

    def names(self) -> list[str]:
        """Everyone who can be claimed. Raises if that is nobody."""
        with self._lock:
            self._row(None)
            return list(self.gallery.names)

    def _row(self, name: str | None) -> int | None:
        self.gallery.refresh()
        return self._loaded_row(name)

    def _loaded_row(self, name: str | None) -> int | None:
        if name is not None:
            return self.gallery.row(name)
        self.gallery.require_people()
        return None

    def _decide(self, probe: Probe, row: int | None, camera: str | None, trials: int) -> Decision:
        gallery, stage, thresholds = self.gallery, self.model.best, self.gallery.thresholds
        claimed_name = None if row is None else gallery.names[row]
        chances = trials * (len(gallery) if row is None else 1)
        if row is None:
            closest = gallery.closest(probe.mean_vector(stage), stage)
            assert closest, "the list is not empty"
            row = closest.row

        impostor = gallery.nearest_impostor(row)
        compared = [row, impostor.row] if impostor else [row]
        scores_by_person = probe.scores(stage, gallery.templates.take(compared, axis=0)).T.tolist()
        if not math.isfinite(sum(map(sum, scores_by_person))):
            return Decision.unusable(claimed_name, Fault.NO_FACE)
        if not probe.is_clear:  # Asked only now, since the call that scores a face also gives its confidence.
            return Decision.unusable(claimed_name, Fault.UNCLEAR)
        score = median(scores_by_person[0])

        candidates = [thresholds.at(camera, chances)]
        candidates += [thresholds.keeping_out(old) for old in gallery.removed_look_alikes(row)]
        if impostor:
            candidates.append(thresholds.keeping_out(impostor.score))
            candidates.append(median(scores_by_person[1]) + _MORE)
        threshold = max(candidates)

        if score >= threshold:
            return Decision(True, gallery.names[row], score, threshold, "match", experts=stage.experts)
        reason = "mismatch" if thresholds.exist_at(camera) else "not_calibrated"
        return Decision(False, claimed_name, score, threshold, reason, experts=stage.experts)

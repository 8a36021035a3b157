"""Deciding on one picture: no liveness check, no lockout and no audit entry."""

from __future__ import annotations

from collections.abc import Iterable, Iterator

from edgeface_runtime.access import rules
from edgeface_runtime.common.arrays import Image
from edgeface_runtime.matching.decision import Decision
from edgeface_runtime.matching.matcher import Matcher
from edgeface_runtime.matching.probe import Probe
from edgeface_runtime.vision.face import Face
from edgeface_runtime.vision.outline import outline
from edgeface_runtime.vision.quality import Fault, Quality
from edgeface_runtime.vision.tracker import Tracker


def _fault_of(face: Face | None) -> Fault | None:
    return Quality.of(face).fault if face else Fault.NO_FACE


def decide(matcher: Matcher, name: str | None, face: Face | None, camera: str | None, scale: float = 1) -> Decision:
    """None for `name` identifies. `scale` is the size of the given picture over that of the face's frame."""
    return _decide(matcher, name, face, camera).at(outline(face, scale))


def follow(
    matcher: Matcher, name: str, tracker: Tracker, frames: Iterable[tuple[Image, float]], camera: str | None
) -> Iterator[Decision]:
    """For frames with their scales. A face keeps its vectors while it looks as it did when they were made."""
    probe: Probe | None = None
    for image, scale in frames:
        face = tracker.update(image)
        if not (face and probe and face.looks_as(probe.face)):
            probe = Probe(matcher.model, face) if face else None
        yield _decide(matcher, name, face, camera, probe).at(outline(face, scale))


def _decide(
    matcher: Matcher, name: str | None, face: Face | None, camera: str | None, earlier: Probe | None = None
) -> Decision:
    """`earlier` stands in for the face, and has its vectors already."""
    if name is not None and not matcher.has_template(name):
        faceless = rules.without_face(matcher.store, matcher.claim(name))
        if faceless is not None:
            return faceless
    if fault := _fault_of(face):
        return Decision.unusable(matcher.claim(name), fault)
    assert face
    with matcher.store.lock:
        decision = matcher.decide(earlier or Probe(matcher.model, face), name, camera)
        if decision.name and matcher.gallery.is_unrestricted(decision.name):
            return decision
    return rules.enforce(matcher.store, decision, name and decision.name)


def decide_each(matcher: Matcher, face: Face | None, camera: str | None, scale: float) -> dict[str, Decision]:
    if fault := _fault_of(face):
        decisions = {name: Decision.unusable(name, fault) for name in matcher.names()}
    else:
        assert face
        decisions = matcher.decide_each(Probe(matcher.model, face), camera)
    place = outline(face, scale)
    return {name: rules.enforce(matcher.store, decision, name).at(place) for name, decision in decisions.items()}

"""Guided enrolment: several sharp, varied frames of one person from a camera or a clip."""

from __future__ import annotations

from collections.abc import Iterable

import numpy as np

from edgeface_runtime.face import Face
from edgeface_runtime.finder import STREAM_REACH
from edgeface_runtime.images import is_black, is_dim
from edgeface_runtime.intake import sole_face
from edgeface_runtime.live.attempt import PROMPTS
from edgeface_runtime.live.session import OnPrompt, Prompter
from edgeface_runtime.metadata import LIGHT
from edgeface_runtime.model import Model
from edgeface_runtime.quality import Quality
from edgeface_runtime.sources import Frame

WANTED, _POOL = 8, 16
#: The best frame of every so many seconds joins the pool.
_SLOT = 0.2


def collect(model: Model, frames: Iterable[Frame], timeout: float, on_prompt: OnPrompt | None) -> list[Face] | str:
    """The chosen faces, or the commonest reason that no frame would do."""
    prompter, start = Prompter(on_prompt), None
    pool: dict[int, tuple[float, Face]] = {}
    faults = []
    for image, time in frames:
        start = time if start is None else start
        if time - start > timeout or len(pool) > _POOL:
            break
        if is_black(image):
            faults.append("face_too_dark")
            if not pool:
                prompter.offer("too_dark", time)
            continue
        face = sole_face(model, image, STREAM_REACH)
        fault = face if isinstance(face, str) else Quality.of(face).live_fault
        fault = "face_too_dark" if fault == "no_face" and is_dim(image) else fault
        prompter.offer(PROMPTS[fault] if fault else "move_head_slowly", time)
        if fault:
            faults.append(fault)
        elif isinstance(face, Face):
            slot, entry = int((time - start) / _SLOT), (Quality.of(face).merit, face)
            pool[slot] = max(pool.get(slot, entry), entry, key=lambda pair: pair[0])
    if not pool:
        return max(sorted(set(faults)), key=faults.count, default="no_face")
    return _varied(model, [face for _, face in sorted(pool.values(), key=lambda pair: -pair[0])])


def _varied(model: Model, faces: list[Face]) -> list[Face]:
    """The best face, then each time the one least like those already chosen."""
    vectors = model.embed(np.array([face.crop for face in faces]))
    scores, chosen = model.scores(vectors, vectors)[LIGHT], [0]
    while len(chosen) < min(WANTED, len(faces)):
        likeness = scores[chosen].max(axis=0)
        likeness[chosen] = np.inf
        chosen.append(int(likeness.argmin()))
    return [faces[index] for index in chosen]

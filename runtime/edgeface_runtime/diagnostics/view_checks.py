"""Whether an attempt could use what a camera shows, and which setting would mend it."""

from __future__ import annotations

import cmath
import math
from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass
from statistics import median

from edgeface_runtime.access.continuity import Continuity
from edgeface_runtime.access.trials import Gathering, GoodFrame
from edgeface_runtime.diagnostics.footage import Footage
from edgeface_runtime.matching.probe import Probe
from edgeface_runtime.matching.thresholds import CameraThresholds
from edgeface_runtime.media.frames import Frame
from edgeface_runtime.media.images import is_dim
from edgeface_runtime.media.setup import ROTATIONS, Framing
from edgeface_runtime.model.model import Model
from edgeface_runtime.vision.detector import Detector
from edgeface_runtime.vision.quality import MIN_WIDTH, Fault, Quality
from edgeface_runtime.vision.tracker import Tracker, View

#: With fewer frames a second, a head turn falls between them.
_SLOWEST = 3.5
#: Below this width a face still works, but gives the experts less to go by.
_GOOD_WIDTH = 80
#: Between these mean levels a face leaves room for shadows and highlights.
_WELL_LIT = (60, 210)
#: A typical frontal face's proportion, and the range outside which hardly anybody's lies.
_USUAL_PROPORTION, _NARROWEST, _WIDEST = 0.93, 0.8, 1.15
#: The detector's landmarks follow a squeeze only to this power.
_FOLLOWED = 0.6
#: Television's sizes seldom have square pixels, so there a slightly narrow face is sign enough of a wide screen.
_SLIGHT, _WIDESCREEN = 1.1, 16 / 9
_TELEVISION = {(576, 704), (576, 720), (480, 704), (288, 352)}
_ASPECTS = ((16, 9), (4, 3), (1, 1), (3, 4), (9, 16))
_ADVICE = {
    Fault.TURNED_AWAY: "face the camera while this runs, and mount it straight ahead at eye height",
    Fault.COVERED: "clear whatever stands between the camera and the face",
}
#: Other rotations are tried on so many frames.
_TRIED_FRAMES = 6


@dataclass(frozen=True)
class Check:
    name: str
    ok: bool
    detail: str
    advice: str = ""


def check_camera(footage: Footage) -> Check:
    height, width = footage.frames[-1].image.shape[:2]
    if footage.is_still:
        return Check("camera", True, f"{width}x{height}, a still")
    advice = "" if footage.rate >= _SLOWEST else "a head turn needs 5 or more; raise its frame rate or lower its size"
    return Check("camera", not advice, f"{width}x{height}, {footage.rate:.0f} frames a second", advice)


def check_view(model: Model, detector: Detector, footage: Footage) -> tuple[list[Check], View]:
    """The checks, and the best frame."""
    seen = _faces(model, detector, footage.frames, footage.is_still)
    if not seen:
        checks, view = list(_check_empty_view(footage)), View(footage.brightest, None)
    else:
        best = max(seen, key=lambda one: one.quality.merit).probe.face
        checks, view = list(_check_faces(model, seen, footage)), View(best.frame, best)
    if footage.is_still:
        return checks, view
    if rotation := _better_rotation(model, detector, footage):
        rotate = (footage.framing.rotate + rotation) % 360
        advice = f"give --rotate {rotate}, or set rotate = {rotate} in door.toml"
        return [Check("rotation", False, "the picture is not upright", advice)], view
    return [*checks, *_check_aspect(seen, footage)], view


def _faces(model: Model, detector: Detector, frames: list[Frame], is_still: bool) -> list[GoodFrame]:
    """Found as an attempt would find them."""
    find = detector.nearest if is_still else Tracker(detector).update
    return [GoodFrame(time, Quality.of(face), Probe(model, face)) for image, time in frames if (face := find(image))]


def _gives_a_trial(model: Model, seen: list[GoodFrame]) -> bool:
    gathering = Gathering(Continuity(model, CameraThresholds(model.best)))
    return any(gathering.add(one) for one in seen if not one.fault_for_trial)


def _better_rotation(model: Model, detector: Detector, footage: Footage) -> int:
    """The detector follows a face that lies on its side, and can even find one in an upside-down face."""
    frames = footage.frames[:: len(footage.frames) // _TRIED_FRAMES | 1]  # An odd step, for infrared cameras.

    def uprightness(rotation: int) -> float:
        rotated = (Framing(rotation).apply(frame.image) for frame in frames)
        faces = filter(None, (Tracker(detector).update(image) for image in rotated))
        upright = [face for face in faces if abs(cmath.phase(face.pose.a)) < math.pi / 4]
        return sum(face.confidence * (1 + Probe(model, face).is_clear) for face in upright)

    scores = {rotation: uprightness(rotation) for rotation in ROTATIONS}
    best = max(scores, key=scores.__getitem__)
    return best if scores[best] > 1.2 * uprightness(0) + 1 else 0


def _check_aspect(seen: list[GoodFrame], footage: Footage) -> Iterator[Check]:
    """A squeezed face still matches itself, so this is only advice."""
    proportions = [one.probe.face.proportion for one in seen if not one.quality.live_fault]
    if not proportions or footage.framing.crop:
        return
    proportion, (rows, columns) = median(proportions), footage.frames[-1].image.shape[:2]
    stretch = (_USUAL_PROPORTION / proportion) ** (1 / _FOLLOWED)
    if (rows, columns) in _TELEVISION and stretch > _SLIGHT:
        stretch = _WIDESCREEN * rows / columns
    elif _NARROWEST <= proportion <= _WIDEST:
        return
    true_ratio = (stretch * columns / rows) ** (-1 if footage.framing.rotate % 180 else 1)
    aspect = "{}:{}".format(*min(_ASPECTS, key=lambda sides: abs(math.log(sides[0] / sides[1] / true_ratio))))
    advice = f'if --snapshot shows it squeezed, give --aspect {aspect}, or set aspect = "{aspect}" in door.toml'
    yield Check("aspect", True, f"the face is unusually {'narrow' if stretch > 1 else 'wide'}", advice)


def _check_empty_view(footage: Footage) -> Iterator[Check]:
    frame = footage.brightest
    dark = is_dim(frame)
    yield Check("light", not dark, f"the frame's mean level is {frame.mean():.0f} of 255", "add light" if dark else "")
    advice = "widen the crop" if footage.framing.crop else "stand at the door and face the camera"
    yield Check("face", False, Fault.NO_FACE.message, f"{advice}; --snapshot shows its view")


def _check_faces(model: Model, seen: list[GoodFrame], footage: Footage) -> Iterator[Check]:
    qualities = [one.quality for one in seen]
    ((fault, _),) = Counter(quality.live_fault for quality in qualities).most_common(1)

    level = median(quality.brightness for quality in qualities)
    lit = fault not in (Fault.TOO_DARK, Fault.TOO_BRIGHT)
    well_lit = lit and _WELL_LIT[0] <= level <= _WELL_LIT[1]
    advice = "" if well_lit else "light the face evenly from the front, with no window behind it"
    yield Check("light", lit, f"the face's mean level is {level:.0f} of 255", advice)

    width = median(quality.width for quality in qualities)
    advice = "" if width >= _GOOD_WIDTH else f"move the camera closer: {_GOOD_WIDTH} pixels or more work best"
    yield Check("face size", width >= MIN_WIDTH, f"{width:.0f} pixels wide", advice)

    if fault in (None, Fault.COVERED) and 2 * sum(one.probe.is_clear for one in seen) < len(seen):
        yield Check("face", False, Fault.UNCLEAR.message, "if nothing covers it, move the camera closer or add light")
    elif fault and lit and fault is not Fault.TOO_SMALL:
        yield Check("face", False, fault.message, _ADVICE.get(fault, "clean and focus the lens"))
    elif not (fault or footage.is_still or _gives_a_trial(model, seen)):
        detail = f"a face is found in {len(seen)} of {len(footage.frames)} frames, too few in a row"
        yield Check("face", False, detail, "stand still before the camera, and add light or come closer")

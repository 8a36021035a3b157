"""Whether a face is good enough to judge or to enrol. Everything is measured on the face, not on the frame."""

from __future__ import annotations

from enum import Enum

import cv2
from msgspec import Struct

from edgeface_runtime.common.arrays import Image
from edgeface_runtime.common.errors import NoFaceError
from edgeface_runtime.vision.detector import SMALLEST_IN_STILL, Detector
from edgeface_runtime.vision.face import Face

#: In pixels. A narrower face has too little detail to tell people apart.
MIN_WIDTH = 40
#: Mean grey levels beyond which a face is mostly clipped, and the least deviation that is more than sensor noise.
_DARKEST, _BRIGHTEST, _LEAST_CONTRAST = 20, 245, 6
_MID_GREY = 128
#: Sharpness below the first is blur. Sharpness above the second is noise, which no face has.
_BLURRED, _NOISE = 0.2, 3.0
#: Live frames are plentiful, so they are held to more: a yaw of at most this, and nothing over the face.
FRONTAL = 0.25
#: In ranking frames, more sharpness than this adds nothing, and each unit of yaw costs this much.
_SHARP_ENOUGH, _YAW_COST = 0.6, 2
#: A second face is prominent from this part of the nearest one's size.
_PROMINENT = 0.6


class Fault(Enum):
    """Why a picture cannot be used. The values are the reasons that decisions give."""

    NO_FACE = "no_face"
    TOO_SMALL = "face_too_small"
    TOO_DARK = "face_too_dark"
    TOO_BRIGHT = "face_too_bright"
    BLURRED = "face_blurred"
    TURNED_AWAY = "face_turned_away"
    COVERED = "face_covered"
    UNCLEAR = "face_unclear"
    SEVERAL_FACES = "several_faces"

    @property
    def message(self) -> str:
        return _MESSAGES[self]


_MESSAGES = {
    Fault.NO_FACE: "no face was found",
    Fault.TOO_SMALL: "the face is too small; come closer",
    Fault.TOO_DARK: "the face is too dark; add light",
    Fault.TOO_BRIGHT: "the face is washed out; reduce the light",
    Fault.BLURRED: "the face is blurred; hold still",
    Fault.TURNED_AWAY: "the face is turned away; look at the camera",
    Fault.COVERED: "the face is partly covered",
    Fault.UNCLEAR: "too little of the face shows; take off any sunglasses or mask, and face the camera in good light",
    Fault.SEVERAL_FACES: "there are two prominent faces; one person at a time",
}


class UnusableFaceError(NoFaceError):
    def __init__(self, fault: Fault) -> None:
        super().__init__(fault.message)
        self.fault = fault


class Quality(Struct, frozen=True):
    width: float
    brightness: float
    contrast: float
    #: Fine detail relative to the contrast, so that it does not depend on the lighting.
    sharpness: float
    yaw: float
    confidence: float
    covered: bool

    @classmethod
    def of(cls, face: Face) -> Quality:
        mean, deviation = cv2.meanStdDev(face.middle)
        brightness, contrast = mean.item(), deviation.item()
        detail = cv2.meanStdDev(cv2.Laplacian(face.middle, cv2.CV_16S))[1].item()
        sharpness = detail / max(contrast, 1e-6)
        return cls(face.width, brightness, contrast, sharpness, face.yaw, face.confidence, face.covered)

    @property
    def fault(self) -> Fault | None:
        """The reason not to use this face, if there is one."""
        if self.sharpness > _NOISE:
            return Fault.NO_FACE
        if self.width < MIN_WIDTH:
            return Fault.TOO_SMALL
        if not _DARKEST <= self.brightness <= _BRIGHTEST or self.contrast < _LEAST_CONTRAST:
            return Fault.TOO_DARK if self.brightness < _MID_GREY else Fault.TOO_BRIGHT
        return Fault.BLURRED if self.sharpness < _BLURRED else None

    @property
    def live_fault(self) -> Fault | None:
        """The same, for a frame of a camera or clip."""
        if fault := self.fault:
            return fault
        if abs(self.yaw) > FRONTAL:
            return Fault.TURNED_AWAY
        return Fault.COVERED if self.covered else None

    @property
    def merit(self) -> float:
        """Ranks frames of one face. It never looks at a score, so choosing by it gives an impostor nothing."""
        return self.confidence + min(self.sharpness, _SHARP_ENOUGH) - _YAW_COST * abs(self.yaw)


def prominent_faces(detector: Detector, image: Image, smallest: float = SMALLEST_IN_STILL) -> list[Face]:
    """The nearest first."""
    return detector.faces(image, smallest, _PROMINENT)


def sole_face(detector: Detector, image: Image) -> Face:
    return sole_of(prominent_faces(detector, image))


def sole_of(faces: list[Face]) -> Face:
    """The one usable face of a picture. Raises UnusableFaceError if there is none, or more than one."""
    if len(faces) != 1:
        raise UnusableFaceError(Fault.SEVERAL_FACES if faces else Fault.NO_FACE)
    if fault := Quality.of(faces[0]).fault:
        raise UnusableFaceError(fault)
    return faces[0]

"""Whether a face is good enough to judge or to enrol. Everything is measured on the face, not on the frame."""

from __future__ import annotations

from dataclasses import dataclass

import cv2

from edgeface_runtime.face import Face

MIN_WIDTH = 40
_DARK, _BRIGHT, _FLAT = 20, 245, 6
_BLURRED, _NOISE = 0.2, 3.0
#: Live frames are plentiful, so they are held to more: near to frontal, and nothing over the face.
_FRONTAL, _UNCOVERED = 0.25, 4.5


@dataclass(frozen=True)
class Quality:
    width: float
    brightness: float
    contrast: float
    #: Fine detail relative to the contrast, so that it does not depend on the light.
    sharpness: float
    yaw: float
    odds: float

    @classmethod
    def of(cls, face: Face) -> Quality:
        brightness, contrast = (value.item() for value in cv2.meanStdDev(face.middle))
        detail = cv2.meanStdDev(cv2.Laplacian(face.middle, cv2.CV_16S))[1].item()
        return cls(face.width, brightness, contrast, detail / max(contrast, 1e-6), face.yaw, face.odds)

    @property
    def fault(self) -> str | None:
        """The reason not to use this face, if there is one."""
        if self.sharpness > _NOISE:
            return "no_face"
        if self.width < MIN_WIDTH:
            return "face_too_small"
        if not _DARK <= self.brightness <= _BRIGHT or self.contrast < _FLAT:
            return "face_too_dark" if self.brightness < 128 else "face_too_bright"
        return "face_blurred" if self.sharpness < _BLURRED else None

    @property
    def live_fault(self) -> str | None:
        if abs(self.yaw) > _FRONTAL:
            return self.fault or "face_turned_away"
        return self.fault or ("face_covered" if self.odds < _UNCOVERED else None)

    @property
    def merit(self) -> float:
        """Ranks frames of one face. It never looks at a score, so choosing by it gives a stranger nothing."""
        return min(self.odds, 8) / 8 + min(self.sharpness, 0.6) - 2 * abs(self.yaw)

"""Following the nearest face from frame to frame, and searching only when the scene gives cause."""

from __future__ import annotations

from typing import NamedTuple

import cv2

from edgeface_runtime.common.arrays import Image
from edgeface_runtime.common.errors import CameraError
from edgeface_runtime.media.frames import Frame
from edgeface_runtime.media.images import is_black, is_dim, to_grey
from edgeface_runtime.vision.detector import FARTHEST, SMALLEST_IN_STREAM, Detector
from edgeface_runtime.vision.face import Face

#: Changes in the scene are looked for in a thumbnail of this height.
_THUMBNAIL_ROWS = 48
#: A pixel has changed if it differs by more grey levels than sensor noise gives.
_CHANGED_LEVELS = 12
#: Frames between searches: beside a tracked face while something moves, and in any case.
_SHORTEST_GAP, _LONGEST_GAP = 15, 30
#: With no face in view, the costly search for far ones runs at most once in so many frames.
_FAR_GAP = 10
#: An infrared camera's unlit frames come at most so many in a row, and have less than this share of a face's light.
_MOST_UNLIT, _UNLIT_SHARE = 3, 0.4
#: A face may be new where this share of a square of its size has changed since the last search.
_CHANGED_SHARE = 0.5
#: Someone has stepped in front where this share of a square, so much larger than the tracked face, changes at once.
_SUDDEN_SHARE, _SUDDEN_SIZE = 0.75, 1.6
#: A face that was lost and is found again nearby is the same one if its size changed by a factor between these.
_SAME_SIZE = (0.7, 1.4)


class Sighting(NamedTuple):
    """What one frame showed."""

    face: Face | None
    #: Goes up whenever the face is not the previous frame's.
    track: int
    time: float


class View(NamedTuple):
    frame: Image
    face: Face | None


class Tracker:
    def __init__(self, detector: Detector) -> None:
        require_frames(detector)
        self._detector = detector
        self._face: Face | None = None
        self._track = 0
        self._last_searched: Image | None = None
        self._previous: Image | None = None
        self._frames_since_search, self._frames_since_far_search = 0, _FAR_GAP
        self._unlit_frames = 0
        #: The last frame and its face.
        self.view: View | None = None

    def see(self, frame: Frame) -> Sighting:
        face = self.update(frame.image)
        return Sighting(face, self._track, frame.time)

    def update(self, frame: Image) -> Face | None:
        thumbnail = _thumbnail(frame)
        self.view = View(frame, None)
        # Every other frame of some infrared cameras is unlit. The track goes on.
        if is_black(thumbnail) or (self._unlit_frames < _MOST_UNLIT and self._has_gone_dark(thumbnail)):
            self._unlit_frames += 1
            return None

        self._unlit_frames = 0
        self._frames_since_far_search += 1
        last = self._face
        self._face = self._detector.track(frame, last) if last and last.frame.shape == frame.shape else None
        self._frames_since_search += 1
        lost = last and not self._face
        if lost or self._search_is_due(thumbnail, len(frame)):
            self._search(frame, last)
            self._last_searched, self._frames_since_search = thumbnail, 0
        self.view, self._previous = View(frame, self._face), thumbnail
        return self._face

    def is_nearest(self, face: Face) -> bool:
        """Whether this is the newest frame's face, and a search of that whole frame finds none nearer."""
        if face is not self._face:
            return False
        self._search(face.frame, face)
        return self._face is face

    def _has_gone_dark(self, thumbnail: Image) -> bool:
        """Where the tracked face was. A lamp elsewhere may still show."""
        if not self._face or self._previous is None:
            return False
        centre = self._face.centre * len(thumbnail) / len(self._face.frame)
        place = (centre.real, centre.imag)
        now, before = (cv2.getRectSubPix(picture, (3, 3), place) for picture in (thumbnail, self._previous))
        return is_dim(now) and bool(now.mean() < _UNLIT_SHARE * before.mean())

    def _search(self, frame: Image, last: Face | None) -> None:
        """Look over the whole frame for a face nearer than the tracked one."""
        tracked = self._face
        far = last is not None or self._frames_since_far_search >= _FAR_GAP
        if far:
            self._frames_since_far_search = 0
        faces = self._detector.faces(frame, FARTHEST if far else SMALLEST_IN_STREAM, known=tracked)
        self._face = faces[0] if faces else None
        if faces and faces[0] is not tracked and (tracked or not (last and _is_found_again(faces[0], last))):
            self._track += 1

    def _search_is_due(self, thumbnail: Image, frame_height: int) -> bool:
        searched = self._last_searched
        if searched is None or searched.shape != thumbnail.shape or self._frames_since_search >= _LONGEST_GAP:
            return True
        if not self._face:  # Any change half the size of the smallest face is worth a search.
            return _changed(thumbnail, searched, SMALLEST_IN_STREAM / 2, _CHANGED_SHARE)
        # Only a nearer face matters now. One that appears at once is sought at once; gestures can wait.
        size = self._face.size / frame_height
        if self._frames_since_search >= _SHORTEST_GAP or self._previous is None:
            return _changed(thumbnail, searched, size, _CHANGED_SHARE)
        return _changed(thumbnail, self._previous, _SUDDEN_SIZE * size, _SUDDEN_SHARE)


def require_frames(detector: Detector) -> None:
    if not detector.takes_frames:
        raise CameraError("this model was trained with --aligned, so it takes cropped stills and no camera or clip")


def _is_found_again(face: Face, last: Face) -> bool:
    smallest, largest = _SAME_SIZE
    return abs(face.centre - last.centre) < face.size and smallest < face.size / last.size < largest


def _thumbnail(frame: Image) -> Image:
    height, width = frame.shape[:2]
    columns = min(4 * _THUMBNAIL_ROWS, max(1, _THUMBNAIL_ROWS * width // height))
    return to_grey(cv2.resize(frame, (columns, _THUMBNAIL_ROWS), interpolation=cv2.INTER_NEAREST))


def _changed(thumbnail: Image, reference: Image, size: float, share: float) -> bool:
    """Whether `share` of some square has changed, whose side is `size` of the frame's height."""
    _, changed = cv2.threshold(cv2.absdiff(thumbnail, reference), _CHANGED_LEVELS, 255, cv2.THRESH_BINARY)
    side = min(max(1, round(_THUMBNAIL_ROWS * size)), _THUMBNAIL_ROWS // 2)
    if cv2.countNonZero(changed) <= share * side**2:
        return False
    densest = cv2.blur(changed, (side, side), borderType=cv2.BORDER_CONSTANT).max()
    return bool(densest > 255 * share)

"""Following the nearest face from frame to frame, and searching only when the scene gives cause."""

from __future__ import annotations

import cv2

from edgeface_runtime.arrays import Image
from edgeface_runtime.face import Face
from edgeface_runtime.finder import STREAM_REACH, Finder
from edgeface_runtime.images import is_black, to_grey

_SKETCH_ROWS = 48
_CHANGED_LEVELS = 12
#: Frames between searches: beside a tracked face while something moves, and in any case.
_SHORTEST_GAP, _LONGEST_GAP = 15, 30


class Tracker:
    def __init__(self, finder: Finder, lazy: bool = False) -> None:
        """A lazy tracker keeps the landmarks of a face that has not moved. A head turn needs them anew each frame."""
        self._finder, self._lazy = finder, lazy
        self.face: Face | None = None
        #: Goes up whenever the face is not the previous frame's.
        self.track = 0
        #: The last frame and its face.
        self.view: tuple[Image, Face | None] | None = None
        self._searched: Image | None = None
        self._previous: Image | None = None
        self._gap = 0

    def update(self, frame: Image) -> Face | None:
        width = min(4 * _SKETCH_ROWS, max(1, _SKETCH_ROWS * frame.shape[1] // frame.shape[0]))
        sketch = to_grey(cv2.resize(frame, (width, _SKETCH_ROWS), interpolation=cv2.INTER_NEAREST))
        self.view = frame, None
        if is_black(sketch):  # As every other frame is from some infrared cameras. The track goes on.
            return None
        last = self.face
        self.face = self._finder.track(frame, last, self._lazy) if last and last.frame.shape == frame.shape else None
        self._gap += 1
        if (last and not self.face) or self._due(sketch, frame):
            self.search(frame, last)
            self._searched, self._gap = sketch, 0
        self.view, self._previous = (frame, self.face), sketch
        return self.face

    def search(self, frame: Image, last: Face | None) -> Face | None:
        """Look over the whole frame for a face nearer than the tracked one."""
        tracked = self.face
        self.face = face = next(iter(self._finder.faces(frame, STREAM_REACH, known=tracked)), None)
        if face and face is not tracked:
            found_again = last and abs(face.centre - last.centre) < face.size and 0.7 < face.size / last.size < 1.4
            self.track += bool(tracked or not found_again)
        return face

    def _due(self, sketch: Image, frame: Image) -> bool:
        if self._searched is None or self._searched.shape != sketch.shape or self._gap >= _LONGEST_GAP:
            return True
        if not self.face:  # Any change half the size of the smallest face is worth a look.
            return _changed(sketch, self._searched, STREAM_REACH / 2, 0.5)
        # Only a nearer face matters now. One that appears at once is sought at once; gestures wait their turn.
        size = self.face.size / len(frame)
        if self._gap >= _SHORTEST_GAP or self._previous is None:
            return _changed(sketch, self._searched, size, 0.5)
        return _changed(sketch, self._previous, 1.6 * size, 0.75)


def _changed(sketch: Image, reference: Image, size: float, share: float) -> bool:
    """Whether `share` of some square has changed, whose side is `size` of the frame's height."""
    changed = cv2.threshold(cv2.absdiff(sketch, reference), _CHANGED_LEVELS, 255, cv2.THRESH_BINARY)[1]
    side = min(max(1, round(_SKETCH_ROWS * size)), _SKETCH_ROWS // 2)
    if cv2.countNonZero(changed) <= share * side**2:
        return False
    return bool(cv2.blur(changed, (side, side), borderType=cv2.BORDER_CONSTANT).max() > 255 * share)

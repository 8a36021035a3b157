"""What the rest of edgeface may ask of a face detector. Each detector keeps its own scores and thresholds to itself."""

from __future__ import annotations

from abc import ABC, abstractmethod
from collections.abc import Callable

from edgeface_runtime.common.arrays import Array, Image
from edgeface_runtime.vision.face import CroppedFace, Face

#: Runs the model's graph on one named input, and gives its output `found`.
Network = Callable[[dict[str, Array]], list[Array]]

#: The smallest face that is sought, as a part of the frame's short side. A stream's can come closer; a still's cannot.
SMALLEST_IN_STREAM, SMALLEST_IN_STILL = 1 / 8, 1 / 16
#: A stream is now and then searched down to this, or to the smallest face that can be judged.
FARTHEST = 1 / 64
#: A face that lies within this part of its size from the middle is the picture's subject, with no further search.
_CENTRED = 0.25
#: Otherwise the subject is sought among the faces of at least this part of the largest one's size.
_SUBJECT_SIZE = 0.4
#: Faces that are nearer than this part of their size are the same face.
SAME_PLACE = 0.4


def is_among(centre: complex, faces: list[Face]) -> bool:
    return any(abs(centre - face.centre) < SAME_PLACE * face.size for face in faces)


class Detector(ABC):
    #: False if it cannot look for a face in a camera's frame.
    takes_frames = True

    @abstractmethod
    def faces(
        self, frame: Image, smallest: float = SMALLEST_IN_STILL, peers: float = 1.0, known: Face | None = None
    ) -> list[Face]:
        """The largest face, then any that are at least `peers` times its size.

        `known` is a face of this frame that need not be found again.
        """

    @abstractmethod
    def track(self, frame: Image, last: Face) -> Face | None:
        """The same face in the next frame, or None if it is lost."""

    def nearest(self, frame: Image, smallest: float = SMALLEST_IN_STILL) -> Face | None:
        return next(iter(self.faces(frame, smallest)), None)

    def subject(self, frame: Image) -> Face | None:
        """The subject of a training picture: of its prominent faces, the one nearest to the middle."""
        middle = complex(frame.shape[1], frame.shape[0]) / 2
        faces = self.faces(frame)
        if faces and abs(faces[0].centre - middle) > _CENTRED * faces[0].size:
            faces = self.faces(frame, peers=_SUBJECT_SIZE)
        return min(faces, key=lambda face: abs(face.centre - middle), default=None)


class AlreadyCropped(Detector):
    """For a model that was trained with `--aligned`: the whole picture is the face."""

    takes_frames = False

    def faces(
        self, frame: Image, smallest: float = SMALLEST_IN_STILL, peers: float = 1.0, known: Face | None = None
    ) -> list[Face]:
        return [CroppedFace(frame)]

    def track(self, frame: Image, last: Face) -> Face | None:
        return CroppedFace(frame)

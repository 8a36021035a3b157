"""The compact detector: one network proposes faces, and another confirms each and places its landmarks.

Both are in the model file. The search, and every threshold on their logits, are here.
"""

from __future__ import annotations

from collections.abc import Iterator
from itertools import islice
from operator import attrgetter

import numpy as np

from edgeface_runtime.common.arrays import Array, Image
from edgeface_runtime.vision.alignment import PAPERS
from edgeface_runtime.vision.detector import SAME_PLACE, SMALLEST_IN_STILL, Detector, Network, is_among
from edgeface_runtime.vision.face import Face
from edgeface_runtime.vision.geometry import Similarity, glimpse
from edgeface_runtime.vision.proposals import Band, Proposal, bands

#: The names of the two networks' inputs in the model file.
SCENE_INPUT, PATCH_INPUT = "scene", "patches"
PATCH_SIDE = 48
#: From the landmark network's patch to the papers' crop.
PATCH_TO_CROP = Similarity.of_square(64.5 + 75j, 160, PATCH_SIDE)

#: A proposal gets a look from the first logit, and is strong from the second. So many of a band's count at most.
_WORTH_A_LOOK, _STRONG, _MOST_PROPOSALS = -0.5, 1.5, 16
#: If no face is found, so many of each band's nearest misses get one too, from this logit.
_NEAR_MISSES, _NEAR_MISS = 2, -2.5
#: A face can be this much larger than its proposal.
_SLACK = 1.25
#: A band overrates a face that is too small for it, so only proposals from this many times its smallest are trusted.
_WELL_SEEN = 1.1
#: The landmark network's logits: for another pass, and for a face that is tracked.
_HOPELESS, _STILL_THERE = 1.0, 3.0
#: A new face needs the first of these in one look, or the second as the mean of that and a closer one. A clear face has
#: about 7.5, and hair and printed skulls stay below both.
_CERTAIN, _CONFIRMED, _CLOSER = 6.2, 4.0, 0.75
#: Higher logits say nothing more about a face's quality.
_FULL_CONFIDENCE = 8
_MOST_PASSES = 3
#: A pass has settled if its patch was misplaced by less than the first of these parts of the face's size. A last pass
#: that was misplaced by more than the second has found no face.
_SETTLED, _ADRIFT = 0.09, 0.12
#: A crop's sides differ by less than this factor, and its face has about one of these shares of its height.
_SQUARISH, _CROP_SIZES = 1.3, (1.0, 0.75, 1.3)
#: In pixels of the frame.
_SMALLEST_SIZE = 8


class CompactDetector(Detector):
    def __init__(self, network: Network) -> None:
        self._network = network

    def faces(
        self, frame: Image, smallest: float = SMALLEST_IN_STILL, peers: float = 1.0, known: Face | None = None
    ) -> list[Face]:
        """The search goes from large faces to small, and stops when no face that is wanted can still turn up."""
        found = [known] if known else []
        waiting: list[Proposal] = []
        doubted: list[Proposal] = []
        for band, proposals in self.proposals(frame, smallest):
            trusted, unsure, near_misses = _triage(band, proposals)
            found = self._with_more(frame, found, waiting + trusted, peers)
            waiting = unsure  # The next band may place these better, or show what they were, which spares passes.
            doubted += near_misses
            if found and band.smallest < found[0].size * peers:
                break
        found = self._with_more(frame, found, waiting, peers)
        if not found:
            return self._second_chance(frame, doubted, is_still=smallest == SMALLEST_IN_STILL)
        return [face for face in found if face.size >= found[0].size * peers]

    def track(self, frame: Image, last: Face) -> Face | None:
        return self._refine(frame, last.pose)[0]

    def proposals(
        self, frame: Image, smallest: float, least_logit: float = _NEAR_MISS
    ) -> Iterator[tuple[Band, Iterator[Proposal]]]:
        """Band by band, from large faces to small, and within a band the likeliest first."""
        for band in bands(frame, smallest):
            (cells,) = self._network({SCENE_INPUT: band.scene()})
            yield band, islice(band.proposals(cells, least_logit), _MOST_PROPOSALS)

    def _with_more(self, frame: Image, found: list[Face], proposals: list[Proposal], peers: float) -> list[Face]:
        """The faces so far, and those of the proposals that may be wanted. The largest is first."""
        for proposal in sorted(proposals, key=attrgetter("logit"), reverse=True):
            if found and (abs(proposal.size) * _SLACK < found[0].size * peers or _is_explained(proposal, found)):
                continue
            face = self._confirm(frame, PAPERS.posed(proposal.centre, proposal.size))
            if face and not is_among(face.centre, found):
                found = sorted([*found, face], key=lambda one: -one.size)
        return found

    def _second_chance(self, frame: Image, doubted: list[Proposal], is_still: bool) -> list[Face]:
        """A still may itself be a tight crop of a face, which leaves the proposal network too little to go by."""
        poses = [PAPERS.posed(centre, size) for _, centre, size in sorted(doubted, key=lambda one: -abs(one.size))]
        height, width = frame.shape[:2]
        if is_still and max(height, width) < _SQUARISH * min(height, width):
            poses += [PAPERS.posed(complex(width, height) / 2, share * height) for share in _CROP_SIZES]
        for pose in poses:
            if face := self._confirm(frame, pose):
                return [face]
        return []

    def _confirm(self, frame: Image, pose: Similarity) -> Face | None:
        face, logit = self._refine(frame, pose)
        if face is None or logit > _CERTAIN:
            return face
        closer_logit, _, _ = self.look(frame, PAPERS.posed(face.centre, _CLOSER * face.pose.a * PAPERS.height))
        return face if (logit + closer_logit) / 2 > _CONFIRMED else None

    def _refine(self, frame: Image, pose: Similarity) -> tuple[Face | None, float]:
        """Pass over the face until the landmarks lie where the patch expected them. Gives the last logit too."""
        for _ in range(_MOST_PASSES):
            logit, cover_logit, landmarks = self.look(frame, pose)
            if not logit > _HOPELESS:
                return None, logit
            confidence = min(logit, _FULL_CONFIDENCE) / _FULL_CONFIDENCE
            face = Face(frame, landmarks, confidence, covered=cover_logit > 0)
            if not face.size > _SMALLEST_SIZE:
                return None, logit
            misplacement, pose = _misplacement(pose, face), face.pose
            if misplacement < _SETTLED:
                break
        is_found = logit > _STILL_THERE and misplacement < _ADRIFT
        return face if is_found else None, logit

    def look(self, frame: Image, pose: Similarity) -> tuple[float, float, Array]:
        """The logits of a face and of something in front of it, and the landmarks."""
        view = pose.after(PATCH_TO_CROP)
        (rows,) = self._network({PATCH_INPUT: glimpse(frame, view, PATCH_SIDE)[None]})
        row = rows.ravel().astype(np.float64)
        return row.item(0), row.item(1), view.apply(row[2:].view(np.complex128))


def _triage(band: Band, proposals: Iterator[Proposal]) -> tuple[list[Proposal], list[Proposal], list[Proposal]]:
    """The band's trusted proposals, the others that are worth a look, and its nearest misses."""
    trusted: list[Proposal] = []
    unsure: list[Proposal] = []
    for proposal in proposals:
        if proposal.logit < _WORTH_A_LOOK:
            return trusted, unsure, [proposal, *islice(proposals, _NEAR_MISSES - 1)]
        is_trusted = proposal.logit > _STRONG and abs(proposal.size) > _WELL_SEEN * band.smallest
        (trusted if is_trusted else unsure).append(proposal)
    return trusted, unsure, []


def _is_explained(proposal: Proposal, found: list[Face]) -> bool:
    """It lies on a face that is known. Or it is weak and has one in its middle, as a head and shoulders have."""
    holds_one = any(abs(proposal.centre - face.centre) < SAME_PLACE * abs(proposal.size) for face in found)
    return is_among(proposal.centre, found) or (holds_one and proposal.logit < _STRONG)


def _misplacement(expected: Similarity, face: Face) -> float:
    """In parts of the face's size: of its centre, or by scale and roll of its edge."""
    shift = abs(expected.apply(PAPERS.middle) - face.centre) / face.size
    return max(shift, abs(expected.a / face.pose.a - 1) / 2)

"""Where the research data lies, and small helpers for it. Tests and benchmarks both use this."""

import os
from pathlib import Path

import cv2

from edgeface_runtime.media.folders import Folder, people_in
from edgeface_runtime.media.sources import open_source

ROOT = Path(__file__).parent.parent
SHARED = Path(os.environ.get("EDGEFACE_SHARED", ROOT.parent / "shared"))
DATA = SHARED / "data"
SFACE = SHARED / "models" / "face_recognition_sface_2021dec_int8bq.onnx"
YUNET = SHARED / "models" / "face_detection_yunet_2023mar.onnx"
DATA_SETS = ("orl", "caltech", "yale", "gatech")


def data_set(name):
    """Each person's files, less those that repeat another byte for byte."""
    people = people_in(DATA / name)[0]
    return {person: sorted({path.read_bytes(): path for path in paths}.values()) for person, paths in people.items()}


def unseen_lfw():
    """The people of LFW whom neither the network nor the detector trained on."""
    from edgeface_export.datasets.pairs import read_pairs
    from edgeface_export.starter.faces import UNSEEN_FOLDS

    people = people_in(DATA / "lfw").people
    pairs = [pair for pair in read_pairs(DATA / "lfw-pairs.txt", people) if pair.fold < UNSEEN_FOLDS]
    return Folder({name: people[name] for name in sorted({name for pair in pairs for name in pair.people})}, [])


def frames_of(path):
    return [frame.image for frame in open_source(path).frames()]


def write_clip(path, frames, fps=15):
    height, width = frames[0].shape[:2]
    writer = cv2.VideoWriter(str(path), cv2.VideoWriter.fourcc(*"FFV1"), fps, (width, height))
    for frame in frames:
        writer.write(frame if frame.ndim == 3 else cv2.cvtColor(frame, cv2.COLOR_GRAY2BGR))
    writer.release()
    return path

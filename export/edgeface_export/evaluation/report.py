"""The evaluation as one self-contained HTML page."""

from __future__ import annotations

import base64
from pathlib import Path
from typing import NamedTuple

import cv2
import jinja2

from edgeface_export.evaluation import plots, tables
from edgeface_export.evaluation.comparisons import FUSED, Comparisons
from edgeface_export.evaluation.failures import highest_impostors, lowest_genuine
from edgeface_export.evaluation.plots import Picture
from edgeface_export.evaluation.summary import Evaluation
from edgeface_runtime.common.files import PathLike, write_whole
from edgeface_runtime.media.images import read_image
from edgeface_runtime.model.model import Model
from edgeface_runtime.vision.detector import Detector
from edgeface_runtime.vision.embedding import detector_of


class _ShownPair(NamedTuple):
    score: float
    labels: list[str]
    faces: list[Picture]


def _thumbnail(detector: Detector, compared: Comparisons, item: int) -> Picture | None:
    faces, protocol = compared.faces, compared.protocol
    template = item - len(faces.paths)
    row = item if protocol.enrolled is None or template < 0 else int(protocol.enrolled[template, 0])
    face = detector.subject(read_image(faces.paths[row]))
    return Picture(protocol.labels[row], cv2.imencode(".png", face.crop)[1].tobytes()) if face else None


def _shown(detector: Detector, compared: Comparisons, pair: int) -> _ShownPair:
    protocol = compared.protocol
    items = [int(protocol.first[pair]), int(protocol.second[pair])]
    faces = [face for item in items if (face := _thumbnail(detector, compared, item))]
    score = float(compared.scores[compared.deciding][pair])
    return _ShownPair(score, [protocol.labels[item] for item in items], faces)


def write_report(path: PathLike, model: Model, compared: Comparisons, result: Evaluation) -> None:
    scores = {name: own[compared.scored] for name, own in compared.scores.items()}
    same, deciding = compared.protocol.same[compared.scored], compared.deciding
    weights = {expert.name: expert.weight for expert in model.metadata.experts if expert.stage == model.cheapest.name}
    detector = detector_of(model)

    environment = jinja2.Environment(
        loader=jinja2.FileSystemLoader(Path(__file__).parent), autoescape=True, undefined=jinja2.StrictUndefined
    )
    environment.filters["base64"] = lambda content: base64.b64encode(content).decode()
    page = environment.get_template("report.html").render(
        result=result,
        sole_decider=None if deciding == FUSED else deciding,
        score_charts=[
            *plots.curves(scores, same, deciding),
            plots.histogram(deciding, scores[deciding], same, model.best.default_threshold),
        ],
        model_charts=[plots.fusion_weights(weights), plots.regions(model.metadata.regions, compared.mean_face)],
        group_tables=tables.group_tables(result),
        person_table=tables.person_table(result),
        impostor_pairs=[_shown(detector, compared, pair) for pair in highest_impostors(compared)],
        genuine_pairs=[_shown(detector, compared, pair) for pair in lowest_genuine(compared)],
    )
    write_whole(path, page.encode(errors="replace"), 0o600)

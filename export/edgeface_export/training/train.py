"""`train`: from a folder of faces to a model file."""

from __future__ import annotations

import numpy as np

from edgeface_export.common.settings import Settings
from edgeface_export.datasets.draws import rows_of
from edgeface_export.datasets.folders import read_crops, read_vectors
from edgeface_export.experts.embedder import Embedder, Scaling
from edgeface_export.experts.recipes import DEFAULT_RECIPE, RECIPES, STARTERS
from edgeface_export.experts.weights import Weights
from edgeface_export.training import thresholds
from edgeface_export.training.adapting import Adaptation
from edgeface_export.training.export import Exported, write_model
from edgeface_export.training.fitting import Fit, fit_all
from edgeface_export.training.held_out import evidence_by_size
from edgeface_export.training.model_file import NeuralStage, model_bytes
from edgeface_runtime.common.errors import DataError, EdgefaceError
from edgeface_runtime.common.files import PathLike, check_outputs
from edgeface_runtime.common.validation import read_toml
from edgeface_runtime.matching.evidence import MIN_PEOPLE, MOST_PEOPLE, Evidence, by_camera, impostor_scores
from edgeface_runtime.media.folders import Folder, people_in
from edgeface_runtime.model.model import Model
from edgeface_runtime.model.thresholds import DEFAULT_FAR, check_far
from edgeface_runtime.vision.face_set import FaceSet


def train(
    faces: PathLike,
    output: PathLike,
    *,
    recipe: str | None = None,
    network: PathLike | None = None,
    neural: PathLike | None = None,
    far: float = DEFAULT_FAR,
    same_camera: bool = False,
    aligned: bool = False,
    settings: PathLike | None = None,
    save_weights: PathLike | None = None,
    scaling: Scaling | None = None,
) -> Exported:
    """Fit a model on a folder with one subfolder of pictures for each person."""
    if recipe is None:
        recipe = "light" if aligned and not network else DEFAULT_RECIPE
    if recipe not in RECIPES:
        raise EdgefaceError(f"the recipe is one of {', '.join(RECIPES)}, not {recipe!r}")
    if aligned and RECIPES[recipe].has_network:
        raise EdgefaceError("the compact network knows only the detector's crops, so it cannot be used with --aligned")
    check_far(far)
    check_outputs([output, save_weights], [neural, settings, network])
    start = _start(recipe, network)
    chosen = read_toml(Settings, settings) if settings else Settings()
    _check_enough(len(people_in(faces).people), output)
    embedder = Embedder(neural, scaling) if neural else None

    crops = read_crops(faces, aligned)
    rows = crops.distinct
    _check_enough(len(np.unique(crops.people[rows])), output)
    # The starter's experts and thresholds hold for the detector's crops only.
    if start and not aligned:
        fit = Adaptation(start, crops, rows, chosen).fit()
    else:
        fit = fit_all(crops, rows, recipe, chosen, aligned)
    weights = _for_this_camera(fit, crops) if same_camera else fit.weights

    stage = None
    if embedder:
        stage = thresholds.neural_stage(embedder)
        if same_camera or not stage.thresholds.measured:
            stage = _measured(stage, weights, crops, same_camera)
            weights = weights.having_seen(crops.digests)
    if save_weights:
        weights.save(save_weights)
    return write_model(output, weights, far, stage, crops.skipped)


def _start(recipe: str, network: PathLike | None) -> Weights | None:
    """The weights that training starts from, if any."""
    if not network:
        return Weights.starter(recipe) if recipe in STARTERS else None
    if not RECIPES[recipe].has_network:
        raise EdgefaceError(f"the {recipe} recipe has no network; leave out --recipe or --network")
    return Weights.with_network(network)


def _check_enough(people: int, output: PathLike) -> None:
    if people < MIN_PEOPLE:
        raise DataError(
            f"training needs at least {MIN_PEOPLE} people, and found {people}; "
            f"a model needs no training data, so run: edgeface export -o {output}"
        )


def _for_this_camera(fit: Fit, crops: FaceSet) -> Weights:
    about = fit.weights.about
    cameras = evidence_by_size(fit.held_out, np.array(about.fusion), crops.picture_sizes)
    own = thresholds.at_same_camera(about.thresholds, cameras)
    return fit.weights.describing(thresholds=own).having_seen(crops.digests)


def _measured(stage: NeuralStage, weights: Weights, crops: FaceSet, same_camera: bool) -> NeuralStage:
    """The embedder was trained elsewhere, so everyone in the folder is held out from it."""
    model, rows = Model(model_bytes(weights, neural=stage)), crops.distinct
    files = {
        crops.names[person]: [crops.paths[row] for row in rows_of(crops, rows, np.array([person]))]
        for person in np.unique(crops.people[rows])[:MOST_PEOPLE]
    }
    seen = read_vectors(Folder(files, []), model)
    sizes = [size if same_camera else None for size in seen.picture_sizes]
    groups = by_camera(seen.data, seen.people, sizes)
    cameras = [Evidence.of(impostor_scores(model, people), len(people)) for _, people in groups]
    known = stage.thresholds if stage.thresholds.measured else cameras[0].thresholds()
    return stage._replace(thresholds=thresholds.at_same_camera(known, cameras) if same_camera else known)

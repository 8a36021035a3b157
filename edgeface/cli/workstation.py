"""Commands that need the training libraries."""

from __future__ import annotations

from dataclasses import asdict
from typing import TYPE_CHECKING, Annotated

import typer

from edgeface._loading import training_libraries
from edgeface.cli.output import Json, columns, show

if TYPE_CHECKING:
    from edgeface_export.training import Exported

Faces = Annotated[str, typer.Argument(help="A folder with one subfolder of pictures for each person.")]
Output = Annotated[str, typer.Option("--output", "-o", metavar="FILE", help="The file to write.")]
Far = Annotated[float, typer.Option(help="The false-accept rate to keep, as a share.")]
Neural = Annotated[str | None, typer.Option(metavar="sface|FILE", help="Add a pretrained 112x112 embedder.")]
Mean = Annotated[float, typer.Option(help="Your embedder takes (pixel - mean) / std, with pixels from 0 to 255.")]
Std = Annotated[float, typer.Option(help="See --neural-mean.")]
Bgr = Annotated[bool, typer.Option("--neural-bgr", help="Your embedder takes BGR, not RGB.")]


def _show_model(as_json: bool, made: Exported) -> None:
    lines = [
        f"wrote {made.model}: recipe {made.recipe}, fingerprint {made.fingerprint}, FAR {made.far:g}",
        made.training["choice"],
    ]
    if held := made.training.get("held_out"):
        lines.append(
            f"measured on held-out people: {held['accepted_at_1_percent_far']:.1%} of {held['same_person_pairs']} "
            "same-person pairs accepted at 1% FAR"
        )
    lines += [f"{stage} threshold {value:.3f}: {made.evidence[stage]}" for stage, value in made.thresholds.items()]
    show(as_json, asdict(made), "\n".join(lines))


def train(
    faces: Faces,
    output: Output,
    recipe: Annotated[str, typer.Option(help="light, papers, regions or cfifc.")] = "light",
    neural: Neural = None,
    far: Far = 0.001,
    same_camera: Annotated[
        bool, typer.Option("--same-camera", help="The pictures come from the door's own camera.")
    ] = False,
    aligned: Annotated[bool, typer.Option("--aligned", help="The pictures are already cropped to the face.")] = False,
    settings: Annotated[str | None, typer.Option(metavar="FILE.toml", help="The papers' choices.")] = None,
    save_weights: Annotated[
        str | None, typer.Option(metavar="FILE", help="Also save the weights, for `export`.")
    ] = None,
    neural_mean: Mean = 0.0,
    neural_std: Std = 1.0,
    neural_bgr: Bgr = False,
    as_json: Json = False,
) -> None:
    """Fit a model on a folder of faces."""
    with training_libraries():
        from edgeface_export import training
        from edgeface_export.neural import Scaling

        made = training.train(
            faces,
            output,
            recipe=recipe,
            neural=neural,
            far=far,
            same_camera=same_camera,
            aligned=aligned,
            settings=settings,
            save_weights=save_weights,
            scaling=Scaling(neural_mean, neural_std, neural_bgr),
        )
    _show_model(as_json, made)


def export(
    output: Output,
    weights: Annotated[str | None, typer.Argument(help="From `train --save-weights`; else the starter's.")] = None,
    neural: Neural = None,
    far: Far = 0.001,
    neural_mean: Mean = 0.0,
    neural_std: Std = 1.0,
    neural_bgr: Bgr = False,
    as_json: Json = False,
) -> None:
    """Make a model from weights, with no training data."""
    with training_libraries():
        from edgeface_export import training
        from edgeface_export.neural import Scaling

        made = training.export(
            weights, output, neural=neural, far=far, scaling=Scaling(neural_mean, neural_std, neural_bgr)
        )
    _show_model(as_json, made)


def evaluate(
    model: Annotated[str, typer.Argument(help="The model file.")],
    faces: Faces,
    pairs: Annotated[str | None, typer.Option(metavar="FILE", help="Score these pairs, in LFW's format.")] = None,
    report: Annotated[str | None, typer.Option(metavar="OUT.html", help="Write a self-contained page.")] = None,
    scores: Annotated[str | None, typer.Option(metavar="OUT.csv", help="Write each pair's scores.")] = None,
    enrolled: Annotated[int, typer.Option(help="Try pictures against templates of this many pictures.")] = 1,
    as_json: Json = False,
) -> None:
    """Measure a model's error rates on a folder of faces."""
    with training_libraries():
        from edgeface_export import evaluation

        result = evaluation.evaluate(model, faces, pairs=pairs, report=report, scores=scores, enrolled=enrolled)
    legend = "Brackets hold 95% intervals, from resampling people.\n"
    show(as_json, asdict(result), "\n".join([columns(result.headline()), legend, columns(result.expert_rows())]))


def reproduce(
    folders: Annotated[list[str], typer.Argument(help="Folders of faces, one subfolder a person.")],
    output: Output,
    pca_from: Annotated[str | None, typer.Option(metavar="FACES", help="Fit the regions' PCA on this folder.")] = None,
    splits: Annotated[int, typer.Option(help="Seeded splits behind each figure.")] = 30,
    as_json: Json = False,
) -> None:
    """Run the two papers' experiments, into a Markdown page."""
    with training_libraries():
        from edgeface_export import reproduce as papers

        papers.reproduce(folders, output, pca_from=pca_from, splits=splits)
    show(as_json, {"page": output}, f"wrote {output}")


def demo(
    folder: Annotated[str, typer.Argument(help="Where to leave the files.")] = "edgeface-demo", as_json: Json = False
) -> None:
    """Train, export, enrol and verify on sample faces."""
    with training_libraries():
        from edgeface_export import demo as sample

        result = sample.demo(folder)
    lines = [
        f"{who}: {'accepted' if one.accepted else 'rejected'} (score {one.score:.3f}, threshold {one.threshold:.3f})"
        for who, one in (("owner", result.owner), ("stranger", result.stranger))
    ]
    lines += [f"\nThe files are in {result.folder}. The faces are ORL's, from AT&T Laboratories Cambridge. Try next:"]
    show(as_json, asdict(result), "\n".join([*lines, *(f"  {command}" for command in result.next_commands)]))
    raise typer.Exit(0 if result.owner.accepted and not result.stranger.accepted else 1)


COMMANDS = (train, export, evaluate, reproduce, demo)

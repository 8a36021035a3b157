"""Commands that need the training libraries."""

from dataclasses import asdict
from typing import TYPE_CHECKING, Annotated

from typer import Argument, Option

import edgeface
from edgeface._loading import training_libraries
from edgeface.cli import options
from edgeface.cli.output import show, table

if TYPE_CHECKING:
    from edgeface_export.training.export import Exported

Output = Annotated[str, Option("-o", "--output", metavar="FILE", help="The file to write.")]
Far = Annotated[float, Option("--far", help="The false-accept rate to keep, as a share.")]
Neural = Annotated[str | None, Option("--neural", metavar="sface|FILE", help="Add a pretrained 112x112 embedder.")]
NeuralMean = Annotated[
    float, Option("--neural-mean", help="Your embedder takes (pixel - mean) / std, from pixels of 0 to 255.")
]
NeuralStd = Annotated[float, Option("--neural-std", help="See --neural-mean.")]
NeuralBgr = Annotated[bool, Option("--neural-bgr", help="Your embedder takes BGR, not RGB.")]


def export(
    weights: Annotated[
        str | None, Argument(metavar="[WEIGHTS]", help="From `train --save-weights`. Else the starter's.")
    ] = None,
    *,
    output: Output,
    far: Far = 0.001,
    neural: Neural = None,
    neural_mean: NeuralMean = 0.0,
    neural_std: NeuralStd = 1.0,
    neural_bgr: NeuralBgr = False,
    as_json: options.AsJson = False,
) -> None:
    """Make a model from weights, with no training data."""
    with training_libraries():
        scaling = edgeface.Scaling(neural_mean, neural_std, neural_bgr)
        made = edgeface.export(weights, output, neural=neural, far=far, scaling=scaling)
    show(as_json, asdict(made), _in_words(made, has_neural=bool(neural)))


def train(
    faces: options.Faces,
    *,
    output: Output,
    recipe: Annotated[str, Option("--recipe", help="The experts: light, papers, regions or cfifc.")] = "light",
    far: Far = 0.001,
    same_camera: Annotated[bool, Option("--same-camera", help="The pictures come from the door's own camera.")] = False,
    aligned: Annotated[bool, Option("--aligned", help="The pictures are already cropped to the face.")] = False,
    settings: Annotated[str | None, Option("--settings", metavar="FILE.toml", help="The papers' choices.")] = None,
    save_weights: Annotated[
        str | None, Option("--save-weights", metavar="FILE", help="Also save the weights, for `export`.")
    ] = None,
    neural: Neural = None,
    neural_mean: NeuralMean = 0.0,
    neural_std: NeuralStd = 1.0,
    neural_bgr: NeuralBgr = False,
    as_json: options.AsJson = False,
) -> None:
    """Fit a model on a folder of faces."""
    with training_libraries():
        made = edgeface.train(
            faces,
            output,
            recipe=recipe,
            neural=neural,
            far=far,
            same_camera=same_camera,
            aligned=aligned,
            settings=settings,
            save_weights=save_weights,
            scaling=edgeface.Scaling(neural_mean, neural_std, neural_bgr),
        )
    show(as_json, asdict(made), _in_words(made, has_neural=bool(neural)))


def _in_words(made: "Exported", has_neural: bool) -> str:
    recipe = f"{made.recipe} with a neural expert" if has_neural else made.recipe
    lines = [f"wrote {made.model}: recipe {recipe}, fingerprint {made.fingerprint}, FAR {made.far:g}"]
    lines.append(made.training["choice"])
    if held_out := made.training.get("held_out"):
        share, pairs = held_out["accepted_at_1_percent_far"], held_out["same_person_pairs"]
        lines.append(f"measured on held-out people: {share:.1%} of {pairs} same-person pairs accepted at 1% FAR")
    lines += [f"{stage} threshold {value:.3f}: {made.evidence[stage]}" for stage, value in made.thresholds.items()]
    return "\n".join(lines)


def evaluate(
    model: Annotated[str, Argument(metavar="MODEL", help="The model file.")],
    faces: options.Faces,
    *,
    pairs: Annotated[str | None, Option("--pairs", metavar="FILE", help="Score these pairs, in LFW's format.")] = None,
    report: Annotated[str | None, Option("--report", metavar="OUT.html", help="Write a self-contained page.")] = None,
    scores: Annotated[str | None, Option("--scores", metavar="OUT.csv", help="Write each pair's scores.")] = None,
    enrolled: Annotated[int, Option("--enrolled", help="Try pictures against templates of this many pictures.")] = 1,
    groups: Annotated[
        str | None, Option("--groups", metavar="FILE.csv", help="Give rates by group. The first column is the person.")
    ] = None,
    as_json: options.AsJson = False,
) -> None:
    """Measure a model's error rates on a folder of faces."""
    with training_libraries():
        from edgeface_export.evaluation.tables import brief_tables

        result = edgeface.evaluate(
            model, faces, pairs=pairs, report=report, scores=scores, enrolled=enrolled, groups=groups
        )
    legend = "Brackets hold 95% intervals, from resampling people."
    parts = [f"{table(result.headline())}\n{legend}", table(result.expert_rows())]
    parts += [f"{title}\n{table([header, *rows])}" for title, header, rows in brief_tables(result)]
    show(as_json, asdict(result), "\n\n".join(parts))


def reproduce(
    folders: Annotated[list[str], Argument(metavar="FACES...", help="Folders of faces, one subfolder a person.")],
    *,
    output: Output,
    pca_from: Annotated[
        str | None, Option("--pca-from", metavar="FACES", help="Fit the regions' PCA on this folder.")
    ] = None,
    splits: Annotated[int, Option("--splits", help="Seeded splits behind each figure.")] = 30,
    as_json: options.AsJson = False,
) -> None:
    """Run the two papers' experiments, into a Markdown page."""
    with training_libraries():
        from edgeface_export.reproduce import page

        page.reproduce(folders, output, pca_from=pca_from, splits=splits)
    show(as_json, {"page": output}, f"wrote {output}")


def demo(
    folder: Annotated[str, Argument(metavar="[FOLDER]", help="Where to leave the files.")] = "edgeface-demo",
    *,
    as_json: options.AsJson = False,
) -> int:
    """Train, export, enrol and verify on sample faces."""
    with training_libraries():
        from edgeface_export.demo import demo as run_demo

        result = run_demo(folder)
    lines = []
    for who, decision in (("owner", result.owner), ("stranger", result.stranger)):
        outcome = "accepted" if decision.accepted else "rejected"
        lines.append(f"{who}: {outcome} (score {decision.score:.3f}, threshold {decision.threshold:.3f})")
    lines.append(
        f"\nThe files are in {result.folder}. The faces are ORL's, from AT&T Laboratories Cambridge. Try next:"
    )
    lines += [f"  {command}" for command in result.next_commands]
    show(as_json, asdict(result), "\n".join(lines))
    return 0 if result.worked else 1

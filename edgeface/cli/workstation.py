"""Commands that need the training libraries."""

import shlex
from dataclasses import asdict
from typing import TYPE_CHECKING, Annotated

from typer import Argument, Option

import edgeface
from edgeface._loading import training_libraries
from edgeface.cli import options
from edgeface.cli.output import show, table
from edgeface_runtime.common.plurals import counted, headcount

if TYPE_CHECKING:
    from edgeface_export.training.export import Exported

Output = Annotated[str, Option("-o", "--output", metavar="FILE", help="The file to write.")]
Far = Annotated[float, Option("--far", help="The false-accept rate to keep, as a share.")]
Neural = Annotated[str | None, Option("--neural", metavar="sface|FILE", help="Add a pretrained 112x112 embedder.")]
_MEAN_HELP = "Your embedder takes (pixel - mean) / std, from pixels of 0 to 255."
_BGR_HELP = "Your embedder takes BGR, not RGB."
NeuralMean = Annotated[float, Option("--neural-mean", help=_MEAN_HELP)]
NeuralStd = Annotated[float, Option("--neural-std", help="See --neural-mean.")]
NeuralBgr = Annotated[bool, Option("--neural-bgr", help=_BGR_HELP)]


def export(
    weights: Annotated[
        str | None, Argument(metavar="[WEIGHTS]", help="From `distill` or `train --save-weights`. Else a starter's.")
    ] = None,
    *,
    output: Output,
    recipe: Annotated[str | None, Option("--recipe", help="Which starter: compact (the default) or light.")] = None,
    far: Far = 0.001,
    neural: Neural = None,
    neural_mean: NeuralMean = 0.0,
    neural_std: NeuralStd = 1.0,
    neural_bgr: NeuralBgr = False,
    for_gpu: Annotated[bool, Option("--for-gpu", help="Keep SFace in float32, for --provider cuda.")] = False,
    as_json: options.AsJson = False,
) -> None:
    """Make a model from weights, with no training data."""
    with training_libraries():
        scaling = edgeface.Scaling(neural_mean, neural_std, neural_bgr)
        made = edgeface.export(weights, output, recipe=recipe, neural=neural, far=far, scaling=scaling, for_gpu=for_gpu)
    show(as_json, asdict(made), _in_words(made, has_neural=bool(neural)))


def train(
    faces: options.Faces,
    *,
    output: Output,
    recipe: Annotated[
        str | None, Option("--recipe", help="The experts: compact (the default), light, papers, regions or cfifc.")
    ] = None,
    network: Annotated[
        str | None, Option("--network", metavar="FILE", help="Use the network that `distill` wrote there.")
    ] = None,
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
            network=network,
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
    if not has_neural and (held_out := made.training.get("held_out")):
        share, pairs = held_out["accepted_at_1_percent_far"], held_out["same_person_pairs"]
        lines.append(f"measured on held-out people: {share:.1%} of {pairs} same-person pairs accepted at 1% FAR")
    lines += [f"threshold {value:.3f}: {made.evidence[stage]}" for stage, value in made.thresholds.items()]
    return "\n".join(lines)


def distill(
    faces: Annotated[list[str], Argument(metavar="FACES...", help="Folders of pictures. They need no names.")],
    *,
    output: Output,
    teacher: Annotated[str, Option("--teacher", metavar="sface|FILE", help="The embedder to learn from.")] = "sface",
    start: Annotated[
        str | None, Option("--start", metavar="starter|WEIGHTS", help="Train this network further, not a random one.")
    ] = None,
    steps: Annotated[int, Option("--steps", help="How long to train.")] = 12_000,
    batch: Annotated[int, Option("--batch", help="Faces in each step.")] = 256,
    seed: Annotated[int, Option("--seed", help="Fixes the random start and every draw.")] = 0,
    wide: Annotated[bool, Option("--wide", help="Train a wider network, for a later --start to prune.")] = False,
    teacher_mean: Annotated[float, Option("--teacher-mean", help=_MEAN_HELP)] = 0.0,
    teacher_std: Annotated[float, Option("--teacher-std", help="See --teacher-mean.")] = 1.0,
    teacher_bgr: Annotated[bool, Option("--teacher-bgr", help=_BGR_HELP)] = False,
    as_json: options.AsJson = False,
) -> None:
    """Train the compact network on unlabelled faces. The same command goes on with a run that was stopped."""
    with training_libraries("distill"):
        from edgeface_export.training.distillation.distill import distill as run

        scaling = edgeface.Scaling(teacher_mean, teacher_std, teacher_bgr)
        made = run(
            faces, output, teacher=teacher, start=start, steps=steps, batch=batch, seed=seed, wide=wide, scaling=scaling
        )
    lines = [
        f"wrote {made.weights}: {made.steps} steps on {made.faces} faces, with {made.held_out} more held out",
        f"final loss {made.loss:.3f}, where 1 knows nothing and the starter's network has about 0.49",
        f"{made.unclear:.0%} of the held-out faces would be refused as unclear",
        f"threshold {made.threshold:.3f}" if made.threshold < 1 else "it accepts nobody yet; train for longer",
        f"make a model of it with: edgeface export {shlex.quote(made.weights)} -o door.onnx",
    ]
    show(as_json, asdict(made), "\n".join(lines))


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


def align(
    faces: options.Faces,
    *,
    output: Annotated[str, Option("-o", "--output", metavar="DIR", help="A new or empty folder.")],
    as_json: options.AsJson = False,
) -> None:
    """Write the crops that a model takes, for a program that runs it without edgeface."""
    with training_libraries():
        from edgeface_export.datasets.aligning import align as write_crops

        done = write_crops(faces, output)
    show(as_json, asdict(done), f"wrote {counted(done.crops, 'crop')} of {headcount(done.people)} to {done.folder}")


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

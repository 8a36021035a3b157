"""The docs' examples are true."""

import re
import runpy
import shutil
from contextlib import ExitStack

import msgspec

import edgeface
from edgeface_export.common.settings import Settings
from edgeface_export.experts.recipes import RECIPES, Recipe
from edgeface_runtime.common.validation import parse, read_toml
from edgeface_runtime.door.config import DoorConfig, load
from edgeface_runtime.door.events import Accepted
from edgeface_runtime.door.outputs.mailbox import Outputs
from tests.shared import ROOT


def example(page, language, folder, number=0):
    blocks = re.findall(f"```{language}\n(.*?)```", (ROOT / "docs" / page).read_text(encoding="utf-8"), re.S)
    path = folder / f"example.{language}"
    path.write_text(blocks[number])
    return path


def test_the_listed_settings_are_the_defaults(tmp_path):
    assert read_toml(Settings, example("training.md", "toml", tmp_path)) == Settings()


def test_the_door_config_loads(tmp_path):
    assert load(example("door.md", "toml", tmp_path)).relay.pin == 17


def test_the_api_example_accepts_its_owner(tmp_path, model, ada, monkeypatch):
    monkeypatch.chdir(tmp_path)
    for name, path in zip(
        ("door.onnx", "a1.jpg", "a2.jpg", "a3.jpg", "probe.jpg"), (model, *ada[:3], ada[6]), strict=True
    ):
        shutil.copyfile(path, name)
    assert runpy.run_path(str(example("api.md", "python", tmp_path)))["decision"].accepted


def test_the_example_output_needs_only_its_field(tmp_path):
    section = runpy.run_path(str(example("architecture.md", "python", tmp_path)))["VisitsConfig"]
    extended = msgspec.defstruct("Extended", [("visits", section | None, None)], bases=(DoorConfig,))
    config = parse(extended, {"model": "m", "store": "s", "visits": {"path": str(tmp_path / "visits")}})
    with ExitStack() as cleanup:
        outputs = Outputs(config.outputs.values(), "front", lambda *fault: None, cleanup)
        outputs.publish(Accepted(edgeface.Decision(True, "ada", 0.9, 0.5, "match")))
    assert (tmp_path / "visits").read_text() == "ada\n"


def test_the_example_expert_needs_only_its_recipe(tmp_path, faces, store, ada, bob, monkeypatch):
    expert = runpy.run_path(str(example("architecture.md", "python", tmp_path, 1)))["Eigenfaces"]
    monkeypatch.setitem(RECIPES, "eigenfaces", Recipe((expert,)))
    edgeface.train(faces, tmp_path / "out.onnx", recipe="eigenfaces", same_camera=True)
    with edgeface.Verifier(tmp_path / "out.onnx", store) as door:
        door.enroll("ada", ada[:5])
        owner, stranger = door.verify("ada", ada[0]), door.verify("ada", bob[0])
    assert (owner.accepted, stranger.accepted, owner.experts) == (True, False, ("eigenfaces",))


def test_every_link_leads_somewhere():
    for page in [*ROOT.glob("*.md"), *ROOT.glob("docs/*.md"), *ROOT.glob("firmware_examples/**/*.md")]:
        for file, anchor in re.findall(r"\]\(([\w./-]*)#?([\w-]*)\)", page.read_text(encoding="utf-8")):
            text = (page.parent / file if file else page).read_text(encoding="utf-8", errors="replace")
            headings = re.findall(r"^#+ (.*)", text, re.M)
            assert not anchor or anchor in [re.sub(r"[^\w -]", "", one).lower().replace(" ", "-") for one in headings]

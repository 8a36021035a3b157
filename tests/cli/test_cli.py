"""The command line's contract."""

import os
import shutil
import subprocess
import sys
import unicodedata
from importlib.metadata import version

import cv2
import pytest

from edgeface.cli.app import STORE, TASKS
from tests.scenes import placed

COMMANDS = [*(name for commands in TASKS.values() for name in commands), *(f"store {name}" for name in STORE)]


def test_the_main_job_with_its_exit_codes_and_json(cli, ada, bob, face, tmp_path):
    cv2.imwrite(str(tmp_path / "blank.png"), face * 0)
    assert cli("enroll", "ada", tmp_path / "blank.png").failed_with("no face", code=3)
    assert cli("enroll", "ada", "--json", *ada[:3]).json["samples"] == 3
    results = [
        cli("verify", "ada", path, "--json") for path in (ada[6], bob[0], tmp_path / "blank.png", tmp_path / "gone")
    ]
    assert [(one.code, one.json["accepted"]) for one in results] == [(0, True), (1, False), (3, False), (2, False)]
    assert all({"accepted", "name", "score", "threshold", "reason", "liveness"} <= set(one.json) for one in results)
    assert "no liveness check" in cli("verify", "ada", ada[6]).out
    assert [cli("identify", path, "--json").json["name"] for path in (ada[6], bob[0])] == ["ada", None]
    assert [(one["name"], one["samples"]) for one in cli("list", "--json").json["people"]] == [("ada", 3)]
    assert cli("remove", "ada").code == 0 and cli("remove", "ada").failed_with("nobody named")
    assert cli("identify", ada[6]).failed_with("nobody is enrolled")


@pytest.mark.parametrize(
    "line", ["nonsense", "store", "verify", "verify ada --timeout x", "enroll  x.jpg", "export -o x --far 5"]
)
def test_a_wrong_call_is_one_line(cli, line):
    result = cli(*line.split(" "))
    assert result.failed_with("") and len(result.err.splitlines()) == 1


def test_an_option_whose_value_is_missing_does_not_take_the_next_one(cli, door, ada):
    door.enroll("ada", ada[0], badge="007")
    for following in ("--force", "--json", "-h", "--"):
        assert cli("enroll", "ada", ada[1], "--badge", following).failed_with("'--badge' requires an argument")
    assert door.people()[0].badge == "007"
    assert cli("enroll", "ada", ada[1], "--badge=--7=").code == 0 and door.people()[0].badge == "--7="


def test_a_short_option_takes_its_value_after_an_equals_sign(cli, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    assert cli("export", "-o=a=b.onnx").code == 0 and os.listdir() == ["a=b.onnx"]


def test_closed_streams_are_no_rejection_and_no_fault(executable, model, faces):
    reader, writer = os.pipe()
    os.close(reader)
    assert subprocess.run([executable, "verify", "--help", "x"], stdout=writer).returncode == 2
    os.close(writer)
    assert subprocess.run([executable, "evaluate", model, faces], preexec_fn=lambda: os.close(2)).returncode == 0


def test_help_is_no_acceptance(cli, monkeypatch):
    assert cli("verify", "--help").code == cli("identify", "-h").code == 2
    monkeypatch.delenv("EDGEFACE_STORE")
    assert cli("verify", "--help", "--store", "x").code == 2
    assert all(
        "--json" in cli(*name.split(), "--help").out and not cli(*name.split(), "--help").code for name in COMMANDS
    )


def test_the_version_and_help_by_task(cli):
    assert cli("--version")[:2] == (0, f"edgeface {version('edgeface')}\n")
    page = cli("--help").out
    for task, commands in TASKS.items():
        panel = page.partition(task)[2].partition("╰")[0]
        assert all(f" {name} " in panel for name in commands)


@pytest.mark.parametrize("name", ["a'; DROP TABLE people; --", "<b>", "=1+1", "a/#", "$(x)", "../..", "--force"])
def test_names_are_plain_text(cli, ada, name, tmp_path):
    assert cli("enroll", "--save-faces", tmp_path / "kept", "--", name, *ada[:3]).code == 0
    assert cli("identify", ada[6], "--json").json["name"] == name
    assert len(list(tmp_path.glob("kept/*/*.png"))) == 3


def test_unicode_names_and_paths_under_lang_c(process, ada, tmp_path):
    plain = {"LANG": "C", "LC_ALL": "C", "PYTHONUTF8": "0", "PYTHONCOERCECLOCALE": "0"}
    for form, source in zip(("NFC", "NFD"), ada, strict=False):
        path = tmp_path / "faces" / unicodedata.normalize(form, "José Ñ/李雷 01.jpg")
        path.parent.mkdir(parents=True)
        shutil.copyfile(source, path)
    assert process("store", "import", tmp_path / "faces", env=plain).code == 0
    assert process("verify", path.parent.name.lower() + " ", path, env=plain).code == 0
    assert [(one["name"], one["samples"]) for one in process("list", "--json", env=plain).json["people"]] == [
        ("José Ñ", 2)
    ]


def test_doctor_says_how_to_mend_things(cli, door, face, tmp_path, papers_model):
    def failures(image, *options):
        cv2.imwrite(str(tmp_path / "view.png"), image)
        checks = cli("doctor", tmp_path / "view.png", "--json", *options).json["checks"]
        return {check["name"] for check in checks if not check["ok"] and check["advice"]}

    assert failures(placed(face)) == set()
    assert failures(placed(face) // 12) >= {"light"}
    assert failures(placed(face, 44)) == {"face size"}
    assert failures(placed(face), "--model", papers_model) == {"store"}
    assert failures(placed(face), "--model", tmp_path / "gone") == {"model"}


def test_doctor_knows_a_neural_model(cli, neural_model, ada):
    model = cli("doctor", ada[0], "--model", neural_model, "--json").json["checks"][0]
    assert model["detail"].startswith("neural") and "light" not in model["detail"] + model["advice"]


def test_enrol_and_verify_use_no_network_and_write_only_beside_the_store(process, program, ada, tmp_path):
    for folder in ("home", "store"):
        (tmp_path / folder).mkdir()
    trace, store = tmp_path / "trace", tmp_path / "store" / "people.db"
    env = {"CI": None, "ORT_DISABLE_TELEMETRY": None, "HOME": str(tmp_path / "home"), "PYTHONDONTWRITEBYTECODE": "1"}
    for command in ("enroll", "verify"):
        strace = [program("strace"), "-f", "-o", trace, "-e", "trace=%network,openat,creat,mkdir,mkdirat"]
        assert process(command, "ada", ada[0], "--store", store, env=env, before=strace).code == 0
        calls = trace.read_text().splitlines()
        writes = [call for call in calls if any(word in call for word in ("O_WRONLY", "O_RDWR", "O_CREAT", "mkdir"))]
        assert writes and all(str(store.parent) in call for call in writes)
        assert not [call for call in calls if "socket(" in call or "connect(" in call]
    assert not os.listdir(tmp_path / "home")


def test_a_photo_is_judged_without_loading_heic_http_or_enrolment(door, model, store, ada):
    script = "import sys; from edgeface.cli.running import run; print(run(sys.argv[1:]), *sys.modules)"
    command = [sys.executable, "-c", script, "verify", "ada", ada[6], "--model", model, "--store", store]
    code, *modules = subprocess.run(command, capture_output=True, text=True).stdout.splitlines()[-1].split()
    assert code == "0" and not {"pillow_heif", "urllib.request", "ssl", "edgeface_runtime.enrolment"} & set(modules)


def test_a_device_needs_no_training_library_and_says_how_to_get_them(door, model, store, ada):
    script = """
import sys
sys.modules.update(dict.fromkeys(["onnx", "sklearn", "scipy", "spox", "joblib", "matplotlib", "jinja2", "tqdm"]))
from edgeface.cli import main
main()
"""
    device = ["--model", model, "--store", store]
    assert subprocess.run([sys.executable, "-c", script, "verify", "ada", ada[6], *device]).returncode == 0
    refused = subprocess.run([sys.executable, "-c", script, "export", "-o", "x"], capture_output=True, text=True)
    assert refused.returncode == 2 and 'pip install ".[train]"' in refused.stderr


def test_one_of_a_thing_is_singular(cli, model, store, ada):
    enrolled = cli("enroll", "ada", ada[0], "--model", model, "--store", store)
    assert enrolled.out.strip() == "enrolled ada: 1 picture used, 1 sample in all"


def test_a_door_collects_garbage_as_often_as_python_would():
    script = """
import gc
from edgeface.cli import main
from edgeface_runtime.door import service
usual = gc.get_threshold()
service.serve = lambda *_: print(gc.isenabled(), gc.get_threshold() == usual)
main()
"""
    done = subprocess.run([sys.executable, "-c", script, "serve", "--config", "x"], capture_output=True, text=True)
    assert done.stdout == "True True\n"


def test_a_mistyped_store_is_not_taken_for_an_empty_one(cli, model, ada, tmp_path):
    device = ("--model", model, "--store", tmp_path / "typo.db")
    assert cli("verify", "ada", ada[0], *device).failed_with("no such file")
    assert cli("identify", ada[0], *device).failed_with("no such file")
    assert "no such file" in cli("list", *device).out
    assert "no such file" in cli("store", "log", *device).err

"""`edit`, `list`, and a log that explains."""

import time

import pytest

from edgeface_runtime.access.lockout import Lockout
from edgeface_runtime.store.audit import Record
from tests.running import RunningDoor
from tests.scenes import standing
from tests.servers import wait_for
from tests.stores import listed


def test_a_rename_keeps_the_face_the_lockout_and_the_history(cli, door, ada, bob, face, tmp_path):
    door.enroll("ada", ada[:5], save_faces=tmp_path / "saved")
    door.enroll("bob", bob[:5])
    for _ in range(5):
        Lockout(door.store, "ada").count_failure()
    assert cli("edit", "ada", "--rename", "BOB").failed_with("already named")
    assert cli("edit", "ada", "--rename", "Ada King").code == 0
    assert door.identify(face).name == "Ada King" and cli("verify", "ada", ada[6]).failed_with("nobody named")
    assert "locked out for" in cli("list").out
    assert [entry.event for entry in door.log("ada king")] == ["enrolled", "enrolled", "renamed"]
    assert cli("store", "import", tmp_path / "saved").code == 0 and listed(cli) == ["Ada King", "bob"]
    door.remove("Ada King")
    assert cli("store", "import", tmp_path / "saved").code == 2 and listed(cli) == ["bob"]


@pytest.mark.parametrize(
    ("wrong", "cause"),
    [
        (["--add-badge", "2"], "already belongs to 'bob'"),
        (["--remove-badge", "3"], "has no badge"),
        (["--hours", "evenings"], "no day of the week"),
        (["--until", "31/12/2027"], "YYYY-MM-DD"),
        (["--from", "2027-02-01", "--until", "2027-01-31"], "lies after"),
        (["--drop-sample", "6"], "no sample 6"),
        ([word for number in "12345" for word in ("--drop-sample", number)], "no sample;"),
        (["--resume"], "exclude each other"),
        (["--rename", " "], "printable"),
    ],
)
def test_an_edit_with_any_fault_changes_nothing(cli, door, wrong, cause):
    door.add("bob", badge="2", badge_only=True)
    before = door.people(), door.log()
    assert cli("edit", "ada", "--add-badge", "1", "--suspend", *wrong).failed_with(cause)
    assert (door.people(), door.log()) == before


def test_a_person_has_several_badges_and_a_new_one_at_enrolment_replaces_them(cli, door, ada):
    assert cli("edit", "ada").failed_with("say what") and cli("edit", "eve", "--suspend").failed_with("nobody named")
    cli("edit", "ada", "--add-badge", "007", "--add-badge", "B", "--add-badge", "C", "--hours", "sat")
    cli("edit", "ada", "--remove-badge", "B")
    door.enroll("ada", ada[5], badge="C")
    assert "007, C  Sat 00:00-24:00" in cli("list").out
    assert len(door.enroll("ada", ada[5], badge="D").notes) == 2 and door.people()[0].badges == ("D",)


def test_dropping_a_sample_takes_it_out_of_the_template(cli, door, face, bob):
    score = door.verify("ada", face).score
    door.enroll("ada", bob[0], force=True)
    assert door.verify("ada", face).score < score
    assert [sample["number"] for sample in cli("list", "ada", "--json").json["samples"]] == [1, 2, 3, 4, 5, 6]
    assert cli("edit", "ada", "--drop-sample", "6").code == 0
    assert door.verify("ada", face).score == pytest.approx(score, abs=1e-6) and len(door.samples("ada")) == 5


def test_a_new_look_skips_only_the_check_against_the_old_one(cli, door, orl, bob):
    door.enroll("bob", bob[:5])
    assert cli("enroll", "ada", *orl[3][:3]).failed_with("--new-look")
    assert cli("enroll", "ada", *bob[5:], "--new-look").failed_with("looks like 'bob'")
    assert cli("enroll", "adda", *orl[3][:3], "--new-look").failed_with("nobody named")
    assert cli("enroll", "ada", *orl[3][:3], "--new-look", "--json").json["samples"] == 8


def test_a_restore_says_and_logs_which_rights_it_gives_back(cli, door, tmp_path):
    door.edit("ada", add_badges="1")
    cli("store", "backup", tmp_path / "old.db")
    door.edit("ada", rename="Ada King", remove_badges="1", suspended=True)
    assert cli("store", "restore", tmp_path / "old.db").failed_with("change: Ada King")
    done = cli("store", "restore", tmp_path / "old.db", "--force")
    assert "Ada King: renamed to ada; badge 1 added; resumed" in done.out
    assert door.log("ada")[-1].detail == "resumed (by a restore)"


def test_the_last_entry_is_no_test_on_a_still(cli, door, ada, face):
    cli("verify", "ada", ada[6])
    assert door.people()[0].last_entry is None
    door.attempt("ada", standing(face), liveness=False)
    assert door.people()[0].last_entry == door.log()[-1].time


def test_the_log_says_why_somebody_was_refused(door, face, log):
    frames = [frame // 6 for frame in standing(face, 6)] + standing(face, 12)
    decision = door.attempt(None, [(frame, step / 15) for step, frame in enumerate(frames)])
    (entry,) = log(event="rejected")
    assert decision.name is None and "matched" not in decision.to_json()
    assert entry | {"name": "ada", "source": "frames", "liveness": "failed", "quality": "face_too_dark"} == entry
    assert entry["score"] > entry["threshold"] and "head turn" in entry["detail"] and "dark" in entry["detail"]


def test_a_door_shows_unknown_badges_says_how_it_stands_and_expires_its_log(cli, config, camera, door, log):
    door.store.audit.record(Record("accepted", "ada"), when=time.time() - 31 * 86_400)
    door.store.audit.record(Record("unlocked", "ada"), when=time.time() - 29 * 86_400)
    assert cli("status").code == 1
    path = config(camera.url, "log_days = 30")
    with RunningDoor(path) as running:
        assert [entry["event"] for entry in log()] == ["enrolled", "unlocked"]
        for badge in range(15):
            assert "0099" not in str(running.claim(badge=f"0099{badge}"))
        assert [entry["badge"] for entry in log(reason="unknown_person")] == [f"0099{n}" for n in range(15)]
        shown = cli("status")
        assert shown.code == 0 and "can decide" in shown.out and "009914" in shown.out
        door.edit("ada", add_badges="009914")
        assert running.claim(badge="009914")["accepted"]
        facts = cli("status", "--config", path, "--json").json
        assert (facts["last_event"]["name"], facts["unknown_badge"]["badge"]) == ("ada", "009913")
        camera.silent = True
        camera.hang_up()
        wait_for(lambda: cli("status").code == 1)
        assert cli("status", "--json").json["camera"]["working"] is False
        running.process.kill()
        running.process.wait()
        assert "not running" in cli("status").out

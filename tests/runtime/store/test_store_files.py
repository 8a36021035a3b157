"""Replacing, backing up and restoring a store lets nobody in and loses nothing."""

import shutil
import sqlite3
from functools import partial

import pytest

import edgeface
from edgeface_runtime.store import copies
from edgeface_runtime.store.audit import Record
from edgeface_runtime.store.store import Store
from tests.running import RunningDoor
from tests.scenes import standing
from tests.shared import write_clip
from tests.stores import as_format_1, listed, query


@pytest.fixture
def sibling(model, store, orl, ada, bob, tmp_path):
    """Two stores from one ancestor, with as many changes each. `store` gets ada, and the other one bob."""
    other = tmp_path / "other.db"
    with edgeface.Verifier(model, store) as door:
        door.enroll("first", orl[0][:5])
    shutil.copyfile(store, other)
    for path, name, pictures in ((store, "ada", ada), (other, "bob", bob)):
        with edgeface.Verifier(model, path) as door:
            door.enroll(name, pictures[:5])
    return other


@pytest.mark.parametrize("replace", [shutil.copyfile, shutil.copy2, shutil.move])
@pytest.mark.parametrize("more_changes", [False, True])
def test_a_replaced_store_counts_at_once(sibling, model, store, orl, ada, bob, replace, more_changes):
    if more_changes:
        with edgeface.Verifier(model, sibling) as other:
            other.enroll("third", orl[3][:5])
    with edgeface.Verifier(model, store) as door:
        assert door.verify("ada", ada[6])
        replace(sibling, store)
        assert not door.identify(ada[6]) and door.verify("bob", bob[6])


def test_a_store_replaced_under_a_running_door_counts_at_once(sibling, config, camera, store, tmp_path):
    shutil.copyfile(store, tmp_path / "own.db")
    with RunningDoor(config(camera.url)) as running:
        for other in (sibling, as_format_1(sibling, tmp_path / "old.db")):
            shutil.copyfile(tmp_path / "own.db", store)
            assert running.claim(name="ada")["accepted"]
            shutil.copyfile(other, store)
            assert [running.claim(**claim)["accepted"] for claim in ({"name": "ada"}, {"identify": True})] == [
                False
            ] * 2


def test_a_name_that_changes_hands_during_an_attempt_opens_nothing(model, store, data, bob):
    def change_hands(_):
        with edgeface.Verifier(model, store) as admin:
            admin.remove("ada")
            admin.enroll("ada", bob[:5])

    turn = data / "scenes" / "turns-head.gif"
    with edgeface.Verifier(model, store) as door:
        door.enroll("ada", turn)
        assert door.attempt("ada", turn) and not door.attempt("ada", turn, on_prompt=change_hands)


def test_a_backup_replaces_only_an_earlier_backup_of_its_store(cli, sibling, store, ada, orl, tmp_path):
    backup, theirs = tmp_path / "backup.db", tmp_path / "theirs.db"
    cli("enroll", "them", *orl[4][:2], "--store", tmp_path / "unrelated.db")
    cli("store", "backup", theirs, "--store", tmp_path / "unrelated.db")
    assert cli("store", "backup", backup).code == cli("remove", "first").code == 0
    assert listed(cli, "--store", backup) == ["ada", "first"]
    assert cli("store", "backup", backup).code == 0 and listed(cli, "--store", backup) == ["ada"]
    cli("enroll", "new", *orl[5][:2], "--store", backup)  # It has become a store of its own.
    for other in (sibling, tmp_path / "unrelated.db", theirs, backup, as_format_1(sibling, tmp_path / "old.db")):
        before = other.read_bytes()
        assert cli("store", "backup", other).failed_with("--force") and other.read_bytes() == before
        assert cli("store", "backup", other, "--force").code == 0 and listed(cli, "--store", other) == ["ada"]
    photo = shutil.copyfile(ada[0], tmp_path / "photo")
    assert cli("store", "backup", photo, "--force").code == 2 and photo.read_bytes() == ada[0].read_bytes()


def test_nightly_backups_go_on_after_an_upgrade_and_after_a_restore(cli, door, store, bob, tmp_path):
    backup = as_format_1(store, tmp_path / "backup.db")
    shutil.copyfile(backup, store)
    door.enroll("bob", bob[:3])
    assert cli("store", "backup", backup).code == 0
    store.unlink()
    assert cli("store", "restore", backup).code == cli("store", "backup", backup).code == 0


@pytest.mark.parametrize("released", [False, True])
def test_a_restore_loses_no_log_entry(cli, door, store, log, ada, bob, tmp_path, released):
    backup = tmp_path / "backup.db"
    as_format_1(store, backup) if released else cli("store", "backup", backup)
    content = backup.read_bytes()
    cli("verify", "ada", ada[6])
    door.remove("ada")
    before = log()
    done = cli("store", "restore", backup, "--json").json
    assert log() == [*before, *log(event="restored")] and backup.read_bytes() == content
    assert cli("store", "log", "--json", "--store", done["kept"]).json["entries"] == before

    fresh = ("--store", tmp_path / "fresh.db")
    cli("enroll", "bob", *bob[:2], *fresh)
    cli("store", "restore", backup, "--force", *fresh)
    entries = cli("store", "log", "--json", *fresh).json["entries"]
    assert [(entry["event"], entry["name"]) for entry in entries] == [
        ("enrolled", "ada"),
        ("enrolled", "bob"),
        ("removed", "bob"),
        ("restored", None),
    ]


def test_a_restore_saves_the_log_of_a_damaged_store(cli, door, store, log, ada, tmp_path):
    cli("store", "backup", tmp_path / "backup.db")
    cli("verify", "ada", ada[6])
    ((page,),) = query(store, "SELECT rootpage FROM sqlite_master WHERE name = 'templates'")
    with store.open("r+b") as file:
        file.seek((page - 1) * query(store, "PRAGMA page_size")[0][0])
        file.write(b"ruined" * 9)
    assert cli("store", "restore", tmp_path / "backup.db").failed_with("cannot be read")
    assert cli("store", "restore", tmp_path / "backup.db", "--force").code == 0
    assert [entry["event"] for entry in log()] == ["enrolled", "accepted", "restored"] and door.verify("ada", ada[6])


def test_a_restore_undoes_no_lockout_removal_or_undo(cli, door, stranger, orl, bob, faces, tmp_path):
    door.calibrate(faces, camera_name="front")
    cli("store", "backup", tmp_path / "backup.db")
    door.undo_calibration()
    door.enroll("late", orl[4][:3], save_faces=tmp_path / "kept")
    door.enroll("bob", bob[:3], save_faces=tmp_path / "kept")
    door.remove("bob")
    clip = write_clip(tmp_path / "clip.mkv", standing(stranger, 6))
    assert [door.attempt("ada", clip).reason for _ in range(5)] == ["mismatch"] * 5
    assert cli("store", "restore", tmp_path / "backup.db", "--force").code == 0
    assert door.attempt("ada", clip).reason == "locked_out"
    assert list(door.enroll_folder(tmp_path / "kept").refused) == ["bob", "late"]
    assert not cli("info", "--json").json["store"]["calibrated"]
    fresh = ("--store", tmp_path / "fresh.db")
    cli("store", "restore", tmp_path / "backup.db", *fresh)
    assert cli("info", "--json", *fresh).json["store"]["calibrated"]


def test_a_backup_ends_whole_though_the_store_changes_between_all_its_steps(door, store, tmp_path, monkeypatch):
    class Interrupted(sqlite3.Connection):
        def backup(self, target, pages=-1, progress=None):
            def write_meanwhile(*step):
                door.store.audit.record(Record("exit"))
                progress(*step)

            super().backup(target, pages=pages, progress=progress and write_meanwhile)

    monkeypatch.setattr(copies, "_PAGES_A_STEP", 8)
    monkeypatch.setattr(sqlite3, "connect", partial(sqlite3.connect, factory=Interrupted))
    with Store(store) as other:
        other.backup(tmp_path / "copy.db")
    with Store(tmp_path / "copy.db") as copy:
        assert copy.is_sound() and len(door.log()) > 3 and copy.audit.entries() == door.log()

"""`remove --erase`, judged by the bytes that are left."""

import pytest

import edgeface
from edgeface_runtime.store.audit import Record
from tests.scenes import standing
from tests.stores import as_format_1, listed, query

SECRETS = [text.encode() for text in ("ilhelmin", "Quartermain", "quartermain", "90210777", "55500111")]


def holds_a_secret(path):
    return any(secret in path.read_bytes() for secret in SECRETS)


@pytest.fixture
def history(cli, empty_door, ada, bob, face, tmp_path):
    """She has had two names and two badges. The store has a side copy and a backup."""
    door = empty_door
    door.enroll("bob", bob[:5], badge="42", save_faces=tmp_path / "saved")
    with pytest.raises(edgeface.UnknownPersonError):
        door.attempt(None, standing(face), badge="55500111")
    door.enroll("Wilhelmina", ada[:5], badge="55500111", save_faces=tmp_path / "saved")
    door.attempt(None, standing(face, 8), badge="55500111")
    door.store.audit.record(Record("rejected", "bob", "error", detail="the template of 'Wilhelmina' is damaged"))
    door.edit("Wilhelmina", rename="W Quartermain", remove_badges="55500111", add_badges="90210777")
    cli("store", "backup", tmp_path / "backup.db")
    cli("store", "restore", tmp_path / "backup.db", "--force")
    return door


@pytest.mark.parametrize("removed_before", [False, True])
def test_erasure_leaves_nothing_but_what_it_lists(cli, history, tmp_path, removed_before):
    entries = len(history.log())
    if removed_before:
        history.remove("w quartermain")
    done = cli("remove", "w quartermain", "--erase", "--json").json
    files = [path for path in tmp_path.rglob("*") if path.is_file()]
    assert [path.name for path in files if holds_a_secret(path)] == ["backup.db"]
    assert "backup.db" in str(done["remains"]) and "before-restore" in str(done["erased"])
    assert {path.parent.name for path in files if path.suffix == ".png"} == {"bob"}
    assert not (tmp_path / "saved" / "Wilhelmina").exists()
    assert len(history.log()) == entries + 1 and history.log("bob")[0].badge == "42"


def test_an_erased_person_does_not_come_back_unasked(cli, history, store, ada, tmp_path):
    history.remove("W Quartermain", erase=True)
    entries = len(history.log())
    done = cli("store", "restore", tmp_path / "backup.db", "--force", "--json").json
    assert (done["left_out"], done["appeared"], listed(cli)) == (["W Quartermain"], [], ["bob"])
    assert not holds_a_secret(store) and len(history.log()) == entries + 1
    (tmp_path / "list.csv").write_text("name,badge,badge only\nWilhelmina,1,yes\n")
    assert cli("store", "import", tmp_path / "list.csv").code == 2 and listed(cli) == ["bob"]
    assert cli("enroll", "Wilhelmina", *ada[:5]).code == 0
    cli("store", "backup", tmp_path / "later.db")
    cli("store", "restore", tmp_path / "later.db", "--force")
    assert listed(cli) == ["bob", "Wilhelmina"] and history.log("Wilhelmina")


def test_a_format_1_backup_or_side_copy_gives_no_way_back(cli, empty_door, store, ada, bob, tmp_path):
    empty_door.enroll("Wilhelmina", ada[:5])
    empty_door.enroll("bob", bob[:5])
    backup, side = (as_format_1(store, tmp_path / name) for name in ("old.db", "people.db.before-restore-1"))
    empty_door.remove("Wilhelmina", erase=True)
    assert cli("store", "restore", backup, "--force").code == 0 and listed(cli) == ["bob"]
    assert not holds_a_secret(side) and not holds_a_secret(store)


def test_erasure_deletes_only_what_edgeface_saved(cli, empty_door, ada, tmp_path):
    own = tmp_path / "faces" / "ada"
    own.mkdir(parents=True)
    for path in ada[:3]:
        (own / path.name).write_bytes(path.read_bytes())
    empty_door.enroll_folder(own.parent)
    empty_door.enroll("ada", ada[3:6], save_faces=own.parent)
    (tmp_path / "people.db.before-restore-1").write_bytes(b"damaged")
    remains = " ".join(empty_door.remove("ada", erase=True).remains)
    assert sorted(path.name for path in own.iterdir()) == sorted(path.name for path in ada[:3])
    assert str(own) in remains and "before-restore-1" in remains
    assert cli("remove", "nobody", "--erase").failed_with("nobody named")


def test_a_damaged_store_still_keeps_the_erased_out(cli, history, store, tmp_path):
    history.remove("W Quartermain", erase=True)
    ((page,),) = query(store, "SELECT rootpage FROM sqlite_master WHERE name = 'samples_by_picture'")
    with store.open("r+b") as file:
        file.seek((page - 1) * 4096)
        file.write(b"\xff" * 4096)
    assert cli("store", "restore", tmp_path / "backup.db").failed_with("cannot be read")
    assert cli("store", "restore", tmp_path / "backup.db", "--force", "--json").json["left_out"] == ["W Quartermain"]
    assert listed(cli) == ["bob"] and not holds_a_secret(store)


def test_erasure_spares_somebody_else_who_once_had_the_name(cli, empty_door, ada, bob, tmp_path):
    for paths, name in ((ada, "Sam Smith"), (bob, "Sam Jones")):
        empty_door.enroll("Sam", paths[:3], save_faces=tmp_path / name)
        cli("store", "backup", tmp_path / f"people.db.before-restore-{name}")
        empty_door.edit("Sam", rename=name)
    empty_door.remove("Sam Jones")
    empty_door.remove("Sam Smith", erase=True)
    assert [path.parent.parent.name for path in tmp_path.rglob("*.png")] == ["Sam Jones"] * 3
    assert [entry.name for entry in empty_door.log() if entry.name] == ["Sam", "Sam Jones", "Sam Jones"]
    assert listed(cli, "--store", tmp_path / "people.db.before-restore-Sam Jones") == ["Sam"]


def test_an_attempt_that_outlasts_an_erasure_writes_no_name(empty_door, store, ada, stranger):
    def erased_before_the_first_frame():
        empty_door.remove("Wilhelmina", erase=True)
        yield from standing(stranger)

    empty_door.enroll("Wilhelmina", ada[:5], badge="90210777")
    with pytest.raises(edgeface.UnknownPersonError):
        empty_door.attempt(None, erased_before_the_first_frame(), badge="90210777")
    assert not holds_a_secret(store)
    empty_door.enroll("Wilhelmina", ada[:5], badge="90210777")
    with empty_door.begin(None, badge="90210777") as attempt:
        for step, frame in enumerate(standing(stranger, 5)):
            attempt.feed(frame, step / 15)
        empty_door.remove("Wilhelmina", erase=True)
    assert empty_door.log()[-1].reason == "mismatch" and not holds_a_secret(store)

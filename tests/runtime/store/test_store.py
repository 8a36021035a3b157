import os
import random
import resource
import select
import shutil
import signal
import sqlite3
import time
from contextlib import closing

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import edgeface
from edgeface_runtime.access.lockout import Lockout
from edgeface_runtime.common import names
from edgeface_runtime.enrolment import folder
from edgeface_runtime.enrolment.enroller import Enroller
from edgeface_runtime.matching.gallery import Gallery
from edgeface_runtime.store import audit
from edgeface_runtime.store.samples import Sample
from edgeface_runtime.store.store import Store
from tests.stores import query


def samples(model, seed, count=3):
    vectors = np.random.default_rng(seed).normal(0, 0.1, (count, model.size)).astype(np.float32)
    return [Sample(f"{seed}/{i}", "640x480", vector) for i, vector in enumerate(vectors)]


def listed(store):
    with closing(Store(store)) as opened:
        return {person.name: person.samples for person in opened.people.everyone()}


@pytest.mark.filterwarnings("ignore:.*fork")
@pytest.mark.slow
def test_a_writer_killed_200_times_loses_no_acknowledged_enrolment(empty_door, store):
    model, rng, acknowledged = empty_door.model, random.Random(0), set()
    for turn in range(200):
        reader, writer = os.pipe()
        if not (child := os.fork()):
            try:
                opened = Store(store)
                for number in range(1000):
                    opened.people.add(f"{turn}/{number}", model.stages, samples(model, number), None)
                    os.write(writer, f"{turn}/{number} ".encode())
            finally:
                os._exit(1)
        os.close(writer)
        if turn % 4:  # Most kills wait until the writer is under way.
            select.select([reader], [], [], 30)
        time.sleep(rng.uniform(0, 0.02))
        os.kill(child, signal.SIGKILL)
        os.waitpid(child, 0)
        with open(reader) as pipe:
            acknowledged |= set(pipe.read().split())
    stored = listed(store)
    assert acknowledged and acknowledged <= set(stored) and set(stored.values()) == {3}
    assert query(store, "SELECT (SELECT count(*) FROM people), count(*) FROM samples") == [
        (len(stored), 3 * len(stored))
    ]
    assert query(store, "PRAGMA integrity_check") == [("ok",)]


def test_a_full_disk_leaves_every_file_as_it_was(process, door, store, bob, tmp_path):
    def full():
        signal.signal(signal.SIGXFSZ, signal.SIG_IGN)
        resource.setrlimit(resource.RLIMIT_FSIZE, (len(before) - 1, len(before) - 1))

    before = store.read_bytes()
    (tmp_path / "old.onnx").write_bytes(b"old")
    assert process("enroll", "bob", *bob, preexec_fn=full).failed_with("cannot use the store")
    assert process("store", "backup", tmp_path / "copy.db", preexec_fn=full).code == 2
    assert process("export", "-o", tmp_path / "old.onnx", preexec_fn=full).failed_with("cannot write")
    assert listed(store) == {"ada": 5} and (tmp_path / "old.onnx").read_bytes() == b"old"
    assert sorted(path.name for path in tmp_path.iterdir()) == ["old.onnx", "people.db"]


def test_a_read_only_store_judges_stills_and_takes_nobody(process, door, store, ada, bob, program):
    store.chmod(0o400)
    as_user = [program("setpriv"), "--bounding-set=-dac_override"] if os.geteuid() == 0 else []
    assert process("enroll", "bob", *bob, before=as_user).failed_with("readonly")
    assert process("verify", "ada", ada[6], before=as_user).code == 0


def test_the_store_is_private_and_only_a_write_makes_it(cli, store, ada, tmp_path):
    assert cli("verify", "ada", ada[0]).failed_with("nobody named") and cli("list", "--json").json == {"people": []}
    assert cli("enroll", "ada", tmp_path / "missing.jpg").code == 2 and not store.exists()
    assert cli("enroll", "ada", ada[0]).code == 0 and store.stat().st_mode & 0o777 == 0o600


def test_remove_leaves_no_trace_under_any_fingerprint(door, papers_model, store, ada, tmp_path):
    with edgeface.Verifier(papers_model, store) as other:
        other.enroll("ada", ada[:5])
    for number in range(40):
        door.store.people.add(f"p{number}", door.model.stages, samples(door.model, number), None)
        door.enroll("ada", ada[5 + number % 5])
    blobs = query(
        store, "SELECT vector FROM samples WHERE person = 1 UNION SELECT vector FROM templates WHERE person = 1"
    )
    pieces = [blob[start : start + 16] for (blob,) in blobs for start in range(0, len(blob) - 16, 160)]
    assert sum(piece in store.read_bytes() for piece in pieces) > 0.9 * len(pieces)
    door.remove("ada")
    left = b"".join(path.read_bytes() for path in tmp_path.iterdir())
    assert not any(piece in left for piece in pieces) and len(door.people()) == 40


def test_a_new_model_names_who_must_enrol_again_and_the_old_one_still_works(
    cli, door, papers_model, ada, bob, tmp_path
):
    door.enroll("bob", bob[:5])
    refused = cli("verify", "ada", ada[6], "--model", papers_model)
    assert refused.failed_with("ada, bob") and door.model.fingerprint in refused.err
    assert cli("info", "--model", papers_model, "--json").json["fingerprint"] in refused.err
    for name, paths in (("ada", ada), ("bob", bob)):
        door.enroll(name, paths[:5], save_faces=tmp_path / "kept")
    assert cli("store", "import", tmp_path / "kept", "--model", papers_model).code == 0
    assert cli("verify", "ada", ada[0], "--model", papers_model).code == cli("verify", "ada", ada[6]).code == 0


def test_restore_needs_force_lists_changes_and_keeps_the_old_store(cli, door, store, bob, face, tmp_path):
    backup = tmp_path / "backup.db"
    assert cli("store", "backup", backup).code == 0 and backup.stat().st_mode & 0o777 == 0o600
    door.remove("ada")
    door.enroll("bob", bob[:5])
    assert cli("store", "restore", backup).failed_with("appear: ada; disappear: bob")
    done = cli("store", "restore", backup, "--force", "--json").json
    assert (done["appeared"], done["disappeared"], listed(done["kept"])) == (["ada"], ["bob"], {"bob": 5})
    assert door.verify("ada", face).accepted and listed(store) == {"ada": 5}
    assert cli("store", "backup", store).failed_with("itself")
    assert cli("store", "restore", tmp_path / "none", "--force").failed_with("no store")
    store.write_bytes(b"ruined")
    assert cli("store", "restore", backup, "--force").code == 0 and door.verify("ada", face).accepted


@pytest.mark.parametrize("kind", ["picture", "one byte", "truncated", "other database"])
def test_a_foreign_file_as_store_or_model_is_left_alone(cli, door, store, model, ada, tmp_path, kind):
    wrong = tmp_path / "wrong"
    if kind == "other database":
        with closing(sqlite3.connect(wrong)) as connection:
            connection.execute("CREATE TABLE theirs (x)")
    for option, right in (("--store", store), ("--model", model)):
        contents = {"picture": ada[0].read_bytes(), "one byte": b"\n", "truncated": right.read_bytes()[:20000]}
        before = contents.get(kind) or wrong.read_bytes()
        wrong.write_bytes(before)
        assert cli("enroll", "ada", ada[0], option, wrong).failed_with(str(wrong))
        assert wrong.read_bytes() == before


NAMES = st.sampled_from(["Ada", "ada ", "José", "Jose\u0301", "a'; DROP", "李雷"])


@settings(max_examples=15)
@given(st.lists(st.tuples(NAMES, st.none() | st.integers(0, 3)), max_size=10))
def test_store_and_gallery_follow_a_plain_dictionary(empty_door, store, steps):
    store.unlink(missing_ok=True)
    model, expected = empty_door.model, {}
    with closing(Store(store)) as writer, closing(Store(store)) as reader:
        gallery = Gallery(model, reader)
        for name, seed in steps:
            if seed is not None:
                writer.people.add(name, model.stages, samples(model, seed), None)
                expected.setdefault(names.key(name), {}).update(
                    {one.picture: one.vector for one in samples(model, seed)}
                )
            elif expected.pop(names.key(name), None):
                writer.removals.remove(name)
            gallery.refresh()
            assert len(gallery) == len(expected)
            for key, vectors in expected.items():
                mean = np.mean(list(vectors.values()), axis=0, keepdims=True)
                assert np.allclose(gallery.templates[gallery.row(key)], model.best.scoring.normalised(mean), atol=1e-6)


def test_lockout_doubles_survives_a_reboot_and_ends_after_a_quiet_hour(store, monkeypatch):
    clock = ["boot", 5000.0]
    monkeypatch.setattr("edgeface_runtime.common.clock.uptime", lambda: tuple(clock))
    with closing(Store(store)) as opened:
        ada, waits = Lockout(opened, "ada"), []
        for _ in range(11):
            Lockout(opened, "Ada").count_failure()
            waits.append(ada.seconds_left())
        assert waits == [0, 0, 0, 0, 30, 60, 120, 240, 480, 900, 900] and Lockout(opened, None).seconds_left() == 0
        clock[:] = ["next boot", 100.0]
        assert ada.seconds_left() == 800
        clock[1] = 3601.0
        ada.count_failure()
        assert ada.seconds_left() == 0


def test_the_log_is_bounded_filtered_and_safe_in_a_spreadsheet(cli, door, ada, bob, monkeypatch):
    monkeypatch.setattr(audit, "KEPT", 2)
    cli("enroll", "=1+1", *bob[:3])
    for path in (ada[5], ada[6], bob[0], ada[7]):
        cli("verify", "ada", path)
    assert [entry["event"] for entry in cli("store", "log", "--name", "ADA", "--json").json["entries"]] == [
        "enrolled",
        "accepted",
        "rejected",
        "accepted",
    ]
    assert cli("store", "log", "--until", "2001-01-01", "--json").json == {"entries": []}
    assert ",'=1+1," in cli("store", "log", "--csv", "--since", time.strftime("%Y-%m-%d")).out


def test_import_goes_on_after_a_refusal(cli, ada, bob, store, tmp_path):
    for name, paths in (("ada", ada[:5]), ("again", ada[5:]), ("bob", bob[:3]), ("nobody", [])):
        (tmp_path / "faces" / name).mkdir(parents=True)
        for path in paths:
            shutil.copy(path, tmp_path / "faces" / name)
    result = cli("store", "import", tmp_path / "faces", "--json")
    assert (result.code, list(result.json["refused"]), listed(store)) == (2, ["again", "nobody"], {"ada": 5, "bob": 3})


def test_an_import_that_is_cut_off_keeps_whole_people_and_can_be_run_again(empty_door, orl, tmp_path, monkeypatch):
    for number, paths in enumerate(orl[:6]):
        (tmp_path / "faces" / f"p{number}").mkdir(parents=True)
        for path in paths[:2]:
            shutil.copy(path, tmp_path / "faces" / f"p{number}")
    note = empty_door.store.pictures.note

    def note_until_cut_off(name, paths, saved):
        if name == "p3":
            raise KeyboardInterrupt
        note(name, paths, saved=saved)

    monkeypatch.setattr(folder, "_PICTURES_A_COMMIT", 4)
    with monkeypatch.context() as patch, pytest.raises(KeyboardInterrupt):
        patch.setattr(empty_door.store.pictures, "note", note_until_cut_off)
        empty_door.enroll_folder(tmp_path / "faces")
    assert listed(empty_door.store.path) == {"p0": 2, "p1": 2}
    assert not empty_door.identify(orl[2][0])
    assert not empty_door.enroll_folder(tmp_path / "faces").refused
    assert listed(empty_door.store.path) == {f"p{number}": 2 for number in range(6)}


def test_an_import_does_not_undo_a_removal_made_while_it_runs(empty_door, ada, bob, tmp_path, monkeypatch):
    for name, paths in (("ada", ada), ("bob", bob)):
        empty_door.enroll(name, paths[:3], save_faces=tmp_path / "kept")
    collect = Enroller.collect

    def collect_while_ada_is_removed(enroller, name, *rest):
        if name == "bob":
            empty_door.remove("ada")
        return collect(enroller, name, *rest)

    monkeypatch.setattr(Enroller, "collect", collect_while_ada_is_removed)
    assert list(empty_door.enroll_folder(tmp_path / "kept").refused) == ["ada"]
    assert list(listed(empty_door.store.path)) == ["bob"]


def test_a_transaction_of_many_entries_trims_the_log_once_and_in_full(door, monkeypatch):
    monkeypatch.setattr(audit, "KEPT", 2)
    statements = []
    with door.store.transaction() as connection:
        connection.set_trace_callback(statements.append)
        for number in range(5):
            door.store.audit.record(audit.Record("added", detail=str(number)))
    assert [entry.detail for entry in door.log() if entry.event == "added"] == ["3", "4"]
    assert sum(statement.startswith("DELETE FROM log") for statement in statements) == 1

"""A store of format 1 moves to the current format whole, or not at all."""

import os
import resource
import shutil
import signal
from concurrent.futures import ThreadPoolExecutor
from itertools import count

import pytest

import edgeface
from tests.fixtures.make import HERE, picture
from tests.stores import listed, query, run_sql

MODEL = HERE / "model-1.onnx"
_EVIDENCE = "SELECT scorer, people, mean, deviation FROM calibrations"
#: The same facts, as format 1 and format 2 hold them.
CONTENT = {
    "SELECT id, key, name, badge FROM people": "SELECT id, key, name, badge FROM people JOIN badges ON person = id",
    "SELECT * FROM samples": "SELECT person, fingerprint, picture, size, vector FROM samples",
    "SELECT * FROM templates": "SELECT * FROM templates",
    "SELECT * FROM lockouts": "SELECT * FROM lockouts",
    _EVIDENCE: _EVIDENCE,
    "SELECT * FROM log": "SELECT id, time, event, name, key, reason, score, door FROM log",
}


@pytest.fixture
def old(store, monkeypatch, cli):
    monkeypatch.setenv("EDGEFACE_MODEL", str(MODEL))
    return shutil.copyfile(HERE / "store-1.db", store)


def version_if_whole(store):
    ((version,),) = query(store, "PRAGMA user_version")
    for before, after in CONTENT.items():
        expected = query(f"{HERE}/store-1.db", before)
        assert expected and sorted(query(store, before if version == 1 else after)) == sorted(expected)
    assert query(store, "PRAGMA integrity_check") == [("ok",)] and not query(store, "PRAGMA foreign_key_check")
    return version


def test_everything_is_kept_and_the_tables_are_those_of_a_new_store(cli, old, tmp_path):
    assert len(listed(cli)) == 5 and version_if_whole(old) == 2
    with edgeface.Verifier(MODEL, tmp_path / "new.db") as door:
        door.enroll("one", picture(1, 1))
    layout = """SELECT m.type, m.name, c.* FROM sqlite_master m LEFT JOIN pragma_table_info(m.name) c ORDER BY 2, 3"""
    assert query(old, layout) == query(tmp_path / "new.db", layout)
    assert cli("remove", "person 100").code == 0 and query(old, "SELECT count(*) FROM samples") == [(12,)]


@pytest.mark.slow
def test_a_kill_before_any_write_leaves_one_format_or_the_other(process, old, program, tmp_path):
    """strace kills the process at each call that changes the disk, in turn."""

    def killed_at(call, step):
        path = shutil.copyfile(old, tmp_path / f"{call}.db")
        for number in count(1, step):
            shutil.copyfile(old, path)
            strace = [program("strace"), "-o", os.devnull, "-e", f"inject={call}:signal=KILL:when={number}"]
            finished = process("store", "log", "--store", path, before=strace).code == 0
            seen = version_if_whole(path)
            if finished:
                return number, seen
            assert seen == 1 or call != "pwrite64"

    with ThreadPoolExecutor(2) as pool:
        results = list(pool.map(killed_at, ("pwrite64", "fdatasync,fsync", "unlink,unlinkat"), (5, 1, 1)))
    assert all(number > 1 and version == 2 for number, version in results)


def test_processes_may_migrate_at_once(process, old):
    with ThreadPoolExecutor(4) as pool:
        assert list(pool.map(lambda _: process("store", "log").code, range(4))) == [0] * 4
    assert version_if_whole(old) == 2


@pytest.mark.parametrize("obstacle", ["read-only file", "read-only folder", "full disk"])
def test_a_store_that_cannot_be_written_still_opens(process, old, program, tmp_path_factory, obstacle):
    def full():
        signal.signal(signal.SIGXFSZ, signal.SIG_IGN)
        resource.setrlimit(resource.RLIMIT_FSIZE, (1000, 1000))

    probe = tmp_path_factory.mktemp("probe") / "probe.pgm"
    probe.write_bytes(b"P5 130 150 255\n" + picture(102, 9).tobytes())
    before = old.read_bytes()
    options = {"env": {"EDGEFACE_MODEL": str(MODEL)}}
    if obstacle == "full disk":
        options["preexec_fn"] = full
    else:
        (old if obstacle == "read-only file" else old.parent).chmod(0o500)
        options["before"] = [program("setpriv"), "--bounding-set=-dac_override"] if os.geteuid() == 0 else []
    assert len(process("list", "--json", **options).json["people"]) == 5
    assert process("verify", "person 102", probe, **options).code == 0
    assert process("remove", "person 102", **options).failed_with("cannot use the store")
    if obstacle != "full disk":
        assert process("store", "backup", probe.with_name("backup.db"), **options).code == 0
        assert version_if_whole(probe.with_name("backup.db")) == 2
    assert old.read_bytes() == before
    old.parent.chmod(0o700)


def test_names_that_differed_only_invisibly_all_stay(cli, old, log):
    for number, name in ((100, "ada\u200b"), (101, "Ada"), (102, "b\u200bob"), (103, "\u200b")):
        run_sql(old, f"UPDATE people SET name = '{name}', key = lower('{name}') WHERE name = 'person {number}'")
    run_sql(old, "UPDATE people SET badge = '\u200b' || badge WHERE name = 'Ada'")
    people = {one["name"]: one["badge"] for one in cli("list", "--json").json["people"]}
    assert people == {"Ada": "00101", "ada (2)": "00100", "bob": "00102", "unnamed": "00103", "person 104": "00104"}
    assert [entry["name"] for entry in log(event="renamed")] == ["ada (2)", "unnamed"]
    with edgeface.Verifier(MODEL, old) as door:
        assert door.verify("ada", picture(101, 9)) and not door.verify("ada", picture(100, 9))

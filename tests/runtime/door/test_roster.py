"""Several doors on a real mosquitto."""

import shutil
import signal
import time
from contextlib import ExitStack

import msgspec
import pytest

import edgeface
from edgeface.cli.running import run
from edgeface_runtime.door.roster import channel
from edgeface_runtime.door.roster.keys import Keys
from edgeface_runtime.door.roster.messages import Codec, Digest, Head
from edgeface_runtime.store.audit import Selection
from edgeface_runtime.store.entries import Member
from edgeface_runtime.store.store import Store
from tests.benchmarks.common import add_strangers
from tests.rosters import Site, retained, tapped
from tests.servers import MOSQUITTO, mosquitto, wait_for
from tests.stores import as_format_1, listed, query


@pytest.fixture
def site(program, cli, tmp_path, model, camera):
    program(MOSQUITTO)
    assert cli("roster", "keys", tmp_path / "keys").code == 0
    with mosquitto(tmp_path) as broker:
        yield Site(tmp_path, broker, model, camera.url)


@pytest.fixture
def front(site, model, ada, bob):
    with edgeface.Verifier(model, site.store("front")) as verifier:
        verifier.enroll("ada", ada[:5], badge="1001")
        verifier.enroll("bob", bob[:5], badge="1002")
        yield verifier


def people(site, door):
    with Store(site.store(door)) as store:
        return {person.name: person for person in store.people.everyone()}


def until_same(site, *doors, source="front"):
    wait_for(lambda: all(people(site, door) == people(site, source) for door in doors))


def until_named(site, door, *names):
    wait_for(lambda: set(people(site, door)) == set(names))


def test_three_doors_keep_one_list_through_kills_and_broker_restarts(site, front, cli):
    with ExitStack() as stack:
        source, back, side = (stack.enter_context(site.door(name)) for name in ("front", "back", "side"))
        until_same(site, "back", "side")
        assert back.claim(badge="1001")["accepted"] and back.claim(badge="1002")["reason"] == "mismatch"
        front.edit("ada", suspended=True)
        until_same(site, "back", "side")
        assert side.claim(name="ada")["rule"] == "suspended"

        side.process.send_signal(signal.SIGKILL)
        front.edit("ada", suspended=False, rename="Ada L")
        site.broker.restart()  # It keeps nothing.
        front.add("guest", badge="7", badge_only=True)
        until_same(site, "back")
        source.process.send_signal(signal.SIGKILL)
        assert back.claim(badge="7")["accepted"] and back.claim(name="ada l")["accepted"]
        front.remove("Ada L")
        stack.enter_context(site.door("front"))
        side = stack.enter_context(site.door("side"))
        until_same(site, "back", "side")
        assert {door.claim(badge="1001")["reason"] for door in (back, side)} == {"unknown_person"}
        wait_for(lambda: [one["up_to_date"] for one in site.roster("front")["followers"]] == [True, True])
        assert "second source" not in site.problems("front")
        assert "follows front" in cli("status", "--store", site.store("back")).out
    assert not [entry for entry in front.log() if entry.event == "accepted"]  # Each door has its own log.


def test_a_follower_refuses_every_edit_and_names_the_source(site, front, cli, ada, faces, tmp_path):
    cli("store", "backup", tmp_path / "copy.db", "--store", site.store("front"))
    (tmp_path / "list.csv").write_text("name\neve\n")
    with site.door("front"), site.door("back"):
        wait_for(lambda: site.roster("back")["source"])
    for command in (
        ("enroll", "eve", ada[7], "--force"),
        ("add", "eve", "--badge", "5", "--badge-only"),
        ("edit", "ada", "--resume"),
        ("remove", "ada"),
        ("remove", "ada", "--erase"),
        ("store", "import", faces),
        ("store", "import", tmp_path / "list.csv"),
        ("store", "restore", tmp_path / "copy.db", "--force"),
    ):
        assert cli(*command, "--store", site.store("back")).failed_with("the door 'front'"), command
    assert people(site, "back") == people(site, "front")
    assert cli("store", "unlock", "ada", "--store", site.store("back")).code == 0


def test_neither_the_broker_nor_a_stolen_follower_adds_anyone(site, front, tmp_path):
    with site.door("front"), site.door("back"), tapped(site.broker) as tap:
        until_same(site, "back")
        front.add("Wolfgang", badge="31337", badge_only=True)
        until_same(site, "back")
        tap.settle()
        old, (record,) = list(tap.messages), front.store.entries.read([front.store.people.uid("Wolfgang")])
        assert not any(secret in payload for _, payload in old for secret in (b"Wolfgang", b"31337"))
        front.remove("Wolfgang")
        until_same(site, "back")

        # With the follower's key and a signature of their own.
        run(["roster", "keys", str(tmp_path / "thief")])
        thief = Keys(tmp_path / "thief" / "source.key", "source")
        thief._cipher = Keys(tmp_path / "keys" / "follower.key", "follower")._cipher
        forged = msgspec.structs.replace(record, uid="ab" * 16)
        editions = front.store.entries.editions() | {forged.uid: forged.edition}
        head = Head("front", front.model.fingerprint, Digest.of(editions), len(editions), [forged.uid], None)
        sealed, slot = Codec(thief).write_entry(forged), f"edgeface/roster/{channel.topic_of(forged.uid)}"
        tap.replay([(slot, sealed), ("edgeface/roster/return", sealed), ("edgeface/roster/greeting", b"\x01junk")])
        tap.replay([("edgeface/roster/head", Codec(thief).write_head(head))])
        tap.replay(message for message in old if message[0] != "mark")

        with site.door("side"):  # A new door meets the replayed state.
            wait_for(lambda: slot not in retained(site.broker))
            front.edit("bob", suspended=True)
            until_same(site, "back", "side")
        assert "a replay" in site.problems("front")
    assert set(people(site, "front")) == {"ada", "bob"}
    with Store(site.store("back")) as back:
        assert [entry.event for entry in back.audit.entries(Selection("Wolfgang"))] == ["added", "removed"]


def test_erasure_reaches_the_broker_and_each_doors_log(site, front):
    front.edit("ada", rename="Wilhelmina", add_badges="90210777")
    slot = f"edgeface/roster/{channel.topic_of(front.store.people.uid('Wilhelmina'))}"
    codec = Codec(Keys(site.folder / "keys" / "follower.key", "follower"))
    with site.door("front"), site.door("back") as back:
        until_same(site, "back")
        assert back.claim(badge="90210777")["accepted"]
        assert isinstance(codec.read_entry(retained(site.broker)[slot]), Member)
        front.remove("Wilhelmina")
        until_same(site, "back")
        assert back.claim(badge="1001")["reason"] == "unknown_person"
        front.remove("Wilhelmina", erase=True)
        wait_for(lambda: b"ilhelmina" not in site.store("back").read_bytes())
        assert codec.read_entry(retained(site.broker)[slot]).erased
    with Store(site.store("back")) as store:
        assert {entry.badge for entry in store.audit.entries()} == {None}


@pytest.mark.slow
def test_a_change_is_applied_whole_or_not_at_all(site, front, tmp_path):
    with site.door("front"), site.door("back"):
        until_same(site, "back")
    before, old = people(site, "back"), retained(site.broker)
    (tmp_path / "swap.csv").write_text("name,badges\nada,1002\nbob,1001\n")
    front.import_csv(tmp_path / "swap.csv")
    slot = f"edgeface/roster/{channel.topic_of(front.store.people.uid('bob'))}"
    with site.door("front"):
        wait_for(lambda: retained(site.broker)["edgeface/roster/head"] != old["edgeface/roster/head"])
    with tapped(site.broker) as tap:
        tap.replay([(slot, old[slot])])
    with site.door("back"):
        wait_for(lambda: "lacks part" in site.problems("back"))
        assert people(site, "back") == before
        with site.door("front"):
            until_same(site, "back")
    assert people(site, "back")["ada"].badges == ("1002",)


def test_people_enrolled_on_a_follower_before_are_never_dropped_silently(site, front, model, cli, orl, ada, bob):
    with edgeface.Verifier(model, site.store("back")) as back:
        for name, paths in (("ada", ada), ("bob", bob), ("cleo", orl[3]), ("nina", orl[4]), ("Gone", orl[5])):
            back.enroll(name, paths[5:])
    front.remove("bob")
    front.enroll("Cleo King", orl[3][:5])
    front.store.edits.add("nina")  # As a spreadsheet would.
    front.add("Gone", badge="9", badge_only=True)
    front.remove("Gone", erase=True)
    with site.door("front"), site.door("back") as running:
        wait_for(lambda: "at this door only: cleo (who looks like Cleo King" in site.problems("back"))
        wait_for(lambda: "also admits people of its own (1)" in site.problems("front"))
        assert (
            set(people(site, "back")) == {"ada", "cleo", "Cleo King", "nina"} and people(site, "back")["nina"].samples
        )
        assert running.claim(badge="1001")["accepted"] and b"Gone" not in site.store("back").read_bytes()
        assert "ada, bob, somebody who is erased gave way" in running.errors
        (kept,) = site.store("back").parent.glob("people.db.before-roster-*")
        assert len(cli("list", "--store", kept, "--json").json["people"]) == 4
        assert cli("remove", "cleo", "--store", site.store("back")).code == 0
        front.remove("ada", erase=True)
        until_named(site, "back", "Cleo King", "nina")
        assert listed(cli, "--store", kept) == ["bob", "cleo", "nina"] and not query(kept, "SELECT * FROM replica")


@pytest.mark.slow
def test_an_offline_follower_shows_its_age_and_refuses_everyone_past_the_limit(site, front, cli, ada, papers_model):
    with site.door("back", extra="max_age_hours = 0.0007") as back, site.door("side", model=papers_model):
        with site.door("front"):
            wait_for(lambda: back.events("ready"))
            assert back.claim(name="ada")["accepted"]
            wait_for(lambda: all("another model" in site.problems(door) for door in ("front", "side")))
        wait_for(lambda: cli("status", "--store", site.store("back")).code == 1)
        assert site.roster("back")["age_seconds"] > 2.5 and back.claim(name="ada")["rule"] == "roster_too_old"
        assert cli("verify", "ada", ada[6], "--store", site.store("back"), "--json").json["reason"] == "not_allowed"
        with site.door("front"):
            wait_for(lambda: back.claim(name="ada")["accepted"])


@pytest.mark.parametrize("how", ["restore", "copy", "new board"])
def test_a_source_from_a_backup_readmits_nobody(site, front, cli, tmp_path, how):
    store, backup = site.store("front"), tmp_path / "backup.db"
    cli("store", "backup", backup, "--store", store)
    with ExitStack() as stack:
        source, _ = (stack.enter_context(site.door(name)) for name in ("front", "back"))
        front.remove("bob")
        front.add("guest", badge="7", badge_only=True)
        front.edit("ada", suspended=True)
        until_same(site, "back")
        if how == "restore":  # The admin's own act, which undoes all but the removal.
            assert cli("store", "restore", backup, "--force", "--store", store, "--json").json["left_out"] == ["bob"]
            until_same(site, "back")
            assert set(people(site, "back")) == {"ada"} and not people(site, "back")["ada"].suspended
            (kept,) = store.parent.glob("people.db.before-restore-*")
            assert cli("store", "restore", kept, "--force", "--store", store, "--json").json["appeared"] == ["guest"]
            until_named(site, "back", "ada", "guest")
            front.edit("guest", rename="Wolfgang")
            front.remove("Wolfgang", erase=True)
            wait_for(lambda: b"guest" not in site.store("back").read_bytes())
            return
        if how == "copy":
            shutil.copy(backup, tmp_path / "next.db").rename(store)
        else:  # The broker has lost everything too.
            source.__exit__()
            site.broker.restart()
            store.unlink()
            assert cli("store", "restore", backup, "--store", store).code == 0
            source = stack.enter_context(site.door("front"))
        wait_for(lambda: "older than the roster" in source.errors)
        until_named(site, "front", "ada", "guest")
        until_same(site, "back")
        assert people(site, "front")["ada"].suspended


@pytest.mark.parametrize("broker", ["keeps its data", "loses it"])
@pytest.mark.slow
def test_recovery_follows_names_and_badges_that_changed_hands(site, front, cli, tmp_path, broker):
    store, backup = site.store("front"), tmp_path / "backup.db"
    add_strangers(front, 500)  # The broker is checked in more than one part.
    cli("store", "backup", backup, "--store", store)
    with site.door("back"):
        with site.door("front"):
            front.edit("ada", rename="Ada King")
            front.add("ada", badge="1", badge_only=True)
            front.remove("ada")
            front.add("ada", badge="2", badge_only=True)
            front.edit("bob", remove_badges="1002")
            front.edit("Ada King", add_badges="1002")
            front.edit("bob", add_badges="3")
            for number in range(8):
                front.remove(f"person {number}")
                front.add(f"person {number}", badge=f"p{number}", badge_only=True)
            until_same(site, "back")
        expected = people(site, "back")
        if broker == "loses it":
            site.broker.restart()
        store.unlink()
        cli("store", "restore", backup, "--store", store)
        with site.door("front"):
            wait_for(lambda: people(site, "front") == expected)
            front.edit("Ada King", suspended=True)
            until_same(site, "back")


@pytest.mark.parametrize("keys", ["keys", "new"])
@pytest.mark.slow
def test_a_backup_from_before_the_upgrade_gives_back_no_right(site, front, cli, orl, tmp_path, keys):
    front.enroll("cleo", orl[3][:5])
    store, backup = site.store("front"), as_format_1(site.store("front"), tmp_path / "old.db")
    shutil.copy(backup, store)
    with site.door("front"), site.door("back"):
        front.remove("bob")
        front.edit("ada", suspended=True)
        front.edit("cleo", suspended=True)
        until_same(site, "back")
    store.unlink()
    cli("store", "restore", backup, "--store", store)
    front.edit("ada", valid_until="2099-01-01")  # Made in ignorance of her suspension.
    cli("roster", "keys", tmp_path / "new")
    with site.door("front", keys=keys), site.door("back", keys=keys) as back:
        wait_for(lambda: "ada" in site.problems("front") and people(site, "back")["ada"].valid_until)
        assert {name: one.suspended for name, one in people(site, "back").items()} == {"ada": True, "cleo": True}
        front.edit("ada", add_badges="5")
        wait_for(lambda: back.claim(badge="5")["reason"] == "not_allowed")
        front.edit("ada", suspended=False)
        wait_for(lambda: back.claim(name="ada")["accepted"])


def test_a_source_names_a_follower_that_fell_silent_and_says_when_a_change_stays_here(site, front, cli):
    with site.door("front"), site.door("back"):
        wait_for(lambda: site.roster("front")["followers"])
        assert not cli("edit", "ada", "--suspend", "--store", site.store("front")).err
    assert "only once this door runs" in cli("edit", "bob", "--suspend", "--store", site.store("front")).err
    with site.door("front"):
        assert "back: NOT HEARD" in cli("status", "--store", site.store("front")).out


@pytest.mark.slow
def test_a_follower_takes_over_with_new_keys_and_the_old_ones_are_worthless(site, front, cli, model, ada, tmp_path):
    with site.door("front"), site.door("back"):
        with site.door("side"):
            until_same(site, "side")
        front.remove("bob")
        front.add("thief", badge="666", badge_only=True)
        until_same(site, "back")
    cli("roster", "keys", tmp_path / "new")
    old_codec = Codec(Keys(tmp_path / "keys" / "follower.key", "follower"))
    with site.door("side", "source", "new"), site.door("back", keys="new") as back, site.door("stolen"):
        until_named(site, "back", "ada")  # The new source has missed bob's removal, and never knew the thief.
        wait_for(lambda: "refuses bob" in site.problems("side"))
        wait_for(lambda: "other keys" in site.problems("stolen"))
        assert back.claim(name="ada")["accepted"] and not people(site, "stolen")
        assert not any(map(old_codec.read_entry, retained(site.broker).values()))
        with edgeface.Verifier(model, site.store("side")) as side:
            assert side.enroll("ada", ada[7:]).samples == 4  # The template counts as one sample.
            side.remove("bob")
        until_same(site, "back", source="side")


def test_a_long_list_gets_through_and_one_change_sends_one_record(site, front):
    add_strangers(front, 1500)  # More than mosquitto queues for a client.
    with site.door("front"), site.door("back"):
        wait_for(lambda: [one["up_to_date"] for one in site.roster("front")["followers"]] == [True], 60)
        assert people(site, "back") == people(site, "front")
        with tapped(site.broker) as tap:
            time.sleep(0.3)
            tap.messages.clear()
            front.remove("person 7")
            until_same(site, "back")
            tap.settle()
    assert sum("/people/" in topic for topic, _ in tap.messages) == 1


def test_a_removed_look_alike_stays_out_at_a_door_that_joins_later(site, model, caltech):
    with edgeface.Verifier(model, site.store("front")) as source:
        for name in ("c07", "c22"):
            source.enroll(name, caltech[name][:5], force=True)
        source.remove("c22", erase=True)
        raised = source.verify("c07", caltech["c07"][6]).threshold
    with site.door("front"), site.door("back"):
        until_same(site, "back")
    with edgeface.Verifier(model, site.store("back")) as back:
        assert back.verify("c07", caltech["c07"][6]).threshold == raised > back.model.best.default_threshold


def test_keys_are_private_never_overwritten_and_fit_one_role(site, cli, tmp_path):
    keys = tmp_path / "keys"
    assert {path.stat().st_mode & 0o777 for path in keys.iterdir()} == {0o600}
    assert cli("roster", "keys", keys).failed_with("exists")
    (keys / "follower.key").write_bytes((keys / "source.key").read_bytes())
    wrong = site.door("back")
    assert wrong.process.wait(30) == 2 and "the source's key" in wrong.errors

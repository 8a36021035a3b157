"""Hours, dates and suspension, on every interface."""

import time
from datetime import UTC, datetime

import pytest

import edgeface
from edgeface_runtime.common import clock, hours
from tests.running import RELAY, RunningDoor
from tests.scenes import standing, turning
from tests.servers import free_port, wait_for


@pytest.fixture
def at(monkeypatch):
    """Sets the clock, in UTC, of a door in Berlin."""
    with monkeypatch.context() as patch:
        patch.setenv("TZ", "CET-1CEST,M3.5.0,M10.5.0/3")
        patch.setattr(clock, "_was_set", True)
        yield lambda text: patch.setattr(time, "time", datetime.fromisoformat(text).replace(tzinfo=UTC).timestamp)
    time.tzset()


@pytest.mark.parametrize(
    ("typed", "stored"),
    [
        ("mon - fri 8:00 \u2013 18.00;SAT 22:00-02:00;", "Mon-Fri 08:00-18:00; Sat 22:00-02:00"),
        ("Tuesday, thurs 09:00-12:00, 13:00-24:00", "Tue,Thu 09:00-12:00,13:00-24:00"),
        ("Mon 18:00-22:00, Sat 10:00-14:00", "Mon 18:00-22:00; Sat 10:00-14:00"),
        ("18:00-23:00", "Mon-Sun 18:00-23:00"),
        ("Fri-Mon", "Fri-Mon 00:00-24:00"),
    ],
)
def test_hours_are_read_as_people_type_them(typed, stored):
    assert hours.parse(typed).text == stored and hours.parse(stored) == hours.parse(typed)


@pytest.mark.parametrize(
    "typed",
    ["", ";", ",", "Mon 8-18", "Mon 08:00", "Mon 08:00-08:00", "Mon 08:00-25:00", "S 08:00-09:00", "Mon-", "no"],
)
def test_hours_that_could_mean_anything_are_refused(typed):
    with pytest.raises(edgeface.EdgefaceError, match="Mon-Fri 08:00-18:00"):
        hours.parse(typed)


def test_hours_are_local_cross_midnight_and_survive_daylight_saving(door, face, at):
    door.edit("ada", hours="Mon-Fri 08:00-18:00; Sat 22:00-02:30; Sun 23:00-01:00")
    expected = {
        "2027-03-26 06:59": False,  # Friday, 07:59 in winter time.
        "2027-03-26 07:00": True,
        "2027-03-26 17:00": False,
        "2027-03-27 00:30": False,  # Saturday's small hours belong to Friday.
        "2027-03-28 00:59": True,  # The last minute before the clocks go forward.
        "2027-03-28 01:00": False,
        "2027-03-28 22:30": True,  # Sunday night runs into the next week.
        "2027-03-29 06:00": True,  # Monday, 08:00 in summer time.
        "2027-03-29 16:00": False,
        "2027-10-31 00:15": True,  # 02:15 comes twice.
        "2027-10-31 01:15": True,
        "2027-10-31 01:30": False,
    }
    assert {moment: at(moment) or door.verify("ada", face).accepted for moment in expected} == expected


def test_both_days_are_included(door, face, at):
    door.edit("ada", valid_from="2027-06-01", valid_until=datetime(2027, 6, 30, 12))
    moments = ("2027-05-31 21:59", "2027-05-31 22:00", "2027-06-30 21:59", "2027-06-30 22:00")
    assert [at(one) or door.verify("ada", face).rule for one in moments] == ["not_yet_valid", None, None, "expired"]
    door.edit("ada", valid_until="never")
    assert door.verify("ada", face).accepted


def test_a_rule_holds_on_every_interface_and_counts_towards_no_lockout(cli, door, log, face, stranger, ada):
    assert cli("edit", "ada", "--suspend").code == 0
    with door.begin("ada", liveness=False) as fed:
        decisions = [[fed.feed(frame, step / 15) for step, frame in enumerate(standing(face))][-1].decision]
    decisions += [door.verify("ada", face), door.match(face)["ada"], *door.follow("ada", standing(face, 2))]
    decisions += [door.attempt("ada", standing(face), liveness=False) for _ in range(6)]
    unnamed = [door.identify(face), door.attempt(None, [(frame, i / 15) for i, frame in enumerate(turning(face))])]
    assert {(one.accepted, one.reason, one.rule) for one in decisions + unnamed} == {
        (False, "not_allowed", "suspended")
    }
    assert {one.name for one in unnamed} == {None} and door.verify("ada", stranger).reason == "mismatch"
    for command in (("verify", "ada"), ("identify",)):
        result = cli(*command, ada[6])
        assert result.code == 1 and "suspended" in result.out
    assert {(entry["name"], "suspended" in entry["detail"]) for entry in log(event="rejected")} == {("ada", True)}
    assert cli("edit", "ada", "--resume").code == 0 and door.attempt("ada", standing(face), liveness=False).accepted


def test_a_badge_that_is_withdrawn_during_its_attempt_opens_nothing(door, face):
    door.edit("ada", add_badges=["1", "2"])
    assert door.attempt(None, standing(face), badge="2", liveness=False).name == "ada"
    with door.begin(None, badge="2", liveness=False) as attempt:
        door.edit("ada", remove_badges="2")
        for step, frame in enumerate(standing(face)):
            attempt.feed(frame, step / 15)
        assert attempt.finish().rule == "badge_withdrawn"


@pytest.mark.parametrize(
    ("hardware_clock", "synchronised", "is_set"),
    [(None, False, False), (-1.7e9, False, False), (-86_400, False, False), (2, False, True), (None, True, True)],
)
def test_on_a_board_whose_clock_is_not_set_only_people_with_times_are_refused(
    door, face, bob, tmp_path, monkeypatch, hardware_clock, synchronised, is_set
):
    (tmp_path / "rtc0").mkdir()
    if hardware_clock is not None:
        (tmp_path / "rtc0" / "since_epoch").write_text(f"{time.time() + hardware_clock:.0f}\n")
    for name, value in {"_was_set": False, "_is_a_pc": lambda: False, "_HARDWARE_CLOCKS": tmp_path}.items():
        monkeypatch.setattr(clock, name, value)
    monkeypatch.setattr(clock, "_network_set_it", lambda: synchronised)
    door.enroll("bob", bob[:5])
    assert bool(door.edit("ada", hours="Mon-Sun").notes) != is_set
    assert door.verify("ada", face).rule == (None if is_set else "clock_not_set") and door.verify("bob", bob[6])


def test_only_a_claim_by_their_badge_opens_for_a_badge_only_person(cli, config, door, face, ada, bob, log):
    assert cli("add", "guest", "--badge", "7").failed_with("--badge-only")
    assert cli("add", "ada", "--badge", "7", "--badge-only").failed_with("has a face")
    assert cli("add", "guest", "--badge", "7", "--badge-only").code == 0
    assert cli("verify", "guest", ada[6], "--json").json["rule"] == "badge_only"
    assert cli("enroll", "guest", *bob[:3]).failed_with("--force") and door.identify(ada[6]).name == "ada"
    assert not cli("info", "--json").json["store"]["must_enrol_again"]

    with RunningDoor(config(f"http://127.0.0.1:{free_port()}/video", RELAY.format(50))) as running:  # No camera.
        assert running.claim(name="guest")["reason"] == "not_allowed" and running.levels() == [1]
        assert running.claim(badge="7")["accepted"]
        wait_for(lambda: running.levels() == [1, 0])
        door.edit("guest", suspended=True)
        assert running.claim(badge="7")["rule"] == "suspended"
        door.edit("guest", suspended=False)
        for guess in range(100, 125):
            running.claim(badge=str(guess))
        assert running.levels() == [1, 0] and [running.claim(badge=one)["reason"] for one in "8787"].count("badge") <= 1
    assert log(reason="busy")
    assert (log(event="accepted")[0]["reason"], log(event="accepted")[0]["badge"]) == ("badge", "7")
    assert cli("enroll", "guest", *bob[:3], "--force").code == 0
    assert not door.attempt(None, standing(face), badge="7", liveness=False)

"""The pages' forms, with no script."""

import html
import re

from edgeface_runtime.door.web.pages import wording
from edgeface_runtime.liveness.prompts import AT_A_DOOR, MOVE_HEAD_SLOWLY
from edgeface_runtime.store.audit import Record
from tests.pages import photos
from tests.scenes import standing


def test_every_prompt_has_its_words():
    assert set(wording.PROMPTS) == {*AT_A_DOOR, MOVE_HEAD_SLOWLY}


def test_a_person_is_edited_and_erased_and_their_name_stays_text(web, door, bob, log):
    admin, name = web.admin(), """../<img src=x>"&'{{7*7}}"""
    refused = html.unescape(admin.submit("/enrol", photos(bob[:3]), name="ada", consent="on"))
    assert "do not look like" in refused and "tick “They have a new look”" in refused and "--" not in refused
    assert "is enrolled, from 3 new pictures" in admin.submit("/enrol", photos(bob[:3]), name="bob", consent="on")

    pages = [admin.submit("/person/rename", name="bob", rename=name)]
    pages += [admin.submit("/person/add-badge", name=name, badge=badge) for badge in ("007", name)]
    pages += [admin.submit("/person/remove-badge", name=name, old_badge="007")]
    second = door.samples(name)[1].picture
    pages += [admin.submit("/person/drop-sample", name=name, picture=second) for _ in range(2)]
    pages += [admin.submit("/person/suspend", name=name, suspended="True")]
    pages += [admin.submit("/person/rules", name=name, hours="Mon 9:00-17:00")]
    pages += [admin.submit("/person/rules", name=name, hours="", valid_until="2030-01-31")]  # From an older tab.
    pages += [refused := admin.submit("/person/rules", name=name, hours="<img src=x> noon", shown_valid_until="")]
    assert 'name="shown_valid_until" value=""' in refused
    assert "cannot be read" in refused and 'value="&lt;img src=x&gt; noon"' in refused
    person = door.store.people.get(name)
    assert (person.badges, person.samples, person.suspended) == ((name,), 2, True)
    assert (person.hours, person.valid_from, person.valid_until) == ("Mon 09:00-17:00", None, "2030-01-31")
    admin.submit("/person/rules", name=name, shown_hours=person.hours, shown_valid_until=person.valid_until)
    assert not door.store.people.get(name).rules.needs_clock

    for path in ("/people", "/log", "/enrol", "/person", "/person/remove"):
        pages += [admin.get(path, params={"name": name, "search": name, "badge": name}).text]
    assert all(name in html.unescape(page) and "<img src=x" not in page for page in pages)

    assert "Remains: their name" in admin.submit("/person/remove", name=name) and log(name=name)
    assert '<h1 class="heading">Erase' in admin.get("/person/remove", params={"name": name}).text
    assert "is erased" in admin.submit("/person/remove", name=name, erase="True") and not log(name=name)
    assert {entry["source"] for entry in log(event="edited")} == {"page"} and not web.errors


def test_long_lists_come_in_pages_and_lose_nobody(web, door):
    with door.store.transaction():
        for number in range(520):
            door.add(f"member {number:03}", badge=f"B{number}", badge_only=True)
        door.store.audit.record(Record("rejected", reason="mismatch"))
    admin, api = web.admin(), web.api()

    def walk(path, item, onward):
        while path:
            page = admin.get(html.unescape(path)).text
            yield from re.findall(item, page)
            path = next(iter(re.findall(f'href="([^"]*)">{onward}', page)), None)

    members = [f"member {number:03}" for number in range(520)]
    assert list(walk("/people", r"<bdi>(.*?)</bdi>", "Next")) == ["ada", *members]
    assert list(walk("/people?search=b51", r"<bdi>(.*?)</bdi>", "Next")) == [members[51], *members[510:]]
    assert len(list(walk("/log?kind=changes", "<time", "Older"))) == 3 * 520 + 1
    assert "Mismatch" in admin.get("/log?kind=refusals").text and "No entry fits" in admin.get("/log?name=x").text
    assert [person["name"] for person in api.get("/api/people").json()["people"]] == ["ada", *members]
    assert sum(entry["event"] == "added" for entry in api.get("/api/log").json()["entries"]) == 520


def test_a_lockout_is_shown_and_cleared(web, door, stranger):
    for _ in range(5):
        door.attempt("ada", standing(stranger), liveness=False)
    admin = web.admin()
    assert "Clear the lockout of ada" in admin.get("/door").text and "Locked out" in admin.get("/people").text
    assert web.claim(name="ada")["reason"] == "locked_out"
    assert "Nobody is locked out" in admin.submit("/door/unlock", name="ada") and web.claim(name="ada")["accepted"]

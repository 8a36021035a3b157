"""The list of people as a CSV file, as spreadsheets save it."""

from dataclasses import replace

import pytest

import edgeface


@pytest.fixture
def imported(cli, tmp_path):
    def run(content, *options):
        (tmp_path / "list.csv").write_bytes(content if isinstance(content, bytes) else content.encode())
        return cli("store", "import", tmp_path / "list.csv", *options)

    return run


def test_a_list_comes_back_as_it_was_written(cli, door, imported, model, tmp_path):
    door.edit("ada", add_badges=["007", "a;b"], hours="Mon,Wed 08:00-18:00; Sat", valid_until="2030-01-31")
    door.add('=Zoë "Z", O\'Neil', badge=["-5", "x y"], badge_only=True)
    door.edit("ada", suspended=True)
    written = cli("list", "--csv").out
    assert "\n\"'=Zoë" in written and imported(written, "--json").json["changes"] == {}
    door.edit("ada", remove_badges="a;b")
    (tmp_path / "list.csv").write_text(door.people_csv())
    with edgeface.Verifier(model, tmp_path / "other.db") as other:
        other.import_csv(tmp_path / "list.csv")
        assert other.people() == [replace(person, samples=0, fingerprints=()) for person in door.people()]


@pytest.mark.parametrize(
    "content",
    [
        "name,badges,until,suspended\nJosé,0012; 34,2027-12-31,no\n",
        "Members 2027;;;\r\n;;;\r\nName;Badge;Until;Suspended\r\nJosé;12|34;31.12.2027;FALSCH\r\n".encode("cp1252"),
        "NAME \tBadge 1\tBadge 2\tValid until\tE-mail\n José\t'0012\t34\t12/31/27\tj@example.org\n".encode("utf-16"),
        '\ufeffsep=;\nname;badge;last_day\njosé;"=""0012""";2027-12-31 00:00:00\nJosé;34;31-Dec-27\n',
    ],
)
def test_spreadsheets_forms_give_one_result(empty_door, imported, content):
    empty_door.add("José", badge=["0012", "99"], badge_only=True)
    assert imported(content).code == 0
    (person,) = empty_door.people()
    assert (person.name, person.badges, person.valid_until) == ("José", ("0012", "34"), "2027-12-31")
    assert person.badge_only and not person.suspended


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        ("name,badge\nbob,1\nada,1.23457E+11\n", "line 3: the badge '1.23457E+11' was changed as a number"),
        ("name,until\nbob,2027-01-01\nada,03/04/2027\n", "line 3: '03/04/2027' may be"),
        ("name,until\nada,46752\n", "is no day"),
        ("name,suspended\nada,perhaps\n", "neither yes nor no"),
        ("name,untill\nada,2027-01-01\n", "meant as 'until'"),
        ("name,Active\nada,no\n", "meant as 'suspended'"),
        ("name,Valid thru\nada,2027-01-01\n", "meant as"),
        ("name,badge\n#REF!,1\n", "formula's error"),
        ("name,badge\nbob,1\nada,1\n", "line 2 gives the badge"),
        ("name,hours\nada,Mon\nADA,Tue\n", "other rules"),
        ("name,badge_only\nbob,yes\nada,yes\n", "line 3: 'ada' has a face"),
        ("name,badge\n,1\n", "line 2: a name is"),
        ("ada,1\n", "no column is headed 'name'"),
        (b"PK\x03\x04", "workbook"),
    ],
)
def test_a_fault_in_any_row_changes_nothing(door, imported, content, cause):
    before = door.people()
    assert imported(content).failed_with(cause) and door.people() == before


def test_one_day_shows_how_to_read_the_others(door, imported):
    assert imported("name,from,until\nada,03/04/2027,31/12/2027\n").code == 0
    assert door.people()[0].valid_from == "2027-04-03"


def test_a_new_name_opens_nothing_until_a_face_is_enrolled(cli, door, imported, bob):
    assert "refused until" in imported("name,badge\nbob,5\n").out
    assert door.attempt(None, [], badge="5").rule == "not_enrolled" and cli("verify", "bob", bob[6]).code == 1
    assert cli("enroll", "bob", *bob[:5]).code == cli("verify", "bob", bob[6]).code == 0
    assert door.people()[1].badges == ("5",)

"""Restores and a source's recovery, where names have changed hands in between."""

import shutil

import pytest

from edgeface_runtime.members import editing, removal
from edgeface_runtime.store.roster import RosterState
from edgeface_runtime.store.store import Store


class Admin:
    def __init__(self, path):
        self.store = Store(path)

    def add(self, name, badge):
        editing.add(self.store, name, badge, badge_only=True)

    def edit(self, name, **changes):
        editing.edit(self.store, name, editing.Changes(**changes))

    def remove(self, name, erase=False):
        removal.remove(self.store, name, erase=erase)

    def backup(self, name):
        self.store.backup(self.store.path.with_name(name))

    def restore(self, name):
        return Store.restore(self.store.path, self.store.path.with_name(name), force=True)

    def lose_store(self, backup):
        """Returns what the roster knows."""
        entries = self.store.entries.read(self.store.entries.editions())
        shutil.copy(self.store.path.with_name(backup), self.store.path.with_name("next")).rename(self.store.path)
        return entries

    @property
    def badges(self):
        return {person.name: person.badge for person in self.store.people.everyone()}


@pytest.fixture
def admin(store):
    admin = Admin(store)
    admin.add("ada", "1")
    yield admin
    admin.store.close()


@pytest.fixture
def source(admin):
    admin.store.roster.join(RosterState("source", "broker", "keys"))
    return admin


def test_recovery_keeps_somebody_who_has_a_removed_persons_former_name(source):
    source.edit("ada", rename="Ada King")
    source.backup("old")
    source.add("ada", "2")
    source.remove("Ada King")
    source.store.recover(source.lose_store("old"))
    assert source.badges == {"ada": "2"}


def test_recovery_takes_back_a_suspension_even_if_the_name_is_taken(source):
    source.backup("old")
    source.edit("ada", rename="Sam", suspended=True)
    known = source.lose_store("old")
    source.add("Sam", "2")
    assert source.store.recover(known).passed_over == ["Sam"]
    assert source.badges == {"ada": "1", "Sam": "2"} and source.store.people.get("ada").suspended


@pytest.mark.parametrize("erase", [False, True])
def test_a_removal_holds_for_the_id_that_a_person_had_before_a_restore_was_undone(source, erase):
    source.backup("without")
    source.add("cleo", "2")
    source.backup("with")
    assert source.restore("without").disappeared == source.restore("with").appeared == ["cleo"]
    source.edit("cleo", rename="Cleo King")
    source.add("cleo", "3")
    source.remove("Cleo King", erase)
    assert source.restore("with").left_out == ["cleo"] and source.badges == {"ada": "1"}


def test_recovery_takes_no_earlier_record_of_somebody_who_was_erased_under_another_id(source, store):
    source.backup("old")
    source.add("Wilhelmina", "2")
    known = source.lose_store("old")
    source.add("Wilhelmina", "3")
    source.remove("Wilhelmina", erase=True)
    source.store.recover(known)
    assert source.badges == {"ada": "1"} and b"ilhelmina" not in store.read_bytes()


def test_a_later_backup_teaches_a_store_that_somebody_was_erased(admin, tmp_path):
    admin.add("Wilhelmina", "2")
    admin.backup("first")
    admin.remove("Wilhelmina", erase=True)
    admin.backup("second")
    new_board = Admin(tmp_path / "new.db")
    new_board.restore("first")
    new_board.restore("second")
    assert not any(b"ilhelmina" in path.read_bytes() for path in tmp_path.glob("new.db*"))
    assert new_board.restore("first").left_out == ["Wilhelmina"]


def test_a_restore_says_when_a_removed_person_takes_a_namesakes_place(admin):
    admin.backup("old")
    admin.remove("ada")
    admin.add("ada", "1")
    done = admin.restore("old")
    assert done.appeared == done.disappeared == ["ada"]

"""Enrolment and thresholds."""

import itertools
import sqlite3
from contextlib import closing

import cv2
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

import edgeface
from edgeface_runtime.matching.evidence import Evidence
from edgeface_runtime.matching.probe import Probe
from edgeface_runtime.media.images import read_image
from edgeface_runtime.model.model import Model
from edgeface_runtime.store.database import Database
from edgeface_runtime.store.samples import Sample
from tests.scenes import placed
from tests.stores import enrol_all

FARS = st.floats(1e-9, 1e-2)


@pytest.fixture(scope="module")
def thresholds(model):
    return Model(model).stages[0].thresholds


@given(FARS, FARS, st.integers(5, 300), st.floats(-1, 1), st.floats(0, 1))
def test_thresholds_rise_with_strictness_and_doubt_and_keep_the_floor(thresholds, a, b, people, mean, deviation):
    curve = Evidence(people, mean, deviation).curve(thresholds)
    for one in (curve, thresholds.default):
        assert one.at(min(a, b)) >= one.at(max(a, b)) - 1e-12
        assert one.at(max(a, 1e-7)) >= thresholds.floor.at(max(a, 1e-7)) - 1e-12
    assert Evidence(people, mean, deviation).threshold(a) >= Evidence(people + 1, mean, deviation).threshold(a)


def test_owners_pass_and_strangers_do_not(empty_door, orl):
    enrol_all(empty_door, orl[:6])
    own = [empty_door.identify(path).name == f"p{i}" for i, paths in enumerate(orl[:6]) for path in paths[5:]]
    assert np.mean(own) > 0.8
    assert not any(empty_door.identify(path) for paths in orl[6:] for path in paths)
    assert empty_door.identify(orl[1][6]).threshold > empty_door.verify("p1", orl[1][6]).threshold
    matches = empty_door.match(orl[1][6])
    for name, decision in matches.items():
        single = empty_door.verify(name, orl[1][6])
        assert (decision.accepted, decision.score) == (single.accepted, pytest.approx(single.score, abs=1e-5))
    assert [name for name, decision in matches.items() if decision] == ["p1"]


def test_the_search_of_a_list_scores_as_the_graph_does(neural_model):
    loaded, rng = Model(neural_model), np.random.default_rng(0)
    probes, templates = rng.normal(0, 0.1, (2, 30, loaded.size)).astype(np.float32)
    for stage in loaded.stages:
        both = [stage.scoring.normalised(vectors[:, stage.columns]) for vectors in (probes, templates)]
        assert np.allclose(stage.scoring.scores(*both), loaded.scores(stage, probes, templates), atol=1e-5)


def test_enrolling_again_adds_samples_but_no_repeats(door, ada):
    assert door.enroll(" ADA ", ada[3:8]).samples == 8
    assert [(person.name, person.samples) for person in door.people()] == [("ada", 8)]


def test_unusable_pictures_are_left_out_with_their_reasons(empty_door, ada, bob, face, stranger):
    tiny = placed(cv2.GaussianBlur(face, (0, 0), 2), 30)
    two = placed(stranger, 180, (480, 240), placed(face, 200, (150, 240)))
    done = empty_door.enroll("ada", [*ada[:4], bob[0], bob[1], tiny, two, two * 0])
    assert done.samples == 4
    causes = " ".join(done.skipped)
    assert len(done.skipped) == 5 and causes.count("another person") == 2 and "two prominent faces" in causes


def test_confused_enrolments_are_refused_unless_forced(cli, door, ada, bob):
    assert cli("enroll", "twin", *ada[5:]).failed_with("looks like 'ada'")
    assert cli("enroll", "ada", *bob[:3]).failed_with("do not look like")
    assert cli("enroll", "ada", bob[0]).failed_with("do not look like")
    assert cli("enroll", "both", ada[0], bob[0]).failed_with("one person")
    assert [(person.name, person.samples) for person in door.people()] == [("ada", 5)]
    forced = cli("enroll", "twin", *ada[5:], "--force")
    assert forced.code == 0 and "raised" in forced.err


@pytest.mark.parametrize("reads", range(8))
def test_a_look_alike_who_is_removed_while_the_list_loads_stays_out(door, model, store, ada, bob, reads, monkeypatch):
    own, another = (Probe(door.model, door.detector.nearest(read_image(paths[0]))).sample() for paths in (ada, bob))
    door.store.people.add("twin", door.model.stages, [Sample("twin", "92x112", own + another)], None)
    raised = door.verify("ada", ada[6]).threshold
    assert raised > door.model.best.default_threshold + 0.05
    count, rows = itertools.count(), Database.rows

    def removing(database, *query):
        if next(count) == reads:
            door.remove("twin")
        return rows(database, *query)

    monkeypatch.setattr(Database, "rows", removing)
    with edgeface.Verifier(model, store) as other:
        assert other.verify("ada", ada[6]).threshold > raised - 0.01


def test_a_nan_template_accepts_nobody_and_harms_nobody(door, store, bob, face, model):
    door.enroll("bob", bob[:5])
    with closing(sqlite3.connect(store)) as connection, connection:
        connection.execute(
            "UPDATE templates SET vector = ? WHERE person = 1", [np.full(door.model.size, np.nan, "f4").tobytes()]
        )
    with edgeface.Verifier(model, store) as reopened:
        with pytest.raises(edgeface.StoreError, match="damaged"):
            reopened.verify("ada", face)
        assert not reopened.identify(face) and not reopened.match(face)["ada"] and reopened.verify("bob", bob[6])

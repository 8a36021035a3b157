"""Nobody gains, regains or takes over a name without the admin's word."""

import shutil
import unicodedata

import cv2
import numpy as np
import pytest

import edgeface
from edgeface_runtime.matching.probe import Probe
from edgeface_runtime.media.images import read_image
from edgeface_runtime.store.samples import Sample
from tests.models import judging_any_face, rewritten
from tests.scenes import masked, placed, standing
from tests.shared import SFACE, write_clip
from tests.stores import as_format_1, enrol_all, listed, query


@pytest.fixture(params=["papers_model", "neural_model"])
def new_model(request):
    """One that shares no expert with the old model, and one that shares the light ones."""
    return request.getfixturevalue(request.param)


def test_a_new_model_lets_no_stranger_take_a_name(cli, new_model, ada, bob):
    new = ("--model", new_model)
    cli("enroll", "ada", *ada[:5], "--badge", "007")
    for pictures in (bob[:5], bob[:1], [ada[0], *bob[:5]]):
        assert cli("enroll", "ada", *pictures, *new).failed_with("--force")
    assert cli("verify", "ada", bob[6], *new).failed_with("another model")
    assert cli("enroll", "eve", *ada[:5], *new).failed_with("looks like 'ada'")
    assert cli("enroll", "ada", *ada[2:5], *new).code == 0
    assert cli("verify", "ada", ada[2], *new).code == 0
    assert cli("enroll", "ada", *bob[:5], "--force", *new).code == 0


def test_the_light_experts_give_no_name_away_under_a_neural_model(light_model, store, ada, bob, tmp_path, data):
    edgeface.export(None, tmp_path / "neural.onnx", recipe="light", neural=SFACE)
    light_model, neural_model = (judging_any_face(one, tmp_path) for one in (light_model, tmp_path / "neural.onnx"))
    with edgeface.Verifier(light_model, store) as door:
        rng, found = np.random.default_rng(0), door.detector.nearest
        owner, other = ([masked(one, found(one), rng) for one in map(read_image, own[:5])] for own in (ada, bob))
        door.enroll("ada", owner)
        assert door.verify("ada", other[0])
    with edgeface.Verifier(neural_model, store) as door, pytest.raises(edgeface.EnrolmentError, match="cannot be tied"):
        door.enroll("ada", other)


@pytest.mark.parametrize("released", [False, True])
def test_saved_faces_import_in_one_command(cli, empty_door, store, new_model, ada, stranger, tmp_path, released):
    empty_door.enroll("ada", ada[:5], save_faces=tmp_path / "kept")
    empty_door.enroll("bob", write_clip(tmp_path / "clip.mkv", standing(stranger)), save_faces=tmp_path / "kept")
    options = ("--model", new_model, "--store", as_format_1(store, tmp_path / "old.db") if released else store)
    assert cli("store", "import", tmp_path / "kept", *options).code == 0
    assert cli("verify", "ada", ada[0], *options).code == 0


def test_a_saved_face_is_known_even_if_it_gives_another_crop(cli, empty_door, papers_model, face, stranger, tmp_path):
    empty_door.enroll("ada", cv2.resize(placed(face), (2560, 1920)), save_faces=tmp_path / "kept")
    (saved,) = tmp_path.glob("kept/ada/*")
    content = saved.read_bytes()
    cv2.imwrite(str(saved), stranger)
    assert cli("store", "import", tmp_path / "kept", "--model", papers_model).code == 2
    saved.write_bytes(content)
    assert cli("store", "import", tmp_path / "kept", "--model", papers_model).code == 0


@pytest.mark.parametrize("missing", [None, [None], (None for _ in range(2))])
def test_a_picture_that_was_not_read_opens_no_camera(empty_door, monkeypatch, missing):
    monkeypatch.setattr(cv2, "VideoCapture", lambda *_: pytest.fail("a camera was opened"))
    with pytest.raises(edgeface.ImageError, match="None"):
        empty_door.enroll("ada", missing)


def test_import_leaves_out_whoever_was_removed(cli, ada, bob, store, tmp_path):
    kept, backup = tmp_path / "kept", tmp_path / "backup.db"
    for name, paths in (("Ada", ada), ("bob", bob)):
        cli("enroll", name, *paths[:3], "--save-faces", kept)
    cli("store", "backup", backup)
    told = cli("remove", "ada").out
    assert all(str(place) in told for place in (kept / "Ada", backup, store)) and str(kept / "bob") not in told

    (kept / "Ada").rename(kept / "ADA")
    result = cli("store", "import", kept)
    assert (result.code, listed(cli)) == (2, ["bob"]) and "ADA: was removed" in result.err
    assert cli("store", "import", kept, "--force").code == 0 and listed(cli) == ["ADA", "bob"]
    assert cli("store", "import", kept).code == 0


def test_someone_removed_under_0_1_0_stays_out_too(cli, empty_door, store, ada, tmp_path):
    empty_door.enroll("A/B", ada[:3])
    empty_door.remove("A/B")
    (tmp_path / "kept" / "A_B").mkdir(parents=True)  # As 0.1.0 named it.
    shutil.copy(ada[0], tmp_path / "kept" / "A_B")
    for path in (as_format_1(store, tmp_path / "old.db"), store):
        assert "was removed" in cli("store", "import", tmp_path / "kept", "--store", path).err


@pytest.fixture(scope="module")
def lax_model(tmp_path_factory, data):
    """At its threshold Caltech's look-alikes open as each other."""
    path = tmp_path_factory.mktemp("lax") / "lax.onnx"
    edgeface.export(None, path, neural=SFACE)
    return rewritten(path, path, r'"default": \{"by_decade": [^]]*]', '"default": {"by_decade": [0.35, 0.42, 0.5]')


@pytest.mark.parametrize("how", ["with a model", "with none", "from 0.1.0 with none", "by a restore"])
def test_a_removed_look_alike_stays_out(cli, lax_model, store, caltech, tmp_path, monkeypatch, how):
    with edgeface.Verifier(lax_model, store) as door:
        enrol_all(door, [caltech["c01"], caltech["c07"]])
        cli("store", "backup", tmp_path / "backup.db")
        assert sum(door.verify("p1", path).accepted for path in caltech["c22"]) > 0
        assert door.enroll("c22", caltech["c22"][:5]).notes
        raised = door.verify("p1", caltech["c07"][6]).threshold
    if "0.1.0" in how:
        as_format_1(store, tmp_path / "old.db").replace(store)
    vectors = query(
        store, "SELECT vector FROM samples WHERE person = 3 UNION SELECT vector FROM templates WHERE person = 3"
    )
    monkeypatch.delenv("EDGEFACE_MODEL")
    if how == "by a restore":
        assert cli("store", "restore", tmp_path / "backup.db", "--force").code == 0
    elif how == "with a model":
        assert "p1's threshold stays" in cli("remove", "c22", "--model", lax_model).out
    else:
        assert cli("remove", "c22").code == 0
    assert not any(vector[16:32] in store.read_bytes() for (vector,) in vectors)
    with edgeface.Verifier(lax_model, store) as door:
        assert not any(door.verify("p1", path) for path in caltech["c22"])
        owner = door.verify("p1", caltech["c07"][6])
        estimated = 0.03 if "0.1.0" in how else 0  # Such a store knows only the plain cosine, which is higher.
        assert owner.accepted and -0.0011 <= owner.threshold - raised <= 0.0011 + estimated


def test_a_second_name_of_the_owner_hides_no_look_alike(lax_model, store, caltech):
    with edgeface.Verifier(lax_model, store) as door:
        enrol_all(door, [caltech["c07"], caltech["c22"], caltech["c07"][5:]], force=True)
        door.remove("p1")
        door.remove("p2")
        assert not any(door.verify("p0", path) for path in caltech["c22"]) and door.verify("p0", caltech["c07"][6])


def test_removing_a_second_name_of_one_person_frees_the_first(door, ada):
    before = door.verify("ada", ada[6])
    door.enroll("again", ada[:6], force=True)
    assert not door.verify("ada", ada[6])
    door.remove("again")
    assert door.verify("ada", ada[6]) == before


def test_a_long_list_hides_no_duplicate_and_no_impostor(door, store, ada, face):
    """The crowd is nearer on the leading columns of the strongest expert, and on no others."""
    (blob,) = query(store, "SELECT vector FROM templates")[0]
    template, rng = np.frombuffer(blob, "<f4"), np.random.default_rng(0)
    leading = slice(door.model.metadata.columns[-1].start, door.model.metadata.columns[-1].start + 64)

    def add(name, vector):
        door.store.people.add(name, door.model.stages, [Sample(name, "640x480", vector)], None)

    faces = [door.detector.nearest(cv2.imread(str(path))) for path in ada[5:]]
    newcomer = np.mean([Probe(door.model, face).sample() for face in faces], axis=0)
    with door.store.transaction():
        for number in range(300):
            vector = rng.normal(0, 0.06, len(template)).astype(np.float32)
            vector[leading], vector[-1] = (template if number % 2 else newcomer)[leading] / 20, 0
            add(f"crowd {number}", vector)
    before = door.verify("ada", face).threshold
    assert door.identify(face).name == "ada"
    with pytest.raises(edgeface.EnrolmentError, match="looks like 'ada'"):
        door.enroll("again", ada[5:])
    twin = template.copy()
    twin[leading] *= 0.5
    twin[leading] += rng.normal(0, 0.02, 64)
    add("twin", twin)
    assert door.verify("ada", face).threshold > before + 0.2


@pytest.mark.parametrize("mark", "\u200b\u200d\u2060\ufeff\u00ad\u202e\u3164\ufe0f", ids=unicodedata.name)
def test_an_invisible_character_makes_no_second_person(cli, ada, bob, mark):
    assert cli("enroll", f"a{mark}da", *ada[:3], "--badge", f"{mark}007").code == 0
    assert cli("enroll", "ada", *bob[:3]).failed_with("do not look like")
    assert cli("enroll", "bob", *bob[:3], "--badge", "007").failed_with("already belongs")
    assert cli("verify", f"ada{mark}", ada[6]).code == 0
    assert cli("enroll", mark, *bob[:3]).failed_with("printable")


def test_two_people_in_one_old_folder_are_parted_by_their_pictures(cli, empty_door, papers_model, ada, bob, tmp_path):
    (tmp_path / "kept" / "A_B").mkdir(parents=True)
    for name, paths in (("A/B", ada[:3]), ("A_B", bob[:3])):
        empty_door.enroll(name, paths)
        for path in paths:
            shutil.copy(path, tmp_path / "kept" / "A_B" / f"{path.parent.name}-{path.name}")
    new = ("--model", papers_model)
    assert cli("store", "import", tmp_path / "kept", *new).code == 0
    assert cli("enroll", "A/B", tmp_path / "kept" / "A_B", *new).code == 0
    assert [cli("identify", own[0], "--json", *new).json["name"] for own in (ada, bob)] == ["A/B", "A_B"]


def test_folders_that_differ_invisibly_are_never_merged(cli, ada, bob, tmp_path):
    for name, path in (("ada", ada[0]), ("ad\u200ba", bob[0])):
        (tmp_path / "kept" / name).mkdir(parents=True)
        shutil.copy(path, tmp_path / "kept" / name)
    assert "invisible" in cli("store", "import", tmp_path / "kept", "--force").err
    assert [cli("verify", "ada", own[0]).code for own in (ada, bob)] == [0, 1]


def test_a_joiner_that_shapes_a_name_is_kept(empty_door, ada):
    name = "\u0639\u0644\u06cc\u200c\u0631\u0636\u0627"
    assert empty_door.enroll(name, ada[:3]).name == name


def test_saved_faces_come_back_under_their_own_names(cli, orl, tmp_path):
    names = ["A/B", "A_B", "A\\B", "李" * 100, "李" * 99 + "雷", ".hidden", "_.hidden", "Thumbs.db", "Jr.", "x" * 200]
    for name, paths in zip(names, orl, strict=False):
        assert cli("enroll", name, *paths[:2], "--force", "--save-faces", tmp_path / "kept").code == 0
    assert len(list((tmp_path / "kept").iterdir())) == len(names)
    fresh = ("--store", tmp_path / "fresh.db")
    assert cli("store", "import", tmp_path / "kept", "--force", *fresh).code == 0
    for name, paths in zip(names, orl, strict=False):
        assert cli("identify", paths[0], "--json", *fresh).json["name"] == name

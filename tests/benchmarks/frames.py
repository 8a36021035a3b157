"""From a frame to a decision, beside the peers. `tests.benchmarks.speed` runs this.

The rows with turned heads need the videos that EDGEFACE_TURNS names.
"""

import os
import time
from importlib.util import find_spec

import cv2

from edgeface import Verifier
from edgeface_runtime.media.images import read_image
from edgeface_runtime.vision.quality import MIN_WIDTH
from tests.benchmarks import turns
from tests.benchmarks.common import table
from tests.benchmarks.peers import Dlib, OpenCv, write_plain_sface
from tests.benchmarks.timing import CALTECH, enrolled, mean_ms, raced, widened
from tests.scenes import placed
from tests.shared import DATA, frames_of

#: A head is turned from this yaw on, which is about 15 degrees.
TURNED = 0.18
#: The width at which a phone's upright video fills a 640x480 frame from top to bottom, less a little.
PHONE_WIDTH = 300


def fresh(door, claims, peer):
    return raced([lambda claim: door.verify(*claim), lambda claim: peer(claim[1])], claims)


def by_frame(work, clips, peer):
    """`work` gives the frames of a clip that it used. The peer takes its turn on a sample of them."""
    ours = theirs = count = 0
    for clip in clips:
        start = time.perf_counter()
        used = work(clip)
        ours += 1000 * (time.perf_counter() - start)
        theirs += mean_ms(peer, used[::6]) * len(used)
        count += len(used)
    return ours / count, theirs / count


def followed(door, name, clip):
    assert len(list(door.follow(name, clip))) == len(clip)
    return clip


def fed(door, name, timed_frames):
    """A whole attempt, from its start to its entry in the audit trail."""
    used = []
    with door.begin(name) as attempt:
        for image, seconds in timed_frames:
            used.append(image)
            if attempt.feed(image, seconds).decision is not None:
                break
        assert attempt.finish().accepted
    return used


def real_turns(rate):
    return {
        path.parent.name: [(placed(image, PHONE_WIDTH), seconds) for image, seconds in turns.at_rate(path, rate)]
        for path in turns.videos("real")
    }


def attempts(folder, kind, videos, peer):
    """Each person has a store of their own, since some are in two videos."""
    doors = {name: Verifier(folder / f"{kind}.onnx", folder / f"{kind}-{name}.db") for name in videos}
    for name, door in doors.items():
        door.store.path.unlink(missing_ok=True)
        door.enroll(name, [image for image, _ in videos[name][:3]])
    return by_frame(lambda name: fed(doors[name], name, videos[name]), [*videos] * 3, peer)


def equally_sighted_peer(sface, door, images):
    """At the fewest rows with which it finds nearly as many of the smallest faces that edgeface judges."""
    faces = [(image, door.detector.nearest(image)) for image in images]
    small = [placed(image, image.shape[1] * MIN_WIDTH / face.width) for image, face in faces if face]
    ours = sum(bool(door.detector.nearest(image)) for image in small)
    for rows in (120, 150, 180, 240, 360, 480):
        peer = OpenCv(sface, rows)
        if sum(peer.embed(image) is not None for image in small) >= 0.95 * ours:
            break
    return rows, peer


def measured(folder):
    """Each row's label, and its time and the peer's."""
    sface = write_plain_sface(folder / "sface.onnx")
    peer = OpenCv(sface)
    owners = [name for name, paths in CALTECH.items() if len(paths) > 10]
    compact, light, neural = (enrolled(folder, kind, owners, f"{kind}.db") for kind in ("compact", "light", "neural"))
    claims = [(name, read_image(path)) for name in owners for path in CALTECH[name][5:]]
    clips = [frames_of(path) for path in sorted(DATA.glob("clips/*/*"))]

    def as_claims(images):
        return [(owners[0], image) for image in images]

    yield "compact, fresh 640x480", fresh(compact, claims, peer)
    yield "compact, fresh, far faces (60 px)", fresh(compact, as_claims(f for clip in clips for f in clip[::5]), peer)
    yield "compact, follow", by_frame(lambda clip: followed(compact, owners[0], clip), clips, peer)
    yield "neural, fresh 640x480", fresh(neural, claims, peer)
    yield "light, fresh 640x480", fresh(light, claims, peer)

    if "EDGEFACE_TURNS" in os.environ:
        for rate in (30, 10):
            videos = real_turns(rate)
            for kind in ("compact", "neural"):
                yield f"{kind}, a frame of an attempt at {rate} fps", attempts(folder, kind, videos, peer)
        images = [image for video in videos.values() for image, _ in video[::2]]
        turned = [image for image in images if (face := compact.detector.nearest(image)) and abs(face.yaw) > TURNED]
        yield "compact, fresh, turned heads", fresh(compact, as_claims(turned), peer)

    for width, height in ((320, 240), (1280, 720), (1920, 1080)):
        resized = [(name, widened(image, (width, height))) for name, image in claims[::5]]
        yield f"compact, fresh {width}x{height}", fresh(compact, resized, peer)

    rows, sighted = equally_sighted_peer(sface, compact, [image for _, image in claims[::4]])
    walls = [cv2.resize(clip[0][:180, 400:], (640, 480)) for clip in clips] * 5
    clutter = [cv2.resize(cv2.hconcat([image[:, :110], image[:, -110:]]), (640, 480)) for _, image in claims[::3]]
    for label, images in (("an empty wall", walls), ("clutter with no face", clutter)):
        faceless = [image for image in images if sighted.embed(image) is None and not compact.detector.nearest(image)]
        yield f"compact, {label}; the peer at {rows} rows", fresh(compact, as_claims(faceless), sighted)

    yield "compact, fresh; the peer at full frame size", fresh(compact, claims[::3], OpenCv(sface, None))
    if find_spec("dlib"):
        yield "compact, fresh; dlib as the peer", fresh(compact, claims[::15], Dlib())


def frames(folder):
    title = "Frame to decision, beside OpenCV YuNet (at 120 rows) and SFace"
    with table(title, "Work", "edgeface ms", "Peer ms", "Ratio") as row:
        for label, (ours, theirs) in measured(folder):
            row(label, ours, theirs, f"{theirs / ours:.1f}x")

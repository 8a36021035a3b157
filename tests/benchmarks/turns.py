"""Real head turns and replays: python -m tests.benchmarks.turns [plain] [slid] [challenge]

EDGEFACE_TURNS names a folder with TrainingData's anti-spoofing samples, as real/ and replay/.
"""

import logging
import os
import sys
from collections import Counter
from functools import cache
from itertools import count
from pathlib import Path

import cv2
import numpy as np

from edgeface import NoFaceError, Verifier
from edgeface_runtime.media.clip import Clip
from edgeface_runtime.vision.tracker import Tracker
from tests.benchmarks.common import table, workshop
from tests.scenes import Actor, photo_slid_over, placed

KINDS, RATES = ("compact", "neural"), (5, 10, 30)
CHALLENGES, CHALLENGE_RATE = 10, 10
#: A turn starts where the nose last lay this near to its usual place.
AT_REST = 0.04


def videos(kind):
    return sorted(Path(os.environ["EDGEFACE_TURNS"]).glob(f"{kind}/samples/*/*_video.*"))


@cache
def recorded(path):
    return list(Clip(path).frames())


def at_rate(path, rate):
    """The frames that a camera of that rate would have caught, with their times."""
    slots = {int(time * rate + 1e-6): (image, time) for image, time in reversed(recorded(path))}
    return [slots[slot] for slot in sorted(slots)]


def enrol_alone(door, source):
    door.store.path.unlink(missing_ok=True)
    try:
        return door.enroll("owner", source)
    except NoFaceError:
        return None


def unlocked(door):
    door.store.lockouts.unlock(None)
    return door


def share(outcomes):
    return f"{outcomes[True]} of {outcomes.total()}"


def plain(door):
    """Each clip as it is and mirrored, enrolled from the clip itself, and then from the person's selfie."""
    by_rate, by_selfie = {rate: Counter() for rate in RATES}, Counter()
    for path in videos("real"):
        enrol_alone(door, path)
        for rate, outcomes in by_rate.items():
            frames = at_rate(path, rate)
            for shown in (frames, [(cv2.flip(image, 1), time) for image, time in frames]):
                outcomes[unlocked(door).attempt("owner", shown).accepted] += 1
        if (selfie := path.with_name("live_selfie.jpg")).exists():
            by_selfie[bool(enrol_alone(door, selfie) and door.attempt("owner", path))] += 1
    return [*map(share, by_rate.values()), share(by_selfie)]


def slid(door):
    """Each person's photo is enrolled, and slid over each of the others as they turn, and off again."""
    outcomes, rng = Counter(), np.random.default_rng(0)
    turns = {path: turns_of(door, path)["turn_left"] for path in videos("real")}
    for path, own in turns.items():
        face = door.detector.nearest(own[0])
        side = round(1.25 * face.width)
        photo = cv2.getRectSubPix(own[0], (side, round(1.2 * side)), (face.centre.real, face.centre.imag))
        enrol_alone(door, [own[0]])
        for theirs in (frames for other, frames in turns.items() if other != path):
            turn = [placed(image, 360) for image in theirs + theirs[::-1]]
            slide = photo_slid_over(turn, photo, door.detector.nearest(turn[-1]), rng.integers(2, 16))
            held = [slide[-1]] * 6
            for attack in (turn + slide + held, held + slide[::-1] + turn + slide + held):
                timed = [(image, step / CHALLENGE_RATE) for step, image in enumerate(attack)]
                outcomes[unlocked(door).attempt("owner", timed).reason] += 1
    return f"{outcomes['match']} of {outcomes.total()}", outcomes["match"] + outcomes["no_head_turn"]


def turns_of(door, path):
    """For each cue, the clip's frames from the front to its widest turn that way."""
    images, tracker = [image for image, _ in at_rate(path, CHALLENGE_RATE)], Tracker(door.detector)
    yaws = np.array([face.yaw if (face := tracker.update(image)) else np.nan for image in images])
    turns = {}
    for cue, side in (("turn_left", 1), ("turn_right", -1)):
        aside = side * (yaws - np.median(yaws[np.abs(yaws) < 0.1]))
        end = np.flatnonzero(aside >= 0.9 * np.nanmax(aside))[0]
        start = max(np.flatnonzero(aside[:end] <= AT_REST), default=0)
        turns[cue] = images[start : end + 1]
    return turns


def challenge(door):
    """Every other loop starts at the clip's beginning, and the rest anywhere."""
    rng, people, loops, plain_replays = np.random.default_rng(0), Counter(), Counter(), Counter()
    for path in videos("real") + videos("replay"):
        enrol_alone(door, path)
        images = [image for image, _ in at_rate(path, CHALLENGE_RATE)]
        is_real = path in videos("real")
        turns = is_real and turns_of(door, path)
        for number in range(CHALLENGES):
            start = number % 2 * rng.integers(len(images))
            loop = ((images[(start + step) % len(images)], step / CHALLENGE_RATE) for step in count())
            loops[unlocked(door).attempt("owner", loop, liveness="challenge").accepted] += 1
            if is_real:
                people[Actor(turns, rng).attempt(unlocked(door), "owner", CHALLENGE_RATE).accepted] += 1
        if not is_real:
            plain_replays[unlocked(door).attempt("owner", path).accepted] += 1
    return map(share, (people, loops, plain_replays))


if __name__ == "__main__":
    logging.disable()
    tables = {
        plain: ("Real turns accepted", "Model", *(f"{rate} frames a second" for rate in RATES), "From a selfie"),
        slid: ("Slid-in photos", "Model", "Accepted", "Recognised"),
        challenge: ("Accepted", "Model", "People who follow the cues", "Loops", "Phone replays, plain turn"),
    }
    with workshop() as folder:
        for part, heading in tables.items():
            if part.__name__ in (sys.argv[1:] or [part.__name__]):
                with table(*heading) as row:
                    for kind in KINDS:
                        with Verifier(folder / f"{kind}.onnx", folder / f"{kind}.db") as door:
                            row(kind, *part(door))

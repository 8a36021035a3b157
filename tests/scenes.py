"""Frames made from still faces."""

from itertools import count

import cv2
import numpy as np

from edgeface_runtime.media.images import to_bgr


def placed(face, width=200, centre=(320, 240), canvas=None, angle=0):
    """A picture at that width on a 640x480 frame."""
    frame = np.full((480, 640, 3), 90, np.uint8) if canvas is None else canvas.copy()
    matrix = cv2.getRotationMatrix2D((face.shape[1] / 2, face.shape[0] / 2), angle, width / face.shape[1])
    matrix[:, 2] += np.subtract(centre, (face.shape[1] / 2, face.shape[0] / 2))
    return cv2.warpAffine(to_bgr(face), matrix, frame.shape[1::-1], frame, cv2.INTER_LINEAR, cv2.BORDER_TRANSPARENT)


def noisy(frame, rng, sigma=2):
    return cv2.add(
        frame, sigma * rng.standard_normal(frame.shape[:2], np.float32)[..., None].repeat(3, 2), dtype=cv2.CV_8U
    )


def standing(face, count=12, **place):
    rng = np.random.default_rng(0)
    return [noisy(placed(face, **place), rng) for _ in range(count)]


def turning(face, count=40, reach=0.4, **place):
    """A head that turns to each side and back: the picture on a relief, of which the nose stands out the furthest."""
    large = cv2.resize(face, None, fx=3, fy=3, interpolation=cv2.INTER_CUBIC)
    height, width = large.shape[:2]
    y, x = np.mgrid[:height, :width].astype(np.float32)
    across, down = x / width - 0.5, y / height - 0.62
    relief = 0.2 * np.exp(-((across / 0.35) ** 2)) + 0.25 * np.exp(-((across / 0.2) ** 2) - (down / 0.09) ** 2)
    angles = [0.0] * 8 + [reach * np.sin(2 * np.pi * step / (count - 12)) for step in range(count - 12)] + [0.0] * 4
    rng, frames = np.random.default_rng(0), []
    for angle in angles:
        lands_at = x + angle * width * relief
        comes_from = np.float32([np.interp(x[0], row, x[0]) for row in lands_at])
        turned = cv2.remap(large, comes_from, y, cv2.INTER_LINEAR)
        frames.append(noisy(placed(turned, **place), rng))
    return frames


def sideways(face):
    """For each cue of the challenge, a head that turns from the front to that side."""
    frames = turning(face, reach=0.65)
    return {"turn_left": frames[8:16], "turn_right": frames[22:30]}


def waved_photo(photo, rng, count=45, steepest=0.8):
    """A print held to the camera: moved, tilted about all three axes in perspective, bent, and noisy."""
    height, width = photo.shape[:2]
    y, x = np.mgrid[-1 : 1 : height * 1j, -1 : 1 : width * 1j].astype(np.float32)
    reach, phase, speed = (
        rng.uniform(0.3, 1, 6) * [steepest, 0.5, 0.3, 0.15, 50, 30],
        rng.uniform(0, 6.3, 6),
        rng.uniform(0.1, 0.35, 6),
    )
    size, sigma, frames = rng.uniform(0.6, 1.2) * 200, rng.uniform(1, 6), []
    corners = np.array([[-1, -1, 0], [1, -1, 0], [1, 1, 0], [-1, 1, 0]]) * [width / height, 1, 0]
    for step in range(count):
        # It starts square on, so that it is recognised before it moves.
        yaw, pitch, roll, bend, dx, dy = reach * np.sin(phase + speed * step) * min(1, step / 10)
        bent = cv2.remap(
            to_bgr(photo), (x + float(bend) * (1 - x * x) + 1) * width / 2, (y + 1) * height / 2, cv2.INTER_LINEAR
        )
        turned = corners @ cv2.Rodrigues(np.array([pitch, yaw, roll]))[0].T
        seen = turned[:, :2] / (1 + turned[:, 2:] / 4) * size + (320 + dx, 240 + dy)
        matrix = cv2.getPerspectiveTransform(
            np.float32([[0, 0], [width, 0], [width, height], [0, height]]), np.float32(seen)
        )
        frames.append(noisy(cv2.warpPerspective(bent, matrix, (640, 480), borderValue=(90, 90, 90)), rng, sigma))
    return frames


def photo_slid_over(frames, photo, face, steps):
    """The last frame, with a photo sliding in from the side until it lies exactly over that face."""
    width, (x, y) = 1.25 * face.width, (face.centre.real, face.centre.imag - 0.05 * face.size)
    return [placed(photo, width, (x + width * offset, y), frames[-1]) for offset in np.linspace(1, 0, steps)]


def masked(image, face, rng):
    """The picture with a dark mask of some shape over that face's nose and mouth."""
    top, side, chin = rng.uniform(72, 84), rng.uniform(0, 10), rng.uniform(150, 165)
    outline = [side + (top + 12) * 1j, 64 + top * 1j, 129 - side + (top + 12) * 1j, 120 - side + 135j, 64 + chin * 1j]
    points = face.pose.apply(np.array([*outline, 9 + side + 135j]))
    corners = np.column_stack([points.real, points.imag]).astype(np.int32)
    return cv2.fillPoly(image.copy(), [corners], (int(rng.integers(15, 45)),) * 3, cv2.LINE_AA)


class Actor:
    """Follows a challenge's prompts after a human delay. `turns` has each cue's frames, from the front outwards."""

    def __init__(self, turns, rng, reaction=(0.3, 1.0)):
        self._turns, self._rng, self._reaction = turns, rng, reaction
        self._turn, self._place, self._aim = next(iter(turns.values())), 0, None
        self._heard, self._pending = None, []

    def hear(self, prompt, time):
        if prompt and prompt != self._heard:
            self._heard = prompt
            self._pending.append((time + self._rng.uniform(*self._reaction), prompt))

    def frame(self, time):
        while self._pending and self._pending[0][0] <= time:
            self._aim = self._turns.get(self._pending.pop(0)[1])
        if self._place == 0 and self._aim:
            self._turn = self._aim
        step = 1 if self._aim is self._turn else -1
        self._place = min(max(self._place + step, 0), len(self._turn) - 1)
        return self._turn[self._place]

    def attempt(self, door, name, fps, **options):
        with door.begin(name, liveness="challenge", **options) as attempt:
            for time in (step / fps for step in count()):
                progress = attempt.feed(self.frame(time), time)
                if progress.decision is not None:
                    return progress.decision
                self.hear(progress.prompt, time)

"""What an owner and strangers can share. Each takes a picture, its face and a random generator, and gives a picture.

These drawings have no code in common with those of the training.
"""

import cv2
import numpy as np

from tests.scenes import masked


def _points(face, in_crop):
    points = face.pose.apply(np.asarray(in_crop))
    return np.round(np.column_stack([points.real, points.imag]) * 16).astype(np.int32)


def _oval(centre, width, height):
    angles = np.linspace(0, 2 * np.pi, 40)
    return centre + width * np.cos(angles) + 1j * height * np.sin(angles)


def _fill(image, face, outline, grey):
    return cv2.fillPoly(image, [_points(face, outline)], (grey,) * 3, cv2.LINE_AA, shift=4)


def _line(image, face, path, grey, thickness):
    pixels = max(1, round(thickness * abs(face.pose.a)))
    return cv2.polylines(image, [_points(face, path)], False, (grey,) * 3, pixels, cv2.LINE_AA, shift=4)


def _resized(image, sideways, down):
    return cv2.resize(image, None, fx=sideways, fy=down, interpolation=cv2.INTER_AREA)


def _at_width(image, face, width):
    return _resized(image, width / face.width, width / face.width)


def clean(image, face, rng):
    return image


def frames(image, face, rng):
    image = image.copy()
    for eye in (35.5, 93.5):
        _line(image, face, _oval(eye + 60j, 23, 16), 20, 4)
    for bar in ([58 + 56j, 71 + 56j], [-2 + 54j, 13 + 56j], [116 + 56j, 131 + 54j]):
        _line(image, face, bar, 20, 4)
    return image


def small_in_sunglasses(image, face, rng):
    """One pair for everybody, on a face 48 pixels wide."""
    image = frames(image, face, rng)
    for eye in (35.5, 93.5):
        _fill(image, face, _oval(eye + 62j, 25, 19), 15)
    return _at_width(image, face, 48)


def bearded(image, face, rng):
    """Dark and full, around the lips."""
    jaw = [4 + 92j, 30 + 108j, 64.5 + 102j, 99 + 108j, 125 + 92j, 118 + 140j, 90 + 172j, 39 + 172j, 11 + 140j]
    cover = _fill(_fill(np.zeros_like(image), face, jaw, 215), face, _oval(64.5 + 120j, 24, 8), 0)
    cover = cv2.GaussianBlur(cover, (0, 0), face.width / 50) / 255
    return (image * (1 - cover) + rng.uniform(15, 55, image.shape) * cover).astype(np.uint8)


def in_headscarf(image, face, rng):
    """It hides the hair, the ears and the top of the forehead."""
    scarf = _fill(image.copy(), face, _oval(64.5 + 80j, 90, 135), 45)
    opening = _fill(np.zeros_like(image), face, _oval(64.5 + 92j, 58, 72), 255)
    return np.where(opening > 127, image, scarf)


def squeezed(image, face, rng):
    """As a 16:9 view is in 704x576."""
    return _resized(image, (704 / 576) / (16 / 9), 1)


def blurred(image, face, rng):
    return cv2.GaussianBlur(image, (0, 0), face.width / 40)


def noisy(image, face, rng):
    small = _at_width(image, face, 80)
    return np.clip(small + rng.normal(0, 18, small.shape), 0, 255).astype(np.uint8)


def compressed(image, face, rng):
    encoded = cv2.imencode(".jpg", _at_width(image, face, 100), [cv2.IMWRITE_JPEG_QUALITY, 5])[1]
    return cv2.imdecode(encoded, cv2.IMREAD_UNCHANGED)


def eye_patch(image, face, rng):
    image = _fill(image.copy(), face, _oval(35.5 + 60j, 19, 16), 15)
    return _line(image, face, [-5 + 70j, 35 + 48j, 125 + 15j], 15, 3)


def face_paint(image, face, rng):
    image = image.copy()
    for row, grey in ((78, 30), (86, 235), (94, 30)):
        for left in (14, 87):
            _line(image, face, [left + row * 1j, left + 28 + row * 1j], grey, 6)
    return _line(image, face, [64.5 + 15j, 64.5 + 85j], 235, 8)


def behind_bars(image, face, rng):
    image, shift = image.copy(), rng.normal(0, 3)
    for column in np.arange(-30, 170, 38) + shift:
        _line(image, face, [column - 60j, column + 220j], 40, 3)
    return image


def fisheye(image, face, rng):
    """A door viewer's bulge, centred on the face."""
    rows, columns = np.indices(image.shape[:2])
    offsets = columns + 1j * rows - face.centre
    source = face.centre + offsets * (0.8 + 0.5 * np.minimum(np.abs(offsets) / face.size, 1.5) ** 2)
    x, y = source.real.astype(np.float32), source.imag.astype(np.float32)
    return cv2.remap(image, x, y, cv2.INTER_LINEAR, borderMode=cv2.BORDER_REPLICATE)


#: What a door must expect. The network's training has things of these kinds.
COMMON_KINDS = {
    "Sunglasses, small face": small_in_sunglasses,
    "Mask": masked,
    "Glasses": frames,
    "Squeezed": squeezed,
    "Blur": blurred,
    "Noise": noisy,
    "JPEG quality 5": compressed,
}
#: It has these too.
FURTHER_KINDS = {"Beard": bearded, "Headscarf": in_headscarf, "Face paint": face_paint}
#: It has none of these, though its strokes of paint are a little like the first two.
UNSEEN_KINDS = {"Eye patch": eye_patch, "Behind bars": behind_bars, "Fisheye": fisheye}

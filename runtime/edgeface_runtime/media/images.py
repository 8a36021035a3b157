"""The one place where a picture file becomes pixels, for training and the device alike."""

from __future__ import annotations

import io
import os
import warnings
from collections.abc import Iterator
from contextlib import contextmanager
from functools import cache
from pathlib import Path
from types import ModuleType
from typing import TYPE_CHECKING

import cv2
import numpy as np

from edgeface_runtime.common.arrays import Image
from edgeface_runtime.common.errors import ImageError
from edgeface_runtime.common.redaction import label

if TYPE_CHECKING:
    import PIL.Image

#: A JPEG is decoded at a fraction of its size, so it can be larger than the others within 1 GB.
MAX_MEGAPIXELS, MAX_JPEG_MEGAPIXELS = 120, 250
#: Large photos are decoded at a whole fraction of their size that keeps the short side at least this long.
WORKING_SIDE = 720
#: The brightest pixel of a black frame, and the mean level of a dim one.
_BLACK, _DIM = 16, 30
#: Pillow's other decoders are for no camera's output, and one of them starts Ghostscript.
_FORMATS = ("JPEG", "PNG", "PPM", "GIF", "BMP", "WEBP", "TIFF", "AVIF")
#: Bytes 4 to 12 of a HEIC file.
_HEIC_BRANDS = {b"ftyp" + brand for brand in b"heic heix heim heis hevc hevx hevm hevs mif1 msf1".split()}
#: Sensors give so many bits, and files keep them in the low end of 16.
_DEPTHS = (8, 10, 12, 14, 16)
_JPEG_END = b"\xff\xd9"

ImageLike = str | os.PathLike[str] | Image


class NotAPictureError(ImageError):
    """The file is in no picture format. It may still be a video."""


@cache
def _pillow() -> ModuleType:
    """It loads on first use, so that a door with a USB or CSI camera never loads it."""
    import PIL.Image

    # edgeface applies its own limit, and a damaged EXIF block does not harm the pixels.
    warnings.filterwarnings("ignore", module=r"PIL\.(Image|TiffImagePlugin)$")
    if PIL.Image.MAX_IMAGE_PIXELS:  # Pillow refuses twice this.
        PIL.Image.MAX_IMAGE_PIXELS = max(PIL.Image.MAX_IMAGE_PIXELS, MAX_JPEG_MEGAPIXELS * 500_000)
    return PIL.Image


def _formats(start: bytes, path: str | os.PathLike[str]) -> tuple[str, ...]:
    """For a file that starts so. HEIC's library is large, so only such a file loads it."""
    if start[4:12] not in _HEIC_BRANDS or b"avif" in start[:32]:  # The two share some brands.
        return _FORMATS
    try:
        import pillow_heif
    except ImportError:
        raise ImageError(f'{path}: HEIC needs an extra; in the edgeface checkout, run: pip install ".[heic]"') from None
    pillow_heif.register_heif_opener(thumbnails=False)
    return (*_FORMATS, "HEIF")


def check_size(width: float, height: float, what: object, megapixels: int = MAX_MEGAPIXELS) -> None:
    if width * height > megapixels * 1e6:
        raise _too_large(what)


def _too_large(what: object) -> ImageError:
    return ImageError(
        f"{what}: larger than the limit of {MAX_MEGAPIXELS} megapixels, or {MAX_JPEG_MEGAPIXELS} for a JPEG"
    )


@contextmanager
def open_picture(path: str | os.PathLike[str]) -> Iterator[PIL.Image.Image]:
    """Open a picture without decoding it. Whatever goes wrong with it becomes an ImageError."""
    pillow = _pillow()
    try:
        with open(path, "rb") as file, pillow.open(file, formats=_formats(file.peek(), path)) as picture:
            check_size(
                picture.width, picture.height, path, MAX_JPEG_MEGAPIXELS if _is_jpeg(picture) else MAX_MEGAPIXELS
            )
            yield picture
    except pillow.UnidentifiedImageError:
        cause = "not a picture in a known format" if os.path.getsize(path) else "the file is empty"
        raise NotAPictureError(f"{path}: {cause}") from None
    except pillow.DecompressionBombError:
        raise _too_large(path) from None
    except MemoryError:
        raise ImageError(f"{path}: not enough memory to decode it") from None
    except ImageError:
        raise
    except Exception as error:  # Decoders raise many types on damaged data.
        cause = getattr(error, "strerror", None) or f"damaged picture ({str(error).strip()})"
        raise ImageError(f"{label(str(path))}: {cause}") from None


def _is_jpeg(picture: PIL.Image.Image) -> bool:
    return picture.format in ("JPEG", "MPO")


def _draft(picture: PIL.Image.Image) -> PIL.Image.Image:
    picture.draft(None, (WORKING_SIDE, WORKING_SIDE))
    picture.load()
    return picture


def _jpeg(picture: PIL.Image.Image, path: str | os.PathLike[str]) -> PIL.Image.Image:
    """One that lacks only its end marker is whole, which shows in that junk before the marker changes no pixel."""
    try:
        return _draft(picture)
    except OSError:
        content, pillow = Path(path).read_bytes(), _pillow()
        ended, padded = (_draft(pillow.open(io.BytesIO(content + junk + _JPEG_END))) for junk in (b"", b"\x55" * 64))
        if ended.tobytes() != padded.tobytes():
            raise
        return ended


def _in_8_bits(picture: PIL.Image.Image, path: str | os.PathLike[str]) -> PIL.Image.Image:
    """Pillow's own conversion clips 16-bit grey, and keeps only the high byte of 16-bit colour."""
    if picture.mode.startswith("I"):
        levels = np.asarray(picture)
    elif picture.format == "PNG" and picture.tile[0].args.endswith(";16B"):  # type: ignore[attr-defined]
        flags = cv2.IMREAD_ANYDEPTH | cv2.IMREAD_COLOR | cv2.IMREAD_IGNORE_ORIENTATION
        levels = cv2.cvtColor(np.asarray(cv2.imdecode(np.fromfile(path, np.uint8), flags)), cv2.COLOR_BGR2RGB)
    else:
        return picture
    brightest = int(levels.max())
    depth = next((bits for bits in _DEPTHS if brightest < 1 << bits), brightest.bit_length())
    narrowed: PIL.Image.Image = _pillow().fromarray(cv2.convertScaleAbs(levels, alpha=255 / (2**depth - 1)))
    narrowed.info = picture.info
    return narrowed


def read_scaled(path: str | os.PathLike[str]) -> tuple[Image, float]:
    """Upright 8-bit pixels, in BGR unless the file is grey, and how many times larger the file's picture is."""
    from PIL import ImageOps

    with open_picture(path) as picture:
        long_side = max(picture.size)
        picture = _jpeg(picture, path) if _is_jpeg(picture) else _in_8_bits(picture, path)
        if picture.mode not in ("L", "RGB", "RGBA"):
            picture = picture.convert("L" if picture.mode[0] in "1LF" else "RGB")
        if (factor := min(picture.size) // WORKING_SIDE) > 1:
            picture = picture.reduce(factor)
        ImageOps.exif_transpose(picture, in_place=True)
        pixels = np.asarray(picture)
    return pixels if pixels.ndim == 2 else cv2.cvtColor(pixels, cv2.COLOR_RGB2BGR), long_side / max(pixels.shape[:2])


def read_image(path: str | os.PathLike[str]) -> Image:
    return read_scaled(path)[0]


def decode_frame(content: bytes | bytearray) -> Image | None:
    """A camera's picture, in BGR, or None if it is damaged. Pillow reads its size, since OpenCV would decode any."""
    pillow = _pillow()
    try:
        width, height = pillow.open(io.BytesIO(content), formats=_FORMATS).size
    except pillow.DecompressionBombError:
        raise _too_large("a frame") from None
    except OSError:
        return None
    check_size(width, height, "a frame")
    image: Image | None = cv2.imdecode(np.frombuffer(content, np.uint8), cv2.IMREAD_COLOR)
    return image


def as_scaled(image: ImageLike) -> tuple[Image, float]:
    """`as_image`, and how many times larger the given picture is."""
    return read_scaled(image) if isinstance(image, (str, os.PathLike)) else (as_image(image), 1)


def as_image(image: ImageLike) -> Image:
    """Take a path or an array, as the Python API does."""
    if isinstance(image, (str, os.PathLike)):
        return read_image(image)
    if image is None:
        raise ImageError("the image is None, as from cv2.imread when it cannot read a file")
    if not isinstance(image, np.ndarray):
        raise ImageError(f"an image is a path or a BGR uint8 array, not {type(image).__name__}")
    if image.dtype != np.uint8 or image.ndim < 2 or image.shape[2:] not in ((), (1,), (3,), (4,)) or not image.size:
        raise ImageError(f"an image array is uint8, height x width x 3 (BGR), not {image.dtype} of shape {image.shape}")
    check_size(image.shape[1], image.shape[0], "the image")
    return image[..., 0] if image.shape[2:] == (1,) else image


def to_grey(image: Image) -> Image:
    return image if image.ndim == 2 else cv2.cvtColor(image, cv2.COLOR_BGR2GRAY)


def to_bgr(image: Image) -> Image:
    return cv2.cvtColor(image, cv2.COLOR_GRAY2BGR) if image.ndim == 2 else image[..., :3]


def is_black(image: Image) -> bool:
    step = max(1, len(image) // 24)
    return bool(image[::step, ::step].max() <= _BLACK)


def mean_level(image: Image) -> float:
    return float(image[::8, ::8].mean())


def is_dim(image: Image) -> bool:
    """Dark enough to be the reason that no face is found."""
    return mean_level(image) < _DIM

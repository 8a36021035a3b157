"""Pictures as people save them."""

import io
import resource
import shutil
import struct
import subprocess
import sys
import zlib

import cv2
import numpy as np
import pytest
from PIL import Image

from edgeface import ImageError
from edgeface_runtime.media.images import read_image
from edgeface_runtime.media.sources import is_still
from tests.scenes import placed, standing
from tests.shared import write_clip

UNDONE_BY = {
    2: "FLIP_LEFT_RIGHT",
    3: "ROTATE_180",
    4: "FLIP_TOP_BOTTOM",
    5: "TRANSPOSE",
    6: "ROTATE_90",
    7: "TRANSVERSE",
    8: "ROTATE_270",
}


@pytest.fixture
def picture(face):
    return Image.fromarray(placed(face))


def assert_same_decision(cli, door, picture, path):
    decision, plain = door.verify("ada", path), door.verify("ada", np.asarray(picture))
    assert decision.accepted and decision.score == pytest.approx(plain.score, abs=0.06)
    assert cli("verify", "ada", path, "--json").json["score"] == pytest.approx(decision.score)


@pytest.mark.parametrize("suffix", ["jpg", "png", "tiff", "webp"])
def test_every_exif_orientation(cli, door, picture, tmp_path, suffix):
    for orientation in range(1, 9):
        exif = Image.Exif()
        exif[0x0112] = orientation
        stored = picture.transpose(Image.Transpose[UNDONE_BY[orientation]]) if orientation > 1 else picture
        stored.save(tmp_path / f"face.{suffix}", exif=exif, **({} if suffix == "tiff" else {"quality": 95}))
        assert np.abs(read_image(tmp_path / f"face.{suffix}").astype(int) - picture).mean() < 1
        assert_same_decision(cli, door, picture, tmp_path / f"face.{suffix}")


@pytest.mark.parametrize(
    "saved",
    [
        "L-JPEG",
        "CMYK-JPEG",
        "LA-PNG",
        "P-PNG",
        "RGBA-PNG",
        "I;16-PNG",
        "I;16-TIFF",
        "I;16B-TIFF",
        "I;16-PPM",
        "L-PPM",
        "RGB-WEBP",
        "RGB-BMP",
        "P-GIF",
        "RGB-AVIF",
    ],
)
def test_modes_and_formats_under_a_wrong_name(cli, door, picture, tmp_path, saved):
    mode, kind = saved.split("-")
    deep = np.asarray(picture.convert("L")).astype(np.uint16) * 257
    if mode.startswith("I"):
        converted = Image.fromarray(deep.astype(">u2") if mode.endswith("B") else deep)
    else:
        converted = picture.convert(mode, palette=Image.Palette.ADAPTIVE)
    converted.save(tmp_path / "face.JPG", kind)
    assert_same_decision(cli, door, picture, tmp_path / "face.JPG")


def test_heic(cli, door, picture, tmp_path, program):
    picture.save(tmp_path / "face.png")
    subprocess.run([program("heif-enc"), "-q", "90", "-o", tmp_path / "face.heic", tmp_path / "face.png"], check=True)
    assert_same_decision(cli, door, picture, (tmp_path / "face.heic").rename(tmp_path / "face"))


def test_heic_without_its_extra_names_the_extra(door, model, store, picture, tmp_path, program):
    picture.save(tmp_path / "face.png")
    subprocess.run([program("heif-enc"), "-o", tmp_path / "face.heic", tmp_path / "face.png"], check=True)
    script = "import sys; sys.modules['pillow_heif'] = None; from edgeface.cli import main; main()"
    command = [sys.executable, "-c", script, "verify", "ada", "--model", model, "--store", store]
    refused = subprocess.run([*command, tmp_path / "face.heic"], capture_output=True, text=True)
    assert refused.returncode == 2 and 'pip install ".[heic]"' in refused.stderr
    assert subprocess.run([*command, tmp_path / "face.png"]).returncode == 0


def test_content_tells_a_still_from_a_clip(picture, face, tmp_path):
    flipped = [picture.transpose(Image.Transpose.FLIP_LEFT_RIGHT)]
    for kind in ("MPO", "GIF"):
        picture.save(tmp_path / kind, kind, save_all=True, append_images=flipped)
    video = write_clip(tmp_path / "clip.mkv", standing(face, 3)).rename(tmp_path / "clip.jpg")
    assert [is_still(path) for path in (tmp_path / "MPO", tmp_path / "GIF", video)] == [True, False, False]


def test_a_messy_folder_enrols_and_names_each_bad_file(cli, ada, picture, tmp_path):
    folder, jpeg = tmp_path / "ada", io.BytesIO()
    folder.mkdir()
    picture.save(jpeg, "JPEG")
    files = {".DS_Store": b"x", "Thumbs.db": b"x", "._x.jpg": b"x", "notes.txt": b"hello " * 999, "empty.jpg": b""}
    for name, content in (files | {"half.jpg": jpeg.getvalue()[:4000]}).items():
        (folder / name).write_bytes(content)
    for path in ada[:3]:
        shutil.copy(path, folder)
    result = cli("enroll", "ada", folder, "--json").json
    assert result["samples"] == 3
    assert [text.split(": ")[1][:13] for text in result["skipped"]] == [
        "the file is e",
        "damaged pictu",
        "not a picture",
    ]
    for name, cause in (
        ("notes.txt", "not a picture"),
        ("empty.jpg", "empty"),
        ("half.jpg", "damaged"),
        ("gone", "No such file"),
    ):
        assert cli("verify", "ada", folder / name).failed_with(cause)


@pytest.mark.parametrize("progressive", [False, True])
def test_a_jpeg_without_its_end_marker_is_whole_and_a_shorter_one_is_not(picture, tmp_path, progressive):
    picture.save(tmp_path / "whole.jpg", progressive=progressive)
    content = (tmp_path / "whole.jpg").read_bytes()
    (tmp_path / "cut.jpg").write_bytes(content[:-2])
    assert np.array_equal(read_image(tmp_path / "cut.jpg"), read_image(tmp_path / "whole.jpg"))
    for length in (len(content) // 2, len(content) * 3 // 4):
        (tmp_path / "cut.jpg").write_bytes(content[:length])
        with pytest.raises(ImageError, match="damaged"):
            read_image(tmp_path / "cut.jpg")


@pytest.mark.parametrize("bits", [10, 12, 16])
@pytest.mark.parametrize("mode", ["L", "RGB"])
def test_a_sensors_bits_in_a_16_bit_png(picture, tmp_path, bits, mode):
    plain = np.asarray(picture.convert(mode)) * (np.uint8([1, 1, 0]) if mode == "RGB" else np.uint8(1))
    cv2.imwrite(str(tmp_path / "deep.png"), plain.astype(np.uint16) << (bits - 8))
    assert np.abs(read_image(tmp_path / "deep.png").astype(int) - plain).max() <= 1


def test_a_200_megapixel_photo_is_read_and_its_box_is_in_its_own_pixels(process, door, face, tmp_path):
    small = door.verify("ada", placed(face))
    cv2.imwrite(str(tmp_path / "big.jpg"), cv2.resize(placed(face)[..., 0], (16320, 12240)))
    large = process("verify", "ada", tmp_path / "big.jpg", "--json", preexec_fn=capped).json
    assert large["accepted"] and np.divide(large["box"], 25.5) == pytest.approx(small.box, abs=8)


def capped():
    resource.setrlimit(resource.RLIMIT_DATA, (512 << 20, 512 << 20))
    resource.setrlimit(resource.RLIMIT_CPU, (20, 20))


@pytest.mark.parametrize("suffix", ["jpg", "png"])
def test_48_megapixels_fit_in_512_megabytes(process, door, face, tmp_path, suffix):
    cv2.imwrite(str(tmp_path / f"big.{suffix}"), cv2.resize(placed(face), (8000, 6000)))
    assert process("verify", "ada", tmp_path / f"big.{suffix}", preexec_fn=capped).code == 0


@pytest.mark.parametrize("side", [11_000, 60_000])
def test_a_small_file_that_decodes_to_gigabytes_is_refused(process, door, tmp_path, side):
    def chunk(body):
        return struct.pack(">I", len(body) - 4) + body + struct.pack(">I", zlib.crc32(body))

    header = chunk(b"IHDR" + struct.pack(">IIBBBBB", side, side, 8, 2, 0, 0, 0))
    (tmp_path / "bomb.png").write_bytes(b"\x89PNG\r\n\x1a\n" + header + chunk(b"IDAT" + zlib.compress(bytes(99999))))
    assert process("verify", "ada", tmp_path / "bomb.png", preexec_fn=capped).failed_with("120 megapixels")


@pytest.mark.parametrize(
    "wrong", [None, b"bytes", np.zeros((9, 9, 3)), np.zeros((0, 9, 3), np.uint8), np.zeros(9, np.uint8)]
)
def test_a_wrong_array_is_an_image_error(door, wrong):
    with pytest.raises(ImageError):
        door.verify("ada", wrong)

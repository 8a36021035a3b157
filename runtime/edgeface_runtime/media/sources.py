"""From what a user typed to a source of frames. A new kind of camera is a file in readers/ and a line in `_KINDS`."""

from __future__ import annotations

import os
from collections.abc import Callable

from edgeface_runtime.common.errors import CameraError
from edgeface_runtime.common.files import PathLike
from edgeface_runtime.common.redaction import label
from edgeface_runtime.media import identity
from edgeface_runtime.media.camera import Camera
from edgeface_runtime.media.clip import Clip
from edgeface_runtime.media.frames import Connect, Source
from edgeface_runtime.media.images import NotAPictureError, open_picture
from edgeface_runtime.media.readers import pipe, stream, usb

DEFAULT_CAMERA = "camera:0"
#: Each takes an address and its certificates, and says how to connect to it, or None if it is not of its kind.
_KINDS: tuple[Callable[[str, str | None], Connect | None], ...] = (
    pipe.recognise,
    usb.recognise,
    stream.recognise,
)


def _how_to_connect(source: PathLike, ca_file: str | None = None) -> Connect | None:
    address = os.fspath(source)
    for recognise in _KINDS:
        if connect := recognise(address, ca_file):
            return connect
    return None


def is_camera(source: PathLike) -> bool:
    return _how_to_connect(source) is not None


def is_still(source: PathLike) -> bool:
    """By content: a video or an animated GIF is a clip, and any other picture is a still."""
    if is_camera(source):
        return False
    try:
        with open_picture(source) as picture:
            return not (picture.format == "GIF" and getattr(picture, "is_animated", False))
    except NotAPictureError as error:
        try:
            Clip(source)
        except CameraError:
            raise NotAPictureError(f"{error}, and not a video") from None
        return False


def kind_of(source: PathLike | None) -> str:
    """In the audit trail's words, for a source that is no still."""
    return "camera" if source is None or is_camera(source) else "clip"


def named_camera(name: str | None) -> str | None:
    """The identity of a camera that the user has named. Its address serves as a name too."""
    if name is None:
        return None
    is_address = isinstance(name, str) and is_camera(name)
    return identity.of_address(name) if is_address else identity.of_name(name)


def open_source(source: PathLike, ca_file: str | None = None, patient: bool = True) -> Source:
    """A camera or a clip."""
    address = os.fspath(source)
    if connect := _how_to_connect(address, ca_file):
        return Camera(connect, label(address), identity=identity.of_address(address), patient=patient)
    if is_still(source):
        raise CameraError(f"{source} is a still picture, and this needs a camera or a clip")
    return Clip(source)

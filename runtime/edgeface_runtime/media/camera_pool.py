"""One reader for each camera, however many want its frames."""

from __future__ import annotations

import os
import threading
from collections.abc import Iterator
from contextlib import closing, contextmanager
from weakref import WeakValueDictionary

from edgeface_runtime.common.files import PathLike
from edgeface_runtime.media.frames import Source
from edgeface_runtime.media.setup import CameraSetup, Framed
from edgeface_runtime.media.sharing import SharedCamera
from edgeface_runtime.media.sources import DEFAULT_CAMERA, is_camera, open_source

_PLAIN = CameraSetup()


class _PooledCamera:
    """Open for as long as anybody uses it."""

    def __init__(self, address: str, ca_file: str | None) -> None:
        self._address, self._ca_file = address, ca_file
        self._lock = threading.Lock()
        self._consumers = 0
        self._source: Source | None = None

    @contextmanager
    def use(self) -> Iterator[Source]:
        with self._lock:
            source = self._source = self._source or open_source(self._address, self._ca_file)
            self._consumers += 1
        try:
            yield source
        finally:
            with self._lock:  # Held while it closes, since a USB camera cannot be opened again before that.
                self._consumers -= 1
                if not self._consumers:
                    self._source = None
                    source.close()


class CameraPool:
    """The cameras of one store. A door that runs on that store reads its own, and threads here share the others."""

    def __init__(self, store: PathLike) -> None:
        self._store = store
        self._lock = threading.Lock()
        self._cameras: WeakValueDictionary[tuple[str, str | None], _PooledCamera] = WeakValueDictionary()

    @contextmanager
    def open(self, source: PathLike | None, setup: CameraSetup = _PLAIN, *, guiding: bool) -> Iterator[Framed]:
        """A camera or a clip. None is the running door's camera, or else the default one.

        The door's camera keeps the door's framing, unless `setup` has one.
        `guiding` says that the person will be asked to move, which must not start a hands-free attempt at the door.
        """
        address = None if source is None else os.fspath(source)
        if address is not None and not is_camera(address):
            with closing(open_source(address)) as clip:
                yield Framed(clip, setup.framing)
        elif shared := SharedCamera.ask(self._store, address, guiding):
            with closing(shared):
                yield Framed(shared, setup.framing or shared.framing)
        else:
            with self._pooled(address or DEFAULT_CAMERA, setup.ca_file).use() as camera:
                yield Framed(camera, setup.framing)

    def _pooled(self, address: str, ca_file: str | None) -> _PooledCamera:
        with self._lock:
            return self._cameras.setdefault((address, ca_file), _PooledCamera(address, ca_file))

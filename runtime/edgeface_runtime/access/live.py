"""An attempt at a camera, on a clip or on a program's own frames, from its start to the decision."""

from __future__ import annotations

import os
import threading
from collections.abc import Iterable, Iterator
from contextlib import contextmanager, suppress
from weakref import WeakSet, WeakValueDictionary

import numpy as np

from edgeface_runtime.access.attempt import Attempt, AttemptOptions
from edgeface_runtime.access.fed import FedAttempt
from edgeface_runtime.access.record import Occasion
from edgeface_runtime.common import names
from edgeface_runtime.common.errors import EdgefaceError, StoreError, UnknownPersonError
from edgeface_runtime.common.files import PathLike
from edgeface_runtime.matching.matcher import Matcher
from edgeface_runtime.media.camera_pool import CameraPool
from edgeface_runtime.media.frames import Frame
from edgeface_runtime.media.own_frames import ORIGIN, Intake, OwnFrames
from edgeface_runtime.media.setup import CameraSetup
from edgeface_runtime.media.sources import kind_of
from edgeface_runtime.store.audit import TRY
from edgeface_runtime.store.store import Store
from edgeface_runtime.vision.detector import Detector
from edgeface_runtime.vision.tracker import Tracker


class LiveAttempts:
    def __init__(self, matcher: Matcher, store: Store, detector: Detector, cameras: CameraPool) -> None:
        self._matcher, self._store, self._detector, self._cameras = matcher, store, detector, cameras
        self._guard = threading.Lock()
        self._name_locks: WeakValueDictionary[str | None, threading.RLock] = WeakValueDictionary()
        self._fed: WeakSet[FedAttempt] = WeakSet()

    def _lock_of(self, name: str | None) -> threading.RLock:
        """Attempts for one name run one after the other. Side by side, any number would start before a lockout."""
        with self._guard:
            return self._name_locks.setdefault(name, threading.RLock())

    def run(
        self,
        name: str | None,
        source: PathLike | OwnFrames | None,
        camera: str | None,
        options: AttemptOptions,
        setup: CameraSetup,
        badge: str | None = None,
        is_try: bool = False,
    ) -> Attempt:
        """Returns the attempt, decided. A fault is raised, and is in the audit trail too."""
        tracker, occasion = Tracker(self._detector), Occasion(TRY if is_try else _kind_of(source), camera)
        name, occasion = self._claim(name, badge, occasion)
        if name and self._store.people.is_faceless(name):  # It needs no camera.
            return Attempt(self._matcher, self._store, tracker, name, occasion, options)
        try:
            with self._lock_of(name), self._open(source, setup) as (frames, identity):
                occasion = occasion._replace(camera=camera or identity)
                with Attempt(self._matcher, self._store, tracker, name, occasion, options) as attempt:
                    attempt.run(frames)
        except BaseException as error:
            self._note_fault(occasion, name, error)
            raise
        return attempt

    def begin(self, name: str | None, camera: str | None, options: AttemptOptions, badge: str | None) -> FedAttempt:
        name, occasion = self._claim(name, badge, Occasion(ORIGIN, camera))
        fed = FedAttempt(Attempt(self._matcher, self._store, Tracker(self._detector), name, occasion, options))
        with self._guard:
            self._fed.add(fed)
        return fed

    def _claim(self, name: str | None, badge: str | None, occasion: Occasion) -> tuple[str | None, Occasion]:
        if badge is None:
            return self._matcher.claim(name), occasion
        if name is not None:
            raise EdgefaceError("a claim has a name or a badge; give None as the name")
        occasion = occasion._replace(badge=names.badge_id(badge))
        try:
            return self._matcher.claim(self._store.people.badge_holder(badge)), occasion
        except UnknownPersonError as error:
            self._note_fault(occasion, None, error)
            raise

    def _note_fault(self, occasion: Occasion, name: str | None, error: BaseException) -> None:
        with suppress(StoreError):
            self._store.audit.record(occasion.fault(name, error))

    def close(self) -> None:
        """Attempts that a program has left open end as rejections."""
        with self._guard:
            left_open = list(self._fed)
        for fed in left_open:
            fed.leave()

    @contextmanager
    def _open(
        self, source: PathLike | OwnFrames | None, setup: CameraSetup
    ) -> Iterator[tuple[Iterator[Frame], str | None]]:
        """The frames, and the camera's identity."""
        if source is None or isinstance(source, (str, os.PathLike)):
            with self._cameras.open(source, setup, guiding=True) as opened:
                yield opened.frames(), opened.identity
        else:
            yield setup.framing.of_frames(Intake().frames(source)), None


def _kind_of(source: PathLike | OwnFrames | None) -> str:
    if source is None or isinstance(source, (str, os.PathLike)):
        return kind_of(source)
    is_one_image = isinstance(source, np.ndarray) and (source.ndim < 3 or source.shape[2:] in ((1,), (3,), (4,)))
    if is_one_image or not isinstance(source, Iterable):
        raise EdgefaceError("an attempt needs a camera, a clip or a series of frames; `verify` judges one image")
    return ORIGIN

"""The device's public face: one model and one store."""

from __future__ import annotations

import logging
import os
import threading
from collections.abc import Iterable, Iterator
from contextlib import closing
from pathlib import Path
from typing import TYPE_CHECKING

import numpy as np

from edgeface_runtime import calibration, enrolment, names
from edgeface_runtime.arrays import Image
from edgeface_runtime.calibration import Calibration
from edgeface_runtime.decision import Decision
from edgeface_runtime.enrolment import Enrolment, Imported
from edgeface_runtime.errors import CameraError, EnrolmentError, ImageError, StoreError
from edgeface_runtime.face import Face
from edgeface_runtime.files import PathLike
from edgeface_runtime.folders import files_under, people_in
from edgeface_runtime.gallery import Gallery
from edgeface_runtime.images import ImageLike, as_image
from edgeface_runtime.intake import Intake, survey
from edgeface_runtime.judge import Judge, Probe
from edgeface_runtime.live import guided, session
from edgeface_runtime.live.attempt import LOOKS, Attempt
from edgeface_runtime.live.session import DEFAULT_TIMEOUT, OnPrompt
from edgeface_runtime.model import Model
from edgeface_runtime.quality import Quality
from edgeface_runtime.redaction import redact
from edgeface_runtime.sources import is_still, open_camera
from edgeface_runtime.store import audit, calibrations, people
from edgeface_runtime.store.database import Database
from edgeface_runtime.store.people import Person
from edgeface_runtime.tracker import Tracker

if TYPE_CHECKING:
    from typing_extensions import Self

log = logging.getLogger("edgeface")


class Verifier:
    """Enrols people and decides on faces. Changes that other processes make to the store count at once.

    Threads may share one; their calls take turns.
    """

    def __init__(self, model: PathLike, store: PathLike, threads: int = 1, provider: str = "cpu") -> None:
        self.model = Model(model, threads, provider)
        self.database = Database(store)
        self.gallery = Gallery(self.model, self.database)
        self.judge = Judge(self.model, self.gallery)
        #: The frame that was last judged, or else seen, and its face.
        self.last_view: tuple[Image, Face | None] | None = None
        self._turn = threading.RLock()
        self._warned = False

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *exception: object) -> None:
        self.close()

    def close(self) -> None:
        with self._turn:
            self.database.close()

    def people(self) -> list[Person]:
        with self._turn:
            return people.everyone(self.database, self.model.stages)

    def remove(self, name: str) -> None:
        with self._turn:
            people.remove(self.database, name)

    def verify(self, name: str, image: ImageLike) -> Decision:
        """Judge the nearest face of a still. There is no liveness check and no lockout."""
        return self._still(names.tidy(name), image)

    def identify(self, image: ImageLike) -> Decision:
        """As `verify`, for any enrolled person. The false-accept rate covers the whole list."""
        return self._still(None, image)

    def match(self, image: ImageLike) -> dict[str, Decision]:
        """What `verify` would decide, for every enrolled name. Accepting any of them multiplies the FAR."""
        with self._turn:
            self._claim(None)
            probe = self._probe(self.model.nearest_face(as_image(image)))
            return {
                name: Decision.unjudged(name, probe) if isinstance(probe, str) else self.judge.decide(probe, row)
                for row, name in enumerate(self.gallery.names)
            }

    def follow(self, name: str, frames: Iterable[ImageLike]) -> Iterator[Decision]:
        """One decision a frame, tracking the face. Each is a new chance for a stranger: a door uses `attempt`."""
        name, tracker = names.tidy(name), self.tracker(lazy=True)
        with self._turn:
            self._claim(name)
        return (self._decide(name, tracker.update(as_image(frame))) for frame in frames)

    def attempt(
        self,
        name: str | None,
        source: PathLike | None = None,
        *,
        liveness: bool = True,
        timeout: float = DEFAULT_TIMEOUT,
        on_prompt: OnPrompt | None = None,
    ) -> Decision:
        """The whole live decision: frames, liveness, lockout. None for `name` identifies."""
        session.check_timeout(timeout)
        tracker = self.tracker()
        with self._turn:
            self._claim(name)
            with closing(open_camera(source, self.database.path)) as camera:
                seen = session.sightings(tracker, camera.frames())
                return self.attempt_on(name, tracker, seen, liveness=liveness, timeout=timeout, on_prompt=on_prompt)

    def attempt_on(
        self,
        name: str | None,
        tracker: Tracker,
        seen: Iterable[session.Sighting],
        *,
        liveness: bool = True,
        timeout: float = DEFAULT_TIMEOUT,
        on_prompt: OnPrompt | None = None,
        door: str | None = None,
    ) -> Decision:
        """`attempt`, for a caller that keeps its own camera and tracker."""

        def decide(look: Probe) -> Decision:
            self.last_view = look.face.frame, look.face
            recognised[:] = [self.judge.decide(look, self._claim(name)[0], LOOKS)]
            return recognised[0]

        def still_nearest(face: Face) -> bool:
            if face is not tracker.face:  # A remembered frame cannot end an attempt.
                return False
            self._claim(recognised[0].name)  # Raises if the person was removed in the meantime.
            return tracker.search(face.frame, face) is face

        recognised: list[Decision] = []
        with self._turn:
            self.last_view, (_, name) = None, self._claim(name)
            attempt = Attempt(self.model, name, decide, still_nearest, liveness)
            decision = session.run(attempt, seen, self.database, name, timeout, on_prompt, door)
            self.last_view = self.last_view or tracker.view
            return decision

    def enroll(
        self,
        name: str,
        images: ImageLike | Iterable[ImageLike] | None = None,
        *,
        badge: str | None = None,
        force: bool = False,
        save_faces: PathLike | None = None,
        timeout: float = 30.0,
        on_prompt: OnPrompt | None = None,
    ) -> Enrolment:
        """Add samples from pictures, folders, clips or a camera (the default). Unusable pictures are reported."""
        name = names.tidy(name)
        session.check_timeout(timeout)
        given = [images] if images is None or isinstance(images, (str, os.PathLike, np.ndarray)) else images
        intake = Intake(self.model, keep_frames=save_faces is not None)
        for number, item in enumerate(given, 1):
            if isinstance(item, np.ndarray) or not (item is None or isinstance(item, (str, os.PathLike))):
                intake.add_still(f"image {number}", item)
            elif item is not None and os.path.isdir(item):
                for path in files_under(Path(item)):
                    intake.add_still(str(path), path)
            else:
                self._gather(intake, item, timeout, on_prompt)
        intake.require_some()
        pictures, others = (intake.pictures, []) if force else enrolment.one_person(self.model, intake.pictures)
        with self._turn:
            with self.database.writing():  # Holding the write lock, so that two enrolments cannot pass each other.
                self.gallery.refresh()
                if not force:
                    enrolment.check_against_store(self.model, self.database, self.gallery, name, pictures)
                total = people.add(self.database, name, self.model.stages, [one.sample for one in pictures], badge)
                if save_faces is not None:
                    enrolment.save_faces(save_faces, name, pictures)
            row, spelled = self._claim(name)
            assert spelled and row is not None
            notes = enrolment.raised_thresholds(self.model, self.gallery, self.judge, row, pictures[0].sample.camera)
        return Enrolment(spelled, len(pictures), total, intake.skipped + others, notes)

    def enroll_folder(self, faces: PathLike, *, force: bool = False) -> Imported:
        """Enrol everyone in a folder with one subfolder a person. One refusal does not stop the others."""
        files, skipped = people_in(faces)
        result = Imported([], {}, skipped)
        for name, paths in files.items():
            try:
                result.people.append(self.enroll(name, paths, force=force))
                skipped += result.people[-1].skipped
            except (EnrolmentError, ImageError, CameraError) as error:
                result.refused[name] = str(error)
        return result

    def _gather(self, intake: Intake, item: PathLike | None, timeout: float, on_prompt: OnPrompt | None) -> None:
        label = redact(os.fspath(item or "the camera"))
        try:
            if item is not None and is_still(item):
                return intake.add_still(label, item)
        except ImageError as error:
            return intake.skipped.append(str(error))
        self.tracker()
        with closing(open_camera(item, self.database.path)) as camera:
            faces = guided.collect(self.model, camera.frames(), timeout, on_prompt)
        if isinstance(faces, str):
            return intake.add(label, faces)
        for number, face in enumerate(faces, 1):
            intake.add(f"{label}, view {number}", face)

    def calibrate(self, faces: PathLike | None = None) -> list[Calibration]:
        """Fit the thresholds to this site, from a folder of people or else from those enrolled."""
        with self._turn:
            data = people.all_samples(self.database, self.model.stages) if faces is None else survey(self.model, faces)
            results = calibration.calibrate(self.model, *data)
            calibrations.save(self.database, self.model.meta, results)
            return results

    def undo_calibration(self) -> None:
        with self._turn:
            calibrations.save(self.database, self.model.meta, [])

    def record(self, decision: Decision) -> None:
        """Put a decision on a still into the audit trail. Attempts are recorded by themselves."""
        with self._turn:
            try:
                audit.record_decision(self.database, decision)
            except StoreError as error:  # A still has no lockout to keep, so a read-only store can still judge it.
                log.warning("the decision is not in the audit trail: %s", error)

    def tracker(self, lazy: bool = False) -> Tracker:
        if self.model.meta.aligned:
            raise CameraError("this model was trained with --aligned, so it takes cropped stills and no camera or clip")
        return Tracker(self.model.finder, lazy)

    def _claim(self, name: str | None) -> tuple[int | None, str | None]:
        """The claimed person's row and stored name, as the store stands now."""
        self.gallery.refresh()
        if name is not None:
            row = self.gallery.row(name)
            return row, self.gallery.names[row]
        self.gallery.require_people()
        if not self._warned:
            self._warned = True
            self.gallery.warn_of_stale()
        return None, None

    def _probe(self, face: Face | None) -> Probe | str:
        return (Quality.of(face).fault or Probe(self.model, face)) if face else "no_face"

    def _still(self, name: str | None, image: ImageLike) -> Decision:
        frame = as_image(image)
        face = self.model.nearest_face(frame)
        self.last_view = frame, face
        return self._decide(name, face)

    def _decide(self, name: str | None, face: Face | None) -> Decision:
        with self._turn:
            (row, name), probe = self._claim(name), self._probe(face)
            return Decision.unjudged(name, probe) if isinstance(probe, str) else self.judge.decide(probe, row)

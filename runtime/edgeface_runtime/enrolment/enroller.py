"""Enrolment from start to end: collect pictures, choose and check them, and store them."""

from __future__ import annotations

import os
from collections.abc import Iterable
from dataclasses import dataclass
from pathlib import Path

import numpy as np
from msgspec import Struct

from edgeface_runtime.common import names
from edgeface_runtime.common.errors import EnrolmentError, ImageError
from edgeface_runtime.common.files import PathLike
from edgeface_runtime.common.redaction import label
from edgeface_runtime.enrolment import checks, saved_faces, selection
from edgeface_runtime.enrolment.guided import GuidedCapture, OnProgress
from edgeface_runtime.enrolment.samples import Picture, SampleCollector
from edgeface_runtime.liveness.prompts import OnPrompt
from edgeface_runtime.matching.decision import REASONS
from edgeface_runtime.matching.matcher import Matcher
from edgeface_runtime.media.camera_pool import CameraPool
from edgeface_runtime.media.folders import files_under
from edgeface_runtime.media.frames import check_timeout
from edgeface_runtime.media.images import ImageLike
from edgeface_runtime.media.own_frames import ORIGIN
from edgeface_runtime.media.setup import CameraSetup
from edgeface_runtime.media.sources import is_still, kind_of
from edgeface_runtime.media.upload import Upload
from edgeface_runtime.store.store import Store
from edgeface_runtime.vision.detector import Detector

DEFAULT_TIMEOUT = 30.0
#: Stands for the default camera. None cannot, since that is what `cv2.imread` gives for a missing file.
THE_CAMERA: tuple[ImageLike, ...] = ("the default camera",)
Images = ImageLike | Iterable[ImageLike]


class EnrolmentOptions(Struct, frozen=True):
    badge: str | None = None
    #: Skips every check of whose face it is.
    force: bool = False
    save_faces: PathLike | None = None
    timeout: float = DEFAULT_TIMEOUT
    on_prompt: OnPrompt | None = None
    #: The identity of the camera that took the pictures, if the user has named it.
    camera: str | None = None
    #: For the cameras and clips among the sources.
    setup: CameraSetup = CameraSetup()
    #: The admin's word that these pictures show the person who has the name. Every other check stays.
    new_look: bool = False
    #: The admin's word that the person agrees to have their face stored.
    consent: bool = False
    on_progress: OnProgress | None = None

    @property
    def vouching(self) -> str | None:
        """For the audit trail, what the admin has given their word on."""
        words = {
            "forced": self.force,
            "vouched for as a new look": self.new_look and not self.force,
            "consent given": self.consent,
        }
        return "; ".join(word for word, is_given in words.items() if is_given) or None

    def __post_init__(self) -> None:
        check_timeout(self.timeout)
        if self.badge is not None:  # Now, and not after the person has stood at the camera.
            names.badge_id(self.badge)


@dataclass(frozen=True)
class Enrolment:
    name: str
    #: Pictures used now, and samples that the person has in all.
    added: int
    samples: int
    #: One message for each picture that was left out.
    skipped: list[str]
    #: Thresholds that were raised, and why.
    notes: list[str]


class Enroller:
    def __init__(self, matcher: Matcher, store: Store, detector: Detector, cameras: CameraPool) -> None:
        self._model, self._gallery = matcher.model, matcher.gallery
        self._store, self._detector, self._cameras = store, detector, cameras

    def enrol(self, name: str, images: Images, options: EnrolmentOptions) -> Enrolment:
        name = names.tidy(name)
        return self.store_collected(name, self.collect(name, images, options), options)

    def collect(self, name: str, images: Images, options: EnrolmentOptions) -> SampleCollector:
        """The slow part, which stores nothing."""
        self.require_enrollable(name, options)
        collector = self._collector(options)
        self._collect(collector, images, options)
        return collector

    def require_enrollable(self, name: str, options: EnrolmentOptions) -> None:
        """The refusals that need no picture, so that nobody stands at the camera in vain."""
        self._store.roster.require_editable()
        if options.new_look:
            self._store.people.stored_name(name)
        standing = self._store.people.standing(name)
        if standing and standing.rules.badge_only and not options.force:
            raise EnrolmentError(
                f"{name!r} is badge-only, and has not agreed to have their face stored; if they now do, use --force"
            )

    def guide(self, options: EnrolmentOptions) -> GuidedCapture:
        return GuidedCapture(self._model, self._detector, options.timeout, options.on_prompt)

    def enrol_captured(self, name: str, capture: GuidedCapture, options: EnrolmentOptions) -> Enrolment:
        collector = self._collector(options)
        collector.add_views("the frames", capture, ORIGIN, None)
        return self.store_collected(name, collector, options)

    def _collector(self, options: EnrolmentOptions) -> SampleCollector:
        return SampleCollector(self._model, self._detector, options.camera, options.save_faces is not None)

    def store_collected(self, name: str, collector: SampleCollector, options: EnrolmentOptions) -> Enrolment:
        pictures, skipped = collector.pictures(), collector.skipped

        with self._store.lock:
            if not options.force:
                self._gallery.refresh()
                pictures, others_pictures = selection.nobody_elses(self._store, name, pictures)
                pictures, other_faces = selection.one_person(self._model, self._gallery.trusted, pictures)
                skipped += others_pictures + other_faces
            with self._store.editing():  # Checked and stored in one, so that two enrolments cannot pass each other.
                self.require_enrollable(name, options)
                if not options.force:
                    self._check(name, pictures, options.new_look)
                old_badges = self._store.people.badges(name)
                samples = [picture.sample for picture in pictures]
                total = self._store.people.add(name, self._model.stages, samples, options.badge, options.vouching)
                name = self._store.people.stored_name(name)
                if options.consent:
                    self._store.people.note_consent(name)
                if options.save_faces is not None:
                    self._store.pictures.note(name, saved_faces.save(options.save_faces, name, pictures), saved=True)
                replaced = [badge for badge in old_badges if badge not in self._store.people.badges(name)]
            notes = self._notes(name, samples[0].camera)
        notes += [
            f"the badge {badge} no longer claims {name}; `edgeface edit --add-badge` adds one" for badge in replaced
        ]
        return Enrolment(name, len(pictures), total, skipped, notes)

    def _collect(self, collector: SampleCollector, images: Images, options: EnrolmentOptions) -> None:
        if images is THE_CAMERA:
            self._guide(collector, None, options)
            return
        for number, item in enumerate(_listed(images), 1):
            if not isinstance(item, (str, os.PathLike)):
                options.setup.refuse_still(f"image {number}")
                collector.add_still(f"image {number}", item)
            elif isinstance(item, Upload):  # Never a clip: a playlist could make the video decoder fetch anything.
                collector.add_still(str(item), item)
            elif os.path.isdir(item):
                for path in files_under(Path(item)):
                    options.setup.refuse_still(path)
                    collector.add_still(str(path), path)
            else:
                self._collect_source(collector, os.fspath(item), options)

    def _collect_source(self, collector: SampleCollector, source: str, options: EnrolmentOptions) -> None:
        try:
            still = is_still(source)
        except ImageError as error:
            collector.skip(source, error)
            return
        if still:
            options.setup.refuse_still(source)
            collector.add_still(source, source)
        else:
            self._guide(collector, source, options)

    def _guide(self, collector: SampleCollector, source: str | None, options: EnrolmentOptions) -> None:
        capture = self.guide(options)
        with self._cameras.open(source, options.setup, guiding=True) as camera:
            capture.run(camera.frames(), options.on_progress)
        collector.add_views(label(source) if source else "the camera", capture, kind_of(source), camera.identity)

    def _check(self, name: str, pictures: list[Picture], new_look: bool) -> None:
        self._gallery.refresh()
        holder = self._store.people.find(name)
        if holder and not (new_look or self._store.people.is_faceless(holder)):
            checks.require_holders_face(self._store, self._gallery.trusted, holder, pictures)
        checks.require_no_duplicate(self._store, self._gallery, holder, pictures)

    def _notes(self, name: str, camera: str | None) -> list[str]:
        """What the admin should know of this person's threshold."""
        gallery = self._gallery
        gallery.refresh()
        thresholds, impostor = gallery.thresholds, gallery.nearest_impostor(gallery.row(name))
        if not thresholds.exist_at(camera):
            return [REASONS["not_calibrated"].message]
        if not impostor:
            return []
        usual, raised = thresholds.at(camera), thresholds.keeping_out(impostor.score)
        note = (
            f"{name} and {gallery.names[impostor.row]} score close to each other, "
            f"so the threshold of both is raised from {usual:.3f} to {raised:.3f}"
        )
        return [note] if raised > usual else []


def _listed(images: Images) -> Iterable[ImageLike]:
    """Whatever is no collection counts as one image, and is refused later if it is none."""
    if isinstance(images, (str, os.PathLike, np.ndarray)) or not isinstance(images, Iterable):
        return [images]
    return images

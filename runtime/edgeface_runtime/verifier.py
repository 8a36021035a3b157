"""The device's public face: one model and one store. The work is done in the packages below."""

from __future__ import annotations

from collections.abc import Iterable, Iterator
from datetime import date

from edgeface_runtime.access import stills
from edgeface_runtime.access.attempt import DEFAULT_TIMEOUT, AttemptOptions
from edgeface_runtime.access.fed import FedAttempt
from edgeface_runtime.access.live import LiveAttempts
from edgeface_runtime.common import names
from edgeface_runtime.common.files import PathLike
from edgeface_runtime.enrolment import enroller
from edgeface_runtime.enrolment.enroller import Enroller, Enrolment, EnrolmentOptions, Images
from edgeface_runtime.enrolment.fed import FedEnrolment
from edgeface_runtime.enrolment.folder import Imported, enrol_folder
from edgeface_runtime.enrolment.guided import OnProgress
from edgeface_runtime.liveness.prompts import OnPrompt
from edgeface_runtime.matching import calibration
from edgeface_runtime.matching.decision import Decision
from edgeface_runtime.matching.matcher import Matcher
from edgeface_runtime.media.camera_pool import CameraPool
from edgeface_runtime.media.images import ImageLike, as_scaled
from edgeface_runtime.media.own_frames import OwnFrames
from edgeface_runtime.media.setup import CameraSetup, Crop
from edgeface_runtime.media.sources import named_camera
from edgeface_runtime.members import editing, listing, removal, sheet
from edgeface_runtime.model.model import Model
from edgeface_runtime.store.audit import Entry, Selection
from edgeface_runtime.store.samples import SampleFacts
from edgeface_runtime.store.store import Store
from edgeface_runtime.vision.embedding import detector_of
from edgeface_runtime.vision.face import Face
from edgeface_runtime.vision.tracker import Tracker


class Verifier:
    """Enrols people and decides on faces. Changes that other processes make to the store count at once.

    Threads may share one. `camera_name` says which camera took the pictures, so that its own calibration applies.
    A live camera is otherwise known by its address. `threads` and `provider` are for loading a model from its path.
    """

    def __init__(self, model: PathLike | Model, store: PathLike, threads: int = 1, provider: str = "cpu") -> None:
        self.model = model if isinstance(model, Model) else Model(model, threads, provider)
        self.store = Store(store)
        self.detector = detector_of(self.model)
        self.matcher = Matcher(self.model, self.store)
        cameras = CameraPool(self.store.path)
        self.live = LiveAttempts(self.matcher, self.store, self.detector, cameras)
        self._enroller = Enroller(self.matcher, self.store, self.detector, cameras)

    def __enter__(self) -> Verifier:
        return self

    def __exit__(self, *exception: object) -> None:
        self.close()

    def close(self) -> None:
        self.live.close()
        self.store.close()

    def verify(self, name: str, image: ImageLike, *, camera_name: str | None = None) -> Decision:
        """Judge the nearest face of a still. There is no liveness check and no lockout."""
        name, (face, scale) = names.tidy(name), self._nearest(image)
        return stills.decide(self.matcher, name, face, named_camera(camera_name), scale)

    def identify(self, image: ImageLike, *, camera_name: str | None = None) -> Decision:
        """As `verify`, for any enrolled person. The false-accept rate covers the whole list."""
        face, scale = self._nearest(image)
        return stills.decide(self.matcher, None, face, named_camera(camera_name), scale)

    def match(self, image: ImageLike, *, camera_name: str | None = None) -> dict[str, Decision]:
        """What `verify` would decide, for every enrolled name. Accepting any of them multiplies the FAR."""
        face, scale = self._nearest(image)
        return stills.decide_each(self.matcher, face, named_camera(camera_name), scale)

    def follow(self, name: str, frames: Iterable[ImageLike], *, camera_name: str | None = None) -> Iterator[Decision]:
        """One decision a frame, tracking the face. Each is a new chance for an impostor: a door uses `attempt`."""
        name, camera = names.tidy(name), named_camera(camera_name)
        tracker = Tracker(self.detector)
        self.matcher.claim(name)
        return stills.follow(self.matcher, name, tracker, map(as_scaled, frames), camera)

    def attempt(
        self,
        name: str | None,
        source: PathLike | OwnFrames | None = None,
        *,
        liveness: bool | str = True,
        timeout: float = DEFAULT_TIMEOUT,
        on_prompt: OnPrompt | None = None,
        camera_name: str | None = None,
        mirrored: bool = False,
        rotate: int = 0,
        aspect: str | None = None,
        crop: Crop | None = None,
        camera_ca_file: PathLike | None = None,
        badge: str | None = None,
    ) -> Decision:
        """The whole live decision: frames, liveness, rules, lockout. With no `name` or `badge`, it identifies."""
        options = AttemptOptions(liveness, timeout, on_prompt, mirrored)
        setup = CameraSetup.of(rotate, aspect, crop, camera_ca_file)
        return self.live.run(name, source, named_camera(camera_name), options, setup, badge).finish()

    def begin(
        self,
        name: str | None,
        *,
        liveness: bool | str = True,
        timeout: float = DEFAULT_TIMEOUT,
        on_prompt: OnPrompt | None = None,
        camera_name: str | None = None,
        mirrored: bool = False,
        badge: str | None = None,
    ) -> FedAttempt:
        """`attempt`, for a program that feeds its own frames one at a time."""
        options = AttemptOptions(liveness, timeout, on_prompt, mirrored)
        return self.live.begin(name, named_camera(camera_name), options, badge)

    def enroll(
        self,
        name: str,
        images: Images = enroller.THE_CAMERA,
        *,
        badge: str | None = None,
        force: bool = False,
        save_faces: PathLike | None = None,
        timeout: float = enroller.DEFAULT_TIMEOUT,
        on_prompt: OnPrompt | None = None,
        camera_name: str | None = None,
        rotate: int = 0,
        aspect: str | None = None,
        crop: Crop | None = None,
        camera_ca_file: PathLike | None = None,
        new_look: bool = False,
        consent: bool = False,
        on_progress: OnProgress | None = None,
    ) -> Enrolment:
        """Add samples from pictures, folders, clips or a camera (the default). Unusable pictures are reported."""
        camera, setup = named_camera(camera_name), CameraSetup.of(rotate, aspect, crop, camera_ca_file)
        options = EnrolmentOptions(
            badge, force, save_faces, timeout, on_prompt, camera, setup, new_look, consent, on_progress
        )
        return self._enroller.enrol(name, images, options)

    def begin_enrolment(
        self,
        name: str,
        *,
        badge: str | None = None,
        force: bool = False,
        save_faces: PathLike | None = None,
        timeout: float = enroller.DEFAULT_TIMEOUT,
        on_prompt: OnPrompt | None = None,
        camera_name: str | None = None,
        new_look: bool = False,
        consent: bool = False,
    ) -> FedEnrolment:
        """`enroll` at a camera, for a program that feeds its own frames one at a time."""
        camera = named_camera(camera_name)
        options = EnrolmentOptions(
            badge, force, save_faces, timeout, on_prompt, camera, new_look=new_look, consent=consent
        )
        return FedEnrolment(self._enroller, name, options)

    def enroll_folder(self, faces: PathLike, *, force: bool = False, camera_name: str | None = None) -> Imported:
        """Enrol everyone in a folder with one subfolder a person. One refusal does not stop the others."""
        options = EnrolmentOptions(force=force, camera=named_camera(camera_name))
        return enrol_folder(self._enroller, self.store, faces, options)

    def add(self, name: str, *, badge: str | Iterable[str], badge_only: bool = False) -> editing.Edited:
        """Somebody who does not want their face stored. Their badge alone opens, so `badge_only` must be given."""
        return editing.add(self.store, name, badge, badge_only)

    def edit(
        self,
        name: str,
        *,
        rename: str | None = None,
        add_badges: str | Iterable[str] = (),
        remove_badges: str | Iterable[str] = (),
        drop_samples: int | Iterable[int] = (),
        hours: str | None = None,
        valid_from: date | str | None = None,
        valid_until: date | str | None = None,
        suspended: bool | None = None,
    ) -> editing.Edited:
        """What is not given stays. "any" for the hours, and "never" for a day, lift that limit."""
        changes = editing.Changes(
            rename, add_badges, remove_badges, drop_samples, hours, valid_from, valid_until, suspended
        )
        return editing.edit(self.store, name, changes)

    def remove(self, name: str, *, erase: bool = False) -> removal.Removal:
        return removal.remove(self.store, name, self.model.stages, erase)

    def people(self) -> list[listing.ListedPerson]:
        return listing.listed(self.store, self.model.stages)

    def samples(self, name: str) -> list[SampleFacts]:
        return self.store.samples.of(self.store.people.stored_name(name))

    def people_csv(self) -> str:
        return sheet.as_csv(self.people())

    def import_csv(self, path: PathLike, *, force: bool = False) -> sheet.ImportedSheet:
        """Names, badges and rules, in the form that `people_csv` gives."""
        return sheet.import_sheet(self.store, path, force)

    def log(
        self, name: str | None = None, *, since: date | str | None = None, until: date | str | None = None
    ) -> list[Entry]:
        return self.store.audit.entries(Selection(name, editing.day_of(since), editing.day_of(until)))

    def calibrate(
        self, faces: PathLike | None = None, *, camera_name: str | None = None
    ) -> list[calibration.Calibration]:
        """Fit the threshold to a camera, from a folder of people or else from those enrolled."""
        camera = named_camera(camera_name)
        if faces is None:
            return calibration.from_enrolled(self.model, self.store, camera)
        return calibration.from_folder(self.model, self.store, self.detector, faces, camera)

    def undo_calibration(self, *, camera_name: str | None = None) -> None:
        """One camera's, or else all of this model's."""
        self.store.calibrations.undo(self.model.best.scorer, named_camera(camera_name))

    def _nearest(self, image: ImageLike) -> tuple[Face | None, float]:
        """And how many times larger the given picture is than the face's frame."""
        pixels, scale = as_scaled(image)
        return self.detector.nearest(pixels), scale

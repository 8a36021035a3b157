"""The device's public face: one model and one store. The work is done in the packages below."""

from __future__ import annotations

from collections.abc import Iterable, Iterator

from edgeface_runtime.access import stills
from edgeface_runtime.access.attempt import DEFAULT_TIMEOUT, AttemptOptions
from edgeface_runtime.access.fed import FedAttempt
from edgeface_runtime.access.live import LiveAttempts
from edgeface_runtime.common import names
from edgeface_runtime.common.files import PathLike
from edgeface_runtime.enrolment import enroller, removal
from edgeface_runtime.enrolment.enroller import Enroller, Enrolment, EnrolmentOptions, Images, Imported
from edgeface_runtime.enrolment.fed import FedEnrolment
from edgeface_runtime.liveness.prompts import OnPrompt
from edgeface_runtime.matching import calibration
from edgeface_runtime.matching.decision import Decision
from edgeface_runtime.matching.matcher import Matcher
from edgeface_runtime.media.camera_pool import CameraPool
from edgeface_runtime.media.images import ImageLike, as_scaled
from edgeface_runtime.media.own_frames import OwnFrames
from edgeface_runtime.media.setup import CameraSetup, Crop
from edgeface_runtime.media.sources import named_camera
from edgeface_runtime.model.model import Model
from edgeface_runtime.store.people import Person
from edgeface_runtime.store.store import Store
from edgeface_runtime.vision.embedding import detector_of
from edgeface_runtime.vision.face import Face
from edgeface_runtime.vision.tracker import Tracker


class Verifier:
    """Enrols people and decides on faces. Changes that other processes make to the store count at once.

    Threads may share one. `camera_name` says which camera took the pictures, so that its own calibration applies.
    A live camera is otherwise known by its address.
    """

    def __init__(self, model: PathLike, store: PathLike, threads: int = 1, provider: str = "cpu") -> None:
        self.model = Model(model, threads, provider)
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
        tracker = Tracker(self.detector, lazy=True)
        self.matcher.claim(name)
        images = map(as_scaled, frames)
        return (stills.decide(self.matcher, name, tracker.update(image), camera, scale) for image, scale in images)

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
    ) -> Decision:
        """The whole live decision: frames, liveness, lockout. None for `name` identifies."""
        options = AttemptOptions(liveness, timeout, on_prompt, mirrored)
        setup = CameraSetup.of(rotate, aspect, crop, camera_ca_file)
        return self.live.run(name, source, named_camera(camera_name), options, setup).finish()

    def begin(
        self,
        name: str | None,
        *,
        liveness: bool | str = True,
        timeout: float = DEFAULT_TIMEOUT,
        on_prompt: OnPrompt | None = None,
        camera_name: str | None = None,
        mirrored: bool = False,
    ) -> FedAttempt:
        """`attempt`, for a program that feeds its own frames one at a time."""
        return self.live.begin(name, named_camera(camera_name), AttemptOptions(liveness, timeout, on_prompt, mirrored))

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
    ) -> Enrolment:
        """Add samples from pictures, folders, clips or a camera (the default). Unusable pictures are reported."""
        setup = CameraSetup.of(rotate, aspect, crop, camera_ca_file)
        options = EnrolmentOptions(badge, force, save_faces, timeout, on_prompt, named_camera(camera_name), setup)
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
    ) -> FedEnrolment:
        """`enroll` at a camera, for a program that feeds its own frames one at a time."""
        options = EnrolmentOptions(badge, force, save_faces, timeout, on_prompt, named_camera(camera_name))
        return FedEnrolment(self._enroller, name, options)

    def enroll_folder(self, faces: PathLike, *, force: bool = False, camera_name: str | None = None) -> Imported:
        """Enrol everyone in a folder with one subfolder a person. One refusal does not stop the others."""
        return self._enroller.enrol_folder(faces, EnrolmentOptions(force=force, camera=named_camera(camera_name)))

    def people(self) -> list[Person]:
        return self.store.people.everyone(self.model.stages)

    def remove(self, name: str) -> removal.Removal:
        return removal.remove(self.store, name, self.model.stages)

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

"""Guiding somebody from the page: enrolment, and "try me". The camera takes one of them at a time."""

from __future__ import annotations

import threading
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from typing import TYPE_CHECKING, NamedTuple

from edgeface_runtime.common.errors import EnrolmentError
from edgeface_runtime.door.web.desk import Caller, Desk, in_turn
from edgeface_runtime.media.upload import Upload

if TYPE_CHECKING:
    from edgeface_runtime.enrolment.enroller import Enrolment
    from edgeface_runtime.matching.decision import Decision


class Guidance(NamedTuple):
    prompt: str | None = None
    #: Of an enrolment, from 0 to 1.
    progress: float | None = None


class Applicant(NamedTuple):
    name: str
    badge: str | None
    consent: bool
    new_look: bool
    force: bool
    #: None at the camera.
    photos: Sequence[Upload] | None


class Booth:
    """While it guides, a hands-free door starts no attempt, so nothing that happens here opens the door."""

    def __init__(self, desk: Desk) -> None:
        self._desk, self._lock = desk, threading.Lock()
        #: None while it is free.
        self.guidance: Guidance | None = None

    @contextmanager
    def _occupied(self) -> Iterator[None]:
        with in_turn(self._lock, 1, "another enrolment or try is running; wait for its end"):
            self._desk.store.require_file()
            try:
                yield
            finally:
                self.guidance = None

    def _prompt(self, prompt: str) -> None:
        self.guidance = (self.guidance or Guidance())._replace(prompt=prompt)

    def try_me(self, name: str | None) -> Decision:
        """What the door would decide."""
        from edgeface_runtime.access.attempt import AttemptOptions
        from edgeface_runtime.liveness.prompts import LOOK_AT_CAMERA
        from edgeface_runtime.media.setup import CameraSetup
        from edgeface_runtime.media.sources import named_camera

        brief, live = self._desk.brief, self._desk.verifier.live
        options = AttemptOptions(brief.liveness, brief.timeout, self._prompt, brief.mirrored)
        with self._occupied():
            self._prompt(LOOK_AT_CAMERA)
            return live.run(name, None, named_camera(brief.camera_name), options, CameraSetup(), is_try=True).finish()

    def enrol(self, applicant: Applicant, caller: Caller) -> Enrolment:
        from edgeface_runtime.enrolment.enroller import THE_CAMERA

        def advance(progress: float) -> None:
            if caller.has_left.is_set():  # Or whoever passes next would be enrolled, with nobody watching.
                raise EnrolmentError("the enrolment was cancelled")
            self.guidance = (self.guidance or Guidance())._replace(progress=progress)

        self._require_consent(applicant)
        is_at_camera = applicant.photos is None
        with self._occupied():
            return self._desk.verifier.enroll(
                applicant.name,
                THE_CAMERA if applicant.photos is None else applicant.photos,
                badge=applicant.badge,
                force=applicant.force,
                new_look=applicant.new_look,
                consent=applicant.consent,
                camera_name=self._desk.brief.camera_name if is_at_camera else None,
                on_prompt=self._prompt,
                on_progress=advance,
            )

    def _require_consent(self, applicant: Applicant) -> None:
        people = self._desk.store.people
        is_on_record = people.find(applicant.name) and people.get(applicant.name).consented
        if not (applicant.consent or is_on_record):
            raise EnrolmentError(
                "a face is stored only with its owner's consent; ask them, and confirm that they agree"
            )

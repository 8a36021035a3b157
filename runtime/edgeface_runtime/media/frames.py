"""What all sources have in common."""

from __future__ import annotations

from collections.abc import Callable, Iterator
from numbers import Real
from typing import NamedTuple, Protocol

from edgeface_runtime.common.arrays import Image
from edgeface_runtime.common.errors import EdgefaceError

#: No read waits longer than this, and a picture that stays the same for this long is frozen.
DEADLINE_SECONDS = 5.0
#: A board's camera program may take this long to give its first frame.
START_SECONDS = 20.0
#: The most seconds for which an attempt or an enrolment may watch a source.
LONGEST_TIMEOUT = 600


def check_timeout(timeout: float) -> None:
    if not (isinstance(timeout, Real) and 0 < timeout <= LONGEST_TIMEOUT):
        raise EdgefaceError(f"the time-out is above 0 and at most {LONGEST_TIMEOUT} seconds, not {timeout!r}")


class Frame(NamedTuple):
    image: Image
    #: Seconds on the source's own clock.
    time: float


class Source(Protocol):
    #: What tells this camera from others. A clip has none.
    identity: str | None

    def frames(self) -> Iterator[Frame]:
        """Frames from now on, for any number of consumers at once.

        A camera's never end: it raises CameraError when none comes in time.
        """

    def close(self) -> None: ...


class Reader(Protocol):
    """One connection to a camera. It raises CameraError when that is over."""

    #: How long the first frame may take.
    start_seconds: float

    def read(self) -> Image: ...

    def interrupt(self) -> None:
        """Called from another thread, to end a `read` soon."""

    def close(self) -> None: ...


#: Makes a new connection to one camera.
Connect = Callable[[], Reader]

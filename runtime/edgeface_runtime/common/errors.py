"""Every failure that edgeface reports on purpose, with the exit code that it gives a command."""

from edgeface_runtime.common.redaction import redact


class EdgefaceError(Exception):
    """A wrong call, a bad file or a faulty device. The message is one line that names the cause."""

    exit_code = 2

    def __init__(self, message: str = "") -> None:
        super().__init__(redact(message))  # Whatever a user typed may be a stream's address.


class ImageError(EdgefaceError):
    """A picture cannot be decoded."""


class ModelError(EdgefaceError):
    """A model or weights file cannot be used."""


class StoreError(EdgefaceError):
    """The store cannot be read or written."""


class CameraError(EdgefaceError):
    """A camera, stream or clip gives no usable frames."""


class CameraStartingError(CameraError):
    """The camera has given no frame yet, but still has time to."""


class ConfigError(EdgefaceError):
    """A configuration, settings or pairs file is wrong."""


class DataError(EdgefaceError):
    """There are too few people or pictures for what was asked."""


class UnknownPersonError(EdgefaceError):
    """Nobody is enrolled under that name or badge."""


class StaleTemplateError(EdgefaceError):
    """The person was enrolled with another model."""

    REMEDY = "use the old model (`edgeface export --recipe light`, if it was 0.1.0's default), or enrol them again"


class EnrolmentError(EdgefaceError):
    """An enrolment was refused."""


class RosterError(EdgefaceError):
    """The store follows a roster, and takes changes only from its source."""


class NoFaceError(EnrolmentError):
    """None of the pictures holds a usable face."""

    exit_code = 3


def describe(error: BaseException) -> str:
    """Any failure, as text that is safe to show."""
    if isinstance(error, EdgefaceError):
        return str(error)
    return redact(f"{type(error).__name__}: {error}".removesuffix(": "))

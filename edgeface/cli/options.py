"""The arguments and options that several commands take."""

from typing import Annotated, Literal

from typer import Argument, Option

SOURCES = "An image, a video, camera:0 (the default), /dev/v4l/by-id/..., picamera, csi, or an rtsp:// or http:// URL"
Providers = Literal["cpu", "cuda"]

Name = Annotated[str, Argument(metavar="NAME", help="The person's name.")]
Faces = Annotated[str, Argument(metavar="FACES", help="A folder with one subfolder of pictures for each person.")]
Source = Annotated[str | None, Argument(metavar="[SOURCE]", help=f"{SOURCES}.")]

_MODEL = Option("--model", envvar="EDGEFACE_MODEL", metavar="FILE", help="The ONNX model file.")
_STORE = Option("--store", envvar="EDGEFACE_STORE", metavar="FILE", help="The store of enrolled people.")
ModelFile = Annotated[str, _MODEL]
StoreFile = Annotated[str, _STORE]
OptionalModelFile = Annotated[str | None, _MODEL]
OptionalStoreFile = Annotated[str | None, _STORE]
#: So that a script can give every device command the same options.
UnusedModelFile = Annotated[str | None, Option("--model", hidden=True)]

Threads = Annotated[int, Option("--threads", help="Threads for inference.")]
Provider = Annotated[Providers, Option("--provider", help="cuda needs onnxruntime's GPU wheel.")]
CameraName = Annotated[
    str | None,
    Option("--camera-name", metavar="NAME", help="The camera that the pictures are from. Else known by its address."),
]
Rotate = Annotated[int, Option("--rotate", metavar="90|180|270", help="Turn the camera's picture clockwise.")]
Aspect = Annotated[str | None, Option("--aspect", metavar="W:H", help="The true shape of a squeezed picture.")]
Crop = Annotated[str | None, Option("--crop", metavar="X,Y,W,H", help="Use only this part of the upright picture.")]
CameraCaFile = Annotated[
    str | None, Option("--camera-ca-file", metavar="FILE", help="The certificate of a camera over TLS, as PEM.")
]
Timeout = Annotated[float, Option("--timeout", metavar="S", help="The most seconds to watch a camera or clip.")]
Snapshot = Annotated[
    str | None, Option("--snapshot", metavar="OUT.jpg", help="Save the judged frame, with landmarks and regions.")
]
AsJson = Annotated[bool, Option("--json", help="Print one JSON object.")]

"""The options that the device commands share."""

from __future__ import annotations

from typing import TYPE_CHECKING, Annotated

import typer

if TYPE_CHECKING:
    from edgeface_runtime.verifier import Verifier

_MODEL = typer.Option("--model", envvar="EDGEFACE_MODEL", metavar="FILE", help="The ONNX model file.")
_STORE = typer.Option("--store", envvar="EDGEFACE_STORE", metavar="FILE", help="The store of enrolled people.")
ModelPath = Annotated[str, _MODEL]
StorePath = Annotated[str, _STORE]
#: For commands that can do without.
AnyModel = Annotated[str | None, _MODEL]
AnyStore = Annotated[str | None, _STORE]
Threads = Annotated[int, typer.Option(help="Threads for inference.")]
Provider = Annotated[str, typer.Option(help="cpu, or cuda where onnxruntime has it.")]
Snapshot = Annotated[
    str | None, typer.Option(metavar="OUT.jpg", help="Save the judged frame, with landmarks and regions.")
]
SOURCES = (
    "An image, a video, camera:0 (the default), /dev/v4l/by-id/..., picamera, csi, or an rtsp:// or http:// stream."
)
Source = Annotated[str | None, typer.Argument(help=SOURCES, show_default=False)]


def verifier(model: str, store: str, threads: int = 1, provider: str = "cpu") -> Verifier:
    import cv2

    from edgeface_runtime.verifier import Verifier

    cv2.setNumThreads(1)  # The pictures are so small that more threads only cost.
    return Verifier(model, store, threads, provider)

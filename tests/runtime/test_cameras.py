import subprocess
import time
from contextlib import closing

import numpy as np
import pytest

from edgeface import CameraError
from edgeface_runtime.sources import capture, open_source
from edgeface_runtime.sources.camera import Camera
from edgeface_runtime.sources.pipe import from_i420
from tests.needs import need
from tests.scenes import standing
from tests.servers import Daemon, MjpegServer, free_port, wait_for
from tests.shared import write_clip

RTSP_SERVER = """
import sys, gi
gi.require_version("Gst", "1.0"); gi.require_version("GstRtspServer", "1.0")
from gi.repository import GLib, Gst, GstRtspServer
Gst.init(None)
server, factory = GstRtspServer.RTSPServer(address="127.0.0.1", service=sys.argv[1]), GstRtspServer.RTSPMediaFactory()
payload = "matroskademux ! h264parse ! rtph264pay name=pay0 config-interval=-1"
factory.set_launch(f"filesrc location={sys.argv[2]} ! {payload}")
server.get_mount_points().add_factory("/door", factory)
server.attach(None)
GLib.MainLoop().run()
"""


def next_or_none(camera):
    try:
        return next(camera.frames())
    except CameraError:
        return None


def test_an_rtsp_camera(door, face, tmp_path, program):
    python = program("/usr/bin/python3")
    probe = subprocess.run([python, "-c", RTSP_SERVER.partition("Gst.init")[0]], capture_output=True)
    need(probe.returncode == 0, "GStreamer's RTSP server and its Python bindings")
    clip, port = write_clip(tmp_path / "clip.mkv", standing(face, 15)), free_port()
    encode = [
        "-stream_loop",
        "20",
        "-i",
        clip,
        "-pix_fmt",
        "yuv420p",
        "-preset",
        "ultrafast",
        "-g",
        "15",
        tmp_path / "h264.mkv",
    ]
    subprocess.run([program("ffmpeg"), "-v", "error", *encode], check=True)
    with Daemon([python, "-c", RTSP_SERVER, str(port), tmp_path / "h264.mkv"], port):
        assert door.attempt("ada", f"rtsp://127.0.0.1:{port}/door", liveness=False).accepted


def test_frames_from_before_a_request_do_not_count(face):
    with MjpegServer(standing(face), fps=30) as server, closing(open_source(server.url)) as camera:
        assert next(camera.frames()).image.std() > 10
        server.show([np.full((480, 640, 3), level, np.uint8) for level in (200, 210)])
        sent = server.sent
        wait_for(lambda: server.sent > sent + 15)
        assert next(camera.frames()).image.std() < 1


@pytest.mark.parametrize(
    ("fault", "cause"), [("silent", "no frame"), ("frozen", "frozen"), ("gone", "stopped giving|cannot open")]
)
def test_a_faulty_stream_names_its_cause_and_recovers(face, fault, cause):
    frames = standing(face, 4)
    with (
        MjpegServer(frames, fps=30) as server,
        closing(Camera(lambda: capture.stream(server.url), "door", 1.0)) as camera,
    ):
        wait_for(lambda: next_or_none(camera))
        server.silent = fault == "silent"
        server.show(frames[:1] if fault == "frozen" else frames)
        if fault == "gone":
            server.hang_up()
        with pytest.raises(CameraError, match=cause):
            for _ in zip(range(200), camera.frames(), strict=False):
                pass
        server.silent = False
        server.show(frames)
        assert wait_for(lambda: next_or_none(camera))


def test_reconnection_backs_off():
    def connect():
        tries.append(time.monotonic())
        raise CameraError("unplugged")

    tries = []
    with closing(Camera(connect, "door")):
        wait_for(lambda: len(tries) > 3)
    assert (np.diff(tries[:4]) >= [0.25, 0.5, 1]).all()


@pytest.mark.parametrize(
    "url", ["rtsp://admin:s3c@ret@{}/x", "http://{}/x?pwd=s3cret", "rtsp://{}/user=a&pwd=s3cret", "ftp://a:s3cret@{}"]
)
def test_a_streams_password_is_never_printed(process, door, url):
    url = url.format(f"127.0.0.1:{free_port()}")
    for arguments in (["verify", "ada", url, "--json"], ["doctor", url], ["verify", "ada", "extra", url]):
        result = process(*arguments)
        assert result.code == 2 and "127.0.0.1" in result.out + result.err and "s3c" not in result.out + result.err


def test_a_missing_camera_is_a_clear_error(cli, door):
    assert cli("verify", "ada", "/dev/v4l/by-id/missing").failed_with("plugged in")
    assert cli("verify", "ada", "camera:front").failed_with("camera:0")


def test_the_pi_reader_takes_frames_from_a_real_gstreamer_pipe(door, face, stand_in_cameras):
    stand_in_cameras(standing(face))
    assert door.attempt("ada", "picamera", liveness=False).accepted
    assert door.attempt("ada", "csi", liveness=False).accepted


@pytest.mark.parametrize(("full_range", "levels"), [(True, [16, 235]), (False, [0, 255])])
def test_both_ranges_of_i420(full_range, levels):
    planes = np.full((6, 4), 128, np.uint8)
    planes[:2], planes[2:4] = 16, 235
    assert from_i420(planes, full_range)[::2, 0, 1].tolist() == levels
    planes[5] = 200
    blue, _, red = from_i420(planes, full_range)[0, 0].tolist()
    assert red > blue + 80

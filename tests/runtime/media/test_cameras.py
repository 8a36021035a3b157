import gc
import ssl
import subprocess
import time
from contextlib import closing

import numpy as np
import pytest

from edgeface import CameraError, EdgefaceError
from edgeface_runtime.media.camera import Camera
from edgeface_runtime.media.readers import stream, web
from edgeface_runtime.media.readers.pipe import from_i420
from edgeface_runtime.media.sources import open_source
from tests.needs import need
from tests.scenes import standing
from tests.servers import Daemon, MjpegServer, certificate, free_port, wait_for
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


@pytest.mark.slow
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
        closing(Camera(lambda: stream.connect(server.url), "door", 1.0)) as camera,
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
    "url",
    [
        "rtsp://admin:s3c@ret@{}/x",
        "http://{}/x?pwd=s3cret",
        "rtsp://{}/user=a&pwd=s3cret",
        "ftp://a:s3cret@{}",
        "http://{}/video?user=me@example.com&pwd=s3cret",
        "http://{}/video?user=me@example.com&code=my s3cret",
        "https://{}/me@example.com/s3cret",
        "admin:s3cret@{}/no-scheme",
        "{}/no-scheme?user=a&code=s3cret",
        "rtsp:/admin:s3cret@{}/one-slash",
    ],
)
def test_a_streams_password_is_never_printed_or_stored(cli, door, store, url):
    url = url.format(f"127.0.0.1:{free_port()}")
    for arguments in (["verify", "ada", url, "--json"], ["doctor", url], ["verify", "ada", "extra", url]):
        result = cli(*arguments)
        assert result.code == 2 and "127.0.0.1" in result.out + result.err and "s3c" not in result.out + result.err
    for call in (door.verify, door.attempt, door.enroll):
        with pytest.raises(EdgefaceError) as raised:
            call("ada", url)
        assert "s3c" not in str(raised.value)
    assert b"s3c" not in store.read_bytes()


@pytest.mark.parametrize("password", ["s3c/ret", "a@s3c/ret", "s3c#ret", "s3c?ret", "my s3c", "12/s3c", "s3c:ret@"])
def test_an_odd_password_is_not_printed_either(cli, door, password):
    """The scheme is refused, so nothing is looked up: such an address would name another host."""
    url = f"ftp://admin:{password}@127.0.0.1/x"
    for arguments in (["verify", "ada", url], ["verify", "ada", "extra", url], ["remove", url]):
        result = cli(*arguments)
        said = result.err.replace(str(door.store.path), "")  # Its folder has a number, which may be 12.
        assert result.code == 2 and "s3c" not in said and "12/" not in said and ":12" not in said


def test_a_camera_over_tls_needs_a_trusted_certificate_for_its_own_name(process, door, face, tmp_path, program):
    program("openssl")
    folder = tmp_path / "a folder; it's odd"
    folder.mkdir()
    own = certificate(folder)
    trusting = {"SSL_CERT_FILE": str(own[0])}
    with MjpegServer(standing(face), certificate=own) as server:
        assert process("verify", "ada", server.url, env={"SSL_CERT_FILE": None}).failed_with("not trusted")
        by_number = server.url.replace("localhost", "127.0.0.1")
        assert process("verify", "ada", by_number, env=trusting).failed_with("mismatch")
        assert server.requests == 0
        assert process("verify", "ada", server.url, "--no-liveness", env=trusting).code == 0
        assert door.attempt("ada", server.url, liveness=False, camera_ca_file=own[0]).accepted


def test_a_replaced_certificate_counts_at_the_next_connection(face, tmp_path, program):
    program("openssl")
    own = certificate(tmp_path)
    with MjpegServer(standing(face), certificate=own) as server:
        web.connect(server.url, str(own[0])).close()
        certificate(tmp_path)
        with pytest.raises(CameraError, match="not trusted"):
            web.connect(server.url, str(own[0]))


def test_tries_at_a_camera_that_is_down_do_not_pile_up_certificates():
    def contexts():
        return sum(type(thing) is ssl.SSLContext for thing in gc.get_objects())

    url, before = f"https://127.0.0.1:{free_port()}/video", contexts()
    for _ in range(10):
        with pytest.raises(CameraError, match="cannot open"):
            web.connect(url, None)
    assert contexts() <= before + 1


def test_ffmpeg_verifies_the_certificate_too(door, face, tmp_path, monkeypatch, program):
    """The first handshake alone would let a forger pass the second."""
    program("openssl")
    monkeypatch.setattr(web, "connect", lambda url, ca_file: None)
    with MjpegServer(standing(face), certificate=certificate(tmp_path)) as server:
        with pytest.raises(CameraError, match="cannot open"):
            door.attempt("ada", server.url)
        assert server.requests == 0


def test_a_missing_camera_is_a_clear_error(cli, door):
    assert cli("verify", "ada", "/dev/v4l/by-id/missing").failed_with("plugged in")
    assert cli("verify", "ada", "camera:front").failed_with("camera:0")


def test_the_pi_reader_takes_frames_from_a_real_gstreamer_pipe(door, face, stand_in_cameras):
    stand_in_cameras(standing(face))
    assert door.attempt("ada", "picamera", liveness=False).accepted
    assert door.attempt("ada", "csi", liveness=False).accepted


@pytest.mark.slow
def test_a_slow_camera_program_gets_time_and_is_stopped_by_sigint(door, face, stand_in_cameras, tmp_path):
    stand_in_cameras(standing(face))
    script = tmp_path / "bin" / "rpicam-vid"
    frames = script.read_text().partition("exec ")[2].strip()
    script.write_text(
        f'#!/bin/sh\necho "$@" >{tmp_path}/arguments\nhead -c 200000 /dev/zero >&2\nsleep 7\n{frames} &\n'
        f"trap 'echo INT >{tmp_path}/signal; kill $!' INT\nwait\n"
    )
    assert door.attempt("ada", "picamera", liveness=False).accepted
    assert (tmp_path / "signal").read_text() == "INT\n"
    assert "--mode 1640:1232" in (tmp_path / "arguments").read_text()


def test_a_camera_programs_own_error_is_shown(cli, door, stand_in_cameras, tmp_path):
    for name, source, redirect in (("rpicam-vid", "picamera", ">&2"), ("gst-launch-1.0", "csi", "")):
        (tmp_path / "bin" / name).write_text(f"#!/bin/sh\necho 'ERROR: no cameras available' {redirect}; echo bye >&2")
        assert cli("verify", "ada", source).failed_with("ERROR: no cameras available")


@pytest.mark.parametrize(("full_range", "levels"), [(True, [16, 235]), (False, [0, 255])])
def test_both_ranges_of_i420(full_range, levels):
    planes = np.full((6, 4), 128, np.uint8)
    planes[:2], planes[2:4] = 16, 235
    assert from_i420(planes, full_range)[::2, 0, 1].tolist() == levels
    planes[5] = 200
    blue, _, red = from_i420(planes, full_range)[0, 0].tolist()
    assert red > blue + 80

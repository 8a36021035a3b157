"""Network cameras as people own them, on loopback: each works, or the message names the true cause."""

import base64
import hashlib
import socket
import struct
import subprocess
import threading
import time
import urllib.request
from contextlib import closing, contextmanager, suppress
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from itertools import cycle

import cv2
import pytest

from edgeface_runtime.media.sources import open_source
from tests.scenes import standing
from tests.servers import MjpegServer
from tests.shared import write_clip

PASSWORD = "s3c#r[e t]ü"


@contextmanager
def serving(answer, login=""):
    class Handler(BaseHTTPRequestHandler):
        def do_GET(self):
            with suppress(OSError):
                answer(self)

        def start(self, kind, status=200, **headers):
            self.send_response(status)
            for name, value in {"Content-Type": kind, **headers}.items():
                self.send_header(name.replace("_", "-"), value)
            self.end_headers()

        def log_message(self, *_):
            pass

    with ThreadingHTTPServer(("127.0.0.1", 0), Handler) as server:
        threading.Thread(target=server.serve_forever, args=[0.05], daemon=True).start()
        try:
            yield f"http://{login}127.0.0.1:{server.server_port}/video"
        finally:
            server.shutdown()


@pytest.fixture
def jpegs(face):
    return cycle([cv2.imencode(".jpg", frame)[1].tobytes() for frame in standing(face)])


def one_picture(request, jpegs):
    request.start("image/jpeg")
    request.wfile.write(next(jpegs))


def accepted_at(cli, url):
    result = cli("verify", "ada", url, "--no-liveness")
    print(result.err)
    return result.code == 0


def test_one_jpeg_a_request(cli, door, jpegs):
    with serving(lambda request: one_picture(request, jpegs)) as url:
        assert accepted_at(cli, url) and cli("doctor", url).code == 0


def test_mjpeg_with_no_first_boundary_no_lengths_and_a_thumbnail(cli, door, jpegs, stranger):
    thumbnail = b"Exif\0\0" + cv2.imencode(".jpg", stranger)[1].tobytes()
    segment = b"\xff\xef" + (len(thumbnail) + 2).to_bytes(2, "big") + thumbnail

    def answer(request):
        request.start("multipart/x-mixed-replace; boundary=other")
        for jpeg in jpegs:
            request.wfile.write(
                b"Content-Type: image/jpeg\r\n\r\n" + jpeg[:2] + segment + jpeg[2:] + b"\r\n--frame\r\n"
            )
            time.sleep(0.05)

    with serving(answer) as url:
        assert accepted_at(cli, url)


def is_signed(header, algorithm):
    if algorithm == "Basic":
        return header == "Basic " + base64.b64encode(f"admin:{PASSWORD}".encode()).decode()

    def digest(*parts):
        return hashlib.new(algorithm.replace("-", ""), ":".join(parts).encode()).hexdigest()

    given = urllib.request.parse_keqv_list(urllib.request.parse_http_list(header.removeprefix("Digest ")))
    once = [given.get(key, "") for key in ("nc", "cnonce")]
    return given.get("response") == digest(
        digest("admin", "cam", PASSWORD), "1", *once, "auth", digest("GET", "/video")
    )


@pytest.mark.parametrize("algorithm", ["Basic", "MD5", "SHA-256"])
def test_a_password_as_people_type_it(cli, door, jpegs, algorithm):
    demand = (
        'Basic realm="cam"'
        if algorithm == "Basic"
        else f'Digest realm="cam", nonce="1", qop="auth", algorithm={algorithm}'
    )

    def answer(request):
        if is_signed(request.headers.get("Authorization", ""), algorithm):
            one_picture(request, jpegs)
        else:
            request.start("text/plain", 401, WWW_Authenticate=demand)

    with serving(answer, f"admin:{PASSWORD}@") as url:
        assert accepted_at(cli, url)
        refused = cli("verify", "ada", url.replace("e t", "on"))
        assert refused.failed_with("refuses the user or password") and "s3c" not in refused.err


@pytest.mark.parametrize(
    ("kind", "status", "body", "cause"),
    [
        ("application/vnd.apple.mpegurl", 200, b"#EXTM3U\n#EXTINF:2,\n0.ts\n", "HLS"),
        ("text/html", 200, b"<html></html>", "a web page"),
        ("text/html", 404, b"", "nothing at that path"),
        ("image/jpeg", 200, b"junk", "cannot be read"),
    ],
)
def test_what_is_no_camera_is_named(cli, door, kind, status, body, cause):
    with serving(lambda request: (request.start(kind, status), request.wfile.write(body))) as url:
        assert cli("verify", "ada", url).failed_with(cause)


def test_a_frame_that_would_decode_to_a_gigabyte_is_refused(cli, door, jpegs):
    huge = next(jpegs).replace(struct.pack(">HH", 480, 640), struct.pack(">HH", 12000, 12000), 1)
    with serving(lambda request: one_picture(request, iter([huge]))) as url:
        assert cli("verify", "ada", url + "?cam=Front Tür").failed_with("120 megapixels")


def test_a_password_that_cannot_be_told_from_the_address_is_named(cli, door):
    refused = cli("verify", "ada", "http://127.0.0.1:s3c/ret@127.0.0.1/video")
    assert refused.failed_with("%2F") and "s3c" not in refused.err


@pytest.mark.parametrize("container", ["flv", "mpegts"])
@pytest.mark.slow
def test_h264_over_http(cli, door, face, tmp_path, program, container):
    """The FLV stream announces sound and has none. The other is joined long before its next key frame."""
    clip = write_clip(tmp_path / "clip.mkv", standing(face, 15))
    encode = [program("ffmpeg"), "-v", "error", "-stream_loop", "19", "-i", clip, "-pix_fmt", "yuv420p", "-g", "150"]
    encode += ["-c:v", "libx264", "-preset", "ultrafast", "-b:v", "300k", "-f", container, "-"]
    video = bytearray(subprocess.check_output(encode))
    step = len(video) // 300
    if container == "flv":
        video[4] |= 4
    else:
        del video[: 188 * (40 * step // 188)]

    def answer(request):
        request.start("application/octet-stream")
        for start in range(0, len(video), step):
            request.wfile.write(video[start : start + step])
            time.sleep(1 / 15)

    with serving(answer) as url:
        assert accepted_at(cli, url)


@pytest.mark.parametrize(
    ("demand", "cause"), [("algorithm=SHA-256", "set the camera to MD5"), ("", "user or password")]
)
def test_an_rtsp_refusal_is_named(cli, door, demand, cause):
    def refuse(server):
        reply = f'RTSP/1.0 401 No\r\nCSeq: 1\r\nWWW-Authenticate: Digest realm="cam", nonce="1", {demand}\r\n\r\n'
        with suppress(OSError):
            while True:
                with server.accept()[0] as connection, suppress(ConnectionError):
                    connection.recv(4096)
                    connection.sendall(reply.encode())

    with socket.create_server(("127.0.0.1", 0)) as server:
        threading.Thread(target=refuse, args=[server], daemon=True).start()
        assert cli("verify", "ada", f"rtsp://a:b@127.0.0.1:{server.getsockname()[1]}/door").failed_with(cause)


def test_no_frame_is_judged_until_the_exposure_has_settled(face):
    frames = standing(face, 60)
    waking = [cv2.convertScaleAbs(frames[step], alpha=step / 12) for step in range(12)]
    with MjpegServer(waking + frames) as server, closing(open_source(server.url)) as camera:
        assert next(camera.frames()).image.mean() == pytest.approx(frames[0].mean(), rel=0.02)

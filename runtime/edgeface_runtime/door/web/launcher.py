"""The door's side of the page: it holds the port, and starts the page's process when somebody connects.

That process leaves when nobody is watching. So an unwatched page costs nothing, and no flood, bad upload or crash
there shares an interpreter or memory with a decision.
"""

from __future__ import annotations

import math
import os
import select
import shutil
import socket
import ssl
import subprocess
import sys
import threading
import time
from contextlib import suppress
from pathlib import Path
from typing import Any

import msgspec

from edgeface_runtime.common.errors import EdgefaceError, describe
from edgeface_runtime.door.outputs.output import Report
from edgeface_runtime.door.web.config import Brief, WebConfig, require_libraries

#: The process leaves after so many seconds with no request. If it is called back within the second figure, as by a
#: monitor that polls, it next waits that long, since starting costs more than staying.
_IDLE_SECONDS, _IDLE_SECONDS_IF_POLLED = 10, 90
_RETRY_SECONDS, _PARTING_SECONDS = 2.0, 2.0
#: The door's threads get nine parts in ten of a core that both want.
_NICENESS = 10


def _listen(config: WebConfig) -> socket.socket:
    host, port = config.address
    family = socket.AF_INET6 if host.version == 6 else socket.AF_INET
    try:
        return socket.create_server((str(host), port), family=family, dualstack_ipv6=str(host) == "::")
    except OSError as error:
        raise EdgefaceError(f"it cannot listen on {config.listen}: {os.strerror(error.errno or 0)}") from None


def _check_certificate(config: WebConfig) -> None:
    try:
        if config.cert_file:
            ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER).load_cert_chain(config.cert_file, config.key_file, password="")
    except ssl.SSLError:
        raise EdgefaceError(
            "web.cert_file and key_file are not a certificate and its unencrypted key, as PEM"
        ) from None
    except OSError as error:
        raise EdgefaceError(f"web.cert_file or key_file cannot be read: {error.strerror}") from None


def _put_behind_the_door(process: int) -> None:
    """For the processor, and for the kernel's choice of whom to kill when memory runs out."""
    with suppress(OSError):
        os.setpriority(os.PRIO_PROCESS, process, os.getpriority(os.PRIO_PROCESS, 0) + _NICENESS)
        Path(f"/proc/{process}/oom_score_adj").write_text("1000")


class Launcher:
    """No fault of the page stops the door. It is reported, and the page is tried again."""

    def __init__(self, brief: Brief, report: Report) -> None:
        require_libraries()
        self._brief, self._report = brief, report
        self._problem: str | None = None
        #: Such a problem stands until the next process starts, though the port is open again.
        self._has_failed_to_serve = False
        self._lock = threading.Lock()
        self._process: subprocess.Popen[bytes] | None = None
        self._left_at = -math.inf
        self._closed = threading.Event()
        self._has_tried = threading.Event()
        self._wake, self._woken = socket.socketpair()
        self._thread = threading.Thread(target=self._run, name="web", daemon=True)
        self._sweep()
        self._thread.start()
        self._has_tried.wait()  # So that the port is open by the time that the door says it is ready.

    def status(self) -> dict[str, Any]:
        """Any thread may call it."""
        web = self._brief.web
        return {"address": f"{'https' if web.uses_tls else 'http'}://{web.listen}", "problem": self._problem}

    def _run(self) -> None:
        while not self._closed.is_set():
            try:
                self._hold_port()
            except Exception as error:  # Closing the port has sent away whoever was waiting.
                self._complain(f"the page is down, since {describe(error)}")
                self._has_tried.set()
                self._closed.wait(_RETRY_SECONDS)

    def _complain(self, problem: str) -> None:
        if problem != self._problem and not self._closed.is_set():
            self._report("web", problem)
        self._problem = problem

    def _hold_port(self) -> None:
        _check_certificate(self._brief.web)
        with _listen(self._brief.web) as listening:
            if not self._has_failed_to_serve:
                self._problem = None
            self._has_tried.set()
            while self._woken not in select.select([listening, self._woken], [], [])[0]:
                self._serve(listening)

    def _serve(self, listening: socket.socket) -> None:
        is_polled = time.monotonic() - self._left_at < _IDLE_SECONDS_IF_POLLED
        patience = _IDLE_SECONDS_IF_POLLED if is_polled else _IDLE_SECONDS
        command = [sys.executable, "-m", "edgeface_runtime.door.web.server", str(listening.fileno()), str(patience)]
        with self._lock:
            if self._closed.is_set():
                return
            process = self._process = subprocess.Popen(
                command, stdin=subprocess.PIPE, stdout=subprocess.PIPE, pass_fds=[listening.fileno()], cwd="/"
            )
        self._problem, self._has_failed_to_serve = None, False
        with process:
            assert process.stdin and process.stdout
            _put_behind_the_door(process.pid)
            # The pipe stays open: its end tells the process that the door is gone.
            os.write(process.stdin.fileno(), msgspec.json.encode(self._brief) + b"\n")
            last_words = process.stdout.read().decode(errors="replace").strip()
            code = process.wait()
        self._left_at, self._has_failed_to_serve = time.monotonic(), bool(code)
        self._sweep()
        if code < 0:
            raise EdgefaceError(f"its process ended with signal {-code}")
        if code:
            raise EdgefaceError(last_words or f"its process ended with exit code {code}")

    def _sweep(self) -> None:
        """A backup that was cut short holds faces, which no erasure would find there."""
        shutil.rmtree(self._brief.download_folder, ignore_errors=True)

    def close(self) -> None:
        with self._lock:
            self._closed.set()
        self._wake.close()
        if process := self._process:
            process.terminate()
            with suppress(subprocess.TimeoutExpired):
                process.wait(_PARTING_SECONDS)
            process.kill()
        self._thread.join()
        self._woken.close()

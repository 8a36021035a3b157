"""install.sh for real, in a Debian of its own. Only systemd is a stand-in, which runs the unit's own commands."""

import hashlib
import os
import re
import shutil
import ssl
import subprocess

import pytest

from tests.needs import need
from tests.pages import Client, photos
from tests.servers import free_port, listening, model_hub
from tests.shared import ROOT, SFACE

pytestmark = [pytest.mark.slow, pytest.mark.xdist_group("debian")]
SYSTEMCTL = """#!/bin/sh
setting() { sed -n "s/^$1=//p" /etc/systemd/system/edgeface.service; }
as_door() { exec env GPIOZERO_PIN_FACTORY=mock setpriv --reuid "$(setting User)" --regid edgeface --init-groups "$@"; }
stop() {
    [ -e /run/door.pid ] || return 0
    kill "$(cat /run/door.pid)"
    while [ -e /run/edgeface/claims ]; do sleep 0.1; done
    rm /run/door.pid
    (as_door $(setting ExecStopPost))
}
echo "$*" >>/run/systemctl.log
cd /
case $1 in
restart)
    stop
    install -d -o edgeface /run/edgeface
    (umask 077; as_door $(setting ExecStart)) >>/run/door.log 2>&1 &
    echo $! >/run/door.pid ;;
disable) stop ;;
esac
"""
#: The mounts are in a namespace of their own, so they are gone with the last process.
ENTER = 'for part in proc sys dev; do mount --rbind /$part "$0/$part"; done; exec chroot "$0" "$@"'
CERTIFICATES = "/etc/ssl/certs/ca-certificates.crt"


@pytest.fixture
def debian(tmp_path, program):
    """The root's folder, and a function that runs a command in it."""
    need(os.geteuid() == 0, "root, to enter a Debian of its own")
    root = tmp_path / "root"
    packages = "--include=python3,passwd,hostname,ca-certificates"
    subprocess.run([program("mmdebstrap"), "--quiet", "--variant=apt", packages, "bookworm", root], check=True)
    shutil.copyfile(CERTIFICATES, root / CERTIFICATES[1:])  # This machine may reach its packages through a cache.
    files = subprocess.check_output(["git", "ls-files", "-z", "--cached", "--others", "--exclude-standard"], cwd=ROOT)
    (root / "root/checkout").mkdir()
    subprocess.run(["xargs", "-0", "cp", "--parents", "-t", root / "root/checkout"], input=files, cwd=ROOT, check=True)
    (root / "run/systemd/system").mkdir(parents=True)
    (root / "usr/local/bin/systemctl").write_text(SYSTEMCTL)
    (root / "usr/local/bin/systemctl").chmod(0o755)
    network = {name: value for name, value in os.environ.items() if re.fullmatch(r"(?i)\w+_proxy|PIP_INDEX_URL", name)}
    usual = {"PATH": "/usr/local/bin:/usr/sbin:/usr/bin", "HOME": "/root", "PIP_CERT": CERTIFICATES}

    def run(*command, **env):
        line = ["unshare", "--mount", "sh", "-c", ENTER, root, *command]
        done = subprocess.run(line, env=network | usual | env, input="", capture_output=True, text=True, timeout=600)
        assert done.returncode == 0, done.stdout + done.stderr
        return done.stdout

    yield root, run
    run("systemctl", "disable")
    shutil.rmtree(root)


def test_from_a_blank_debian_to_a_door_and_back(debian, data, camera, ada, tmp_path):
    (root, run), port, install = debian, free_port(), "/root/checkout/firmware_examples/install.sh"
    wiring = ["--camera", camera.url, "--mode", "claims", "--relay-pin", "17", "--locked-level", "low"]
    with model_hub([SFACE.read_bytes()]) as hub:
        shown = run(install, *wiring, "--listen", f"0.0.0.0:{port}", HF_ENDPOINT=f"http://127.0.0.1:{hub}")
    assert "The door uses SFace" in shown and "The door runs" in shown and f".local:{port}" in shown
    assert "enable edgeface.service" in (root / "run/systemctl.log").read_text()
    left = {name for _, folders, _ in os.walk(root) for name in folders}
    assert "onnxruntime" in left and not left & {"onnx", "sklearn", "scipy", "huggingface_hub", "huggingface", "hub"}

    certificate = tmp_path / "door.pem"
    certificate.write_text(ssl.get_server_certificate(("127.0.0.1", port)))
    assert hashlib.sha256(ssl.PEM_cert_to_DER_cert(certificate.read_text())).digest().hex(":").upper() in shown
    admin = Client(f"https://127.0.0.1:{port}", verify=certificate)
    assert admin.log_in(re.search(r"password is (\S+)", shown)[1]).status_code == 303
    assert "ada is enrolled" in admin.submit("/enrol", photos(ada[:5]), name="ada", consent="on")
    api = Client(admin.base, run("door", "web", "token").strip(), certificate)
    assert api.post("/api/open").json() == {"opened": True}

    settings = root / "etc/edgeface/door.toml"
    settings.write_text("liveness = false\n" + settings.read_text())
    kept = {file: file.read_bytes() for file in settings.parent.iterdir()}
    assert "Backed up the people" in run(install)
    assert kept == {file: file.read_bytes() for file in settings.parent.iterdir()}
    assert api.post("/api/claims", json={"name": "ada"}).json()["accepted"] and admin.get("/people").ok

    run(install, "--uninstall")
    assert not (listening(port) or (root / "opt/edgeface").exists() or list(root.glob("etc/systemd/system/edgeface*")))
    assert (root / "var/lib/edgeface/people.db").exists() and settings.exists()
    run(install, "--uninstall", "--purge")
    assert not list(root.glob("var/*/edgeface")) and "edgeface" not in (root / "etc/passwd").read_text()

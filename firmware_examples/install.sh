#!/bin/sh
# Install edgeface as a systemd service. Run as root:  install.sh EXAMPLE_FOLDER door.onnx
# PIP_NO_INDEX=1 PIP_FIND_LINKS=wheels installs with no network. DESTDIR stages the files and changes nothing else.
set -eu
[ $# -eq 2 ] && [ -f "$1/door.toml" ] && [ -f "$2" ] || { echo "usage: $0 EXAMPLE_FOLDER MODEL.onnx" >&2; exit 2; }
example=$1
model=$2
here=$(cd "$(dirname "$0")" && pwd)
root=${DESTDIR:-}

if [ -z "$root" ]; then
    id edgeface >/dev/null 2>&1 || useradd --system --user-group --home-dir /var/lib/edgeface edgeface
    for group in video gpio render; do
        if getent group "$group" >/dev/null; then usermod --append --groups "$group" edgeface; fi
    done
    id edgeface-badge >/dev/null 2>&1 || useradd --system --user-group edgeface-badge
    # The system's packages are visible so that gpiozero finds apt's lgpio.
    python3 -m venv --system-site-packages /opt/edgeface
    /opt/edgeface/bin/pip install "$here/..[door]"
fi

install -d -m 755 "$root/etc/edgeface" "$root/etc/systemd/system" "$root/usr/local/bin" "$root/opt/edgeface"
install -d -m 700 "$root/var/lib/edgeface"
install -m 644 "$model" "$root/etc/edgeface/door.onnx"
[ -e "$root/etc/edgeface/door.toml" ] || install -m 640 "$example/door.toml" "$root/etc/edgeface/door.toml"
for file in "$example"/*.service; do install -m 644 "$file" "$root/etc/systemd/system/"; done
for file in "$example"/*.py; do install -m 755 "$file" "$root/opt/edgeface/"; done
cat >"$root/usr/local/bin/door" <<'WRAPPER'
#!/bin/sh
# edgeface as the door's own user, with the door's model and store:  sudo door enroll ada
exec runuser -u edgeface -- env EDGEFACE_MODEL=/etc/edgeface/door.onnx EDGEFACE_STORE=/var/lib/edgeface/people.db \
    /opt/edgeface/bin/edgeface "$@"
WRAPPER
chmod 755 "$root/usr/local/bin/door"

if [ -z "$root" ]; then
    chown edgeface:edgeface /var/lib/edgeface
    chgrp edgeface /etc/edgeface/door.toml
    systemctl daemon-reload
fi
echo "Installed. Check /etc/edgeface/door.toml, then run: sudo systemctl enable --now edgeface"

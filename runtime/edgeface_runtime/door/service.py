"""`serve`: putting a door together from its configuration, and taking it apart in a safe order."""

from __future__ import annotations

import ctypes
import signal
from contextlib import ExitStack, closing, suppress
from pathlib import Path
from typing import TYPE_CHECKING

from msgspec.structs import replace

from edgeface_runtime.common.errors import ConfigError, EdgefaceError, StoreError
from edgeface_runtime.common.files import PathLike
from edgeface_runtime.common.sockets import socket_beside
from edgeface_runtime.common.validation import Checked
from edgeface_runtime.diagnostics import status
from edgeface_runtime.door.config import DoorConfig, load
from edgeface_runtime.door.door import Door
from edgeface_runtime.door.events import OpenNow
from edgeface_runtime.door.inputs.claims import Claims
from edgeface_runtime.door.inputs.listener import Listener, Request
from edgeface_runtime.door.inputs.opener import Opener
from edgeface_runtime.door.inputs.switches import Switches
from edgeface_runtime.door.inputs.viewers import Viewers
from edgeface_runtime.door.journal import Journal
from edgeface_runtime.door.lock import lock
from edgeface_runtime.door.outputs.mailbox import Outputs
from edgeface_runtime.door.web.config import Brief
from edgeface_runtime.door.web.launcher import Launcher
from edgeface_runtime.media.setup import Framed
from edgeface_runtime.media.sources import named_camera, open_source
from edgeface_runtime.store.store import Store
from edgeface_runtime.verifier import Verifier

if TYPE_CHECKING:
    from edgeface_runtime.door.roster.party import Party

#: Each of these would otherwise end the process with the relay as it is.
_STOP_SIGNALS = (signal.SIGTERM, signal.SIGINT, signal.SIGHUP, signal.SIGQUIT, signal.SIGUSR1, signal.SIGUSR2)
#: glibc's setting for how many heaps the threads may have. Each keeps the megabytes of frames that were freed in it.
_M_ARENA_MAX = -8


def serve(config_path: PathLike, provider: str | None = None) -> None:
    """Run until a signal asks to stop. `provider` takes the place of the file's."""
    with suppress(AttributeError):  # musl has no such setting.
        ctypes.CDLL(None).mallopt(_M_ARENA_MAX, 1)
    try:
        config = load(config_path)
    except ConfigError:
        with suppress(EdgefaceError):  # A door that cannot start must still be locked.
            lock(config_path)
        raise
    with ExitStack() as cleanup:
        door = _assemble(replace(config, provider=provider or config.provider), cleanup)
        for number in _STOP_SIGNALS:
            signal.signal(number, lambda *_: door.stop())
        door.run()


def _assemble(config: DoorConfig, cleanup: ExitStack) -> Door:
    journal = Journal(config.id, config.log_days)
    cleanup.callback(_write_last, journal, config.store)  # After the outputs, which may drop events as they close.
    outputs = Outputs(config.outputs.values(), config.id, journal.output_failed, cleanup)
    switches = Switches(config.exit_button, config.contact, outputs, journal, cleanup)

    verifier = cleanup.enter_context(Verifier(config.model, config.store, config.threads, config.provider))
    # This is a write: a door that cannot write cannot count failures, so it must not start.
    verifier.store.people.note_scorings(verifier.model.stages)

    source = cleanup.enter_context(closing(open_source(config.camera, config.camera_ca_file, patient=False)))
    camera = Framed(source, config.framing)
    camera.identity = named_camera(config.camera_name) or camera.identity
    viewers = cleanup.enter_context(closing(Viewers(config.store, config.camera, camera)))
    claims = cleanup.enter_context(closing(Claims(Path(config.socket.path), config.socket.group, journal)))
    # After the sockets, which refuse a second door on this store.
    roster = _join_roster(config, verifier, journal, cleanup)
    page = _offer_page(config, verifier, outputs, journal, cleanup)
    door = Door(config, verifier, camera, claims, viewers, outputs, journal)

    def tell_status(request: Request[Checked]) -> bool:
        parts = {"roster": roster and roster.status(), "web": page and page.status()}
        request.answer(door.status() | switches.status() | parts)
        return True

    status_socket = socket_beside(config.store, status.SOCKET)
    cleanup.enter_context(closing(Listener(status_socket, 0o600, None, Checked, tell_status)))
    return door


def _join_roster(config: DoorConfig, verifier: Verifier, journal: Journal, cleanup: ExitStack) -> Party | None:
    if not (config.roster and config.mqtt):
        if verifier.store.roster.state():
            verifier.store.roster.join(None)
        return None
    from edgeface_runtime.door.roster.follower import Follower
    from edgeface_runtime.door.roster.source import Source

    kind = Source if config.roster.role == "source" else Follower
    party = kind(config.roster, config.mqtt, config.id, config.store, verifier.model, journal.roster_notice)
    cleanup.callback(party.close)
    party.start()
    return party


def _offer_page(
    config: DoorConfig, verifier: Verifier, outputs: Outputs, journal: Journal, cleanup: ExitStack
) -> Launcher | None:
    if not config.web:
        return None
    cleanup.enter_context(closing(Opener(config.id, verifier.store, outputs)))
    brief = Brief(
        web=config.web,
        door=config.id,
        model=config.model,
        store=config.store,
        claims=config.socket.path,
        camera_name=config.camera_name,
        mode=config.mode,
        liveness=config.liveness,
        timeout=config.timeout,
        mirrored=config.mirrored,
        has_lock=bool(config.relay or (config.hook and OpenNow.kind in config.hook.events)),
        has_broker=bool(config.mqtt),
    )
    return cleanup.enter_context(closing(Launcher(brief, journal.output_failed)))


def _write_last(journal: Journal, store_path: str) -> None:
    with suppress(StoreError), Store(store_path) as store:
        journal.write(store)

"""`edgeface web ...`"""

import sys
from getpass import getpass
from typing import TYPE_CHECKING, Annotated

from typer import Option

from edgeface.cli import options
from edgeface.cli.door import OptionalConfig, store_of
from edgeface.cli.output import note, show, table
from edgeface_runtime.common.errors import EdgefaceError

if TYPE_CHECKING:
    from edgeface_runtime.door.web.credentials import Credentials


def _credentials(config: str | None, store: str | None) -> "Credentials":
    from edgeface_runtime.door.web.config import require_libraries

    require_libraries()
    from edgeface_runtime.door.web.credentials import Credentials

    return Credentials(store_of(config, store))


def _new_password() -> str:
    if not sys.stdin.isatty():
        return sys.stdin.buffer.readline().decode("utf-8-sig", "surrogateescape").rstrip("\r\n")
    typed = getpass("New password: ")
    if getpass("Once more: ") != typed:
        raise EdgefaceError("the two passwords differ; nothing was changed")
    return typed


def password(
    *,
    config: OptionalConfig = None,
    store: options.OptionalStoreFile = None,
    model: options.UnusedModelFile = None,
    revoke: Annotated[bool, Option("--revoke", help="Take the password away, so that nobody can log in.")] = False,
    as_json: options.AsJson = False,
) -> None:
    """Set the page's password, from the terminal or from a line of standard input. Every login ends."""
    credentials = _credentials(config, store)
    if revoke:
        credentials.revoke_password()
    else:
        credentials.set_password(_new_password())
    done = "revoked" if revoke else "set"
    show(as_json, {"password": done}, f"the password is {done}, and every login has ended")


def token(
    *,
    config: OptionalConfig = None,
    store: options.OptionalStoreFile = None,
    model: options.UnusedModelFile = None,
    name: Annotated[str | None, Option("--name", help="What the audit trail calls it. By default a number.")] = None,
    listing: Annotated[bool, Option("--list", help="Show the names of the tokens.")] = False,
    revoke: Annotated[str | None, Option("--revoke", metavar="NAME", help="End this token.")] = None,
    as_json: options.AsJson = False,
) -> None:
    """Make a token for the HTTP API. It is shown only this once."""
    if (name is not None) + listing + (revoke is not None) > 1:
        raise EdgefaceError("choose one of --name, --list and --revoke")
    credentials = _credentials(config, store)
    if listing:
        tokens = credentials.tokens()
        listed = {"tokens": [{"name": one, "made": made} for one, made in tokens.items()]}
        show(as_json, listed, table([("name", "made"), *tokens.items()]) if tokens else "there is no token")
    elif revoke is not None:
        credentials.revoke_token(revoke)
        show(as_json, {"revoked": revoke}, f"revoked the token {revoke}")
    else:
        name, secret = credentials.new_token(name)
        note(f"this token can open the door; `web token --revoke {name}` ends it")
        show(as_json, {"token": secret, "name": name}, secret)

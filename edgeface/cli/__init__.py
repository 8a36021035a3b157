"""The `edgeface` command. Commands parse, call and print; they decide nothing."""

import gc
from typing import NoReturn


def main() -> NoReturn:
    gc.disable()  # Until it is known what kind of command this is.
    from edgeface.cli.running import run_and_exit

    run_and_exit()

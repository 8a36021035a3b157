"""The `edgeface` command. Commands parse, call and print; they decide nothing."""

import gc
from typing import NoReturn

#: More objects than a command's imports make. They leave no garbage, and a search for it costs `verify` 5%.
_OBJECTS_BETWEEN_COLLECTIONS = 100_000


def main() -> NoReturn:
    gc.set_threshold(_OBJECTS_BETWEEN_COLLECTIONS)
    from edgeface.cli.running import run_and_exit

    run_and_exit()

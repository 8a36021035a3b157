"""`[roster]` in door.toml."""

from __future__ import annotations

import math

from edgeface_runtime.common.validation import Checked, Text, require
from edgeface_runtime.store.roster import Role


class RosterConfig(Checked, frozen=True):
    role: Role
    key_file: Text
    #: A follower with an older copy refuses everyone.
    max_age_hours: float | None = None

    def __post_init__(self) -> None:
        require(self.max_age_hours is None or 0 < self.max_age_hours < math.inf, "max_age_hours", "must be above 0")

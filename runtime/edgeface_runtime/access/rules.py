"""The rules between a match and the relay. Every interface passes its acceptances through `enforce`."""

from __future__ import annotations

from dataclasses import replace

from edgeface_runtime.common import clock, hours
from edgeface_runtime.matching.decision import Decision
from edgeface_runtime.store.people import Rules
from edgeface_runtime.store.store import Store


def broken_rule(rules: Rules) -> str | None:
    """Which of a person's rules keeps them out now."""
    if rules.suspended:
        return "suspended"
    if not rules.needs_clock:
        return None
    if not clock.is_set():
        return "clock_not_set"
    now = clock.local_now()
    today = now.date().isoformat()
    if rules.valid_from and today < rules.valid_from:
        return "not_yet_valid"
    if rules.valid_until and today > rules.valid_until:
        return "expired"
    if rules.hours and not hours.parse(rules.hours).include(now):
        return "outside_hours"
    return None


def enforce(store: Store, decision: Decision, claimed: str | None, badge: str | None = None) -> Decision:
    """`claimed` is None for `identify`. `badge` is the one that made the claim, if one did."""
    if not decision.accepted:
        return decision
    assert decision.name
    standing, roster = store.people.standing(decision.name), store.roster.state()
    if standing is None:  # Removed or renamed since the match.
        return replace(decision, accepted=False, name=claimed, reason="mismatch")
    if roster and roster.is_too_old:
        rule: str | None = "roster_too_old"
    elif badge is not None and badge not in store.people.badges(decision.name):
        rule = "badge_withdrawn"
    else:
        rule = broken_rule(standing.rules)
    if rule is None:
        return decision
    return replace(decision, accepted=False, name=claimed, reason="not_allowed", rule=rule, matched=decision.name)


def without_face(store: Store, name: str | None, badge: str | None = None) -> Decision | None:
    """The outcome, before `enforce`, of a claim for somebody who has no face stored. None for anyone else."""
    standing = store.people.standing(name) if name else None
    if standing is None or standing.has_face:
        return None
    if not standing.rules.badge_only:
        return Decision.not_allowed(name, "not_enrolled")
    if badge is None:
        return Decision.not_allowed(name, "badge_only")
    return Decision(True, name, None, None, "badge")

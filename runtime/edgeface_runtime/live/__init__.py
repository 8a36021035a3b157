"""Decisions over time: attempts, the head turn, and guided enrolment."""

"""The store: one SQLite file with people's vectors, calibrations, lockouts and the audit trail. No pictures."""

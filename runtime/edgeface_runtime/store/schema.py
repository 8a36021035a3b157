"""The store's tables, in the current format."""

FORMAT = 2
APPLICATION_ID = int.from_bytes(b"EdgF", "big")
_PERSON = "person INTEGER NOT NULL REFERENCES people ON DELETE CASCADE"

#: Who may enter. A restore replaces these tables, in this order.
PEOPLE = {
    # `uid` stays the same through renames, backups and copies. `revision` is the last that changed the person.
    # `edition` rises with each change too, and unlike a revision it means the same in every store of a roster.
    # `lineage` holds the last few before it. `resumed` is when the admin last said that they may enter.
    "people": """id INTEGER PRIMARY KEY, uid TEXT NOT NULL UNIQUE DEFAULT (lower(hex(randomblob(16)))),
        key TEXT NOT NULL UNIQUE, name TEXT NOT NULL, revision INTEGER NOT NULL DEFAULT 0,
        edition INTEGER NOT NULL DEFAULT 0, lineage TEXT NOT NULL DEFAULT '', added REAL, consented REAL,
        badge_only INTEGER NOT NULL DEFAULT 0, suspended INTEGER NOT NULL DEFAULT 0, resumed REAL,
        hours TEXT, valid_from TEXT, valid_until TEXT""",
    "badges": f"badge TEXT NOT NULL UNIQUE, {_PERSON}",
    # `picture` is a hash of the crop and `file` of the file. `camera` is NULL unless the camera was known.
    "samples": f"""{_PERSON}, fingerprint TEXT NOT NULL, picture TEXT NOT NULL, size TEXT NOT NULL,
        vector BLOB NOT NULL, file TEXT, camera TEXT, origin TEXT, time REAL, UNIQUE (person, fingerprint, picture)""",
    "templates": f"""{_PERSON}, fingerprint TEXT NOT NULL, samples INTEGER NOT NULL, vector BLOB NOT NULL,
        UNIQUE (person, fingerprint)""",
}
#: What this door has seen and measured. A restore only adds to these tables.
DOOR = {
    # `untouched` holds in a backup, and in a migrated store, until the first write.
    "state": "id TEXT NOT NULL DEFAULT (lower(hex(randomblob(16)))), untouched INTEGER NOT NULL",
    # A reader that finds its own revision and stamp here needs only the later changes.
    "revisions": "revision INTEGER PRIMARY KEY AUTOINCREMENT, stamp INTEGER NOT NULL DEFAULT (random())",
    "scorings": "fingerprint TEXT PRIMARY KEY, terms TEXT NOT NULL",
    "removed": """uid TEXT PRIMARY KEY, time REAL NOT NULL, erased INTEGER NOT NULL DEFAULT 0,
        by_restore INTEGER NOT NULL DEFAULT 0""",
    "name_marks": "salt BLOB PRIMARY KEY, hash BLOB NOT NULL, former INTEGER NOT NULL, uid TEXT NOT NULL",
    # Two ids that one person has had.
    "aliases": "old TEXT NOT NULL, new TEXT NOT NULL, PRIMARY KEY (old, new)",
    # What a person's nearest impostor scored before being `removed`.
    "impostor_scores": """uid TEXT NOT NULL, fingerprint TEXT NOT NULL, score REAL NOT NULL, removed TEXT NOT NULL,
        UNIQUE (uid, fingerprint, removed)""",
    # A file that edgeface `saved`, or else a folder that it imported.
    "pictures": "uid TEXT NOT NULL, path BLOB NOT NULL, saved INTEGER NOT NULL, PRIMARY KEY (uid, path)",
    # On a follower, each entry of the roster as its source sealed it.
    "replica": "uid TEXT NOT NULL UNIQUE, edition INTEGER NOT NULL, disputed INTEGER NOT NULL, sealed BLOB",
    "copies": "path TEXT PRIMARY KEY, time REAL NOT NULL",
    "calibrations": """scorer TEXT NOT NULL, camera TEXT NOT NULL, named INTEGER NOT NULL, people INTEGER NOT NULL,
        mean REAL NOT NULL, deviation REAL NOT NULL, PRIMARY KEY (scorer, camera, named)""",
    "lockouts": "key TEXT PRIMARY KEY, failures INTEGER NOT NULL, boot TEXT NOT NULL, uptime REAL NOT NULL",
    "log": """id INTEGER PRIMARY KEY, time REAL NOT NULL, event TEXT NOT NULL, name TEXT, key TEXT, reason TEXT,
        score REAL, door TEXT, source TEXT, count INTEGER NOT NULL DEFAULT 1, detail TEXT,
        uid TEXT, threshold REAL, liveness TEXT, quality TEXT, badge TEXT""",
    "settings": "name TEXT PRIMARY KEY, value TEXT NOT NULL",
}
_INDEXES = {
    "people_by_revision": "people (revision)",
    "badges_by_person": "badges (person)",
    "samples_by_picture": "samples (picture)",
    "removed_by_time": "removed (time)",
    "name_marks_by_uid": "name_marks (uid)",
    "impostor_scores_by_removed": "impostor_scores (removed)",
    "aliases_by_new": "aliases (new)",
    "pictures_by_path": "pictures (path)",
    "log_by_kind": "log (event, reason, source)",
}
#: Makes whatever is missing, so a migration ends with it too.
CREATE = (
    *(f"CREATE TABLE IF NOT EXISTS {table} ({columns})" for table, columns in (PEOPLE | DOOR).items()),
    *(f"CREATE INDEX IF NOT EXISTS {index} ON {columns}" for index, columns in _INDEXES.items()),
    "INSERT INTO state (untouched) VALUES (1)",
    "INSERT INTO revisions DEFAULT VALUES",
    f"PRAGMA application_id = {APPLICATION_ID}",
    f"PRAGMA user_version = {FORMAT}",
)
#: For people who come from elsewhere. Readers need revisions that all differ, and that lie before any new one.
RESET_REVISIONS = "UPDATE people SET revision = id - (SELECT max(id) FROM people)"

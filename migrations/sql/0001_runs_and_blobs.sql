-- "TRDB"
PRAGMA application_id = 0x54524442;

-- IF NOT EXISTS, because several recorders may create one store at the same moment.

-- Everything large, addressed by content. `hash` covers `links` and the unpacked `data`.
CREATE TABLE IF NOT EXISTS blobs (
    id    INTEGER PRIMARY KEY,
    hash  BLOB NOT NULL UNIQUE,
    links BLOB NOT NULL,
    data  BLOB NOT NULL
) STRICT;

-- `checksum` covers `name`, `summary` and `manifest_hash`, so a list of runs reads no manifest.
CREATE TABLE IF NOT EXISTS runs (
    id            INTEGER PRIMARY KEY AUTOINCREMENT,
    name          TEXT NOT NULL UNIQUE,
    summary       TEXT NOT NULL,
    manifest_hash BLOB NOT NULL,
    checksum      BLOB NOT NULL,
    manifest      BLOB NOT NULL
) STRICT;

-- Each run's name a second time, so that a lost row of `runs` is noticed.
CREATE TABLE IF NOT EXISTS roster (
    name TEXT PRIMARY KEY
) STRICT, WITHOUT ROWID;

-- Format 1. FORMAT.md says what each column holds and what a verifier must check.
PRAGMA application_id = 1414678850; -- "TRIB"
PRAGMA user_version = 1;

CREATE TABLE ledger (
    origin TEXT NOT NULL -- names this ledger in its checkpoints
);

CREATE TABLE events (
    seq       INTEGER PRIMARY KEY, -- 1, 2, …
    body      BLOB NOT NULL,       -- the signed JSON bytes
    signature BLOB NOT NULL,
    opened    INTEGER,             -- hint: the seq of its record's first event
    hashes    BLOB                 -- hint: its Merkle leaf, then each subtree that it completes
);
CREATE INDEX events_by_record ON events (opened, seq);

CREATE TABLE blobs (
    digest BLOB PRIMARY KEY, -- BLAKE3
    bytes  BLOB              -- NULL where the sender withheld it
);

-- Hint: one row for each first event.
CREATE TABLE records (
    opened  INTEGER PRIMARY KEY,
    id      BLOB NOT NULL UNIQUE,
    charter BLOB
);
CREATE INDEX records_by_charter ON records (charter);

-- Hint: the trees that each record took up.
CREATE TABLE trees (
    tree   TEXT NOT NULL,
    opened INTEGER NOT NULL,
    PRIMARY KEY (tree, opened)
) WITHOUT ROWID;

-- An event from elsewhere that follows the same events as one that is stored here.
CREATE TABLE forks (
    opened    INTEGER NOT NULL,
    body      BLOB NOT NULL,
    signature BLOB NOT NULL,
    PRIMARY KEY (opened, signature)
);

CREATE TRIGGER ledger_no_update BEFORE UPDATE ON ledger
    BEGIN SELECT RAISE(ABORT, 'the ledger is append-only'); END;
CREATE TRIGGER ledger_no_delete BEFORE DELETE ON ledger
    BEGIN SELECT RAISE(ABORT, 'the ledger is append-only'); END;
CREATE TRIGGER events_no_update BEFORE UPDATE ON events
    BEGIN SELECT RAISE(ABORT, 'the ledger is append-only'); END;
CREATE TRIGGER events_no_delete BEFORE DELETE ON events
    BEGIN SELECT RAISE(ABORT, 'the ledger is append-only'); END;
CREATE TRIGGER blobs_no_update BEFORE UPDATE ON blobs WHEN OLD.bytes IS NOT NULL OR NEW.digest != OLD.digest
    BEGIN SELECT RAISE(ABORT, 'the ledger is append-only'); END;
CREATE TRIGGER blobs_no_delete BEFORE DELETE ON blobs
    BEGIN SELECT RAISE(ABORT, 'the ledger is append-only'); END;
CREATE TRIGGER records_no_update BEFORE UPDATE ON records
    BEGIN SELECT RAISE(ABORT, 'the ledger is append-only'); END;
CREATE TRIGGER records_no_delete BEFORE DELETE ON records
    BEGIN SELECT RAISE(ABORT, 'the ledger is append-only'); END;
CREATE TRIGGER trees_no_update BEFORE UPDATE ON trees
    BEGIN SELECT RAISE(ABORT, 'the ledger is append-only'); END;
CREATE TRIGGER trees_no_delete BEFORE DELETE ON trees
    BEGIN SELECT RAISE(ABORT, 'the ledger is append-only'); END;
CREATE TRIGGER forks_no_update BEFORE UPDATE ON forks
    BEGIN SELECT RAISE(ABORT, 'the ledger is append-only'); END;
CREATE TRIGGER forks_no_delete BEFORE DELETE ON forks
    BEGIN SELECT RAISE(ABORT, 'the ledger is append-only'); END;
-- REPLACE deletes without firing the triggers above.
CREATE TRIGGER events_no_replace BEFORE INSERT ON events WHEN NEW.seq BETWEEN 1 AND (SELECT max(seq) FROM events)
    BEGIN SELECT RAISE(ABORT, 'the ledger is append-only'); END;

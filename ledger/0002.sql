-- Format 2. No stored event or blob changes.
PRAGMA user_version = 2;

-- Hint: what a record is about, by which later cases on the same change find it.
CREATE TABLE topics (
    topic  TEXT NOT NULL,
    opened INTEGER NOT NULL,
    PRIMARY KEY (topic, opened)
) WITHOUT ROWID;

-- The trees of records from a newer tribunal, which were not taken in. The gate is closed on them.
CREATE TABLE skipped (
    tree   TEXT NOT NULL,
    record BLOB NOT NULL,
    PRIMARY KEY (tree, record)
) WITHOUT ROWID;

-- The blobs of each erasure that this ledger has carried out. They are neither taken in nor sent again.
CREATE TABLE erased (
    digest BLOB PRIMARY KEY
) WITHOUT ROWID;

-- A shared ledger in PostgreSQL 13 or later. The first `tribunal push` runs this, if its role may.
-- Clients trust none of it: they verify each parcel, and recompute the chain.
CREATE SCHEMA tribunal;

-- One row for each version of a record: its first `events` events, of which `last` names the last.
CREATE TABLE tribunal.parcels (
    repository text        NOT NULL,
    seq        bigint      NOT NULL, -- 1, 2, … within the repository
    chain      bytea       NOT NULL, -- SHA-256 of the chain before it, record, events (big-endian) and last
    record     bytea       NOT NULL CHECK (length(record) = 32),
    events     bigint      NOT NULL CHECK (events > 0),
    last       bytea       NOT NULL CHECK (length(last) = 32),
    trees      text[]      NOT NULL, -- the git trees that it took up
    sender     name        NOT NULL,
    received   timestamptz NOT NULL,
    parcel     bytea       NOT NULL, -- JSON, as one line of a bundle
    PRIMARY KEY (repository, seq),
    UNIQUE (record, repository, events, last)
);

-- An index of `parcels.trees`.
CREATE TABLE tribunal.trees (
    tree       text  NOT NULL,
    repository text  NOT NULL,
    record     bytea NOT NULL,
    PRIMARY KEY (tree, repository, record)
);

-- Writers to one repository take turns until they commit. A sequence would leave gaps, and commit out of order.
CREATE FUNCTION tribunal.append() RETURNS trigger LANGUAGE plpgsql
-- A plan that was cached while the table was small must not scan it once it is large.
SET search_path = pg_catalog SET enable_seqscan = off AS $$
DECLARE
    head record;
BEGIN
    PERFORM pg_advisory_xact_lock(1414678850, hashtext(NEW.repository));
    -- OFFSET 0 keeps the planner on the record's index, where it might otherwise read the whole repository.
    IF EXISTS (
        SELECT FROM (SELECT * FROM tribunal.parcels WHERE record = NEW.record OFFSET 0) AS versions
        WHERE repository = NEW.repository AND events = NEW.events AND last = NEW.last
    ) THEN
        RETURN NULL;
    END IF;
    SELECT seq, chain INTO head FROM tribunal.parcels WHERE repository = NEW.repository ORDER BY seq DESC LIMIT 1;
    NEW.seq := coalesce(head.seq, 0) + 1;
    NEW.chain := sha256(coalesce(head.chain, '') || NEW.record || int8send(NEW.events) || NEW.last);
    NEW.sender := session_user;
    NEW.received := now();
    INSERT INTO tribunal.trees SELECT unnest(NEW.trees), NEW.repository, NEW.record ON CONFLICT DO NOTHING;
    RETURN NEW;
END $$;

CREATE FUNCTION tribunal.refuse() RETURNS trigger LANGUAGE plpgsql AS $$
BEGIN
    RAISE EXCEPTION 'the ledger is append-only';
END $$;

CREATE TRIGGER append BEFORE INSERT ON tribunal.parcels
    FOR EACH ROW EXECUTE FUNCTION tribunal.append();
CREATE TRIGGER append_only BEFORE UPDATE OR DELETE OR TRUNCATE ON tribunal.parcels
    FOR EACH STATEMENT EXECUTE FUNCTION tribunal.refuse();
CREATE TRIGGER append_only BEFORE UPDATE OR DELETE OR TRUNCATE ON tribunal.trees
    FOR EACH STATEMENT EXECUTE FUNCTION tribunal.refuse();

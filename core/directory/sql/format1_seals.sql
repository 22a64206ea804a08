-- One scan that sealed the old copies of some tenants.
CREATE TABLE pgreshard.sealings (
    epoch    bigint PRIMARY KEY,
    move     bigint NOT NULL REFERENCES pgreshard.moves ON DELETE CASCADE,
    -- Of the checksums' definition.
    version  integer NOT NULL,
    snapshot text NOT NULL,
    -- The tables and columns as they then were.
    shape    text NOT NULL
);

CREATE TABLE pgreshard.seals (
    move    bigint,
    tenant  text,
    sealing bigint NOT NULL REFERENCES pgreshard.sealings ON DELETE CASCADE,
    -- The tenant's owner at the time, whose pgreshard.seal_marks has the sealing's epoch.
    owner   text NOT NULL,
    sums    text NOT NULL,
    PRIMARY KEY (move, tenant)
);
CREATE INDEX ON pgreshard.seals (sealing);

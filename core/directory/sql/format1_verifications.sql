-- How far an unfinished comparison has come.
CREATE TABLE pgreshard.verification_progress (
    move     bigint REFERENCES pgreshard.moves ON DELETE CASCADE,
    -- A digest of who is comparing which tenants.
    subject  text,
    -- MessagePack, since a key may hold bytes that this database's encoding cannot.
    position bytea NOT NULL,
    PRIMARY KEY (move, subject)
);

-- The parts that a run of verify finished before it ran out of time.
CREATE TABLE pgreshard.verification_parts (
    subject text,
    part    text,
    PRIMARY KEY (subject, part)
);

CREATE TABLE pgreshard.verifications (
    id          bigint GENERATED ALWAYS AS IDENTITY PRIMARY KEY,
    finished_at timestamptz NOT NULL DEFAULT now(),
    seconds     double precision NOT NULL,
    tenants     text[] NOT NULL,  -- empty for the whole fleet
    result      text NOT NULL,
    report      json NOT NULL
);

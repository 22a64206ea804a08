CREATE TABLE pgreshard.moves (
    id            bigint GENERATED ALWAYS AS IDENTITY PRIMARY KEY,
    source        text NOT NULL REFERENCES pgreshard.shards,
    destination   text NOT NULL REFERENCES pgreshard.shards,
    -- The move whose old copy this one starts from, in place of a backfill.
    reverses      bigint REFERENCES pgreshard.moves,
    -- Its tenants point at each other's rows, so they share one handoff.
    together      boolean NOT NULL,
    -- Set before the slot and the publication are made, and cleared after they are dropped.
    has_stream    boolean NOT NULL DEFAULT false,
    progress      jsonb NOT NULL DEFAULT '{}',
    created_at    timestamptz NOT NULL DEFAULT now(),
    lease_epoch   bigint,
    lease_holder  text,
    lease_expires timestamptz,
    -- Another process is waiting for the lease until then.
    lease_wanted  timestamptz
);

CREATE TABLE pgreshard.move_tenants (
    move       bigint NOT NULL REFERENCES pgreshard.moves ON DELETE CASCADE,
    tenant     text NOT NULL,
    stage      text NOT NULL DEFAULT 'planned',
    complete   boolean NOT NULL DEFAULT false,
    goal       text NOT NULL,
    -- Only keeps an old copy current, for a quick rollback. Nobody has asked for that rollback yet.
    standby    boolean NOT NULL,
    entered_at timestamptz NOT NULL DEFAULT now(),
    hold_until timestamptz,
    pause_ms   double precision,
    alarm      text NOT NULL DEFAULT '',
    -- So a move that reverses this one is its rollback, and not a move in its own right.
    rollback_asked boolean NOT NULL DEFAULT false,
    PRIMARY KEY (move, tenant)
);
CREATE INDEX ON pgreshard.move_tenants (tenant);
CREATE UNIQUE INDEX one_move_at_a_time ON pgreshard.move_tenants (tenant)
WHERE stage IN ('planned', 'backfill', 'replay', 'verify', 'flip', 'cutover');

-- The moves of one wave go to different destinations. Their shared stream is named like a move's,
-- with a number from the same sequence. `share` only ever goes down this list.
ALTER TABLE pgreshard.moves
    ADD wave  bigint,
    ADD share text NOT NULL DEFAULT 'nothing' CHECK (share IN ('slot', 'publications', 'nothing'));

-- Before a cutover: the id of the move that will replicate the tenants back. A stream with that id
-- may exist on this move's destination. Set only while has_stream is.
ALTER TABLE pgreshard.moves ADD COLUMN prepared_reverse bigint;

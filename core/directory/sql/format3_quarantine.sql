-- Set together with goal = 'aborted' when the destination rejects the tenant's rows. The transaction
-- that completes the abort stores a new move with this goal and the tenant's alarm.
ALTER TABLE pgreshard.move_tenants ADD COLUMN quarantine_goal text;

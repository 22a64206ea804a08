-- When the tenant was first seen with no rows; NULL if it had some at the last look.
ALTER TABLE pgreshard.tenant_routes ADD empty_since timestamptz;

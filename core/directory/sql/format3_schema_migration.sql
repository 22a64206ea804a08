-- The state of `pgreshard migrate`. core/directory/schema_migration.hpp describes the fields.
CREATE TABLE pgreshard.schema_migration (
    only_row boolean PRIMARY KEY DEFAULT true CHECK (only_row),
    -- Not NULL while moves are suspended. A lease with a lower epoch must end.
    epoch    bigint,
    state    jsonb NOT NULL
);
INSERT INTO pgreshard.schema_migration (state) VALUES ('{}');

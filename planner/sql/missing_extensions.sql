-- If this database lacks the extension $1: whether the server has it, and the statements that create it
-- in the schema $2 with the owner $3, at the version $4 where the server has that one.
SELECT EXISTS (SELECT FROM pg_available_extensions WHERE name = $1),
       CASE WHEN NOT EXISTS (SELECT FROM pg_namespace WHERE nspname = $2)
            THEN concat(format('CREATE SCHEMA IF NOT EXISTS %I', $2),
                        (SELECT format(' AUTHORIZATION %I', rolname) FROM pg_roles WHERE rolname = $3), '; ') END,
       format('CREATE SCHEMA IF NOT EXISTS %I; ', $2),
       concat(format('CREATE EXTENSION %I SCHEMA %I', $1, $2),
              (SELECT format(' VERSION %L', version) FROM pg_available_extension_versions
               WHERE name = $1 AND version = $4), ';')
WHERE NOT EXISTS (SELECT FROM pg_extension WHERE extname = $1)

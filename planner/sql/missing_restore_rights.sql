-- What the current role lacks to create home's objects here and give them to their owners, and the
-- statements that grant it. $1, $2 and $3 are parallel: a schema, its owner, and the owner of an object
-- in it, or '' for the current role.
WITH needed AS (
  SELECT DISTINCT schema_name, schema_owner, n.oid AS schema_oid, owner, r.oid AS owner_oid
  FROM unnest($1::text[], $2::text[], $3::text[]) home(schema_name, schema_owner, home_owner),
       LATERAL (VALUES (current_user::text), (nullif(home_owner, ''))) creator(owner)
  LEFT JOIN pg_roles r ON r.rolname = owner,
       LATERAL (SELECT (SELECT oid FROM pg_namespace WHERE nspname = schema_name)) n(oid)
  WHERE owner IS NOT NULL
)
SELECT DISTINCT format('membership in %I, which owns objects on home', owner),
       format('GRANT %I TO %I;', owner, current_user)
FROM needed WHERE pg_has_role(owner_oid, 'USAGE') IS NOT TRUE
UNION ALL
-- ALTER ... OWNER TO requires that the new owner may create objects in the schema.
SELECT format('CREATE on the schema %I%s', schema_name,
              ' for ' || string_agg(quote_ident(nullif(owner, current_user)), ', ' ORDER BY owner)),
       CASE WHEN schema_oid IS NULL
            THEN format('CREATE SCHEMA IF NOT EXISTS %I AUTHORIZATION %I; ', schema_name, schema_owner) ELSE '' END
         || format('GRANT CREATE ON SCHEMA %1$I TO %2$s; GRANT USAGE ON SCHEMA %1$I TO %3$I;', schema_name,
                   concat_ws(', ', quote_ident(current_user),
                             string_agg(quote_ident(nullif(owner, current_user)), ', ' ORDER BY owner)), current_user)
FROM needed
WHERE CASE WHEN schema_oid IS NULL THEN owner NOT IN (schema_owner, current_user)
           ELSE has_schema_privilege(owner_oid, schema_oid, 'CREATE') IS NOT TRUE
                OR owner = current_user AND NOT has_schema_privilege(schema_oid, 'USAGE') END
GROUP BY schema_name, schema_owner, schema_oid

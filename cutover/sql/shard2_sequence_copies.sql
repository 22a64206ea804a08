-- Copies a sequence between shards: describe_sequence runs on one, and the others take its result.

CREATE FUNCTION pgreshard.describe_sequence(sequence regclass) RETURNS jsonb LANGUAGE plpgsql STRICT AS $$
DECLARE
    state jsonb;
BEGIN
    EXECUTE format('SELECT jsonb_build_object(''last_value'', last_value, ''is_called'', is_called) FROM %s',
                   sequence) INTO state;
    RETURN (SELECT state || jsonb_build_object(
                'name', format('%I.%I', nspname, relname),
                'options', format('AS %s INCREMENT BY %s MINVALUE %s MAXVALUE %s START WITH %s CACHE %s %s',
                                  format_type(seqtypid, NULL), seqincrement, seqmin, seqmax, seqstart, seqcache,
                                  CASE WHEN seqcycle THEN 'CYCLE' ELSE 'NO CYCLE' END),
                'owner', relowner::regrole::text,
                'grants', (SELECT jsonb_agg(jsonb_build_array(
                                      privilege_type,
                                      CASE grantee WHEN 0 THEN 'PUBLIC' ELSE grantee::regrole::text END,
                                      CASE WHEN is_grantable THEN 'WITH GRANT OPTION' ELSE '' END))
                           FROM aclexplode(coalesce(relacl, acldefault('s', relowner)))))
            FROM pg_sequence JOIN pg_class c ON c.oid = seqrelid JOIN pg_namespace n ON n.oid = relnamespace
            WHERE seqrelid = sequence);
END $$;

-- Does nothing if the sequence exists.
CREATE FUNCTION pgreshard.create_sequence(description jsonb) RETURNS void LANGUAGE plpgsql STRICT AS $$
DECLARE
    sequence text := description ->> 'name';
    privilege jsonb;
BEGIN
    -- Cutovers from several shards may find the same sequence missing.
    PERFORM pg_advisory_xact_lock(hashtextextended('pgreshard sequence ' || sequence, 0));
    BEGIN
        EXECUTE format('CREATE SEQUENCE %s %s', sequence, description ->> 'options');
    EXCEPTION WHEN duplicate_table THEN
        RETURN;
    END;
    PERFORM setval(sequence, (description -> 'last_value')::bigint, (description -> 'is_called')::boolean);
    EXECUTE format('ALTER SEQUENCE %s OWNER TO %s', sequence, description ->> 'owner');
    FOR privilege IN SELECT jsonb_array_elements(nullif(description -> 'grants', 'null')) LOOP
        EXECUTE format('GRANT %s ON SEQUENCE %s TO %s %s', privilege ->> 0, sequence, privilege ->> 1, privilege ->> 2);
    END LOOP;
END $$;

-- Gives a tenant's own sequence the described options and value. The value may be lower, so this does
-- nothing unless the tenant is arriving in the attempt `attempt_epoch`: then nobody draws from the
-- sequence here, and a process that was suspended in an earlier attempt cannot set it back.
CREATE FUNCTION pgreshard.replace_sequence(description jsonb, arriving_tenant text, attempt_epoch bigint)
RETURNS void LANGUAGE plpgsql STRICT AS $$
DECLARE
    sequence text := description ->> 'name';
BEGIN
    PERFORM FROM pgreshard.guards
    WHERE tenant = arriving_tenant AND state = 'arriving' AND epoch = attempt_epoch FOR SHARE;
    IF NOT FOUND THEN
        RETURN;
    END IF;
    IF to_regclass(sequence) IS NULL THEN
        PERFORM pgreshard.create_sequence(description);
    ELSIF pgreshard.describe_sequence(sequence::regclass) -> 'options' <> description -> 'options' THEN
        EXECUTE format('ALTER SEQUENCE %s %s RESTART', sequence, description ->> 'options');
    END IF;
    PERFORM setval(sequence, (description -> 'last_value')::bigint, (description -> 'is_called')::boolean);
END $$;

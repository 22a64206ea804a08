-- A value that changes with any DDL on the application's relations, types, triggers or publications.
-- Every such statement writes a new version of a row in one of these catalogs, or deletes one. It is
-- a sum over flat scans, so it is much cheaper than the hashes that it saves.
SELECT concat(count(*), '/', sum(hashoidextended(id, hashtid(location)::bigint # version::text::bigint)))
FROM (SELECT oid, ctid, xmin FROM pg_class WHERE oid >= 16384 AND relpersistence <> 't'
      UNION ALL SELECT attrelid, ctid, xmin FROM pg_attribute WHERE attrelid >= 16384 AND attnum > 0
      UNION ALL SELECT indexrelid, ctid, xmin FROM pg_index WHERE indexrelid >= 16384
      UNION ALL SELECT oid, ctid, xmin FROM pg_constraint WHERE oid >= 16384
      UNION ALL SELECT oid, ctid, xmin FROM pg_type WHERE oid >= 16384
      UNION ALL SELECT oid, ctid, xmin FROM pg_namespace WHERE oid >= 16384
      UNION ALL SELECT oid, ctid, xmin FROM pg_enum
      UNION ALL SELECT oid, ctid, xmin FROM pg_trigger
      UNION ALL SELECT inhrelid, ctid, xmin FROM pg_inherits
      UNION ALL SELECT seqrelid, ctid, xmin FROM pg_sequence
      UNION ALL SELECT oid, ctid, xmin FROM pg_publication
      UNION ALL SELECT oid, ctid, xmin FROM pg_publication_rel) catalog_rows(id, location, version)

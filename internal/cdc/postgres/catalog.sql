-- The definitions of the tables $1, with their place in the publication $2; and the types that they use.
-- It reads the catalog's rows and avoids the functions that lock a table, so no migration holds it up.
-- Columns that only newer servers have are read through to_jsonb.
WITH RECURSIVE tree (root, oid, attached) AS (
    SELECT oid, oid, NULL::text FROM pg_class WHERE oid = ANY ($1::oid[]) AND NOT relispartition
  UNION ALL
    SELECT root, inhrelid, concat(attached || ' ', i.xmin)
    FROM tree JOIN pg_inherits i ON inhparent = tree.oid JOIN pg_class c ON c.oid = inhrelid AND relispartition
), heaps AS (
  SELECT root, sum(greatest(reltuples, 0))::int8 AS rows, array_agg(c.oid ORDER BY c.oid) AS oids, json_agg(json_build_object(
    'oid', c.oid::int8, 'name', c.oid::regclass::text, 'file', relfilenode::int8, 'toast', reltoastrelid::int8,
    'unlogged', relpersistence <> 'p' OR relkind <> 'r', 'full', relreplident = 'f', 'attached', attached,
    'identity', (
      SELECT json_agg(top.attnum ORDER BY top.attnum)
      FROM pg_index JOIN pg_attribute a ON a.attrelid = indrelid AND a.attnum = ANY (indkey[0:indnkeyatts - 1])
        JOIN pg_attribute top ON top.attrelid = root AND top.attname = a.attname
      WHERE indrelid = c.oid AND indisvalid AND indimmediate
        AND (relreplident = 'd' AND indisprimary OR relreplident = 'i' AND indisreplident)),
    'computed', current_setting('server_version_num')::int >= 180000 AND EXISTS (
      SELECT FROM pg_attribute WHERE attrelid = c.oid AND attgenerated <> '' AND NOT attisdropped AND (c.relreplident = 'f' OR attnum IN (
        SELECT unnest(indkey[0:indnkeyatts - 1]) FROM pg_index
        WHERE indrelid = c.oid AND (c.relreplident = 'd' AND indisprimary OR c.relreplident = 'i' AND indisreplident)))),
    'clean', CASE
      WHEN NOT relispartition OR relkind <> 'r' THEN false
      -- ATTACH updates each column's row, so one that is as old as ctid's was born in a partition.
      WHEN relfilenode = c.oid AND EXISTS (
        SELECT FROM pg_attribute a JOIN pg_attribute ctid ON ctid.attrelid = a.attrelid AND ctid.attnum = -1
        WHERE a.attrelid = c.oid AND a.attinhcount > 0 AND a.xmin = ctid.xmin AND a.cmin = ctid.cmin) THEN true
      WHEN relpages > 0 OR c.oid IN (SELECT relation FROM pg_locks WHERE mode = 'AccessExclusiveLock') THEN false
      ELSE pg_relation_size(c.oid) = 0 END
  ) ORDER BY c.oid) AS list
  FROM tree JOIN pg_class c ON c.oid = tree.oid AND relkind <> 'p' GROUP BY root
), types (whole, oid) AS (
    SELECT 0::oid, atttypid FROM pg_attribute WHERE attrelid = ANY ($1) AND attnum > 0 AND atttypid >= 10000
  UNION
    SELECT t.oid, part FROM types JOIN pg_type t ON t.oid = types.oid, LATERAL (
      VALUES (typbasetype), (typelem)
      UNION ALL SELECT atttypid FROM pg_attribute WHERE attrelid = typrelid AND attnum > 0
      UNION ALL SELECT rngsubtype FROM pg_range r WHERE t.oid::text IN (rngtypid::text, to_jsonb(r) ->> 'rngmultitypid')
    ) parts (part) WHERE part >= 10000
)
SELECT (
  SELECT json_agg(json_build_object(
    'oid', c.oid::int8, 'schema', nspname, 'name', relname, 'rows', heaps.rows, 'heaps', heaps.list,
    'comment', (SELECT description FROM pg_description WHERE (objoid, classoid, objsubid) = (c.oid, c.tableoid, 0)),
    'partitioned', relkind = 'p', 'owned', pg_has_role(relowner, 'USAGE'), 'row_security', row_security_active(c.oid),
    'last_num', relnatts,
    'last_dropped', (SELECT max(attnum) FROM pg_attribute WHERE attrelid = c.oid AND attisdropped),
    'generated', (SELECT json_agg(attname ORDER BY attnum) FROM pg_attribute WHERE attrelid = c.oid AND attgenerated <> '' AND NOT attisdropped),
    'attributes', (
      SELECT json_agg(json_build_object(
        'num', attnum, 'name', attname, 'type', atttypid::int8, 'typmod', atttypmod, 'version', a.xmin::text, 'comment', description,
        -- PostgreSQL 18 can have NOT NULL without having checked the rows.
        'not_null', attnotnull AND NOT EXISTS (
          SELECT FROM pg_constraint WHERE conrelid = c.oid AND contype = 'n' AND NOT convalidated AND conkey[1] = attnum),
        'denied', NOT (has_schema_privilege(n.oid, 'USAGE') AND has_column_privilege(c.oid, attnum, 'SELECT')),
        'missing', CASE WHEN relkind = 'r' THEN array_to_string(attmissingval, '') ELSE (
          SELECT array_to_string(leaf.attmissingval, '') FROM pg_attribute leaf
          WHERE leaf.attrelid = ANY (heaps.oids) AND leaf.attname = a.attname AND leaf.atthasmissing ORDER BY leaf.attrelid LIMIT 1) END
      ) ORDER BY attnum)
      FROM pg_attribute a LEFT JOIN pg_description ON (objoid, classoid, objsubid) = (c.oid, c.tableoid, attnum)
      WHERE attrelid = c.oid AND attnum > 0 AND NOT attisdropped AND attgenerated = ''),
    'indexes', (
      SELECT json_agg(json_build_object('columns', indkey[0:indnkeyatts - 1], 'deferrable', NOT indimmediate)
        ORDER BY indisprimary DESC, indisreplident DESC, indnkeyatts, indkey::text, indimmediate)
      FROM pg_index WHERE indrelid = c.oid AND indisunique AND indisvalid AND indpred IS NULL AND indexprs IS NULL),
    'membership', (
      SELECT json_build_object(
        'oid', coalesce(CASE WHEN puballtables THEN p.oid END, s.oid, r.oid)::int8,
        'filtered', coalesce(to_jsonb(r) ->> 'prqual', to_jsonb(r) ->> 'prattrs') IS NOT NULL,
        'partial', NOT (pubinsert AND pubupdate AND pubdelete AND pubtruncate),
        'by_leaf', NOT pubviaroot, 'generated', to_jsonb(p) ->> 'pubgencols' = 's')
      FROM pg_publication p
        LEFT JOIN pg_publication_rel r ON prpubid = p.oid AND prrelid = c.oid
        LEFT JOIN pg_publication_namespace s ON pnpubid = p.oid AND pnnspid = n.oid
      WHERE pubname = $2)
  ) ORDER BY relname)
  FROM pg_class c JOIN pg_namespace n ON n.oid = relnamespace LEFT JOIN heaps ON root = c.oid
  WHERE c.oid = ANY ($1) AND NOT relispartition
), (
  SELECT json_object_agg(t.oid, json_build_object(
    'kind', typtype, 'schema', nspname, 'name', typname, 'base', typbasetype::int8, 'typmod', typtypmod,
    'parts', (SELECT json_agg(types.oid::int8) FROM types WHERE whole = t.oid),
    'words', (SELECT json_object_agg(id, word) FROM (
      SELECT e.oid, enumlabel::text FROM pg_enum e WHERE enumtypid = t.oid
      UNION ALL SELECT attrelid, string_agg(attnum::text, ' ' ORDER BY attnum) FROM pg_attribute
        WHERE attrelid = typrelid AND attnum > 0 AND NOT attisdropped GROUP BY attrelid) words (id, word))))
  FROM pg_type t JOIN pg_namespace n ON n.oid = typnamespace WHERE t.oid IN (SELECT oid FROM types)
)

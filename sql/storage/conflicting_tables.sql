-- The tables and views that have the name of an output table. A temporary one hides an unqualified name.
-- Input:  the catalog; $database, $schema, $names; $is_qualified: whether the prefix names a schema
-- Output: (table_name, is_replaceable), one row per conflict
SELECT table_name, table_type = 'BASE TABLE' AS is_replaceable
FROM information_schema.tables
WHERE lower(table_name) IN [lower(name) FOR name IN $names]
  AND ((table_catalog = $database AND table_schema = $schema)
       OR (table_catalog = 'temp' AND NOT $is_qualified))

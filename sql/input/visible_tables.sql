-- The tables and views that a user's connection can see.
-- Input:  none
-- Output: (table_catalog, table_schema, table_name), one row per table or view
SELECT table_catalog, table_schema, table_name
FROM information_schema.tables
ORDER BY table_name

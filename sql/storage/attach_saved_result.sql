-- Attaches a database file. From then on, a view in it can reach no other file.
-- Input:  path
-- Output: the names of the tables and views of the database `saved`
ATTACH {{ path | literal }} AS saved (READ_ONLY);
-- The checksum reads a timestamp as text, which must not depend on the machine.
SET TimeZone = 'UTC';
SET enable_external_access = false;
SELECT if(table_schema = 'main', table_name, table_schema || '.' || table_name) AS table_name
FROM information_schema.tables
WHERE table_catalog = 'saved'

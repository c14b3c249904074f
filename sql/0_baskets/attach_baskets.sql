-- Attaches a file of baskets. Any number of sessions may read it at once.
-- Input:  the file's path, and the name to give it
-- Output: (table_name): its tables. A view is left out, since it could read any other file.
ATTACH IF NOT EXISTS {{ path | literal }} AS {{ database }} (READ_ONLY);
SELECT table_name FROM duckdb_tables() WHERE database_name = '{{ database }}' AND schema_name = 'main'

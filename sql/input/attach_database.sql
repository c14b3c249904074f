-- Attaches a user's database file under the name that a direct connection gives it, which its views may use.
-- Input:  path; stem, the file's name without its extension
-- Output: (database_name), one row
ATTACH {{ path | literal }} {{ 'AS memory_file' if stem | lower == 'memory' else '' }} (READ_ONLY);

SELECT database_name FROM duckdb_databases() WHERE readonly

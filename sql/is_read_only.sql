-- Whether the macros cannot be stored in the connection's default database.
-- Input:  the catalog
-- Output: one boolean
SELECT readonly FROM duckdb_databases() WHERE database_name = current_database()

-- The schema in which the caller's connection would create a table with a qualified name.
-- Input:  the catalog; $qualifiers: [], [schema], [database] or [database, schema]
-- Output: (database_name, schema_name, is_read_only), at most one row
WITH schemas AS (
    SELECT database_name, schema_name, databases.readonly AS is_read_only,
           [lower(qualifier) FOR qualifier IN $qualifiers::VARCHAR[]] AS qualifiers,
           database_name = current_database() AS is_default_database
    FROM duckdb_schemas()
    JOIN duckdb_databases() AS databases USING (database_name)
)
SELECT database_name, schema_name, is_read_only
FROM schemas
WHERE (qualifiers = [] AND is_default_database AND schema_name = current_schema())
   OR (qualifiers = [lower(schema_name)] AND is_default_database)
   OR (qualifiers = [lower(database_name)] AND schema_name = 'main')
   OR qualifiers = [lower(database_name), lower(schema_name)]
ORDER BY qualifiers = [lower(schema_name)] DESC
LIMIT 1

-- The rows of a JSON file.
-- Input:  path; column_types, a struct of each column's type; has_objects, whether the rows are objects
-- Output: one row per value of the top-level array, or per line
FROM read_json(
    {{ path | literal }},
    columns = {{ column_types }},
    records = {{ 'true' if has_objects else 'false' }},
    format = 'auto',
    compression = 'uncompressed',
    hive_partitioning = false
)

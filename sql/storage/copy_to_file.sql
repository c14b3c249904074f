-- Writes rows to a file.
-- Input:  that of export_rows.sql; $path; format: csv, tsv, json, jsonl or parquet
-- Output: the file
COPY (
{% include "storage/export_rows.sql" %}

) TO $path ({{ {
    'csv': 'FORMAT csv',
    'tsv': "FORMAT csv, DELIMITER '\t'",
    'json': 'FORMAT json, ARRAY true',
    'jsonl': 'FORMAT json',
    'parquet': 'FORMAT parquet',
}[format] }})

-- Writes rows to a file.
-- Input:  export_rows; $path; format: csv, tsv, json, jsonl or parquet
-- Output: the file
COPY export_rows TO $path ({{ {
    'csv': 'FORMAT csv',
    'tsv': "FORMAT csv, DELIMITER '\t'",
    'json': 'FORMAT json, ARRAY true',
    'jsonl': 'FORMAT json',
    'parquet': 'FORMAT parquet',
}[format] }})

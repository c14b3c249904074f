-- The numeric columns of a JSON file in which DOUBLE could round distinct integers to one value.
-- Input:  rows_sql, the query of those columns as text
-- Output: (column_name), one row per column that has an integer part of 16 digits or more
WITH json_rows AS (
{{ rows_sql }}
)
SELECT DISTINCT column_name
FROM json_rows UNPIVOT (cell FOR column_name IN (COLUMNS(*)))
WHERE regexp_matches(cell, '(^|[^.\d])\d{16}')

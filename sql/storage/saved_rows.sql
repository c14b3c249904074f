-- The rows of one table of a saved result.
-- Input:  the database `saved`; table, sort_key
-- Output: the table's columns
FROM saved.{{ table }} ORDER BY {{ sort_key }}

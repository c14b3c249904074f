-- `ignore_case`: replaces each value with the most frequent of its case variants.
-- Input:  raw_values(raw_value_id, value, ...), occurrence_counts(raw_value_id, occurrence_count)
-- Output: the columns of `raw_values`, without duplicates
WITH variants AS (
    SELECT value, sum(occurrence_count) AS occurrence_count
    FROM raw_values JOIN occurrence_counts USING (raw_value_id)
    GROUP BY value
),
replacements AS (
    SELECT value, first(value) OVER (PARTITION BY fold_case(value) ORDER BY occurrence_count DESC, value)
                      AS replacement
    FROM variants
)
SELECT DISTINCT raw_values.* REPLACE (replacement AS value)
FROM raw_values JOIN replacements USING (value)

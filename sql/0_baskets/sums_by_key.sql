-- Merges partial sums. fsum compensates for rounding, which would otherwise grow with the number of rows.
-- Input:  batch(key columns..., {{ addend }})
-- Output: the same columns, one row per distinct key
SELECT * EXCLUDE ({{ addend }}),
       {{ 'fsum' if is_float else 'sum' }}({{ addend }}){{ '::BIGINT' if not is_float }} AS {{ addend }}
FROM batch
GROUP BY ALL

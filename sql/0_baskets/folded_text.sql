-- Text as `ignore_case` compares it.
-- Input:  batch(value)
-- Output: (text), one row per input row, in order
SELECT fold_case(value) AS text
FROM batch

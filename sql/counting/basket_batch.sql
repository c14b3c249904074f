-- One batch of baskets.
-- Input:  {{ baskets }}; $start, $stop: a range of rows
-- Output: the requested columns, one row per basket
SELECT {{ columns }}
FROM {{ baskets }}
WHERE rowid >= $start AND rowid < $stop

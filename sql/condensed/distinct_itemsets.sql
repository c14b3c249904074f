-- The closures of all batches of generators. Generators in different batches may have the same closure.
-- Input:  batch(items, count), $max_length
-- Output: (items, count), one row per itemset
SELECT DISTINCT items, count
FROM batch
WHERE len(items) <= coalesce($max_length::BIGINT, len(items))

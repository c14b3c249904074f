-- The closures of all batches of generators. Generators in different batches may have the same closure.
-- Input:  closures(ranks, count), $max_length
-- Output: (ranks, count), one row per itemset
SELECT DISTINCT ranks, count
FROM closures
WHERE len(ranks) <= coalesce($max_length::BIGINT, len(ranks))

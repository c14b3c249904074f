-- The segments whose supports changed with their size. A segment without itemsets has no supports.
-- Input:  segments(segment, basket_count, has_output, source_size)
-- Output: (segment, saved_baskets, baskets), one row per segment
SELECT segment, basket_count AS saved_baskets, source_size AS baskets
FROM segments
WHERE has_output AND source_size <> basket_count
ORDER BY segment

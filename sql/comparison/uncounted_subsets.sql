-- The subsets that `min_length` or `include` left out of the comparison of two groups.
-- Input:  immediate_subsets(subset), group_itemsets(items), $segment_a, $segment_b
-- Output: (segment, items), one row per count to take
WITH subsets AS (
    SELECT subset AS items FROM immediate_subsets EXCEPT SELECT items FROM group_itemsets
)
SELECT unnest([$segment_a, $segment_b])::INTEGER AS segment, items FROM subsets

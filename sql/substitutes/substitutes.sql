-- The pairs that occur together less often than independence predicts.
-- Input:  low_lift_pairs(segment, left_item, right_item, count, expected_count, lift, p_value, p_adjusted)
--         $top: the number of pairs to keep in each segment, or NULL
-- Output: (segment, items, count, expected_count, lift, p_value, p_adjusted), one row per pair, the lowest
--         p-value of each segment first
SELECT segment, [left_item, right_item] AS items, count, expected_count, lift, p_value, p_adjusted
FROM low_lift_pairs
-- The lowest p-values underflow to 0, so the shortfall breaks ties.
QUALIFY $top::BIGINT IS NULL OR row_number() OVER (
    PARTITION BY segment ORDER BY p_value, expected_count - count DESC, left_item, right_item
) <= $top::BIGINT
ORDER BY segment, p_value, expected_count - count DESC, left_item, right_item

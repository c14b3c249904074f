-- Each item's total value, and its mean per basket that contains it. Missing values add nothing.
-- Input:  item_counts(segment, item, occurrence_count), value_totals(segment, item, total_value)
--         repeats(segment, item, occurrence_count): the occurrences after an item's first in a basket
-- Output: (segment, item, total_value, mean_value), one row per item of each segment, in order
WITH terms(segment, item, basket_count, total_value) AS (
    SELECT segment, item, occurrence_count, 0::DOUBLE FROM item_counts
    UNION ALL
    SELECT segment, item, -occurrence_count, 0 FROM repeats
    UNION ALL
    SELECT segment, item, 0, total_value FROM value_totals
)
SELECT segment, item, fsum(total_value) AS total_value, fsum(total_value) / sum(basket_count) AS mean_value
FROM terms
GROUP BY segment, item
ORDER BY segment, item

-- Each item's total value, and its mean per basket that contains it. Missing values add nothing.
-- Input:  totals(segment, item, is_value, total): a sum of values, or else a number of baskets
-- Output: (segment, item, total_value, mean_value), one row per item of each segment, in order
SELECT segment, item,
       any_value(total) FILTER (is_value) AS total_value,
       total_value / any_value(total) FILTER (NOT is_value) AS mean_value
FROM totals
GROUP BY segment, item
ORDER BY segment, item

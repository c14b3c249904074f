-- Each item's total value, and its mean per basket that contains it. Missing values add nothing.
-- Input:  item_counts(segment, item, occurrence_count): once per basket
--         value_totals(segment, item, total_value)
-- Output: (segment, item, total_value, mean_value), one row per item of each segment, in order
SELECT segment, item, total_value, total_value / occurrence_count AS mean_value
FROM item_counts JOIN value_totals USING (segment, item)
ORDER BY segment, item

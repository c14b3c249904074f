-- The items of a result whose total value differs in the source, and with it the value of their rules.
-- Input:  recounted_itemsets(segment, items, source_segment, source_items)
--         saved_values, source_values: (segment, item, total_value), each with its own ids
-- Output: (segment, items, saved_value, value), one row per item of a segment
WITH item_totals AS (
    SELECT itemsets.segment, items, saved_values.total_value AS saved_value,
           coalesce(source_values.total_value, 0) AS value
    FROM (FROM recounted_itemsets WHERE len(items) = 1) AS itemsets
    JOIN saved_values ON saved_values.segment = itemsets.segment AND saved_values.item = items[1]
    LEFT JOIN source_values ON source_values.segment = source_segment AND source_values.item = source_items[1]
)
FROM item_totals
-- The last digits of a sum of doubles depend on the order of its terms.
WHERE abs(value - saved_value) > 1e-11 * greatest(abs(value), abs(saved_value), 1)
ORDER BY segment, items

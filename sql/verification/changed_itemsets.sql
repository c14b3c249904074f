-- The checked itemsets whose count in the source differs, or is below the source's threshold.
-- Input:  recounted_itemsets(itemset_index, segment, items, saved_count, count, source_segment, source_items)
--         missing_counts(segment, items, count): for the rows above whose count is NULL
--         source_thresholds(segment, min_count). The last two have the ids of the source
-- Output: (segment, items, saved_count, count, is_frequent), in the result's order
WITH complete_counts AS (
    SELECT recounted.* REPLACE (coalesce(recounted.count, missing_counts.count) AS count)
    FROM recounted_itemsets AS recounted
    LEFT JOIN missing_counts
        ON missing_counts.segment = source_segment AND missing_counts.items = source_items
)
SELECT complete_counts.segment, items, saved_count, count, coalesce(count >= min_count, false) AS is_frequent
FROM complete_counts
LEFT JOIN source_thresholds ON source_thresholds.segment = source_segment
WHERE NOT is_frequent OR count <> saved_count
ORDER BY itemset_index

-- The checked itemsets whose count in the source differs, or is below the source's threshold.
-- Input:  recounted_itemsets(itemset_index, segment, items, saved_count, count, source_segment)
--         source_thresholds(segment, min_count), in the ids of the source
-- Output: (segment, items, saved_count, count, is_frequent), in the result's order
SELECT recounted.segment, items, saved_count, count, coalesce(count >= min_count, false) AS is_frequent
FROM recounted_itemsets AS recounted
LEFT JOIN source_thresholds ON source_thresholds.segment = source_segment
WHERE NOT is_frequent OR count <> saved_count
ORDER BY itemset_index

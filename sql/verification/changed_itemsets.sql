-- The result's itemsets whose count in the source differs, or is below the source's threshold.
-- Input:  {{ matched_itemsets }}(itemset_index, segment, items, count, is_output,
--                          source_segment, source_items)
--         source_counts(segment, items, count, is_border, is_accepted), with sorted items
-- Output: (segment, items, saved_count, count, is_frequent, source_segment, source_items), in the result's
--         order. count is NULL if only an upper bound is known
WITH recounted_itemsets AS (
    SELECT itemset_index, saved.segment, saved.items, saved.count AS saved_count,
           if(source_items IS NULL, 0, recounted.count) AS count,
           coalesce(is_accepted, false) AS is_frequent, source_segment, source_items
    FROM {{ matched_itemsets }} AS saved
    LEFT JOIN (FROM source_counts WHERE NOT is_border) AS recounted
        ON recounted.segment = source_segment AND recounted.items = source_items
    WHERE is_output
)
SELECT * EXCLUDE (itemset_index)
FROM recounted_itemsets
WHERE NOT is_frequent OR count <> saved_count
ORDER BY itemset_index

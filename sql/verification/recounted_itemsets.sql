-- The itemsets to check, with the counts that the verifying pass found in the source.
-- Input:  {{ matched_itemsets }}(itemset_index, segment, items, count, is_output,
--                          source_segment, source_items)
--         {{ checked_itemsets }}(itemset_index)
--         source_counts(segment, items, count, is_border), with sorted items
--         $has_include: whether the pass read only the baskets with an included item
-- Output: (itemset_index, segment, items, saved_count, count, source_segment, source_items), one row per
--         itemset. count is NULL if the pass gave only a bound
SELECT itemset_index, saved.segment, saved.items, saved.count AS saved_count,
       CASE WHEN source_items IS NULL THEN 0
            WHEN is_output OR NOT $has_include THEN recounted.count END AS count,
       source_segment, source_items
FROM {{ matched_itemsets }} AS saved
SEMI JOIN {{ checked_itemsets }} USING (itemset_index)
LEFT JOIN (FROM source_counts WHERE NOT is_border) AS recounted
    ON recounted.segment = source_segment AND recounted.items = source_items

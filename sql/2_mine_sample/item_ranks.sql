-- The items that may be frequent, in rank order: by segment, then by descending count.
-- An item's occurrences are an upper bound on its count, so no other item is in a frequent itemset.
-- Input:  item_counts(segment, item, occurrence_count), min_counts(segment, min_count)
--         required_items(segment, item): ranked whatever their count
--         $excluded_items
-- Output: (segment, item, occurrence_count), one row per rank
WITH ranked_items AS (
    SELECT segment, item
    FROM item_counts JOIN min_counts USING (segment)
    WHERE occurrence_count >= min_count AND item NOT IN (SELECT unnest($excluded_items::INTEGER[]))
    UNION
    SELECT segment, item FROM required_items
)
SELECT segment::INTEGER AS segment, item::INTEGER AS item,
       coalesce(occurrence_count, 0)::BIGINT AS occurrence_count
FROM ranked_items LEFT JOIN item_counts USING (segment, item)
ORDER BY segment, occurrence_count DESC NULLS LAST, item

-- A result's itemsets, with the ids that their segments and items have in another source.
-- Input:  saved_itemsets(itemset_index, segment, items, count, is_output, source_segment, source_items),
--         in which an id that the source lacks is NULL
-- Output: the same columns. source_items is sorted, or NULL if the itemset cannot occur in the source
SELECT * REPLACE (
    if(source_segment IS NOT NULL AND list_count(source_items) = len(source_items),
       list_sort(source_items), NULL) AS source_items
)
FROM saved_itemsets

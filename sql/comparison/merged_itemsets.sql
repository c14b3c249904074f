-- The itemsets of two results, each with its count in both. It is NULL in a result that lacks the itemset.
-- Input:  old_itemsets, new_itemsets(itemset_index, segment, items, count), with merged ids
-- Output: (itemset_index, segment, items, new_index, old_count, new_count, count, is_output), one row per
--         itemset, in order. An old itemset keeps its index
WITH old AS (SELECT * REPLACE (list_sort(items) AS items) FROM old_itemsets),
new AS (SELECT * REPLACE (list_sort(items) AS items) FROM new_itemsets)
SELECT (row_number() OVER (ORDER BY old.itemset_index NULLS LAST, new.itemset_index) - 1)::INTEGER
           AS itemset_index,
       segment, items, new.itemset_index AS new_index, old.count AS old_count, new.count AS new_count,
       coalesce(old.count, new.count) AS count, true AS is_output
FROM old FULL JOIN new USING (segment, items)
ORDER BY 1

-- The itemsets that are not generators. A generator is less frequent than each of its non-empty subsets,
-- and all of those are generators too, so checking the subsets that lack one item is enough.
-- Input:  checked_itemsets(itemset_id, items, count)
--         known_itemsets(items, count): contains every generator among those subsets
-- Output: (itemset_id), one row per itemset that is not a generator
WITH omitted_positions AS (
    SELECT *, generate_subscripts(items, 1) AS position FROM checked_itemsets WHERE len(items) > 1
),
subsets AS (
    SELECT itemset_id, count, list_concat(items[:position - 1], items[position + 1:]) AS items
    FROM omitted_positions
)
SELECT DISTINCT itemset_id
FROM subsets ANTI JOIN known_itemsets
    ON known_itemsets.items = subsets.items AND known_itemsets.count > subsets.count

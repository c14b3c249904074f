{% from "_expressions.sql" import omit_element %}
-- The itemsets that `min_length` or `include` hides, but whose counts are in the measures of a rule.
-- Each execution finds those that are one item shorter than the rows that the previous one found.
-- Input:  checked_itemsets(itemset_index, segment, items, depth), $depth: that of the previous rows
--         saved_itemsets(itemset_index, segment, items), with sorted items
-- Output: (itemset_index, segment, items, depth), one row per subset that checked_itemsets lacks
WITH omitted_items AS (
    SELECT segment, items, unnest(items) AS omitted_item
    FROM checked_itemsets
    WHERE depth = $depth
),
subsets AS (
    SELECT segment, {{ omit_element('items', 'omitted_item') }} AS items FROM omitted_items
)
SELECT itemset_index, segment, items, $depth + 1 AS depth
FROM saved_itemsets
ANTI JOIN checked_itemsets USING (itemset_index)
SEMI JOIN subsets USING (segment, items)

-- A prefix tree of the antecedents. A node is an itemset_index, and the root of a segment is -1 - segment.
-- Input:  recommendation_rules(node)
--         rule_itemsets(itemset_index, segment, items, itemset_hash)
-- Output: (parent, item, node), one row per edge
WITH prefixes AS (
    SELECT segment, items[:generate_subscripts(items, 1)] AS prefix
    FROM rule_itemsets SEMI JOIN recommendation_rules ON node = itemset_index
),
prefix_hashes AS (
    SELECT xor(hash_segment(segment), list_bit_xor([hash_item(item) FOR item IN prefix])) AS itemset_hash
    FROM prefixes
)
SELECT coalesce(parents.itemset_index, -1 - nodes.segment) AS parent, nodes.items[-1] AS item,
       nodes.itemset_index AS node
FROM (FROM rule_itemsets SEMI JOIN prefix_hashes USING (itemset_hash)) AS nodes
LEFT JOIN rule_itemsets AS parents
    ON parents.itemset_hash = xor(nodes.itemset_hash, hash_item(nodes.items[-1]))

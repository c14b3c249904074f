{% from "_expressions.sql" import hash_itemset %}
-- A prefix tree of the antecedents. A node is an itemset_index, and the root of a segment is -1 - segment.
-- Input:  {{ rules }}(node)
--         {{ itemsets }}(itemset_index, segment, items, itemset_hash)
-- Output: (parent, item, node), one row per edge
WITH prefixes AS (
    SELECT segment, items[:generate_subscripts(items, 1)] AS prefix
    FROM {{ itemsets }} SEMI JOIN {{ rules }} ON node = itemset_index
),
prefix_hashes AS (
    SELECT {{ hash_itemset('segment', 'prefix') }} AS itemset_hash FROM prefixes
)
SELECT coalesce(parents.itemset_index, -1 - nodes.segment) AS parent, nodes.items[-1] AS item,
       nodes.itemset_index AS node
FROM (FROM {{ itemsets }} SEMI JOIN prefix_hashes USING (itemset_hash)) AS nodes
LEFT JOIN {{ itemsets }} AS parents
    ON parents.itemset_hash = xor(nodes.itemset_hash, hash_item(nodes.items[-1]))

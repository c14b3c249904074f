-- The trie nodes one level below $depth whose items a basket contains. Python repeats this statement,
-- because DuckDB can deadlock when a recursive CTE is interrupted.
-- Input:  matching_nodes(basket_index, depth, node, last_item, skipped_count)
--         basket_items(basket_index, item)
--         {{ trie }}(parent, item, node)
-- Output: the columns of matching_nodes, one row per basket and node
WITH parents AS (
    FROM matching_nodes SEMI JOIN {{ trie }} AS edges ON edges.parent = matching_nodes.node
    WHERE depth = $depth
)
SELECT parents.basket_index, depth + 1 AS depth, edges.node, edges.item AS last_item, skipped_count
FROM parents
JOIN basket_items ON basket_items.basket_index = parents.basket_index AND basket_items.item > last_item
JOIN {{ trie }} AS edges ON edges.parent = parents.node AND edges.item = basket_items.item

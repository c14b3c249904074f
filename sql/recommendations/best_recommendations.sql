-- The $n best items that each basket can take, each with the best rule whose antecedent the basket contains.
-- Input:  matching_nodes(basket_index, node, skipped_count)
--         {{ rules }}(node, node_rank, rule_rank, item)
--         basket_groups(basket_index, group_id), item_columns(item, column_id)
-- Output: (basket_index, rank, item, rule_rank), one row per recommendation
WITH rule_counts AS (
    SELECT node, count(*) AS rule_count FROM {{ rules }} GROUP BY node
),
-- At most skipped_count of a node's rules are skipped, so its later ones are never needed.
needed_rules AS (
    SELECT basket_index, node,
           unnest(generate_series(1, skipped_count + least($n, rule_count - skipped_count))) AS node_rank
    FROM matching_nodes JOIN rule_counts USING (node)
),
best_rules AS (
    SELECT basket_index, item, min(rule_rank) AS rule_rank
    FROM needed_rules JOIN {{ rules }} USING (node, node_rank)
    GROUP BY basket_index, item
),
grouped_rules AS (
    SELECT best_rules.*, coalesce(column_id, item) AS group_id
    FROM best_rules LEFT JOIN item_columns USING (item)
)
SELECT basket_index, row_number() OVER (PARTITION BY basket_index ORDER BY rule_rank) AS rank, item, rule_rank
FROM grouped_rules ANTI JOIN basket_groups USING (basket_index, group_id)
QUALIFY rank <= $n

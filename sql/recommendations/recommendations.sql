-- Each recommendation with the rule that makes it.
-- Input:  {{ recommendations }}(basket_index, rank, rule_rank)
--         {{ rules }}(node, node_rank, rule_rank, segment, item, antecedent, ...)
-- Output: (basket_index, rank, segment, item, antecedent, the measures), by basket and rank
SELECT basket_index, rank, {{ rules }}.* EXCLUDE (node, node_rank, rule_rank)
FROM {{ recommendations }} JOIN {{ rules }} USING (rule_rank)
ORDER BY basket_index, rank

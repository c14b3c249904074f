-- Each recommendation with the rule that makes it.
-- Input:  best_recommendations(basket_index, rank, rule_rank)
--         recommendation_rules(node, node_rank, rule_rank, segment, item, antecedent, ...)
-- Output: (basket_index, rank, segment, item, antecedent, the measures), by basket and rank
SELECT basket_index, rank, recommendation_rules.* EXCLUDE (node, node_rank, rule_rank)
FROM best_recommendations JOIN recommendation_rules USING (rule_rank)
ORDER BY basket_index, rank

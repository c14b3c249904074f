-- Each recommendation with the rule that makes it.
-- Input:  best_offers(basket_index, rank, rule_rank)
--         offers(node, offer_rank, rule_rank, segment, item, antecedent, ...)
-- Output: (basket_index, rank, segment, item, antecedent, the measures), by basket and rank
SELECT basket_index, rank, offers.* EXCLUDE (node, offer_rank, rule_rank)
FROM best_offers JOIN offers USING (rule_rank)
ORDER BY basket_index, rank

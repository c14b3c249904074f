-- The rules that can recommend an item. A rule cannot if a better one has the same consequent and one item
-- less in its antecedent, since that one matches every basket that it matches.
-- Input:  {{ ranked_rules }}(segment, antecedent, consequent, ...): best first, with one-item consequents
--         {{ itemsets }}(itemset_index, items, itemset_hash, length)
--         excluded_items(item)
-- Output: (node, node_rank, rule_rank, segment, item, antecedent, the measures), by node and rank.
--         node is the antecedent's node in antecedent_trie.sql, and node_rank counts within it.
WITH item_rules AS MATERIALIZED (
    SELECT rule.rowid AS rule_rank, consequents.items[1] AS item, antecedents.itemset_hash,
           antecedents.items AS antecedent_items
    FROM {{ ranked_rules }} AS rule
    JOIN {{ itemsets }} AS antecedents ON antecedents.itemset_index = antecedent
    JOIN {{ itemsets }} AS consequents ON consequents.itemset_index = consequent
    WHERE consequents.items[1] NOT IN (FROM excluded_items)
),
dominated_rules AS (
    SELECT specific.rule_rank
    FROM (SELECT *, unnest(antecedent_items) AS removed_item FROM item_rules) AS specific
    JOIN item_rules AS general
        ON general.itemset_hash = xor(specific.itemset_hash, hash_item(removed_item))
       AND general.item = specific.item
    WHERE general.rule_rank < specific.rule_rank
)
SELECT antecedent AS node, row_number() OVER (PARTITION BY antecedent ORDER BY rule_rank) AS node_rank,
       rule_rank, segment, item, rule.* EXCLUDE (segment, consequent)
FROM item_rules
ANTI JOIN dominated_rules USING (rule_rank)
JOIN {{ ranked_rules }} AS rule ON rule.rowid = rule_rank
ORDER BY node, rule_rank

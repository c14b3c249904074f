{% from "rules/_expressions.sql" import measures %}
-- The frequent items of each segment, as rules with an empty antecedent, which every basket matches.
-- Input:  {{ itemsets }}(segment, items, count), with customer_count if has_customers
--         {{ item_filters }}(item, matches_consequent, matches_level)
--         segments(segment, basket_count)
--         excluded_items(item)
--         $rule_count: these rules rank after that many rules
-- Output: the columns of recommendation_rules.sql, with a NULL antecedent. node is the segment's trie root.
WITH item_counts AS (
    SELECT segment, items[1] AS item, count, {{ 'customer_count' if has_customers }}
    FROM {{ itemsets }}
    WHERE len(items) = 1
),
rules AS (
    SELECT item_counts.*, basket_count AS antecedent_count, count AS consequent_count, basket_count,
           row_number() OVER (PARTITION BY segment ORDER BY count DESC, item) AS node_rank
    FROM item_counts JOIN {{ item_filters }} USING (item) JOIN segments USING (segment)
    WHERE count > 0 AND matches_consequent AND matches_level
      AND item NOT IN (FROM excluded_items)
)
SELECT -1 - segment AS node, node_rank,
       $rule_count + row_number() OVER (ORDER BY segment, node_rank) AS rule_rank, segment, item,
{{ measures(has_customers) }}
FROM rules
ORDER BY rule_rank

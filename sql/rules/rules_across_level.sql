-- The rules whose two sides share no value at one level of the hierarchy.
-- Input:  {{ rules }}(antecedent, consequent, ...)
--         rule_itemsets(itemset_index, items)
--         level_values(item, level_value)
-- Output: those rows of {{ rules }}
WITH value_ids AS (
    SELECT item, dense_rank() OVER (ORDER BY level_value) AS value_id FROM level_values
),
side_values AS (
    SELECT itemset_index, list(value_id) AS value_ids
    FROM (SELECT itemset_index, unnest(items) AS item FROM rule_itemsets)
    JOIN value_ids USING (item)
    GROUP BY itemset_index
)
SELECT rule.*
FROM {{ rules }} AS rule
LEFT JOIN side_values AS antecedents ON antecedents.itemset_index = antecedent
LEFT JOIN side_values AS consequents ON consequents.itemset_index = consequent
WHERE list_has_any(antecedents.value_ids, consequents.value_ids) IS NOT TRUE

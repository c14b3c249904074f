-- Each rule with its immediate generalizations: the rules with the same consequent and one item less in the
-- antecedent. With `closest_only`, only the one that covers the fewest baskets, and so is most likely to tie.
-- Input:  {{ rules }}(antecedent, consequent)
--         {{ itemsets }}(itemset_index, segment, items, count, length, itemset_hash, is_antecedent,
--                        is_output)
-- Output: (antecedent, consequent, general_antecedent, general_antecedent_count, general_confidence,
--         is_selected: whether the options that name items select the general rule)
WITH antecedent_items AS (
    SELECT antecedent, itemset_hash, unnest(items) AS item
    FROM {{ itemsets }}
    JOIN (SELECT DISTINCT antecedent FROM {{ rules }}) ON antecedent = itemset_index
    WHERE length > 1
),
subsets AS (
    SELECT antecedent, subset.itemset_index AS general_antecedent, subset.count AS general_antecedent_count,
           subset.is_antecedent, xor(subset.itemset_hash, hash_segment(segment)) AS general_items_hash
    FROM antecedent_items
    JOIN {{ itemsets }} AS subset ON subset.itemset_hash = xor(antecedent_items.itemset_hash, hash_item(item))
    {{ 'QUALIFY row_number() OVER (PARTITION BY antecedent ORDER BY count) = 1' if closest_only }}
)
SELECT antecedent, consequent, general_antecedent, general_antecedent_count,
       general_itemset.count / nullif(general_antecedent_count, 0) AS general_confidence,
       subsets.is_antecedent AND general_itemset.is_output AS is_selected
FROM {{ rules }}
JOIN {{ itemsets }} AS consequents ON consequents.itemset_index = consequent
JOIN subsets USING (antecedent)
JOIN {{ itemsets }} AS general_itemset
    ON general_itemset.itemset_hash = xor(general_items_hash, consequents.itemset_hash)

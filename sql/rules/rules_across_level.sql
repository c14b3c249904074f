-- The rules whose two sides share no value at one level of the hierarchy.
-- Input:  {{ rules }}(antecedent, consequent, ...)
--         {{ itemsets }}(itemset_index, items, length)
--         level_values(item, level_value)
-- Output: those rows of {{ rules }}
WITH pairs AS (
    -- Any two items of a rule are a stored itemset.
    SELECT DISTINCT items[1] AS item, items[2] AS partner FROM {{ itemsets }} WHERE length = 2
),
overlapping_pairs AS (
    SELECT DISTINCT least(pairs.item, partner) AS left_item, greatest(pairs.item, partner) AS right_item
    FROM pairs
    JOIN level_values AS own ON own.item = pairs.item
    SEMI JOIN level_values AS other ON other.item = partner AND other.level_value = own.level_value
),
antecedent_items AS (
    SELECT antecedent, consequent, unnest(antecedents.items) AS item, consequents.items AS partners
    FROM {{ rules }}
    JOIN {{ itemsets }} AS antecedents ON antecedents.itemset_index = antecedent
    JOIN {{ itemsets }} AS consequents ON consequents.itemset_index = consequent
),
overlapping_rules AS (
    SELECT antecedent, consequent
    FROM (SELECT antecedent, consequent, item, unnest(partners) AS partner FROM antecedent_items)
    SEMI JOIN overlapping_pairs ON left_item = least(item, partner) AND right_item = greatest(item, partner)
)
FROM {{ rules }} ANTI JOIN (SELECT DISTINCT * FROM overlapping_rules) USING (antecedent, consequent)

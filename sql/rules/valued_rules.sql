-- Each rule with the value of its consequent in an average basket: the sum of its items' mean values.
-- It is NULL if two of those items share a product, whose value the sum would contain twice.
-- Input:  {{ rules }}(consequent, ...)
--         {{ itemsets }}(itemset_index, segment, items)
--         item_values(segment, item, mean_value)
--         overlapping_items(left_item, right_item)
-- Output: the rows of {{ rules }}, with consequent_value
WITH consequent_items AS (
    SELECT itemset_index AS consequent, segment, items, unnest(items) AS item
    FROM {{ itemsets }}
    SEMI JOIN {{ rules }} ON consequent = itemset_index
),
overlapping_consequents AS (
    SELECT consequent
    FROM (SELECT consequent, item, unnest(items) AS partner FROM consequent_items)
    SEMI JOIN overlapping_items ON left_item = item AND right_item = partner
),
consequent_values AS (
    -- A fixed order of addition gives the same double on any number of threads.
    SELECT consequent, coalesce(list_sum(list_sort(list(mean_value))), 0) AS consequent_value
    FROM consequent_items
    ANTI JOIN overlapping_consequents USING (consequent)
    LEFT JOIN item_values USING (segment, item)
    GROUP BY consequent
)
SELECT rule.*, consequent_value FROM {{ rules }} AS rule LEFT JOIN consequent_values USING (consequent)

-- Each rule with the value of its consequent: the sum of its items' mean values in the segment.
-- Input:  {{ rules }}(consequent, ...)
--         {{ itemsets }}(itemset_index, segment, items)
--         item_values(segment, item, mean_value)
-- Output: the rows of {{ rules }}, with consequent_value
WITH consequent_items AS (
    SELECT itemset_index AS consequent, segment, unnest(items) AS item
    FROM {{ itemsets }}
    SEMI JOIN {{ rules }} ON consequent = itemset_index
),
consequent_values AS (
    -- A fixed order of addition gives the same double on any number of threads.
    SELECT consequent, coalesce(list_sum(list_sort(list(mean_value))), 0) AS consequent_value
    FROM consequent_items LEFT JOIN item_values USING (segment, item)
    GROUP BY consequent
)
SELECT rule.*, consequent_value FROM {{ rules }} AS rule JOIN consequent_values USING (consequent)

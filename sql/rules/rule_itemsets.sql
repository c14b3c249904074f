-- Each itemset with the roles that the options allow it in a rule.
-- Input:  {{ itemsets }}(itemset_index, segment, items, count, is_output, length, itemset_hash)
--         item_filters(item, matches_antecedent, matches_consequent, matches_level)
--         has_item_filters: false if every item matches everything
-- Output: the columns of {{ itemsets }}, and
--         is_antecedent, is_consequent: whether its items are allowed on that side
--         is_splittable: whether rules are made from it
WITH members AS (
    SELECT itemset_index, unnest(items) AS item FROM {{ itemsets }} WHERE {{ has_item_filters }}
),
matches AS (
    SELECT itemset_index, bool_or(matches_antecedent) AS is_antecedent,
           bool_and(matches_consequent) AS is_consequent, bool_and(matches_level) AS is_of_level,
           bool_or(matches_consequent) AS has_consequent_item
    FROM members JOIN item_filters USING (item)
    GROUP BY itemset_index
)
SELECT {{ itemsets }}.*,
       coalesce(matches.is_antecedent, true) AS is_antecedent,
       coalesce(matches.is_consequent, true) AS is_consequent,
       is_output AND length > 1
           AND coalesce(matches.is_antecedent AND has_consequent_item AND is_of_level, true) AS is_splittable
FROM {{ itemsets }} LEFT JOIN matches USING (itemset_index)

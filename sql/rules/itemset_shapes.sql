-- The numbers from which a lower bound on the number of rules follows, without enumerating any.
-- An item is sufficient if it makes any antecedent pass: it matches `antecedent`, and is so infrequent that
-- it reaches $min_confidence alone. More items in the antecedent can only increase the confidence.
-- Input:  {{ itemsets }}(itemset_index, segment, items, count, length, is_splittable)
--         {{ item_filters }}(item, matches_antecedent, matches_consequent)
-- Output: (length, movable_count, sufficient_count, are_sufficient_movable, itemset_count), one row per
--         shape. An item is movable if it is allowed in a consequent.
WITH item_counts AS (
    SELECT segment, items[1] AS item, count AS item_count FROM {{ itemsets }} WHERE length = 1
),
members AS (
    SELECT itemset_index, matches_consequent AS is_movable,
           matches_antecedent AND (
               $min_confidence IS NULL OR count / greatest(item_count, 1) >= $min_confidence
           ) AS is_sufficient
    FROM (SELECT itemset_index, segment, count, unnest(items) AS item FROM {{ itemsets }} WHERE is_splittable)
    JOIN item_counts USING (segment, item)
    JOIN {{ item_filters }} USING (item)
),
shapes AS (
    SELECT count(*) AS length, count_if(is_movable) AS movable_count,
           count_if(is_sufficient) AS sufficient_count,
           bool_and(is_movable OR NOT is_sufficient) AS are_sufficient_movable
    FROM members
    GROUP BY itemset_index
)
SELECT length, movable_count, sufficient_count, are_sufficient_movable, count(*) AS itemset_count
FROM shapes
GROUP BY ALL

-- How many items the rules of each segment could have been made from, for a correction of their p-values.
-- Input:  {{ itemsets }}(segment, items, length), segments(segment)
--         {{ item_filters }}(item, matches_antecedent, matches_consequent, matches_level)
--         $counts_all_items: whether infrequent items count too; $include: may be NULL; $exclude
-- Output: (item_counts, optional_item_counts), one row per segment. Each is the list [all items, those for
--         an antecedent, for a consequent, for both]. An optional item is one outside $include
WITH allowed_items AS (
    SELECT item, $include::INTEGER[] IS NOT NULL AND item NOT IN (SELECT unnest($include::INTEGER[]))
               AS is_optional,
           matches_antecedent, matches_consequent, matches_antecedent AND matches_consequent AS matches_both
    FROM {{ item_filters }}
    WHERE matches_level AND item NOT IN (SELECT unnest($exclude::INTEGER[]))
),
searched_items AS (
    -- All items are the same in every segment, so they are counted once, under a NULL segment.
    SELECT NULL AS segment, * FROM allowed_items WHERE $counts_all_items
    UNION ALL
    SELECT segment, allowed_items.*
    FROM {{ itemsets }} JOIN allowed_items ON item = items[1]
    WHERE length = 1 AND NOT $counts_all_items
),
item_counts AS (
    SELECT segment,
           [count(*), count_if(matches_antecedent), count_if(matches_consequent), count_if(matches_both)]
               AS item_counts,
           [count_if(is_optional), count_if(is_optional AND matches_antecedent),
            count_if(is_optional AND matches_consequent), count_if(is_optional AND matches_both)]
               AS optional_item_counts
    FROM searched_items
    GROUP BY segment
)
SELECT item_counts.item_counts, optional_item_counts
FROM segments
JOIN item_counts ON item_counts.segment IS NOT DISTINCT FROM if($counts_all_items, NULL, segments.segment)

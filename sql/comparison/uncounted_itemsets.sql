-- The itemsets that were counted in only one of two groups, and the items for searched_item_counts.sql.
-- Input:  itemsets(items, count_a, count_b)
--         occurrences(segment, item, occurrence_count): upper bounds on the items' counts
--         $segment_a, $segment_b, $min_count_a, $min_count_b, $exclude
-- Output: (segment, items), one row per count to take
SELECT if(count_a IS NULL, $segment_a, $segment_b)::INTEGER AS segment, items
FROM itemsets
WHERE count_a IS NULL OR count_b IS NULL
UNION
SELECT segment::INTEGER, [item::INTEGER]
FROM occurrences
WHERE segment IN ($segment_a, $segment_b) AND item NOT IN (SELECT unnest($exclude::INTEGER[]))
QUALIFY sum(occurrence_count) OVER (PARTITION BY item) >= least($min_count_a, $min_count_b)

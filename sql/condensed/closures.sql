-- The closure of each generator of $length items: the items that are in all of its baskets. They are those
-- of its subsets' closures, and those that it implies itself.
-- Input:  generator_subsets(generator_id, length, subset_id)
--         closures(generator_id, length, ranks): those of the shorter generators
--         implied_items(generator_id, added_rank): the extensions that have the generator's count
-- Output: (generator_id, length, ranks), one row per generator
WITH parts AS (
    SELECT subset.generator_id, ranks
    FROM generator_subsets AS subset JOIN closures ON closures.generator_id = subset_id
    WHERE subset.length = $length AND closures.length = $length - 1
    UNION ALL
    SELECT generator_id, [added_rank] FROM implied_items
)
SELECT generator_id, $length AS length, list_distinct(flatten(list(ranks))) AS ranks
FROM parts
GROUP BY generator_id

-- The items that may be in the closure of a generator although they are in that of none of its subsets.
-- Replacing an item of the generator with such an item gives another generator: either for every item, or
-- for one, with the same count. The exception is a generator with the same baskets as a shorter one.
-- Input:  {{ generators }}(itemset_index, items)
--         generator_subsets(generator_id, count, omitted_rank, subset_id, subset_count)
--         $first_id, $last_id: the generators to extend
-- Output: (generator_id, added_rank, count, ranks): count is the generator's, and ranks is the extended
--         itemset, with its highest rank first, as the counter requires
WITH own_subsets AS NOT MATERIALIZED (
    FROM generator_subsets WHERE generator_id BETWEEN $first_id AND $last_id
),
replacements AS NOT MATERIALIZED (
    SELECT subset_id, omitted_rank AS added_rank, count AS replaced_count FROM generator_subsets
),
-- The least frequent subsets have the fewest extensions, so two of them stand for every item.
rarest_subsets AS (
    SELECT generator_id, count, min_by(subset_id, subset_count, 2) AS subset_ids
    FROM own_subsets
    GROUP BY ALL
),
extensions AS (
    SELECT generator_id, count, first.added_rank
    FROM (SELECT generator_id, count, subset_ids[1] AS first_id, subset_ids[2] AS second_id
          FROM rarest_subsets)
    JOIN replacements AS first ON first.subset_id = first_id AND first.replaced_count > count
    SEMI JOIN replacements AS second
        ON second.subset_id = second_id AND second.added_rank = first.added_rank
        AND second.replaced_count > count
    -- An extension that is a generator has a lower count.
    ANTI JOIN replacements AS longer
        ON longer.subset_id = generator_id AND longer.added_rank = first.added_rank
    UNION
    SELECT generator_id, count, added_rank
    FROM own_subsets JOIN replacements
        ON replacements.subset_id = own_subsets.subset_id AND replaced_count = count
    WHERE added_rank <> omitted_rank
)
SELECT generator_id, added_rank, extensions.count,
       if(added_rank > items[1], list_prepend(added_rank, items), list_append(items, added_rank)) AS ranks
FROM extensions JOIN {{ generators }} ON itemset_index = generator_id

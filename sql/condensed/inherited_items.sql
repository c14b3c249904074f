-- The further items that the generators of $length items imply. With those that the search counted, they are
-- all, unless a shorter generator has the same baskets.
-- Input:  generator_subsets(generator_id, count, length, omitted_rank, subset_id)
--         implied_items(generator_id, length, rank): with this query's output for the shorter generators
-- Output: (generator_id, length, rank), in which a row may recur
WITH subsets AS NOT MATERIALIZED (
    FROM generator_subsets WHERE length = $length
),
inherited_items AS MATERIALIZED (
    SELECT DISTINCT subsets.generator_id, rank
    FROM subsets JOIN (FROM implied_items WHERE length = $length - 1) AS implied
        ON implied.generator_id = subset_id
),
-- Two generators that differ in one item have the same baskets if their counts are equal, and one implies
-- the other's item. The other then implies its item too.
exchanged_items AS (
    SELECT DISTINCT own.generator_id, other.omitted_rank AS rank
    FROM subsets AS own JOIN subsets AS other USING (subset_id, count)
    SEMI JOIN inherited_items AS inherited
        ON inherited.generator_id = other.generator_id AND inherited.rank = own.omitted_rank
)
SELECT generator_id, $length AS length, rank FROM (FROM inherited_items UNION ALL FROM exchanged_items)

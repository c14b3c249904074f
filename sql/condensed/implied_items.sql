{% from "_expressions.sql" import hash_itemset %}
-- The implications that the search counted. An item is implied by a generator if it is in all of the
-- generator's baskets, so that the two together have the generator's count.
-- Input:  {{ generators }}(itemset_index, items, count, length, itemset_hash): the items are ranks
--         non_generators(segment, items, count): frequent itemsets
-- Output: (generator_id, length, rank), one row per implication
WITH members AS (
    SELECT items, count, {{ hash_itemset('segment', 'items') }} AS itemset_hash, unnest(items) AS rank
    FROM non_generators
)
SELECT itemset_index AS generator_id, length, rank
FROM members JOIN {{ generators }} AS generator
    ON generator.itemset_hash = xor(members.itemset_hash, hash_item(rank)) AND generator.count = members.count
-- A subset need not be a generator, so its hash was not checked to be unique.
WHERE generator.items = [member FOR member IN members.items IF member <> rank]

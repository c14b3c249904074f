-- Each generator of two or more items with its subsets that lack one item, which are generators too.
-- Input:  {{ generators }}(itemset_index, items, count, length, itemset_hash): the items are ranks
-- Output: (generator_id, count, length, omitted_rank, subset_id), one row per subset
WITH members AS (
    SELECT itemset_index, count, length, itemset_hash, unnest(items) AS rank
    FROM {{ generators }}
    WHERE length > 1
)
SELECT members.itemset_index AS generator_id, members.count, members.length, rank AS omitted_rank,
       subset.itemset_index AS subset_id
FROM members
JOIN {{ generators }} AS subset ON subset.itemset_hash = xor(members.itemset_hash, hash_item(rank))

-- How many baskets contain each pair of items, for one range of items.
-- Input:  pair_occurrences(pair_key): one row per basket and pair of its items, which NumPy lists.
--             The key is (item - $first_item) * $width + the partner's index among the item's partners.
--             Those are the item itself and the more frequent items of its segment
--         $min_count: the lowest count to return
-- Output: (item, partner_index, count). Where the partner is the item, the count is that of the item alone
WITH counted_pairs AS (
    -- The remainder changes no key. It gives the planner the bound that a perfect hash aggregate needs.
    SELECT pair_key{% if key_bound %} % {{ key_bound }}::UINTEGER{% endif %} AS bounded_key,
           count(*) AS count
    FROM pair_occurrences
    GROUP BY bounded_key
)
SELECT ($first_item + bounded_key::BIGINT // $width)::INTEGER AS item,
       (bounded_key::BIGINT % $width)::INTEGER AS partner_index,
       count
FROM counted_pairs
WHERE count >= $min_count

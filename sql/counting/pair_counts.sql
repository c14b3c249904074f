-- The self-join of the baskets: how many baskets contain each pair of items, for one range of items.
-- Input:  occurrences(item, partners): one row per item of a basket, by ascending item.
--             `partners` lists the item itself and the more frequent items of that basket
--         $min_count: the lowest count to return
-- Output: (item, partner, count); where partner = item, the count is that of the item alone
{% macro restore_rank(key, first_rank, bound) -%}
{{ first_rank }} + ({{ key }}::INTEGER + {{ bound - first_rank % bound }}) % {{ bound }}
{%- endmacro %}
WITH pairs AS (
    -- Each range of ranks is no longer than its bound, so remainders identify ranks.
    -- They are small keys, which allow a perfect hash aggregate.
    SELECT item % {{ item_bound }} AS item_key, unnest(partners) AS partner
    FROM occurrences
),
counted_pairs AS (
    SELECT item_key, partner % {{ partner_bound }} AS partner_key, count(*) AS count
    FROM pairs
    GROUP BY ALL
)
SELECT {{ restore_rank('item_key', first_item, item_bound) }} AS item,
       {{ restore_rank('partner_key', first_partner, partner_bound) }} AS partner,
       count
FROM counted_pairs
WHERE count >= $min_count

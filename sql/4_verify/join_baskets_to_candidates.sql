-- Step 4: the grouped join of the baskets to the candidates, which counts the baskets that contain each.
-- NumPy has transposed the baskets into bitmaps, so one AND tests 128 of them. Step 2 counts the sample's
-- candidates with the same statement.
-- Input:  basket_bitmaps(prefix, bitmaps): one row per group of baskets that contain `prefix`.
--             Each element of `bitmaps` belongs to an item, and has one bit per basket, in 128-bit words
--         candidates(candidate_id, prefix, slot_0...): each slot is one item's position in `bitmaps`
-- Output: (candidate_id, count), one row per candidate whose prefix occurs
WITH item_bitmaps AS (
    SELECT candidate_id,
{% for slot in range(slot_count) %}
           bitmaps[slot_{{ slot }}] AS item_{{ slot }},
{% endfor %}
    FROM basket_bitmaps JOIN candidates USING (prefix)
)
-- The remainder changes no value. It bounds the key, which allows a perfect hash aggregate.
SELECT candidate_id % {{ candidate_count }} AS candidate_id,
       sum(
{% for word in range(word_count) %}
           {{ '+ ' if word }}bit_count(
               {%- for slot in range(slot_count) -%}
                   {{ ' & ' if slot }}item_{{ slot }}.word_{{ word }}
               {%- endfor -%}
           )
{% endfor %}
       )::BIGINT AS count
FROM item_bitmaps
GROUP BY 1

-- The occurrences of each item in some baskets. The modulus changes no value, but it gives the planner the
-- bound that a perfect hash aggregate needs.
-- Input:  basket_items(segment, item): one row per occurrence. A single segment needs no column.
-- Output: (segment, item, occurrence_count), with a row for the NULL item if there is one
SET SESSION perfect_ht_threshold = 20;
WITH bounded_items AS (
    SELECT *, item % {{ item_bound }}::UINTEGER AS item_key FROM basket_items
)
SELECT {{ 'segment' if has_segments else '0 AS segment' }}, item_key::INTEGER AS item,
       count(*) AS occurrence_count
FROM bounded_items
GROUP BY {{ 'segment, item_key' if has_segments else 'item_key' }}

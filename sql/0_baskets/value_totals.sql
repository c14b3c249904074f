-- The total value and the basket count of each item in some baskets, as rows that add up over batches.
-- fsum compensates for rounding. The modulus is that of item_counts.sql.
-- Input:  basket_items(segment, item, value): one row per occurrence. A single segment needs no column.
--         item_counts(segment, item, occurrence_count): once per basket
-- Output: (segment, item, is_value, total)
SET SESSION perfect_ht_threshold = 20;
WITH item_values AS (
    SELECT {{ 'segment,' if has_segments }} item % {{ item_bound }}::UINTEGER AS item, fsum(value) AS total
    FROM basket_items
    GROUP BY ALL
)
SELECT {{ 'segment' if has_segments else '0 AS segment' }}, item::INTEGER AS item, true AS is_value, total
FROM item_values
WHERE item IS NOT NULL
UNION ALL
SELECT segment, item, false, occurrence_count FROM item_counts

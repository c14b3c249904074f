-- One batch of baskets for the counter.
-- Input:  {{ baskets }}(segment, items); $first_row, $row_count
-- Output: (segment, items), one row per basket
SELECT {{ segment }} AS segment, items
FROM {{ baskets }}
WHERE rowid >= $first_row AND rowid < $first_row + $row_count

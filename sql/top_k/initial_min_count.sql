-- The initial threshold for top-k mining: the count of the item at rank $item_rank.
-- Input:  item_counts(segment, item, occurrence_count)
--         $item_rank: 1 is the most frequent item
--         $allow_fewer_items: if true, a segment with fewer items uses its least frequent item
-- Output: (segment, min_count), at most one row per segment
WITH ranked_items AS (
    SELECT segment, occurrence_count,
           row_number() OVER (PARTITION BY segment ORDER BY occurrence_count DESC) AS item_rank
    FROM item_counts
)
SELECT segment, min(occurrence_count) AS min_count
FROM ranked_items
WHERE item_rank <= $item_rank
GROUP BY segment
HAVING $allow_fewer_items OR count(*) = $item_rank

-- Whether the tables of a format 1 file, which has no checksum, still agree with each other.
-- Input:  the tables of `saved`; $item_count and $basket_count from its report
-- Output: one boolean
SELECT (SELECT count(*) = $item_count FROM saved.items)
   AND (SELECT coalesce(sum(baskets), 0) = $basket_count FROM saved.segments)
   AND (SELECT count(*) = coalesce(max(itemset_id) + 1, 0) FROM saved.itemsets)
   AND NOT EXISTS (
       FROM saved.itemsets
       LEFT JOIN saved.segments USING (segment_id)
       WHERE list_max(item_ids) >= $item_count OR coalesce(count > baskets, true)
   ) AS is_consistent

-- The part of the negative border that a result does not store.
-- Input:  stored_candidates(segment, items, is_border), long_border(segment, items): from three items up
--         items(item), segments(segment), ancestors(item, ancestor)
--         $excluded_items; $has_pairs: whether max_length allows pairs; $row_limit
-- Output: (segment, items), one row per itemset
WITH candidate_items AS (
    SELECT segment, items[1] AS item FROM stored_candidates WHERE len(items) = 1 AND NOT is_border
),
pairs AS (
    SELECT segment, left_item.item, right_item.item AS partner
    FROM candidate_items AS left_item JOIN candidate_items AS right_item USING (segment)
    WHERE $has_pairs AND left_item.item < right_item.item
),
ancestor_pairs AS (
    SELECT least(item, ancestor) AS item, greatest(item, ancestor) AS partner FROM ancestors
),
border AS (
    SELECT segment, [item] AS items
    FROM segments, (FROM items ANTI JOIN (SELECT unnest($excluded_items::INTEGER[]) AS item) USING (item))
    UNION ALL
    SELECT segment, [item, partner] FROM pairs ANTI JOIN ancestor_pairs USING (item, partner)
    UNION ALL
    SELECT segment, items FROM long_border
)
FROM border ANTI JOIN stored_candidates USING (segment, items)
LIMIT $row_limit

-- The pairs whose expected count under independence reaches $min_expected_count, even if they never occur.
-- Input:  ranked_items(segment, item, count, basket_count, group_start, item_rank, partner_count)
--         pair_counts(segment, left_item, right_item, count), with left_item <= right_item
--         ancestors(item, ancestor)
-- Output: (segment, left_item, right_item, lower_count, higher_count, basket_count, count), one row per pair
WITH partner_ranks AS (
    SELECT segment, item, count, basket_count,
           unnest(range(group_start, group_start + partner_count)) AS partner_rank
    FROM ranked_items
),
pairs AS (
    -- A pair repeats if both items are in `include`, or share several values of `within`.
    SELECT {{ 'DISTINCT' if has_repeated_pairs }} own.segment,
           least(own.item, partner.item) AS left_item, greatest(own.item, partner.item) AS right_item,
           least(own.count, partner.count) AS lower_count, greatest(own.count, partner.count) AS higher_count,
           own.basket_count
    FROM partner_ranks AS own JOIN ranked_items AS partner ON partner.item_rank = partner_rank
    WHERE own.item <> partner.item
      AND own.count::DOUBLE * partner.count / own.basket_count >= $min_expected_count
),
ancestor_pairs AS (
    SELECT least(item, ancestor) AS left_item, greatest(item, ancestor) AS right_item FROM ancestors
)
SELECT pairs.*, coalesce(count, 0) AS count
FROM pairs
ANTI JOIN ancestor_pairs USING (left_item, right_item)
LEFT JOIN pair_counts USING (segment, left_item, right_item)

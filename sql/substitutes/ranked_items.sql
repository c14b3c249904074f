-- For each item, how many of its group's most frequent items it is tested with. The expected count of a pair
-- rises with the partner's count, so the pairs to test are found without comparing all pairs of items.
-- Input:  item_groups(segment, item, level_value), segments(segment, basket_count)
--         pair_counts(segment, left_item, right_item, count), with an item's count on the diagonal
--         $min_expected_count; $include: the items of which a pair must contain one, or NULL
-- Output: (segment, item, count, basket_count, group_start, item_rank, partner_count), one row per item and
--         group. Its partners have the first partner_count ranks from group_start
WITH counted_items AS (
    SELECT item_groups.segment, level_value, item, count, basket_count,
           -- The factor allows for rounding. tested_pairs.sql applies the exact condition.
           ceil($min_expected_count::DOUBLE * basket_count / count * (1 - 1e-12))::BIGINT AS min_partner_count
    FROM item_groups
    JOIN pair_counts AS pairs
        ON pairs.segment = item_groups.segment AND left_item = item AND right_item = item
    JOIN segments ON segments.segment = item_groups.segment
),
ranked_items AS (
    SELECT *, row_number() OVER (ORDER BY segment, level_value, count DESC, item) AS item_rank,
           rank() OVER (ORDER BY segment, level_value) AS group_start,
           count(*) OVER (PARTITION BY segment, level_value ORDER BY count DESC) AS as_frequent_item_count
    FROM counted_items
)
SELECT own.segment, own.item, own.count, own.basket_count, own.group_start, own.item_rank,
       CASE WHEN $include::INTEGER[] IS NULL
            -- A pair belongs to its less frequent item.
            THEN least(coalesce(last_partner.as_frequent_item_count, 0), own.item_rank - own.group_start)
            WHEN own.item IN (SELECT unnest($include::INTEGER[]))
            THEN coalesce(last_partner.as_frequent_item_count, 0)
            ELSE 0 END AS partner_count
FROM ranked_items AS own
ASOF LEFT JOIN ranked_items AS last_partner
    ON last_partner.group_start = own.group_start AND own.min_partner_count <= last_partner.count

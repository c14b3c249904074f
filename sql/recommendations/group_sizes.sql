-- The number of items that can be recommended in each group of basket_groups.sql.
-- Input:  {{ rules }}(item), {{ popular_rules }}(item)
--         item_columns(item, column_id)
-- Output: (group_id, item_count), one row per group that has such an item
WITH recommended_items AS (
    SELECT item FROM {{ rules }} UNION SELECT item FROM {{ popular_rules }}
)
SELECT coalesce(column_id, item) AS group_id, count(*)::INTEGER AS item_count
FROM recommended_items LEFT JOIN item_columns USING (item)
GROUP BY group_id

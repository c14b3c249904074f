-- The item values of another source, in the ids of a result.
-- Input:  source_item_values(segment, item, total_value, mean_value)
--         segment_ids(segment, source_segment), item_ids(item, source_item)
-- Output: (segment, item, total_value, mean_value), one row per item of a segment that both have
SELECT segment_ids.segment, item_ids.item, total_value, mean_value
FROM source_item_values
JOIN segment_ids ON source_segment = source_item_values.segment
JOIN item_ids ON source_item = source_item_values.item
ORDER BY segment_ids.segment, item_ids.item

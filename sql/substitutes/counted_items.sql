-- The items whose pairs have to be counted.
-- Input:  item_groups(segment, item, occurrence_count)
-- Output: (segment, item, occurrence_count), one row per item of a segment
SELECT DISTINCT segment, item, occurrence_count
FROM item_groups

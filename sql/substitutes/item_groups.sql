-- The items that can be in a tested pair, with the group of items that they are paired with.
-- Input:  occurrences(segment, item, occurrence_count): upper bounds on the items' counts
--         segments(segment, basket_count), level_values(item, level_value)
--         $level_items: the allowed items, or NULL for all; $exclude; $min_expected_count
-- Output: (segment, item, occurrence_count, level_value), one row per item and group
SELECT segment, item, occurrence_count, level_value
FROM occurrences JOIN level_values USING (item) JOIN segments USING (segment)
WHERE item NOT IN (SELECT unnest($exclude::INTEGER[]))
  AND ($level_items::INTEGER[] IS NULL OR item IN (SELECT unnest($level_items::INTEGER[])))
QUALIFY occurrence_count::DOUBLE * max(occurrence_count) OVER (PARTITION BY segment, level_value)
        / basket_count >= $min_expected_count

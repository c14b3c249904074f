-- The population to sample under `include`: only these baskets can contain a requested itemset.
-- Input:  {{ baskets }}(raw_value_ids)
--         $is_included: a bit for each raw value id, which is set if it maps to an included item
-- Output: the rows that contain at least one of those values, in order
FROM {{ baskets }}
WHERE list_max([get_bit($is_included::BIT, raw_value_id) FOR raw_value_id IN raw_value_ids]) = 1

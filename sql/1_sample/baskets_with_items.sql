-- The population to sample under `include`: only these baskets can contain a requested itemset.
-- Input:  {{ baskets }}(items)
--         $raw_value_ids: the values that map to an included item
-- Output: the rows that contain at least one of those values
FROM {{ baskets }}
WHERE list_has_any(items, $raw_value_ids::INTEGER[])

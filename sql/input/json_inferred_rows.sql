-- A JSON file with inferred column types. Only the types are used.
-- Input:  path
-- Output: one column per key, or the column `json` if the values are not objects
FROM read_json(
    {{ path | literal }},
    sample_size = -1,  -- a sample would miss the keys and types that first appear late
    map_inference_threshold = -1,
    field_appearance_threshold = 0,
    compression = 'uncompressed',
    hive_partitioning = false
)

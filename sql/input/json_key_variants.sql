-- The keys of a JSON file that differ only in case or padding, and so would split one column in two.
-- Input:  path
-- Output: (spellings), one row per key that has several
WITH object_keys AS (
    SELECT DISTINCT unnest(json_keys(json)) AS object_key
    FROM read_json_objects({{ path | literal }}, compression = 'uncompressed', hive_partitioning = false)
)
SELECT list(object_key ORDER BY object_key) AS spellings
FROM object_keys
GROUP BY lower(trim(object_key))
HAVING count(*) > 1

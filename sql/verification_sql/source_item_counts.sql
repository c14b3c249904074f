-- What the verification query reads from a source, to compare with what mining reads.
-- Input:  the source that the CTEs name
-- Output: (segment, item, count), one row per item of a segment. A NULL item has the number of baskets
WITH {{ source_baskets }}
SELECT segment, item, count(*) AS count
FROM source_baskets
GROUP BY segment, item

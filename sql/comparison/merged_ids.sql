-- An id for each item or segment of the new result: that of its match in the old result, or an unused one.
-- Input:  old_matches(old_id, new_id), new_matches(new_id, old_id): each id, looked up in the other result
--         $old_count: the number of old ids
-- Output: (merged_id), one row per new id, in order
WITH matches AS (
    SELECT old_id, new_id, count(*) AS direction_count
    FROM (FROM old_matches UNION ALL BY NAME FROM new_matches)
    WHERE old_id IS NOT NULL AND new_id IS NOT NULL
    GROUP BY ALL
),
-- If only one result ignores case, one of its items can match two of the other's.
unique_matches AS (
    FROM matches
    QUALIFY row_number() OVER (PARTITION BY old_id ORDER BY direction_count DESC, new_id) = 1
        AND row_number() OVER (PARTITION BY new_id ORDER BY direction_count DESC, old_id) = 1
)
SELECT coalesce(
           matched.old_id, $old_count - 1 + count_if(matched.old_id IS NULL) OVER (ORDER BY new_id)
       )::INTEGER AS merged_id
FROM new_matches LEFT JOIN unique_matches AS matched USING (new_id)
ORDER BY new_id

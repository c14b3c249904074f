-- Step 4: the misses, which are the frequent border itemsets. With none, the result is proven complete.
-- Input:  candidates(is_border, is_accepted)
-- Output: (miss_count, accepted_count), one row
SELECT count(*) FILTER (is_border) AS miss_count, count(*) AS accepted_count
FROM candidates
WHERE is_accepted

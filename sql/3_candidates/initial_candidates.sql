-- Step 3: the candidate table starts as the itemsets that are frequent in the sample.
-- Input:  sample_itemsets(items): lists of descending ranks; min_counts(item, min_count), by rank
-- Output: (items, min_count, count, is_border, is_pending, is_accepted), one row per itemset.
--         is_pending: step 4 has yet to count it. is_accepted: step 4 found it frequent
SELECT items, min_count, NULL::BIGINT AS count, false AS is_border, true AS is_pending, false AS is_accepted
FROM sample_itemsets JOIN min_counts ON item = items[1]

-- Step 3: the candidate table starts as the itemsets that are frequent in the sample.
-- Input:  sample_itemsets(ranks, count): the ranks descend. Without a sample, count is NULL
-- Output: (ranks, sample_count, count, is_border, is_pending, is_accepted), one row per itemset.
--         is_pending: step 4 has yet to count it. is_accepted: step 4 found it frequent
SELECT ranks, count AS sample_count, NULL::BIGINT AS count,
       false AS is_border, true AS is_pending, false AS is_accepted
FROM sample_itemsets

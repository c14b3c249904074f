-- Step 4, for longer itemsets: the candidates that counting/candidate_counts.sql joins to all the baskets.
-- No itemset is more frequent than a pair in it, so one that contains a rejected pair needs no count.
-- Input:  {{ candidates }}(items, is_pending, is_accepted)
-- Output: (candidate_id, items), one row per candidate to count
WITH pending AS MATERIALIZED (
    SELECT rowid AS candidate_id, items FROM {{ candidates }} WHERE is_pending
),
accepted_pairs AS (
    SELECT items[1] AS item, items[2] AS partner FROM {{ candidates }} WHERE is_accepted AND len(items) = 2
),
positions AS (
    SELECT candidate_id, items, unnest(range(2, len(items) + 1)) AS position FROM pending
),
contained_pairs AS (
    SELECT candidate_id, unnest(items[:position - 1]) AS item, items[position] AS partner FROM positions
),
rejected_pairs AS (
    SELECT candidate_id FROM contained_pairs ANTI JOIN accepted_pairs USING (item, partner)
)
FROM pending ANTI JOIN rejected_pairs USING (candidate_id)

-- Step 4, for longer itemsets: the candidates to count in join_baskets_to_candidates.sql.
-- No itemset is more frequent than a pair in it, so one that contains an infrequent pair needs no count.
-- Input:  candidates(ranks, is_pending), pair_counts(rank, partner_rank): the frequent pairs
-- Output: (candidate_id, ranks), one row per candidate to count
WITH pending AS MATERIALIZED (
    SELECT rowid AS candidate_id, ranks FROM candidates WHERE is_pending AND len(ranks) > 2
),
positions AS (
    SELECT candidate_id, ranks, unnest(range(2, len(ranks) + 1)) AS position FROM pending
),
contained_pairs AS (
    SELECT candidate_id, unnest(ranks[:position - 1]) AS rank, ranks[position] AS partner_rank FROM positions
),
infrequent_pairs AS (
    SELECT candidate_id FROM contained_pairs ANTI JOIN pair_counts USING (rank, partner_rank)
)
FROM pending ANTI JOIN infrequent_pairs USING (candidate_id)

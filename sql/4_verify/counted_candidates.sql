-- Step 4: the candidate table with the counts of one pass over all the baskets.
-- A frequent item or pair that was not a candidate is a miss, and is added as a border itemset.
-- Input:  candidates, candidate_counts(candidate_id, count), min_counts(rank, min_count)
--         pair_counts(rank, partner_rank, count): the frequent pairs. An item alone is its own partner
-- Output: the new candidate table. An infrequent item or pair has no count, nor has a superset of one
WITH short_candidates AS (
    SELECT ranks[1] AS rank, ranks[-1] AS partner_rank, sample_count, is_border
    FROM candidates
    WHERE len(ranks) <= 2
),
long_candidates AS (
    SELECT ranks, sample_count, coalesce(candidate_counts.count, candidates.count) AS count, is_border
    FROM candidates LEFT JOIN candidate_counts ON candidate_id = candidates.rowid
    WHERE len(ranks) > 2
)
SELECT if(rank = partner_rank, [rank], [rank, partner_rank]) AS ranks, sample_count, count,
       coalesce(is_border, true) AS is_border, false AS is_pending, count IS NOT NULL AS is_accepted
FROM short_candidates FULL JOIN pair_counts USING (rank, partner_rank)
UNION ALL
SELECT ranks, sample_count, count, is_border, false, coalesce(count >= min_count, false)
FROM long_candidates JOIN min_counts ON rank = ranks[1]

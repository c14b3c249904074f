{% from "condensed/_expressions.sql" import extend_itemset %}
-- The one-item extensions of each prefix that may reach its required count.
-- Input:  prefixes(prefix_id, ranks, required_count): the ranks descend
--         pair_counts(rank, partner_rank, count): the frequent pairs
-- Output: (prefix_id, added_rank, ranks): ranks is the extended itemset
WITH symmetric_pairs AS MATERIALIZED (
    SELECT rank, partner_rank, count AS pair_count FROM pair_counts WHERE rank <> partner_rank
    UNION ALL
    SELECT partner_rank, rank, count FROM pair_counts WHERE rank <> partner_rank
),
-- No itemset is more frequent than a pair in it. The least frequent items give the tightest bounds.
extensions AS (
    SELECT prefix_id, ranks, required_count, partner_rank AS added_rank
    FROM prefixes JOIN symmetric_pairs ON rank = ranks[1] AND pair_count >= required_count
    WHERE NOT list_contains(ranks, partner_rank)
)
SELECT prefix_id, added_rank, {{ extend_itemset() }} AS ranks
FROM extensions
SEMI JOIN symmetric_pairs
    ON rank = coalesce(ranks[2], ranks[1]) AND partner_rank = added_rank AND pair_count >= required_count

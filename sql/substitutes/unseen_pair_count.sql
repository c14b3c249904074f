-- A lower bound on the number of tested pairs that never occur, all of which would be output.
-- Input:  ranked_items(partner_count), pair_counts
-- Output: one value
SELECT (SELECT coalesce(sum(partner_count), 0) FROM ranked_items) - (SELECT count(*) FROM pair_counts)

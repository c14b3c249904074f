-- The candidates that a result stores. Under `include`, a subset can be in both tables.
-- Input:  itemsets(segment, items, count), other_candidates(segment, items, count, is_border)
-- Output: (segment, items, count, is_border, is_in_result), one row per candidate
SELECT segment, items, count, is_border, false AS is_in_result FROM other_candidates
UNION ALL
SELECT segment, items, count, false, true FROM itemsets ANTI JOIN other_candidates USING (segment, items)

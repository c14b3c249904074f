-- Steps 2 and 3: the self-join that proposes itemsets of length k + 1 (apriori-gen).
-- Two frequent k-itemsets that differ only in their last item make one candidate.
-- Input:  frequent_itemsets(itemset_id, prefix_id, last_rank, count, prefix_count): of two or more items.
--             Equal prefix_id means equal ranks before the last. An unknown count is 0
--         frequent_pairs(rank, partner_rank), $row_limit
-- Output: (prefix_id, last_rank, count): the candidate is the itemset with that id, followed by last_rank.
--         count is 0 unless it follows from the known counts
SELECT left_itemset.itemset_id AS prefix_id, right_itemset.last_rank,
       -- An item that is in every basket with the prefix changes no count.
       CASE left_itemset.prefix_count
           WHEN left_itemset.count THEN right_itemset.count
           WHEN right_itemset.count THEN left_itemset.count
           ELSE 0
       END AS count
FROM frequent_itemsets AS left_itemset
JOIN frequent_itemsets AS right_itemset
    ON right_itemset.prefix_id = left_itemset.prefix_id AND right_itemset.last_rank < left_itemset.last_rank
-- The two last items must be a frequent pair.
SEMI JOIN frequent_pairs ON rank = left_itemset.last_rank AND partner_rank = right_itemset.last_rank
LIMIT $row_limit

-- The hashes, which are checked to be unique.
-- Input:  hashed_itemsets(itemset_hash)
-- Output: (itemset_hash), one row per itemset
SELECT itemset_hash FROM hashed_itemsets

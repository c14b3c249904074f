-- Under `include`: the subsets of the requested itemsets that are not requested themselves.
-- Every such subset arises by removing the included items from some requested itemset.
-- Input:  remainders(segment, items): the requested itemsets, without their included items
-- Output: (segment, items), one row per subset
SELECT DISTINCT segment, items
FROM remainders
WHERE len(items) > 0

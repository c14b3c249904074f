-- How many itemsets of each length yield rules.
-- Input:  {{ itemsets }}(length, is_splittable)
-- Output: (length, itemset_count), one row per length
SELECT length, count(*) AS itemset_count FROM {{ itemsets }} WHERE is_splittable GROUP BY length

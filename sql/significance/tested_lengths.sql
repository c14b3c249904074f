-- The numbers of items that the tested itemsets or rules have.
-- Input:  {{ table }}(length)
-- Output: (length), distinct
SELECT DISTINCT length FROM {{ table }}

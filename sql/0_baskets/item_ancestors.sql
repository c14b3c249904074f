-- X is an ancestor of Y if it is of a higher level, and every product under Y is under X. Then each basket
-- with Y has X, so an itemset with both says nothing new. One shared product is not enough.
-- Input:  memberships(product_key, level, item)
-- Output: (item, ancestor): the pairs that no itemset contains
WITH members AS (
    SELECT product_key, level, item, count(*) OVER (PARTITION BY level, item) AS product_count
    FROM memberships
    WHERE item IS NOT NULL
)
SELECT DISTINCT lower.item, higher.item AS ancestor
FROM members AS lower
JOIN members AS higher USING (product_key)
WHERE lower.level < higher.level AND lower.item <> higher.item
GROUP BY lower.level, lower.item, higher.level, higher.item
HAVING count(*) = any_value(lower.product_count)

-- An example of items that differ only in case, for a warning.
-- Input:  known_items(value): the items
-- Output: (variants, group_count), at most one row. `group_count` is the number of such lists.
WITH variant_groups AS (
    SELECT list_sort(list(value)) AS variants FROM known_items GROUP BY fold_case(value) HAVING count(*) > 1
)
SELECT variants, count(*) OVER () AS group_count
FROM variant_groups
ORDER BY variants
LIMIT 1

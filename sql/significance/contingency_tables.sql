-- The distinct 2x2 contingency tables of the rows to test. Many rows share one, which is then tested once.
-- Input:  {{ table }}({{ joint_count }}, {{ row_total }}, {{ column_total }}, {{ total }})
-- Output: (table_id, k, x, y, n), the parameters of a hypergeometric distribution: k successes in x draws
--         from n, of which y are successes
WITH distinct_counts AS (
    SELECT DISTINCT {{ joint_count }}::DOUBLE AS k, {{ row_total }}::DOUBLE AS x,
                    {{ column_total }}::DOUBLE AS y, {{ total }}::DOUBLE AS n
    FROM {{ table }}
)
SELECT row_number() OVER () AS table_id, k, x, y, n
FROM distinct_counts

{% from "subgroups/_expressions.sql" import is_in_subgroup, is_uncovered %}
-- Counts every condition, and so every cut point, in the uncovered rows of one subgroup.
-- Input:  subgroup_rows(is_target, and the `columns` of codes); code_ranges(condition, low_code, high_code)
--         parent: the subgroup; covering: the subgroups to leave out
-- Output: (count, target_count), one row per condition, in order
WITH cells AS (
    SELECT is_target,
           {% if columns == ['item_codes'] %}
           unnest(list_distinct(item_codes)) AS code
           {% else %}
           unnest([{{ columns | join(', ') }}]) AS code
           {% endif %}
    FROM subgroup_rows
    WHERE {{ is_in_subgroup(parent) }} AND {{ is_uncovered(covering) }}
),
code_counts AS (
    SELECT code, count(*) AS count, sum(is_target::INTEGER) AS target_count FROM cells GROUP BY code
),
running_counts AS (
    SELECT code::BIGINT AS code, sum(count) OVER (ORDER BY code) AS count,
           sum(target_count) OVER (ORDER BY code) AS target_count
    FROM code_counts
)
-- The count of a range of codes is the difference between two running counts.
SELECT (coalesce(through.count, 0) - coalesce(below.count, 0))::BIGINT AS count,
       (coalesce(through.target_count, 0) - coalesce(below.target_count, 0))::BIGINT AS target_count
FROM code_ranges
ASOF LEFT JOIN running_counts AS through ON code_ranges.high_code >= through.code
ASOF LEFT JOIN running_counts AS below ON code_ranges.low_code > below.code
ORDER BY condition

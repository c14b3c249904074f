{% from "subgroups/_expressions.sql" import is_in_subgroup, is_uncovered %}
-- Counts given subgroups in one scan.
-- Input:  subgroup_rows(is_target, and columns of codes); subgroups; covering: the subgroups to leave out
-- Output: (count, target_count), one row per subgroup, in order
WITH count_lists AS (
    SELECT [
        {% for subgroup in subgroups %}
        {'count': count(*) FILTER {{ is_in_subgroup(subgroup) }},
         'target_count': count(*) FILTER (is_target AND {{ is_in_subgroup(subgroup) }})},
        {% endfor %}
    ] AS counts
    FROM subgroup_rows
    WHERE {{ is_uncovered(covering) }}
)
SELECT unnest(counts, recursive := true) FROM count_lists

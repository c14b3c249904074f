-- The measures of the listed subgroups.
-- Input:  subgroups(subgroup_index, count, target_count, new_target_count, p_adjusted)
--         $row_count, $total_target_count: all the rows, and those that meet the target
-- Output: the columns of find_subgroups after `items`, one row per subgroup, in order
SELECT count::BIGINT AS count,
       target_count::BIGINT AS target_count,
       target_count / count AS confidence,
       target_count / count / ($total_target_count / $row_count) AS lift,
       p_adjusted,
       new_target_count::BIGINT AS new_target_count,
       sum(new_target_count) OVER (ORDER BY subgroup_index) / $total_target_count AS cumulative_coverage
FROM subgroups
ORDER BY subgroup_index

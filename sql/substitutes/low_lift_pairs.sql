-- The tested pairs whose lift is at most $max_lift.
-- Input:  tested_pairs(segment, left_item, right_item, lower_count, higher_count, basket_count, count)
-- Output: the same columns, with length, expected_count and lift
SELECT *, 2 AS length, lower_count::DOUBLE * higher_count / basket_count AS expected_count,
       count::DOUBLE * basket_count / (lower_count::DOUBLE * higher_count) AS lift
FROM tested_pairs
WHERE lift <= $max_lift

-- Step 4, after a miss: moves the frequent border itemsets out of the border.
-- Input:  candidates(is_border, is_accepted)
-- Output: the candidate table, whose border is then extended
UPDATE candidates SET is_border = false WHERE is_border AND is_accepted

-- The size and the threshold of each segment in two results.
-- Input:  old_segments, new_segments(segment, basket_count, min_count), with merged ids
-- Output: (segment, basket_count, new_basket_count, min_support, new_min_support), one row per segment.
--         The columns of a result that lacks the segment are NULL
SELECT segment, old.basket_count, new.basket_count AS new_basket_count,
       old.min_count / nullif(old.basket_count, 0) AS min_support,
       new.min_count / nullif(new.basket_count, 0) AS new_min_support
FROM old_segments AS old FULL JOIN new_segments AS new USING (segment)

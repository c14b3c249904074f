-- The size and the threshold of each segment in two results.
-- Input:  old_segments, new_segments(segment, basket_count, min_count), with merged ids
-- Output: (segment, basket_count, new_basket_count, min_count, new_min_count), one row per segment.
--         The columns of a result that lacks the segment are NULL
SELECT segment, old.basket_count, new.basket_count AS new_basket_count,
       old.min_count, new.min_count AS new_min_count
FROM old_segments AS old FULL JOIN new_segments AS new USING (segment)

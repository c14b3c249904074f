-- Stored rows that turned out to be only parts of baskets, and have to be grouped again.
-- Input:  baskets; $start, $stop: a range of rows
-- Output: those rows, in order
FROM baskets
WHERE rowid >= $start AND rowid < $stop

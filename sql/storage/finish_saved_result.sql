-- Stores the checksum of a saved result.
-- Input:  the database `saved`
-- Output: none

-- The time zone in which attach_saved_result.sql compares the checksum.
SET TimeZone = 'UTC';
UPDATE saved.toivonen SET checksum = ({{ checksum_query }})

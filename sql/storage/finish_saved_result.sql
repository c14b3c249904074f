-- Stores the checksum of a saved result, and writes its file.
-- Input:  the database `saved`
-- Output: none

-- The time zone in which attach_saved_result.sql compares the checksum.
SET TimeZone = 'UTC';
UPDATE saved.toivonen SET checksum = ({{ checksum_query }});
-- DETACH alone would not report a full disk.
CHECKPOINT saved;
DETACH saved

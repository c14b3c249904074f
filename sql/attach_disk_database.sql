-- Attaches a database file for a table that is written once and deleted with the session.
-- Input:  the file's path, and the search path that includes it
-- Output: the database `on_disk`, without a log, checkpoints or compression, which would only cost time
SET fsync_mode = 'NONE';
SET checkpoint_threshold = '1000TB';
SET force_compression = 'uncompressed';
PRAGMA disable_checkpoint_on_shutdown;
ATTACH {{ path | literal }} AS on_disk (ROW_GROUP_SIZE 32768, RECOVERY_MODE no_wal_writes);
SET search_path = {{ search_path | literal }};

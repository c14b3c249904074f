-- Creates a file in the storage format that every DuckDB client since 1.0 opens.
-- The file is temporary until it is complete, so it needs no write-ahead log.
-- Input:  path
-- Output: the empty database `saved`
ATTACH {{ path | literal }} AS saved (STORAGE_VERSION 'v1.0.0', RECOVERY_MODE 'no_wal_writes')

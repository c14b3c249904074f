-- Creates the file of a saved result, in the storage format that every DuckDB client since 1.0 opens.
-- Input:  items, segments, itemsets, other_candidates; path
-- Output: the database `saved`. Its tables toivonen, hierarchy and item_values are still empty.

-- The file is temporary until it is complete, so it needs no write-ahead log.
ATTACH {{ path | literal }} AS saved (STORAGE_VERSION 'v1.0.0', RECOVERY_MODE 'no_wal_writes');

CREATE TABLE saved.toivonen (
    format INTEGER, settings VARCHAR, report VARCHAR, arrow_types BLOB, checksum VARCHAR
);

CREATE TABLE saved.items AS
SELECT item AS item_id, value AS item, label FROM items;

CREATE TABLE saved.segments AS
SELECT segment AS segment_id, * EXCLUDE (segment) RENAME (basket_count AS baskets) FROM segments;

CREATE TABLE saved.itemsets AS
SELECT itemset_index AS itemset_id, segment AS segment_id, item_list AS items, itemsets.items AS item_ids,
       count, is_output AS listed
FROM itemsets;

CREATE TABLE saved.other_candidates AS
SELECT segment AS segment_id, items AS item_ids, count, is_border FROM other_candidates;

CREATE TABLE saved.hierarchy (product INTEGER, level INTEGER, level_name VARCHAR, name VARCHAR);

CREATE TABLE saved.item_values (segment_id INTEGER, item_id INTEGER, total_value DOUBLE, mean_value DOUBLE);

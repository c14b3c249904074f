-- Creates the tables of a saved result.
-- Input:  items, segments, itemsets, other_candidates; the empty database `saved`
--         match_columns: those of customer_count and matched_values that itemsets has
-- Output: its tables, of which toivonen, hierarchy and item_values are still empty
CREATE TABLE saved.toivonen (
    format INTEGER, settings VARCHAR, report VARCHAR, arrow_types BLOB, checksum VARCHAR
);

CREATE TABLE saved.items AS
SELECT item AS item_id, value AS item, label FROM items;

CREATE TABLE saved.segments AS
SELECT segment AS segment_id, * EXCLUDE (segment) RENAME (basket_count AS baskets) FROM segments;

CREATE TABLE saved.itemsets AS
SELECT itemset_index AS itemset_id, segment AS segment_id, item_list AS items, itemsets.items AS item_ids,
       count, is_output AS listed, {{ match_columns | join(', ') }}
FROM itemsets;

CREATE TABLE saved.other_candidates AS
SELECT segment AS segment_id, items AS item_ids, count, is_border FROM other_candidates;

CREATE TABLE saved.hierarchy (product INTEGER, level INTEGER, level_name VARCHAR, name VARCHAR);

CREATE TABLE saved.item_values (segment_id INTEGER, item_id INTEGER, total_value DOUBLE, mean_value DOUBLE);

-- Creates the tables of saved baskets, apart from `baskets` itself.
-- Input:  item_rows(item, value, label), item_counts(item, count); the empty database `saved`
-- Output: its table `items`, and the empty tables toivonen_baskets and hierarchy
CREATE TABLE saved.toivonen_baskets (format INTEGER, settings VARCHAR, report VARCHAR, arrow_types BLOB);

CREATE TABLE saved.hierarchy (product INTEGER, level INTEGER, level_name VARCHAR, name VARCHAR);

CREATE TABLE saved.items AS
SELECT item_rows.item AS item_id, value AS item, label, count
FROM item_rows JOIN item_counts USING (item)
ORDER BY item_id

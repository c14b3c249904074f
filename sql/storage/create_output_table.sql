-- Creates one table of a result in the caller's database.
-- Input:  view: its rows; table: its quoted, qualified name
-- Output: that table
CREATE OR REPLACE TABLE {{ table }} AS FROM {{ view }}

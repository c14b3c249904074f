-- Converts a syntax tree back to SQL.
-- Input:  $tree, as JSON
-- Output: one value, the statement
SELECT json_deserialize_sql($tree::JSON)

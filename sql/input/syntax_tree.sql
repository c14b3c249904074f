-- Parses a statement without running it.
-- Input:  $statement
-- Output: one JSON value, with the syntax tree or the syntax error
SELECT json_serialize_sql($statement::VARCHAR)

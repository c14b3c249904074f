-- The types that the overloads of a function accept for one argument.
-- Input:  $name; $position, from 1
-- Output: (type_name), one row per type
SELECT DISTINCT coalesce(parameter_types[$position], varargs) AS type_name
FROM duckdb_functions()
WHERE function_name = $name AND function_type = 'scalar'

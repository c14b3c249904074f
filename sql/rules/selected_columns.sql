-- Some columns of the rules, in their order. DuckDB then sorts only those.
-- Input:  {{ rules }}
-- Output: one row per rule
SELECT {{ columns | join(', ') }} FROM {{ rules }}

{% from "_expressions.sql" import omit_element %}
-- The generators whose closure may be maximal. A longer frequent generator would extend the closure too.
-- Input:  generators(ranks, count, required_count): all frequent generators, with descending ranks
-- Output: the rows of generators that are a subset of no other row
WITH omitted_positions AS (
    SELECT ranks, generate_subscripts(ranks, 1) AS position FROM generators
),
subsets AS (
    SELECT {{ omit_element('ranks', 'position') }} AS ranks FROM omitted_positions
)
FROM generators ANTI JOIN subsets USING (ranks)

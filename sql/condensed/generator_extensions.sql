{% from "condensed/_expressions.sql" import extend_itemset %}
-- The one-item extensions of each generator that may reach its required count.
-- Input:  generators(generator_id, ranks, count, required_count)
--         prefixes(prefix_id, ranks, count, generator_ids), prefix_extensions(prefix_id, added_rank, count)
-- Output: (generator_id, added_rank, count, ranks): count is 0, and ranks is the extended itemset,
--         unless the count follows from those of the prefix
WITH prefixed_generators AS (
    SELECT generators.*, prefix_id, prefix_count, len(ranks) = prefix_length AS is_prefix
    FROM generators
    JOIN (
        SELECT prefix_id, count AS prefix_count, len(ranks) AS prefix_length,
               unnest(generator_ids) AS generator_id
        FROM prefixes
    ) USING (generator_id)
),
extensions AS (
    SELECT generator_id, ranks, added_rank,
           CASE
               WHEN is_prefix THEN bounds.count
               -- The added item is in every basket with the prefix.
               WHEN bounds.count = prefix_count THEN generators.count
               ELSE 0
           END AS count
    FROM prefixed_generators AS generators
    JOIN prefix_extensions AS bounds
        ON bounds.prefix_id = generators.prefix_id AND bounds.count >= required_count
    WHERE NOT list_contains(ranks, added_rank)
)
SELECT generator_id, added_rank, count, if(count = 0, {{ extend_itemset() }}, NULL) AS ranks
FROM extensions

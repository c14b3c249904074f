-- How often the recommendations contain the hidden product, or an ancestor of it.
-- Input:  baskets(basket_index, hidden_item_ids)
--         {{ recommendations }}(basket_index, rank, item)
-- Output: (hit_rank, basket_count), one row per rank of the first hit. hit_rank is NULL for the baskets
--         with recommendations but no hit. Baskets with no recommendation are not counted.
WITH hidden_items AS (
    SELECT basket_index, unnest(hidden_item_ids) AS item FROM baskets
),
first_hits AS (
    SELECT min(rank) FILTER (hidden_items.item IS NOT NULL) AS hit_rank
    FROM {{ recommendations }} LEFT JOIN hidden_items USING (basket_index, item)
    GROUP BY basket_index
)
SELECT hit_rank, count(*) AS basket_count FROM first_hits GROUP BY hit_rank

-- How often the recommendations contain the hidden product, or an ancestor of it.
-- Input:  holdout_baskets(basket_index, hidden_items)
--         best_offers(basket_index, rank, item)
-- Output: (hit_rank, basket_count), one row per rank of the first hit. hit_rank is NULL for the baskets
--         with recommendations but no hit. Baskets with no recommendation are not counted.
WITH first_hits AS (
    SELECT min(rank) FILTER (list_contains(hidden_items, item)) AS hit_rank
    FROM best_offers JOIN holdout_baskets USING (basket_index)
    GROUP BY basket_index
)
SELECT hit_rank, count(*) AS basket_count FROM first_hits GROUP BY hit_rank

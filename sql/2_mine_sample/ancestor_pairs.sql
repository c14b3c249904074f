-- The pairs that no itemset contains under a hierarchy: an item with its ancestor.
-- Input:  ancestors(item, ancestor), as item ids; item_ranks(rank, segment, item_id)
-- Output: (rank, partner_rank), one row per pair, with the higher rank first
SELECT DISTINCT greatest(child.rank, parent.rank) AS rank, least(child.rank, parent.rank) AS partner_rank
FROM ancestors
JOIN item_ranks AS child ON child.item_id = item
JOIN item_ranks AS parent ON parent.item_id = ancestor AND parent.segment = child.segment

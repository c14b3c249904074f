-- Each itemset with a hash: the XOR of the hashes of its segment and its items. The hash of a subset is
-- therefore one XOR away, and finding that subset is a join on one integer.
-- Input:  itemsets(itemset_index, segment, items, count, is_output)
-- Output: those columns, length and itemset_hash
SELECT *, len(items)::INTEGER AS length,
       xor(hash_segment(segment), list_bit_xor([hash_item(item) FOR item IN items])) AS itemset_hash
FROM itemsets

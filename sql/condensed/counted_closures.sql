{% from "_expressions.sql" import hash_itemset, omit_element %}
{% from "condensed/_expressions.sql" import get_bit, get_word_index %}
-- The part of each closure that the search counted: an item is in all the baskets of a generator if the two
-- together have the generator's count. This completes the closures of single items.
-- Input:  {{ generators }}(itemset_index, items, count, length, itemset_hash): the items are ranks
--         non_generators(segment, items, count): frequent itemsets
-- Output: (generator_id, length, word_index, bits), sparse bitmaps of ranks
WITH members AS (
    SELECT items, count, {{ hash_itemset('segment', 'items') }} AS itemset_hash, unnest(items) AS rank
    FROM non_generators
),
closure_items AS (
    SELECT itemset_index, length, rank
    FROM members JOIN {{ generators }} AS generator
        ON generator.itemset_hash = xor(members.itemset_hash, hash_item(rank))
        AND generator.count = members.count
    -- A subset need not be a generator, so its hash was not checked to be unique.
    WHERE generator.items = {{ omit_element('members.items', 'rank') }}
    UNION ALL
    SELECT itemset_index, length, items[1] FROM {{ generators }} WHERE length = 1
)
SELECT itemset_index AS generator_id, length, {{ get_word_index('rank') }} AS word_index,
       bit_or({{ get_bit('rank') }}) AS bits
FROM closure_items
GROUP BY ALL

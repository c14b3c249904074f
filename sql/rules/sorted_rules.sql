-- The rules of each segment, best first. With `top`, only the best of each segment, or of each antecedent,
-- consequent or itemset in it.
-- Input:  {{ rules }}(segment, antecedent, consequent, ...), with the columns that it is sorted by
--         {{ itemsets }}(itemset_index, itemset_hash)
-- Output: those rows of {{ rules }}, sorted
{% if top_per == 'itemset' %}
WITH hashes AS (
    SELECT itemset_index, itemset_hash FROM {{ itemsets }}
)
SELECT rule.*
FROM {{ rules }} AS rule
JOIN hashes AS antecedents ON antecedents.itemset_index = antecedent
JOIN hashes AS consequents ON consequents.itemset_index = consequent
{% set partition = 'segment, xor(antecedents.itemset_hash, consequents.itemset_hash)' %}
{% else %}
FROM {{ rules }}
{% set partition = top_per or 'segment' %}
{% endif %}
WINDOW ranking AS (PARTITION BY {{ partition }} ORDER BY {{ sort_keys | join(', ') }})
{{ 'QUALIFY row_number() OVER ranking <= ' ~ top if top }}
ORDER BY {{ 'segment, ' if has_segments }}{{ sort_keys | join(', ') }}

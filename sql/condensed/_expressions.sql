-- An expression that the files of this directory share.
-- Input:  the columns ranks, which descend, and added_rank
-- Output: the extended itemset, with its highest rank first, as the counter requires
{% macro extend_itemset() -%}
if(added_rank > ranks[1], list_prepend(added_rank, ranks), list_append(ranks, added_rank))
{%- endmacro %}

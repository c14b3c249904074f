-- An expression that the files of this directory share.
-- Input:  the columns items, which are descending ranks, and added_item
-- Output: the extended itemset, with its highest rank first, as the counter requires
{% macro extend_itemset() -%}
if(added_item > items[1], list_prepend(added_item, items), list_append(items, added_item))
{%- endmacro %}

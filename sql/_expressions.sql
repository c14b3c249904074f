{# Expressions that several statements share. initialize_session.sql also defines them as DuckDB macros.
   Input:  SQL expressions
   Output: one SQL expression per macro #}

{# Text as it is compared: no-break spaces as spaces, trimmed, in NFC, and NULL if blank. The padding is
   Unicode white space, the zero-width space and the byte order mark. nfc_normalize would stop at a NUL. #}
{% macro normalize_text(text) -%}
{% set padding %}[\s\v\pZ\x85\x{200b}\x{feff}]+{% endset %}
{% set spaced %}replace(replace({{ text }}, chr(160), ' '), chr(8239), ' '){% endset %}
{% set trimmed %}regexp_replace({{ spaced }}, '^{{ padding }}|{{ padding }}$', '', 'g'){% endset %}
nullif(if(contains({{ text }}, chr(0)), {{ trimmed }}, nfc_normalize({{ trimmed }})), '')
{%- endmacro %}

{# Case folding. lower() leaves the letters that have two lower-case forms: sharp s, final sigma and micro. #}
{% macro fold_case(text) -%}
replace(replace(replace(lower({{ text }}), chr(223), 'ss'), chr(962), chr(963)), chr(181), chr(956))
{%- endmacro %}

{# The text by which items are matched. #}
{% macro match_key(text, ignore_case) -%} {{ fold_case(text) if ignore_case else text }} {%- endmacro %}

{# A decimal number without trailing zeros, so that 7.0 equals 7. Other text is unchanged. #}
{% macro trim_zeros(text) -%}
regexp_replace({{ text }}, '^(-?\d+)(?:\.0+|(\.\d*[1-9])0+)$', '\1\2')
{%- endmacro %}

{# A list of distinct elements, without one of them. #}
{% macro omit_element(list, element) -%}
[member FOR member IN {{ list }} IF member <> {{ element }}]
{%- endmacro %}

{# An itemset's hash is the XOR of the hashes of its segment and its items. A subset's hash is then one XOR
   away, and finding the subset is a join on one integer. The hashes are checked to be unique. #}
{% macro hash_item(item) -%} hash(hash({{ item }}) | 1::UBIGINT) {%- endmacro %}
{% macro hash_segment(segment) -%} hash(-1 - {{ segment }}::BIGINT) {%- endmacro %}
{% macro hash_itemset(segment, items) -%}
xor({{ hash_segment(segment) }}, list_bit_xor([{{ hash_item('member') }} FOR member IN {{ items }}]))
{%- endmacro %}

-- A set of ranks is stored as a sparse bitmap: a row (word_index, bits) for each 64 ranks that have a member.
-- Input:  an expression for a rank
-- Output: one expression per macro
{% macro get_word_index(rank) -%} ({{ rank }} >> 6) {%- endmacro %}
{% macro get_bit(rank) -%} (1::UBIGINT << ({{ rank }} & 63)::UBIGINT) {%- endmacro %}

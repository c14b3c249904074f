{% from "_expressions.sql" import normalize_text %}
{% from "input/_expressions.sql" import parse_list_literal %}
{% from "verification_sql/_expressions.sql" import item_key, text_list, to_text, type_kind %}
{# The baskets of saved baskets, or of a source in the long, list or categorical layout.
   Input:  those of _source_rows.sql, the SQL `condition` of `where`, and the `column_sql` of each name
   Output: the CTEs up to source_baskets(segment, basket, item), as text. Each basket also has a NULL item.
           With `by`, source_types(kinds) has the kind of type of each of its columns #}
{% macro normalize_cell(text) -%}
{% if options.null_values -%}
if(trim({{ text }}) IN {{ text_list(options.null_values) }}, NULL, {{ normalize_text(text) }})
{%- else -%}
{{ normalize_text(text) }}
{%- endif %}
{%- endmacro %}
{% macro key_list(names) -%}
[{% for name in names %}{{ to_text(column_sql[name], column_sql[name]) }}, {% endfor %}]::VARCHAR[]
{%- endmacro %}
{% set is_saved = format == 'baskets' %}
{% set has_named_cells = options.layout and not is_saved %}
{% set cell = column_sql[options.item or options.items] if options.item or options.items %}
{% include "verification_sql/_source_rows.sql" %},
{% if options.by %}
source_types AS (
    SELECT [
{% for name in options.by %}
        {{ type_kind('any_value(' ~ column_sql[name] ~ ')') }},
{% endfor %}
    ] AS kinds
    FROM (FROM source_rows LIMIT 0)
),
{% endif %}
keyed_rows AS (
    SELECT {{ key_list(options.by) }} AS _segment,
           {{ key_list(options.basket) if options.basket else '[row_number() OVER ()::VARCHAR]' }} AS _basket,
{% if cell %}
           {{ cell }} AS cell
{% elif options.columns %}
           COLUMNS({{ text_list(options.columns) }})
{% else %}
           COLUMNS(lambda name: lower(name) NOT IN {{ text_list(key_columns | map('lower')) }}
                                AND NOT regexp_full_match(name, {{ index_name_pattern | literal }}))
{% endif %}
    FROM source_rows
{% if condition %}
    WHERE {{ condition }}
{% endif %}
),
-- Keys and cells are compared without surrounding white space, and are NULL if blank.
basket_cells AS (
    SELECT [{{ normalize_cell('text') }} FOR text IN _segment] AS segment,
           [{{ normalize_cell('text') }} FOR text IN _basket] AS basket,
{% if is_saved %}
           unnest(cell || [NULL]) AS item_id
{% elif has_named_cells %}
{% set columns = 'COLUMNS(* EXCLUDE (_segment, _basket))' %}
           unnest([UNPACK(alias({{ columns }}))]) AS column_name,
           unnest([UNPACK({{ to_text(columns, columns, 'FLOAT|DOUBLE') }})] || [NULL]) AS cell
{% elif options.item %}
           unnest([{{ to_text('cell', 'cell') }}, NULL]) AS cell
{% else %}
           unnest(CASE WHEN typeof(cell) LIKE '%]'
                THEN [{{ to_text('element', 'cell') }} FOR element IN TRY_CAST(cell AS VARCHAR[])]
{% if options.item_separator %}
                ELSE [{{ to_text('cell', 'cell') }}]
           END.list_transform(lambda text: split(text, {{ options.item_separator | literal }})).flatten()
{% else %}
                ELSE {{ parse_list_literal('cell::VARCHAR') }} END
{% endif %}
           .list_append(NULL)) AS cell
{% endif %}
    FROM keyed_rows
),
basket_names AS (
{% if is_saved %}
    SELECT segment, basket, {{ to_text('item', 'item') }} AS item_name
    FROM basket_cells LEFT JOIN read_duckdb({{ text_list(paths) }}, table_name = 'items') USING (item_id)
{% else %}
    SELECT segment, basket, {{ "column_name || '=' || " if has_named_cells }}{{ normalize_cell('cell') }}
        AS item_name
    FROM basket_cells
    WHERE list_count(basket) = len(basket)  -- A row without a basket id is in no basket.
{% endif %}
),
source_baskets AS MATERIALIZED (
    FROM (
        SELECT DISTINCT segment, basket, {{ item_key(
            normalize_text('item_name') if has_named_cells else 'item_name',
            options.ignore_case, is_categorical
        ) }} AS item
        FROM basket_names
    )
{% if options.max_basket_length %}
    QUALIFY count(item) OVER (PARTITION BY segment, basket) <= {{ options.max_basket_length }}
{% endif %}
)

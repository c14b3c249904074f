{% from "_expressions.sql" import fold_case, hash_item, hash_segment, normalize_text, trim_zeros %}
-- Prepares the private database, and defines the functions that the other files call.
-- Input:  none
-- Output: the default database `private`, with its macros

-- One thread scans a whole row group. Small row groups let threads share a small but expensive table.
ATTACH ':memory:' AS private (ROW_GROUP_SIZE 8192);
USE private;

CREATE MACRO normalize_text(text) AS {{ normalize_text('text') }};
CREATE MACRO fold_case(text) AS {{ fold_case('text') }};
CREATE MACRO match_key(text, ignore_case) AS if(ignore_case, fold_case(text), text);
CREATE MACRO trim_zeros(text) AS {{ trim_zeros('text') }};
CREATE MACRO trim_midnight(text) AS regexp_replace(replace(text, 'T', ' '), ' 00:00:00$', '');
CREATE MACRO hash_item(item) AS {{ hash_item('item') }};
CREATE MACRO hash_segment(segment) AS {{ hash_segment('segment') }};

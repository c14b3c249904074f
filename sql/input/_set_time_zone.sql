{# Replaces the two settings that DuckDB takes from the machine, on one connection.
   Input:  time_zone
   Output: two statements #}
SET SESSION TimeZone = {{ time_zone | literal }};
SET SESSION Calendar = 'gregorian';

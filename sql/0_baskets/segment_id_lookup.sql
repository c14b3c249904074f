-- The segment of each key. Keys match as text, the only type of a text file, and NULL matches NULL.
-- If either side has the type, 7 matches 7.0, true matches TRUE, and a date matches its midnight.
-- Input:  known_segments(segment, by_0...), lookup_keys(lookup_index, by_0...)
-- Output: (segment), one row per key, in order. It is NULL for an unknown key.
SELECT min(segment) AS segment
FROM lookup_keys
LEFT JOIN known_segments ON true
{% for column, key_function in key_functions | items %}
    AND {{ key_function }}(lookup_keys.{{ column }}::VARCHAR)
        IS NOT DISTINCT FROM {{ key_function }}(known_segments.{{ column }}::VARCHAR)
{% endfor %}
GROUP BY lookup_index
ORDER BY lookup_index

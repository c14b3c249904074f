-- The rules of each segment, best first. With `top`, only the best of each segment, or of each side in it.
-- Input:  {{ rules }}(segment, antecedent, consequent, ...), with the columns that it is sorted by
-- Output: those rows of {{ rules }}, sorted
FROM {{ rules }}
WINDOW ranking AS (PARTITION BY {{ top_per or 'segment' }} ORDER BY {{ sort_keys | join(', ') }})
{{ 'QUALIFY row_number() OVER ranking <= ' ~ top if top }}
ORDER BY {{ 'segment, ' if has_segments }}{{ sort_keys | join(', ') }}

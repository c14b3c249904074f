-- The table that best_generalizations.sql fills, one antecedent length at a time.
-- Input:  none
-- Output: the empty table best_generalizations
CREATE OR REPLACE TABLE best_generalizations (
    antecedent INTEGER,
    consequent INTEGER,
    antecedent_length INTEGER,
    -- The most confident rule with this consequent and a proper, non-empty subset of this antecedent.
    best_confidence DOUBLE,
    best_antecedent_count BIGINT,
    -- The same, among the rules that the options select.
    best_selected_confidence DOUBLE
)

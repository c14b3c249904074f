-- Inserts the one row that marks a file as a saved result, or as saved baskets.
-- Input:  $format, $settings, $report, $arrow_types
-- Output: that row of the given table
INSERT INTO saved.{{ table }} (format, settings, report, arrow_types)
VALUES ($format, $settings, $report, $arrow_types)

-- Inserts the one row that marks a file as a saved result.
-- Input:  $format, $settings, $report, $arrow_types
-- Output: saved.toivonen, without its checksum
INSERT INTO saved.toivonen (format, settings, report, arrow_types)
VALUES ($format, $settings, $report, $arrow_types)

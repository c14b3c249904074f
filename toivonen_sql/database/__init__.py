"""The private DuckDB session, its SQL templates, and the Arrow utilities that feed it."""

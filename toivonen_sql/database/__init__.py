"""The private DuckDB session, its SQL templates and its temporary files."""

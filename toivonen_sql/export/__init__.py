"""Writes results to files, database tables and text.

The names below are the public interface for a program that, like the command, checks its destinations
before it mines.
"""

from toivonen_sql.export.basket_file import is_saved_baskets
from toivonen_sql.export.destination import InputFiles, collect_input_files, validate_destination
from toivonen_sql.export.file_export import FORMATS, resolve_format, write_table, write_text
from toivonen_sql.export.formatting import SHOWN_ROWS, show_table
from toivonen_sql.export.serialization import is_saved_result
from toivonen_sql.export.table_export import RESULT_TABLE_SUFFIXES, resolve_table_names, write_tables

__all__ = [
    "FORMATS",
    "RESULT_TABLE_SUFFIXES",
    "SHOWN_ROWS",
    "InputFiles",
    "collect_input_files",
    "is_saved_baskets",
    "is_saved_result",
    "resolve_format",
    "resolve_table_names",
    "show_table",
    "validate_destination",
    "write_table",
    "write_tables",
    "write_text",
]

"""Writes tables and text to files."""

import os
from pathlib import Path

lazy import pyarrow as pa

from toivonen_sql.database.session import open_session
from toivonen_sql.errors import OptionError
from toivonen_sql.export.destination import Destination, InputFiles, write_atomically
from toivonen_sql.export.exact_values import widen_floats
from toivonen_sql.export.formatting import Labels, validate_table
from toivonen_sql.export.workbook import validate_sheet_size, write_workbook
from toivonen_sql.export.workbook_layout import disambiguate_labels
from toivonen_sql.options import ResourceOptions, validate_boolean, validate_choice
from toivonen_sql.utilities.arrow_arrays import is_list, is_text

# Each is also its file extension.
FORMATS = ("csv", "tsv", "json", "jsonl", "parquet", "xlsx")


def resolve_format(destination: Destination, file_format: str | None) -> str:
    """Return `file_format` or, if it is None, the format that the extension of `destination` selects."""
    validate_choice("format", file_format, FORMATS)
    is_path = isinstance(destination, str | os.PathLike)
    file_format = file_format or (Path(str(destination)).suffix[1:].lower() if is_path else "")
    if file_format not in FORMATS:
        extensions = ", ".join(f".{name}" for name in FORMATS)
        raise OptionError(
            f"Without `format`, the file name must end in one of {extensions}, got {str(destination)!r}.",
            "format",
        )
    return file_format


def write_table(
    table: pa.Table,
    destination: Destination,
    inputs: InputFiles,
    *,
    file_format: str | None = None,
    flatten: bool = False,
    escape_formulas: bool = True,
    replace: bool = False,
    resources: ResourceOptions | None = None,
    labels: Labels = frozendict(),
) -> None:
    validate_table(table)
    validate_boolean("escape_formulas", escape_formulas)
    file_format = resolve_format(destination, file_format)
    if file_format == "xlsx":
        validate_sheet_size(table)
        table = disambiguate_labels(table, labels)
    if file_format != "parquet":
        table = pa.Table.from_arrays(
            [*map(widen_floats, table.columns)], table.column_names, metadata=table.schema.metadata
        )
    arguments = {
        # Positional names allow duplicates, and names that differ only in case.
        "batch": table.rename_columns([f"column_{index}" for index in range(table.num_columns)]),
        "columns": [(field.name, _classify_type(field.type)) for field in table.schema],
        "format": file_format,
        "flatten": flatten or file_format == "xlsx",
        "escape_formulas": escape_formulas,
    }
    with open_session(resources) as session, write_atomically(destination, inputs, replace=replace) as path:
        if file_format == "xlsx":
            write_workbook(session.fetch_table("storage/export_rows", **arguments), table.schema, path)
        else:
            session.execute_template("storage/copy_to_file", path=str(path), **arguments)


def write_text(text: str, destination: Destination, inputs: InputFiles, *, replace: bool = False) -> None:
    with write_atomically(destination, inputs, replace=replace) as path:
        path.write_text(text, encoding="utf-8")


def _classify_type(data_type: pa.DataType) -> str:
    if is_list(data_type):
        return "list"
    if pa.types.is_dictionary(data_type):
        return _classify_type(data_type.value_type)
    if is_text(data_type):
        return "text"
    if pa.types.is_temporal(data_type):
        return "temporal"
    return "float" if pa.types.is_floating(data_type) else "other"

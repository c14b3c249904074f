"""Writes a table as an Excel workbook, with a frozen header, filters and number formats."""

import datetime
import math
from decimal import Decimal
from pathlib import Path
from typing import Any

lazy import pyarrow as pa

from toivonen_sql.errors import OutputError, import_optional_module
from toivonen_sql.export.destination import WORKBOOK_AUTHOR
from toivonen_sql.export.formatting import is_count, is_money, is_percentage

# Excel's limits. The header takes one row.
_MAX_ROWS = 1_048_575
_MAX_COLUMNS = 16_384
_MAX_CELL_CHARACTERS = 32_767
_MAX_EXACT_INTEGER = 10**15 - 1
_MIN_YEAR = 1900

_MAX_COLUMN_WIDTH = 50
_FILTER_BUTTON_WIDTH = 4
_WIDTH_SAMPLE_ROWS = 1000
_ROWS_PER_BATCH = 10_000


def validate_sheet_size(table: pa.Table) -> None:
    if len(table) > _MAX_ROWS or table.num_columns > _MAX_COLUMNS:
        raise OutputError(
            f"A worksheet has room for {_MAX_ROWS:,} rows and {_MAX_COLUMNS:,} columns, got {len(table):,} "
            f"and {table.num_columns:,}. Select fewer rows, for example with `top`, or write CSV or Parquet.",
            "top",
        )


def write_workbook(table: pa.Table, path: Path) -> None:
    """Write `table`, which has no list columns, to the first sheet from cell A1."""
    xlsxwriter = import_optional_module("xlsxwriter", extra="excel")
    workbook = xlsxwriter.Workbook(path, {"constant_memory": True, "tmpdir": path.parent, "use_zip64": True})
    workbook.set_properties({"author": WORKBOOK_AUTHOR})
    sheet = workbook.add_worksheet()
    header_format = workbook.add_format({"bold": True, "bottom": 1})
    cell_formats = [
        workbook.add_format({"num_format": _choose_number_format(field)}) for field in table.schema
    ]
    for column_index, field in enumerate(table.schema):
        sheet.set_column(column_index, column_index, _compute_width(field, table.column(column_index)))
        _write_text(sheet, 0, column_index, field.name, header_format)
    sheet.freeze_panes(1, 0)
    sheet.autofilter(0, 0, len(table), table.num_columns - 1)

    batches = table.to_batches(_ROWS_PER_BATCH)
    rows = (*zip(*(column.to_pylist() for column in batch.columns), strict=True) for batch in batches)
    for row_index, row in enumerate(rows, 1):
        for column_index, value in enumerate(row):
            if value is not None:
                _write_cell(sheet, row_index, column_index, value, cell_formats[column_index])
    try:
        workbook.close()
    except xlsxwriter.exceptions.FileCreateError as error:
        raise error.args[0] from None


def _write_cell(sheet: Any, row_index: int, column_index: int, value: object, cell_format: Any) -> None:
    """Write `value` in its own type if Excel keeps it exactly, and otherwise as text."""
    match value:
        case bool():
            sheet.write_boolean(row_index, column_index, value)
        case float() if math.isfinite(value):
            sheet.write_number(row_index, column_index, value, cell_format)
        case int() | Decimal() if -_MAX_EXACT_INTEGER <= value <= _MAX_EXACT_INTEGER:
            sheet.write_number(row_index, column_index, value, cell_format)
        case datetime.date() if value.year >= _MIN_YEAR and not getattr(value, "tzinfo", None):
            sheet.write_datetime(row_index, column_index, value, cell_format)
        case _:
            _write_text(sheet, row_index, column_index, str(value), cell_format)


def _write_text(sheet: Any, row_index: int, column_index: int, text: str, cell_format: Any) -> None:
    if len(text) > _MAX_CELL_CHARACTERS:
        raise OutputError(
            f"A worksheet cell has room for {_MAX_CELL_CHARACTERS:,} characters, got {len(text):,} in row "
            f"{row_index + 1:,}. Write CSV or Parquet."
        )
    if text.startswith("<r>") and text.endswith("</r>"):
        # write_string takes such text for rich-text markup. In fragments it is escaped.
        sheet.write_rich_string(row_index, column_index, text[0], text[1:-1], text[-1], cell_format)
    else:
        sheet.write_string(row_index, column_index, text, cell_format)


def _choose_number_format(field: pa.Field) -> str:
    if pa.types.is_integer(field.type):
        return "#,##0" if is_count(field.name) else "0"
    if pa.types.is_date(field.type):
        return "yyyy-mm-dd"
    if pa.types.is_timestamp(field.type):
        return "yyyy-mm-dd hh:mm:ss"
    if not pa.types.is_floating(field.type):
        return "@" if pa.types.is_string(field.type) else "General"
    if field.name.endswith(("p_value", "p_adjusted")):
        return "0.00E+00"
    if is_percentage(field.name):
        return "0.000%" if "support" in field.name else "0.0%"
    return "#,##0.00" if is_money(field.name) else "General" if field.name == "leverage" else "#,##0.000"


def _compute_width(field: pa.Field, column: pa.ChunkedArray) -> int:
    values = column[:_WIDTH_SAMPLE_ROWS].to_pylist()
    lengths = [len(f"{value:,.3f}" if isinstance(value, float) else str(value)) for value in values]
    return min(_MAX_COLUMN_WIDTH, max([len(field.name), *lengths]) + _FILTER_BUTTON_WIDTH)

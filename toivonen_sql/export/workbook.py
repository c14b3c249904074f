"""Writes a table as an Excel workbook, with a frozen header, filters and number formats."""

import datetime
import functools
import math
import re
from decimal import Decimal
from pathlib import Path
from typing import Any

lazy import pyarrow as pa

from toivonen_sql.errors import OutputError, import_optional_module
from toivonen_sql.export.column_roles import Role, list_roles
from toivonen_sql.export.workbook_layout import group_rows, order_columns

# Excel's limits. The header takes one row.
_MAX_ROWS = 1_048_575
_MAX_COLUMNS = 16_384
_MAX_CELL_CHARACTERS = 32_767
_MAX_DIGITS = 15
# Spreadsheet programs disagree on earlier dates, because Excel takes 1900 for a leap year.
_MIN_DATE = "1900-03-01"
# A cell has no time zone, and a resolution of one millisecond.
_CELL_DATE = re.compile(r"\d{4}-\d\d-\d\d(?P<time> \d\d:\d\d:\d\d(?P<fraction>\.\d{1,3})?)?")

_MAX_COLUMN_WIDTH = 50
_FILTER_BUTTON_WIDTH = 4
_WIDTH_SAMPLE_ROWS = 1000
_ROWS_PER_BATCH = 10_000


class _ExactFloat(float):
    """xlsxwriter formats a number with 16 digits, and a double may need 17."""

    def __format__(self, format_spec: str) -> str:
        return repr(self).upper()


def validate_sheet_size(table: pa.Table) -> None:
    if len(table) > _MAX_ROWS or table.num_columns > _MAX_COLUMNS:
        raise OutputError(
            f"A worksheet has at most {_MAX_ROWS:,} rows and {_MAX_COLUMNS:,} columns, got {len(table):,} "
            f"and {table.num_columns:,}. Select fewer rows, for example with `top`, or write CSV or Parquet.",
            "top",
        )


def write_workbook(table: pa.Table, schema: pa.Schema, path: Path) -> None:
    """Write `table` to the first sheet from cell A1.

    Its lists and temporal values are text. `schema` has the original name and type of each column.
    """
    xlsxwriter = import_optional_module("xlsxwriter", extra="excel")
    workbook = xlsxwriter.Workbook(path, {"constant_memory": True, "tmpdir": path.parent, "use_zip64": True})
    sheet = workbook.add_worksheet()
    header_format = workbook.add_format({"bold": True, "bottom": 1})
    get_format = functools.cache(lambda number_format: workbook.add_format({"num_format": number_format}))
    visible_indexes, collapsed_indexes = order_columns(schema)
    indexes, roles = visible_indexes + collapsed_indexes, list_roles(schema.names)
    table, fields = group_rows(table, schema).select(indexes), list(map(schema.field, indexes))
    number_formats = [_choose_number_format(schema.field(index), roles[index]) for index in indexes]
    is_temporal = [pa.types.is_temporal(field.type) for field in fields]
    for column_index, field in enumerate(fields):
        outline = {"level": 1, "hidden": True} if column_index >= len(visible_indexes) else {}
        width = _compute_width(field, table.column(column_index))
        sheet.set_column(column_index, column_index, width, None, outline)
        _write_text(sheet, 0, column_index, field.name, header_format)
    if collapsed_indexes:
        # The column after a group has the button that expands it.
        sheet.set_column(len(fields), len(fields), None, None, {"collapsed": True})
    sheet.freeze_panes(1, 0)
    sheet.autofilter(0, 0, len(table), table.num_columns - 1)

    def write_cell(row_index: int, column_index: int, value: object) -> None:
        """Write `value` in its own type if Excel keeps it exactly, and otherwise as text."""
        cell_format = get_format(number_formats[column_index])
        match value:
            case bool():
                sheet.write_boolean(row_index, column_index, value)
            case float() if math.isfinite(value):
                sheet.write_number(row_index, column_index, _ExactFloat(value), cell_format)
            case int() | Decimal() if _is_exact_in_cell(value):
                sheet.write_number(row_index, column_index, value, cell_format)
            case str() if is_temporal[column_index] and (date_format := _choose_date_format(value)):
                timestamp = datetime.datetime.fromisoformat(value)
                sheet.write_datetime(row_index, column_index, timestamp, get_format(date_format))
            case _:
                text = f"{value:f}" if isinstance(value, Decimal) else str(value)
                _write_text(sheet, row_index, column_index, text, get_format("@"))

    batches = table.to_batches(_ROWS_PER_BATCH)
    rows = (*zip(*(column.to_pylist() for column in batch.columns), strict=True) for batch in batches)
    for row_index, row in enumerate(rows, 1):
        for column_index, value in enumerate(row):
            if value is not None:
                write_cell(row_index, column_index, value)
    try:
        workbook.close()
    except xlsxwriter.exceptions.FileCreateError as error:
        raise error.args[0] from None


def _is_exact_in_cell(number: int | Decimal) -> bool:
    is_in_range = -(10**_MAX_DIGITS) < number < 10**_MAX_DIGITS
    return is_in_range and (isinstance(number, int) or Decimal(f"{number:.{_MAX_DIGITS}g}") == number)


def _choose_date_format(text: str) -> str | None:
    """Return the number format that shows all of the temporal value `text`, if a cell keeps it exactly."""
    if text < _MIN_DATE or not (match := _CELL_DATE.fullmatch(text)):
        return None
    if match["fraction"]:
        return "yyyy-mm-dd hh:mm:ss.000"
    return "yyyy-mm-dd hh:mm:ss" if match["time"] else "yyyy-mm-dd"


def _write_text(sheet: Any, row_index: int, column_index: int, text: str, cell_format: Any) -> None:
    if len(text) > _MAX_CELL_CHARACTERS:
        raise OutputError(
            f"A worksheet cell has at most {_MAX_CELL_CHARACTERS:,} characters, got {len(text):,} in row "
            f"{row_index + 1:,}. Write CSV or Parquet."
        )
    if text.startswith("<r>") and text.endswith("</r>"):
        # write_string takes such text for rich-text markup. In fragments it is escaped.
        sheet.write_rich_string(row_index, column_index, text[0], text[1:-1], text[-1], cell_format)
    else:
        sheet.write_string(row_index, column_index, text, cell_format)


def _choose_number_format(field: pa.Field, role: Role) -> str:
    if pa.types.is_integer(field.type):
        return "#,##0" if role == "count" else "0"
    if pa.types.is_decimal(field.type):
        # Excel's number formats have at most 30 decimals.
        return f"{0:.{min(max(field.type.scale, 0), 30)}f}"
    if role == "key" or field.name == "leverage":
        return "General"
    if role == "percentage":
        return "0.000%" if "support" in field.name else "0.0%"
    return {"p_value": "0.00E+00", "money": "#,##0.00"}.get(role, "#,##0.000")


def _compute_width(field: pa.Field, column: pa.ChunkedArray) -> int:
    values = column[:_WIDTH_SAMPLE_ROWS].to_pylist()
    lengths = [len(f"{value:,.3f}" if isinstance(value, float) else str(value)) for value in values]
    return min(_MAX_COLUMN_WIDTH, max([len(field.name), *lengths]) + _FILTER_BUTTON_WIDTH)

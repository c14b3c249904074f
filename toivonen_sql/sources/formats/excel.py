"""Reads one sheet of a workbook, as the CSV file that would be saved from it."""

import datetime
import re
from collections.abc import Iterator
from dataclasses import dataclass, replace
from functools import lru_cache, partial
from itertools import count
from typing import Any
lazy import csv
lazy import zipfile
lazy from xml.etree import ElementTree

from toivonen_sql.database.session import Session
from toivonen_sql.errors import InputError, format_values, import_optional_module, summarize_error
from toivonen_sql.sources.files.input_file import InputFile
from toivonen_sql.sources.input_options import InputOptions
from toivonen_sql.sources.table_reader import Batches, ScanRequest, TableReader, normalize_column_name
from toivonen_sql.sources.text.header_inference import count_named_columns
from toivonen_sql.sources.text.text_reader import open_text_file

_HEADER_SEARCH_ROWS = 30
_MAX_EXACT_INTEGER = 2**53
_UNEVALUATED_FORMULA = re.compile(
    rb'<c r="([A-Z]+)(\d+)"(?![^>]*t="str")[^>]*><f[^>]*(?:/>|>[^<]*</f>)(?:<v ?/>|<v></v>)?</c>'
)
_ODS_ROW_SPAN = re.compile(rb'number-rows-spanned="(?!1")')

type SheetRows = list[list[Any]]


@dataclass(frozen=True)
class _InvalidCell:
    """A cell that has no usable value. It is an error only in a column that is read."""

    text: str
    description: str

    def __str__(self) -> str:
        return self.text


def open_workbook(session: Session, file: InputFile, options: InputOptions) -> TableReader:
    sheet_name, rows, has_other_sheets = _read_sheet(file, options)
    # Skipped rows become blank lines, so that `skip_rows` counts rows even if a title has line breaks.
    for row in rows[: options.skip_rows or 0]:
        row.clear()
    format_cell = lru_cache(maxsize=1 << 16, typed=True)(
        partial(_format_cell, options.decimal_separator or ".")
    )
    rows = [list(map(format_cell, row)) for row in rows]
    path = session.create_temporary_path(".csv")
    with path.open("w", encoding="utf-8", newline="") as stream:
        # A blank row of one cell must not be written as a quoted empty cell.
        csv.writer(stream).writerows(row if row != [""] else [] for row in rows)
    reader = open_text_file(session, InputFile(path, file.name), replace(options, separator=","))
    inferred_options: Any = reader.inferred_options
    del inferred_options["separator"]
    if has_other_sheets:
        inferred_options["sheet"] = sheet_name

    def scan_batches(request: ScanRequest) -> Batches:
        names = inferred_options.get("column_names")
        requested = set(request.columns)
        first_index = min(inferred_options["skip_rows"] + inferred_options["header"], len(rows))
        for row_index, row in enumerate(rows[first_index:], first_index):
            for column_index, cell in enumerate(row if _InvalidCell in map(type, row) else ()):
                is_read = not names or (names[column_index:][:1] and names[column_index] in requested)
                if isinstance(cell, _InvalidCell) and is_read and cell.text not in options.null_values:
                    raise InputError(
                        f"{file.name}, row {row_index + 1}, column {column_index + 1} has {cell.description}",
                        "null_values",
                    )
        return reader.scan(request)

    return replace(reader, scan=scan_batches)


def _read_sheet(file: InputFile, options: InputOptions) -> tuple[str, SheetRows, bool]:
    """Read the `sheet`, or else the only visible one with the named columns."""
    calamine = import_optional_module("python_calamine", extra="excel")
    try:
        with file.open_binary() as stream, calamine.CalamineWorkbook.from_filelike(stream) as workbook:
            all_names = workbook.sheet_names
            names = [
                sheet.name
                for sheet in workbook.sheets_metadata
                if sheet.typ == calamine.SheetTypeEnum.WorkSheet
                and (
                    normalize_column_name(sheet.name) == normalize_column_name(options.sheet)
                    if options.sheet
                    else sheet.visible == calamine.SheetVisibleEnum.Visible
                )
            ]
            sheets = {name: rows for name in names if (rows := _read_cells(calamine, workbook, name, file))}
    except (calamine.CalamineError, OverflowError, ValueError) as error:
        raise InputError(
            f"{file.name} is not a readable workbook ({summarize_error(error)}). Save it again."
        ) from error
    if not sheets:
        problem = f"no sheet {options.sheet!r} with rows" if options.sheet else "no visible sheet with rows"
        raise InputError(
            f"{file.name} has {problem}. The choices for `sheet` are {format_values(all_names)}.", "sheet"
        )
    # An expression is in no header, so a sheet need not have every name.
    name_counts = {
        name: max(count_named_columns(list(map(str, row)), options) for row in rows[:_HEADER_SEARCH_ROWS])
        for name, rows in sheets.items()
    }
    names = [name for name, count in name_counts.items() if count == max(name_counts.values())]
    if len(names) > 1:
        raise InputError(
            f"{file.name} has the sheets {format_values(names)}. Select one with `sheet`.", "sheet"
        )
    _mark_unevaluated_formulas(file, names[0], sheets[names[0]])
    return names[0], sheets[names[0]], len(sheets) > 1


def _read_cells(calamine: Any, workbook: Any, name: str, file: InputFile) -> SheetRows:
    """A cell that is merged over several rows, such as an order's id beside its lines, belongs to each."""
    try:
        sheet = workbook.get_sheet_by_name(name, load_merged_cells=True)
        merged_ranges = sheet.merged_cell_ranges
    except calamine.MergedCellsNotSupported:
        sheet = workbook.get_sheet_by_name(name, load_merged_cells=False)
        merged_ranges = list(_find_ods_row_spans(file, name))
    rows: SheetRows = sheet.to_python(skip_empty_area=False, preserve_errors=True)
    for row in rows:
        if calamine.CellError in map(type, row):
            row[:] = [
                _convert_error(cell.value) if type(cell) is calamine.CellError else cell for cell in row
            ]
    for (top, left), (bottom, _) in merged_ranges:
        for row in rows[top + 1 : bottom + 1]:
            # A row with no other cell is the lower part of a tall header or title.
            if left < len(row) and any(cell != "" for cell in row):
                row[left] = rows[top][left]
    return rows


def _find_ods_row_spans(
    file: InputFile, sheet_name: str
) -> Iterator[tuple[tuple[int, int], tuple[int, int]]]:
    """Yield the merged ranges of an OpenDocument sheet, which calamine does not report."""
    with file.open_binary() as stream, zipfile.ZipFile(stream) as archive:
        content = archive.read("content.xml")
    if not _ODS_ROW_SPAN.search(content):
        return
    namespace = "{urn:oasis:names:tc:opendocument:xmlns:table:1.0}"
    for table in ElementTree.fromstring(content).iter(f"{namespace}table"):
        top = 0
        for row in table.iter(f"{namespace}table-row") if table.get(f"{namespace}name") == sheet_name else ():
            left = 0
            for cell in row:
                yield (top, left), (top + int(cell.get(f"{namespace}number-rows-spanned", 1)) - 1, left)
                left += int(cell.get(f"{namespace}number-columns-repeated", 1))
            top += int(row.get(f"{namespace}number-rows-repeated", 1))


def _mark_unevaluated_formulas(file: InputFile, sheet_name: str, rows: SheetRows) -> None:
    """Libraries write formulas without their values, and calamine reports those cells as empty."""
    with file.open_binary() as stream:
        if not zipfile.is_zipfile(stream):
            return
        with zipfile.ZipFile(stream) as archive:
            if not {"xl/workbook.xml", "xl/_rels/workbook.xml.rels"} <= set(archive.namelist()):
                return
            sheets = ElementTree.fromstring(archive.read("xl/workbook.xml")).iterfind(".//{*}sheet")
            ids = {
                value
                for sheet in sheets
                if sheet.get("name") == sheet_name
                for key, value in sheet.items()
                if key.endswith("}id")
            }
            links = ElementTree.fromstring(archive.read("xl/_rels/workbook.xml.rels"))
            targets = tuple(link.get("Target", "").lstrip("/") for link in links if link.get("Id") in ids)
            content = b"".join(archive.read(name) for name in archive.namelist() if name.endswith(targets))
    cell = _InvalidCell(
        "#FORMULA", "a formula with no saved value. Open the workbook in a spreadsheet program, and save it."
    )
    for letters, row_number in _UNEVALUATED_FORMULA.findall(content) if b"<f" in content else ():
        column_number = sum(
            (letter - ord("A") + 1) * 26**power for power, letter in zip(count(), letters[::-1])
        )
        rows.extend([""] * len(rows[0]) for _ in range(len(rows), int(row_number)))
        if column_number > len(rows[0]):
            rows[:] = [[*row, *[""] * (column_number - len(row))] for row in rows]
        rows[int(row_number) - 1][column_number - 1] = cell


def _convert_error(text: str) -> _InvalidCell:
    return _InvalidCell(
        text, f"the error {text}. Correct it, or list it in `null_values` to read it as missing."
    )


def _format_cell(decimal_separator: str, cell: Any) -> str | _InvalidCell:
    match cell:
        case str() | _InvalidCell():
            return cell
        case bool():
            return str(cell).upper()
        case float() if abs(cell) >= _MAX_EXACT_INTEGER:
            return _InvalidCell(
                repr(cell), f"the number {cell!r}, whose last digits are lost. Store long ids as text."
            )
        case float():
            # A sheet shows 15 digits, and no decimal point after an integer.
            return str(int(cell)) if cell.is_integer() else f"{cell:.15g}".replace(".", decimal_separator)
        case datetime.datetime():
            return cell.isoformat(sep=" ")
    return str(cell)

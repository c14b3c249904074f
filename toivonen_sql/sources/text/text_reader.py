"""Opens a text file as a table, or as one basket per line. Every cell is text.

The dialect is resolved once, when the file is opened. The scan checks every row against it.
"""

import re
from collections.abc import Sequence
from dataclasses import replace
from functools import partial
from typing import Any

lazy import pyarrow as pa
lazy import pyarrow.compute as pc

from toivonen_sql.database.session import Session
from toivonen_sql.errors import InputError
from toivonen_sql.sources.cell_patterns import (
    MIN_EVIDENCE_ROWS,
    POSITION_NAME_PREFIXES,
    find_numbered_names,
    is_numeric,
)
from toivonen_sql.sources.files.input_file import InputFile
from toivonen_sql.sources.input_options import InputOptions
from toivonen_sql.sources.table_reader import LINES_COLUMN, Batches, ScanRequest, TableReader
from toivonen_sql.sources.text.csv_parser import Chunk, CsvParser
from toivonen_sql.sources.text.header_inference import (
    check_no_leading_ids,
    resolve_lines_header,
    resolve_table_header,
)
from toivonen_sql.sources.text.separator_inference import read_sample, resolve_separator
from toivonen_sql.sources.text.table_scanner import (
    generate_column_names,
    open_table,
    parse_chunks,
    resolve_column_names,
)
from toivonen_sql.sources.text.text_file import TextFile
from toivonen_sql.utilities.arrow_arrays import build_list_array, build_string_array, split_list_array

_SPMF_LABEL_COLUMN = "@ITEM"


def open_text_file(session: Session, file: InputFile, options: InputOptions) -> TableReader:
    sample = read_sample(file, options)
    separator, is_lines = resolve_separator(sample, options)
    is_stated_as_baskets = options.layout == "lines" and options.header is False
    options = replace(options, layout="lines") if is_lines else options
    rows = sample.parse_rows(separator)
    header = (resolve_lines_header if is_lines else resolve_table_header)(rows, options)
    inferred_options: dict[str, Any] = {
        "layout": options.layout,
        "separator": separator,
        "skip_rows": rows.line_indexes[header.row_index],
        "header": header.is_present,
        "skip_footer": 0,
    }
    parser = CsvParser(file, separator, reads_nulls=bool(options.items))
    text_file = TextFile(parser, options, sample, rows, header, inferred_options, session.thread_count)
    if is_lines:
        return _open_lines(text_file, checks_ids=not is_stated_as_baskets)
    return open_table(text_file, resolve_column_names(text_file))


def _open_lines(text_file: TextFile, *, checks_ids: bool) -> TableReader:
    """Read rows of any length as lists, unless some cells have to be told apart by their column."""
    options, header = text_file.options, text_file.header
    key_names = options.key_columns
    prefix, numbered_names = find_numbered_names(text_file.first_row if header.is_present else ())
    # A blank first cell names an index. Any other blank cell is padding.
    other_names = {*text_file.first_row[:1], *filter(None, text_file.first_row)}.difference(numbered_names)
    has_other_columns = prefix in POSITION_NAME_PREFIXES and bool(other_names)
    has_leading_keys = not header.is_present and sorted(key_names) == generate_column_names(len(key_names))
    if (
        options.column_names
        or (options.columns and (options.header is None or options.columns != (LINES_COLUMN,)))
        or (key_names and not has_leading_keys)
        or has_other_columns
    ):
        return open_table(text_file, resolve_column_names(text_file))
    if not key_names and not header.is_present and _has_count_column(text_file):
        return open_table(text_file, ["item_count", *resolve_column_names(text_file)[1:]])
    if checks_ids and not key_names and not numbered_names:
        check_no_leading_ids(text_file.rows, header)

    fields = dict.fromkeys(sorted(key_names), pa.string()) | {LINES_COLUMN: pa.list_(pa.string())}
    text_file.inferred_options["columns"] = (LINES_COLUMN,)
    if text_file.sample.spmf_labels:
        fields[_SPMF_LABEL_COLUMN] = pa.list_(pa.string())
        text_file.inferred_options["label"] = _SPMF_LABEL_COLUMN

    def scan_batches(request: ScanRequest) -> Batches:
        batches = parse_chunks(
            text_file, partial(_parse_baskets, text_file, len(key_names)), sorted(key_names)
        )
        return (batch.select(request.columns) for batch in batches)

    return TableReader(
        text_file.rows.file_name,
        pa.schema(fields),
        scan_batches,
        untyped=True,
        inferred_options=text_file.inferred_options,
    )


def _parse_baskets(text_file: TextFile, key_count: int, chunk: Chunk) -> pa.RecordBatch:
    if names := list(filter(None, text_file.header_names)):
        padding = f'[ \t"{re.escape(text_file.parser.separator)}]'
        header_line = f"(?im)^{padding}*{f'{padding}+'.join(map(re.escape, names))}{padding}*$"
        chunk = replace(chunk, data=re.sub(header_line, "", chunk.data.decode()).encode())
    labels = text_file.sample.spmf_labels
    if labels is not None and b"@" in chunk.data:
        raise InputError(f"{text_file.rows.file_name} has an @ line among its baskets. Move it to the top.")
    rows = text_file.parser.parse_lines(chunk)
    columns = {
        name: pc.list_slice(rows, index, index + 1, return_fixed_size_list=True).flatten()
        for index, name in enumerate(generate_column_names(key_count))
    }
    columns[LINES_COLUMN] = pc.list_slice(rows, key_count) if key_count else rows
    if labels:
        offsets, items = split_list_array(columns[LINES_COLUMN])
        indexes = pc.index_in(items, build_string_array(labels))
        columns[_SPMF_LABEL_COLUMN] = build_list_array(
            offsets, build_string_array(labels.values()).take(indexes)
        )
    return pa.record_batch(columns)


def _has_count_column(text_file: TextFile) -> bool:
    """Return whether every row of the file starts with the number of its items."""

    def is_counted(cells: Sequence[str]) -> bool:
        return cells[0].strip() == str(sum(bool(cell.strip()) for cell in cells[1:]))

    rows = text_file.data_rows
    if not all(map(is_counted, rows)) or len({row[0] for row in rows}) < 2:
        return False
    # A few baskets of numeric items may start with their lengths by chance.
    min_row_count = MIN_EVIDENCE_ROWS if all(is_numeric(row[-1]) for row in rows) else 3
    return len(rows) >= min_row_count and all(map(is_counted, text_file.read_rows()))

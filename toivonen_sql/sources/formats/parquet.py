"""Reads a Parquet file with Arrow, which verifies page checksums and keeps the dictionaries of text items."""

from collections.abc import Iterable, Iterator
from dataclasses import replace
from itertools import chain
from pathlib import Path
from typing import Any

lazy import pyarrow as pa
lazy import pyarrow.compute as pc
lazy from pyarrow import parquet

from toivonen_sql.database.session import Session
from toivonen_sql.sources.files.input_file import InputFile
from toivonen_sql.sources.input_options import InputOptions
from toivonen_sql.sources.table_reader import (
    MAX_BATCH_BYTES,
    Batches,
    ScanRequest,
    TableReader,
    chain_scans,
    normalize_column_name,
    translate_read_errors,
)
from toivonen_sql.utilities.arrow_arrays import get_text_bytes, is_list, is_text

# Every batch has a fixed cost, so smaller row groups are read together, and lose their dictionaries.
_MIN_DICTIONARY_ROWS = 50_000
_READ_BUFFER_BYTES = 1 << 20


def open_parquet_file(session: Session, file: InputFile, input_options: InputOptions) -> TableReader:
    path = file.materialize_bytes(session)
    with translate_read_errors(file.name), _open_parquet(path) as parquet_file:
        metadata, schema = parquet_file.metadata, parquet_file.schema_arrow
        leaf_columns = [leaf_path[0] for leaf_path in parquet_file.reader.column_paths]
    item_key = normalize_column_name(input_options.item or "item")
    item_columns = {
        field.name
        for field in schema
        if is_text(getattr(field.type, "value_type", field.type))
        and (is_list(field.type) or normalize_column_name(field.name) == item_key)
    }

    def read_row_groups(row_groups: range, request: ScanRequest) -> Batches:
        requested_columns = set(request.columns)
        leaves = [index for index, name in enumerate(leaf_columns) if name in requested_columns]
        # Each row group has its own dictionary, and a batch can have only one.
        dictionary_leaves = [
            leaf for leaf in leaves if leaf_columns[leaf] in item_columns and len(row_groups) == 1
        ]
        with (
            translate_read_errors(file.name),
            _open_parquet(path, metadata=metadata, read_dictionary=dictionary_leaves) as parquet_file,
        ):
            batch_rows = _compute_batch_rows(metadata, row_groups, leaves, 2 * request.batch_rows)
            for batch in parquet_file.iter_batches(
                batch_rows, row_groups, request.columns, use_threads=False
            ):
                for column in batch.columns:
                    _validate_utf8(column)
                yield batch.select(request.columns)

    def scan_batches(request: ScanRequest) -> Batches:
        task_rows = request.batch_rows if item_columns.isdisjoint(request.columns) else _MIN_DICTIONARY_ROWS
        tasks = _group_row_groups(metadata, file.row_groups, task_rows)
        return chain_scans([read_row_groups(task, request) for task in tasks], session.thread_count)

    return TableReader(file.name, schema, scan_batches)


def split_row_groups(file: InputFile, max_row_count: int) -> list[InputFile]:
    """Split `file` at row group boundaries into parts of about `max_row_count` rows."""
    if file.is_compressed:
        return [file]
    with translate_read_errors(file.name), _open_parquet(file.path) as parquet_file:
        parts = _group_row_groups(parquet_file.metadata, file.row_groups, max_row_count)
        return [replace(file, row_groups=part) for part in parts] or [file]


def _open_parquet(path: Path, **options: Any) -> Any:
    return parquet.ParquetFile(
        path,
        page_checksum_verification=True,
        # In nanoseconds, the legacy timestamps of Spark and Hive overflow outside the years 1677 to 2262.
        coerce_int96_timestamp_unit="us",
        pre_buffer=False,
        buffer_size=_READ_BUFFER_BYTES,
        **options,
    )


def _group_row_groups(metadata: Any, row_groups: range | None, min_row_count: int) -> Iterator[range]:
    row_groups = range(metadata.num_row_groups) if row_groups is None else row_groups
    start, row_count = row_groups.start, 0
    for index in row_groups:
        row_count += metadata.row_group(index).num_rows
        if row_count >= min_row_count or (row_count and index == row_groups[-1]):
            yield range(start, index + 1)
            start, row_count = index + 1, 0


def _compute_batch_rows(metadata: Any, row_groups: range, leaves: Iterable[int], max_row_count: int) -> int:
    """Return how many rows take about MAX_BATCH_BYTES once decoded, since a row may be a long list."""
    groups = [metadata.row_group(index) for index in row_groups]
    byte_count = sum(
        max(chunk.total_uncompressed_size, 0 if chunk.physical_type == "BOOLEAN" else 4 * chunk.num_values)
        for chunk in chain.from_iterable(map(group.column, leaves) for group in groups)
    )
    row_count = sum(group.num_rows for group in groups)
    return max(1, min(max_row_count, int(row_count * MAX_BATCH_BYTES / max(1, byte_count))))


def _validate_utf8(column: pa.Array) -> None:
    """Arrow's reader does not check that text is UTF-8."""
    values = column.values if is_list(column.type) else column
    values = getattr(values, "dictionary", values)
    if is_text(values.type):
        is_ascii = values.type == pa.string() and (pc.max(get_text_bytes(values)).as_py() or 0) < 0x80
        values.validate(full=not is_ascii)

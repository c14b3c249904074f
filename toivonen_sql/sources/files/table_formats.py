"""Directories whose rows a log determines, not the file listing. Delta is read; the others are refused."""

from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path, PurePath
from typing import Any

lazy import pyarrow as pa

from toivonen_sql.errors import InputError, import_optional_module
from toivonen_sql.sources.files.input_file import InputFile
from toivonen_sql.sources.table_reader import (
    MIN_BATCH_BYTES,
    Batches,
    ScanRequest,
    TableReader,
    translate_read_errors,
)
from toivonen_sql.utilities.batches import coalesce_batches


@dataclass(frozen=True)
class _TableFormat:
    # A glob, relative to the table's directory.
    marker_pattern: str
    description: str
    # A lakehouse table has Parquet files at any depth. Spark's output has any format, in Hive directories.
    is_lakehouse: bool = True


_DELETED_ROWS_MESSAGE = "whose files include deleted and replaced rows."
_TABLE_FORMATS = (
    _TableFormat(
        "_delta_log",
        f"a Delta table, {_DELETED_ROWS_MESSAGE} Pass the table's own local directory, or on Spark "
        "the DataFrame of spark.read.format('delta').load(path).",
    ),
    _TableFormat(
        "metadata/*.metadata.json*",
        f"an Iceberg table, {_DELETED_ROWS_MESSAGE} Load it with pyiceberg and pass "
        "table.scan().to_arrow_batch_reader(), or pass its Spark DataFrame.",
    ),
    _TableFormat(
        ".hoodie",
        f"a Hudi table, {_DELETED_ROWS_MESSAGE} Pass the DataFrame of spark.read.format('hudi').load(path).",
    ),
    _TableFormat(
        "_spark_metadata",
        "the output of a Spark stream, whose files include uncommitted rows. Pass the DataFrame that "
        "spark.read returns for the directory.",
        is_lakehouse=False,
    ),
    _TableFormat(
        "_temporary",
        "the uncommitted output of a Spark job that is running or has failed (it contains _temporary). "
        "Wait for the job to finish, or run it again.",
        is_lakehouse=False,
    ),
)
# Parallel partitions would deliver their rows in the order in which they finish.
_SEQUENTIAL_SCAN = frozendict({"datafusion.execution.target_partitions": "1"})
MARKER_PATTERNS = tuple(table_format.marker_pattern for table_format in _TABLE_FORMATS)


def has_local_entry(directory: Path, pattern: str) -> bool:
    return any(directory.glob(pattern))


def reject_enclosing_table(
    directory: PurePath,
    *,
    has_parquet: bool,
    has_entry: Callable[[Any, str], bool] = has_local_entry,
) -> None:
    """Raise an error if the files in `directory` belong to a table there or in an ancestor.

    `has_entry(root, pattern)` tells whether a glob matches in a directory, which need not be local.
    """
    for root in (directory, *directory.parents):
        subdirectories = directory.relative_to(root).parts
        is_partition = all("=" in name for name in subdirectories)
        for table_format in _TABLE_FORMATS:
            is_in_marker = subdirectories[:1] == PurePath(table_format.marker_pattern).parts[:1]
            is_member = has_parquet if table_format.is_lakehouse else is_partition
            if (is_member or is_in_marker) and has_entry(root, table_format.marker_pattern):
                raise InputError(f"{root} is {table_format.description}")


def is_delta_table(directory: Path) -> bool:
    return has_local_entry(directory, "_delta_log")


def open_delta_table(file: InputFile) -> TableReader:
    """Read the snapshot that is current now, with its deletion vectors and column mapping applied."""
    deltalake = import_optional_module("deltalake", extra="delta")
    # deltalake raises a plain Exception for some failures.
    with translate_read_errors(f"The Delta table {file.name}", Exception):
        table = deltalake.DeltaTable(file.path)
        schema = pa.schema(table.schema().to_arrow())

    def scan_batches(request: ScanRequest) -> Batches:
        with (
            translate_read_errors(f"The Delta table {file.name}", Exception),
            pa.RecordBatchReader.from_stream(
                table.scan(request.columns, session_config=_SEQUENTIAL_SCAN)
            ) as batches,
        ):
            yield from coalesce_batches(batches, MIN_BATCH_BYTES)

    return TableReader(file.name, schema, scan_batches)

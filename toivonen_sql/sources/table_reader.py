"""The interface of every source: a schema, and a scan that streams some of its columns."""

import unicodedata
from collections import defaultdict
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field
from functools import cached_property
from itertools import chain, islice
from pathlib import Path
from typing import Any

lazy import duckdb
lazy import pyarrow as pa

from toivonen_sql.database.failures import reraise_system_failure
from toivonen_sql.errors import InputError, ToivonenError, format_values, summarize_error
from toivonen_sql.utilities.arrow_arrays import Schema, Table
from toivonen_sql.utilities.parallel import map_in_parallel

MAX_COLUMNS = 100_000
LONG_BATCH_ROWS = 1 << 19
WIDE_BATCH_ROWS = 1 << 16
HEAD_ROW_COUNT = 1000
MAX_BATCH_BYTES = 1 << 25
# Smaller batches are concatenated, since every batch has a fixed cost.
MIN_BATCH_BYTES = 1 << 22
# The only column of a source whose rows are whole baskets.
LINES_COLUMN = "items"
# Each row's position in the source, from 1, before `where`.
ROW_NUMBER_COLUMN = "__row_number"

type Batches = Iterator[pa.RecordBatch]


class EmptyFileError(InputError):
    """A file has no content. Among several files, it is skipped."""


@dataclass(frozen=True)
class ScanRequest:
    """A request for `columns`, in that order, of the rows that satisfy the SQL `condition`."""

    columns: list[str]
    batch_rows: int
    condition: str | None = None
    # Those of `columns` that only `where` or another expression reads. They may have any type.
    predicate_columns: tuple[str, ...] = ()
    # Whether a scan with a condition appends ROW_NUMBER_COLUMN.
    numbers_rows: bool = False


@dataclass(frozen=True)
class TableReader:
    # How messages refer to the source.
    name: str
    schema: Schema
    # Only a reader of files can be scanned more than once.
    scan: Callable[[ScanRequest], Batches]
    # Whether `scan` applies the request's condition. A database does, so that a subquery sees its tables.
    applies_predicate: bool = False
    # Whether text columns may contain numbers and dates, as in a CSV file.
    untyped: bool = False
    # The first rows, if they are available without a scan.
    head: Table | None = field(default=None, repr=False)
    # The dialect that the reader resolved. The scan may add to it.
    inferred_options: Mapping[str, Any] = frozendict()
    # The absolute paths of the files that the source is known to read.
    input_files: tuple[Path, ...] = ()

    def __post_init__(self) -> None:
        if len(self.schema) > MAX_COLUMNS:
            raise InputError(
                f"{self.name} has {len(self.schema):,} columns; the limit is {MAX_COLUMNS:,}. "
                "Store it with one row for each item of a basket."
            )

    @cached_property
    def column_names(self) -> list[str]:
        return list(self.schema.names)

    def has_column(self, name: str) -> bool:
        return normalize_column_name(name) in self._names_by_key

    def resolve_column(self, name: str) -> str:
        """Return the column that matches `name` exactly or, failing that, up to case and padding."""
        matches = self._names_by_key.get(normalize_column_name(name), [])
        matches = [match for match in matches if match == name] or matches
        if not matches:
            advice = " For several columns, pass a list or repeat the option." if "," in name else ""
            raise InputError(
                f"{self.name} has no column {name!r}. "
                f"Its columns are {format_values(self.column_names)}.{advice}"
            )
        if len(matches) > 1:
            raise InputError(f"{self.name} has {len(matches)} columns named {name!r}. Rename all but one.")
        return matches[0]

    def get_field(self, name: str) -> pa.Field:
        return self.schema.field(self.resolve_column(name))

    @cached_property
    def _names_by_key(self) -> dict[str, list[str]]:
        names_by_key = defaultdict(list)
        for name in self.column_names:
            names_by_key[normalize_column_name(name)].append(name)
        return names_by_key


def open_arrow_table(name: str, table: pa.Table, *, untyped: bool = False) -> TableReader:
    def scan_batches(request: ScanRequest) -> Batches:
        yield from table.select(request.columns).to_batches(max_chunksize=request.batch_rows)

    return TableReader(name, table.schema, scan_batches, untyped=untyped, head=table.slice(0, HEAD_ROW_COUNT))


def chain_scans(scans: Sequence[Batches], thread_count: int) -> Batches:
    """Yield the batches of each of `scans` in turn, while other threads start the following scans."""
    if thread_count == 1 or len(scans) == 1:
        return chain.from_iterable(scans)
    # Asking for a second batch lets a scan of one batch finish, and close its file.
    return chain.from_iterable(
        map_in_parallel(lambda scan: chain(list(islice(scan, 2)), scan), scans, thread_count)
    )


def normalize_column_name(name: str) -> str:
    return unicodedata.normalize("NFKC", name).strip().casefold()


@contextmanager
def translate_read_errors(source_name: str, *library_errors: type[BaseException]) -> Iterator[None]:
    """Raise an InputError that names the source if DuckDB, Arrow or another library cannot read it."""
    try:
        yield
    except (duckdb.Error, pa.ArrowException, OSError, UnicodeError, *library_errors) as error:
        reraise_system_failure(error)
        if isinstance(error, ToivonenError):
            raise
        raise InputError(f"{source_name} could not be read: {summarize_error(error)}") from error

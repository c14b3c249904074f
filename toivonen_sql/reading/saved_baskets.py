"""Reads a file that `Baskets.save` wrote. docs/sql.md describes its tables."""

import os
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Any
lazy import json

lazy import duckdb
lazy import pyarrow as pa

from toivonen_sql.baskets.dataset import BasketTable, ReadRequest, create_local_table
from toivonen_sql.baskets.hierarchy import ProductTable
from toivonen_sql.baskets.selection import select_basket_rows
from toivonen_sql.database.failures import reraise_system_failure
from toivonen_sql.database.files import is_database, validate_format_version
from toivonen_sql.database.session import Session
from toivonen_sql.errors import InputError, summarize_error
from toivonen_sql.options import build_options
from toivonen_sql.sources.input_options import InputOptions
from toivonen_sql.sources.table_reader import translate_read_errors
from toivonen_sql.utilities.arrow_arrays import Array, Schema, combine_chunks

BASKETS_FORMAT_VERSION = 1
SAVED_TABLES = frozenset({"toivonen_baskets", "baskets", "items", "hierarchy"})
_CATALOG_SEARCH_BYTES = 1 << 22


@dataclass(frozen=True)
class SavedBaskets:
    path: Path
    input_options: InputOptions
    products: ProductTable
    # The fields of DatasetMetadata that say what reading skipped or inferred.
    reading_notes: dict[str, Any]
    item_values: Array
    # The private names and the Arrow types of the columns of its table `baskets`.
    schema: Schema

    def select_baskets(self, session: Session, options: InputOptions, request: ReadRequest) -> BasketTable:
        batches = session.stream_table("saved_baskets.baskets")
        rows = (batch.rename_columns(self.schema.names).cast(self.schema) for batch in batches)
        with _translate_errors(self.path):
            batches, options = select_basket_rows(
                session, rows, self.item_values, self.input_options, options
            )
            return create_local_table(session, batches, lambda: options, request, is_grouped=True)


def open_saved_baskets(session: Session, source: object) -> SavedBaskets | None:
    """Return None unless `source` is the path of saved baskets."""
    if not isinstance(source, str | os.PathLike):
        return None
    if not is_database(path := Path(os.path.expanduser(source)).absolute()):  # noqa: PTH111
        return None
    with _translate_errors(path):
        if not _attach_saved_baskets(session, path):
            return None
        [header] = session.export_table("saved_baskets.toivonen_baskets").to_pylist()
        validate_format_version(path, header["format"], BASKETS_FORMAT_VERSION)
        item_field, *basket_fields = pa.ipc.read_schema(pa.py_buffer(header["arrow_types"]))
        items = session.export_table("saved_baskets.items")
        if not combine_chunks(items["item_id"]).equals(pa.arange(0, len(items)).cast(pa.int32())):
            raise InputError(f"The table `items` of {path} was modified. Read and save the baskets again.")
        values, cells = (
            combine_chunks(items["item"]).cast(item_field.type),
            session.export_table("saved_baskets.hierarchy"),
        )
        labels = pa.table({"product": values, "label": items["label"]}).drop_null()
        return SavedBaskets(
            path,
            build_options(InputOptions, json.loads(header["settings"])),
            ProductTable(cells if len(cells) else None, labels if len(labels) else None),
            json.loads(header["report"]),
            values,
            pa.schema(basket_fields),
        )


def list_saved_tables(session: Session, path: Path) -> set[str]:
    """Attach `path` as the database saved_baskets, and return the names of its tables."""
    rows = session.fetch_rows("0_baskets/attach_baskets", path=str(path), database="saved_baskets")
    return {name for (name,) in rows}


def _attach_saved_baskets(session: Session, path: Path) -> bool:
    """Return whether `path` has saved baskets. If it does but cannot be attached, raise an InputError."""
    try:
        return list_saved_tables(session, path) >= SAVED_TABLES
    except duckdb.Error as error:
        reraise_system_failure(error)
        if not _has_header_table_name(path):
            return False
        raise InputError(
            f"The saved baskets {path} are in use or damaged ({summarize_error(error)}). "
            "Close any connection that has the file open for writing, or read and save the baskets again."
        ) from error


def _has_header_table_name(path: Path) -> bool:
    """DuckDB stores the names of tables uncompressed, in a block near either end of a new file."""
    with path.open("rb") as file:
        head = file.read(_CATALOG_SEARCH_BYTES)
        file.seek(max(len(head), path.stat().st_size - _CATALOG_SEARCH_BYTES))
        return b"toivonen_baskets" in head + file.read()


@contextmanager
def _translate_errors(path: Path) -> Iterator[None]:
    with translate_read_errors(str(path), duckdb.Error, ValueError, TypeError, LookupError):
        yield

"""Reads a JSON array or JSON Lines with DuckDB: one pass infers the columns, and a second reads the rows."""

import re
from collections import deque
from dataclasses import replace
from pathlib import Path
lazy import glob

lazy import duckdb

from toivonen_sql.database.session import Session
from toivonen_sql.database.templates import render_sql
from toivonen_sql.errors import InputError
from toivonen_sql.sources.files.input_file import InputFile
from toivonen_sql.sources.formats.duckdb_relations import format_struct, open_relation
from toivonen_sql.sources.input_options import InputOptions
from toivonen_sql.sources.table_reader import (
    EmptyFileError,
    TableReader,
    normalize_column_name,
    translate_read_errors,
)

# DuckDB infers these types from strings, or from values of mixed types. All are read as text.
_TEXT_TYPES = re.compile(r"(JSON|UUID|DATE|TIME[A-Z _]*)(?=(\[\])*$)")
_TAIL_BYTES = 1 << 16


def open_json_file(session: Session, file: InputFile, input_options: InputOptions) -> TableReader:
    path, cursor = file.materialize_utf8(session), session.open_cursor()
    _validate_ending(file, path)

    def render_template(template: str, **arguments: object) -> str:
        return render_sql(f"input/{template}", path=glob.escape(str(path)), **arguments)

    def bind_template(template: str, **arguments: object) -> duckdb.DuckDBPyRelation:
        return cursor.sql(session.trace_sql(render_template(template, **arguments)))

    try:
        with translate_read_errors(file.name):
            inferred = bind_template("json_inferred_rows")
            has_objects = inferred.columns != ["json"]
            types = {
                name: _TEXT_TYPES.sub("VARCHAR", str(data_type))
                for name, data_type in zip(inferred.columns, inferred.types, strict=True)
            }
            if _has_similar_names(list(types)):
                for (keys,) in bind_template("json_key_variants").fetchall():
                    raise InputError(f"{file.name} has keys that differ only in case or padding: {keys}.")
            if columns := _select_double_columns(types, input_options):
                text_types = format_struct(dict.fromkeys(columns, "VARCHAR"))
                rows_sql = render_template("json_rows", column_types=text_types, has_objects=has_objects)
                for (name,) in bind_template("json_rounded_columns", rows_sql=rows_sql).fetchall():
                    types[name] = types[name].replace("DOUBLE", "VARCHAR")
            relation = bind_template("json_rows", column_types=format_struct(types), has_objects=has_objects)
    except InputError:
        with file.open_text() as text:
            deque(text, maxlen=0)  # If the encoding is the cause, this error says so.
        raise
    return replace(open_relation(session, file.name, relation, cursor), untyped=True)


def _validate_ending(file: InputFile, path: Path) -> None:
    """DuckDB accepts an array that is cut off after a comma."""
    with path.open("rb") as stream:
        stream.seek(max(0, path.stat().st_size - _TAIL_BYTES))
        is_whole_file, tail = stream.tell() == 0, stream.read().strip()
    if is_whole_file and re.fullmatch(rb"(\[\s*\])?", tail):
        raise EmptyFileError(f"{file.name} is empty.")
    if tail.endswith(b","):
        raise InputError(f"{file.name} is truncated: it ends in a comma. Copy or export it again.")


def _has_similar_names(names: list[str]) -> bool:
    """DuckDB renames the second of the keys `item` and `Item` to `Item_1`."""
    return len({normalize_column_name(name.removesuffix("_1")) for name in names}) < len(names)


def _select_double_columns(types: dict[str, str], input_options: InputOptions) -> list[str]:
    """Return the DOUBLE columns that may hold ids or items, for which rounding matters."""
    keys = set(map(normalize_column_name, input_options.list_mentioned_columns(types)))
    is_all_named = input_options.item or input_options.items or input_options.columns
    return [
        name
        for name, data_type in types.items()
        if data_type in ("DOUBLE", "DOUBLE[]") and (normalize_column_name(name) in keys or not is_all_named)
    ]

"""Reads a list of files as one table: columns match by name, and Hive directories add columns."""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import replace
from typing import Any
lazy import datetime

lazy import pyarrow as pa

from toivonen_sql.database.session import Session
from toivonen_sql.errors import InputError, Remedy
from toivonen_sql.sources.column_types import (
    cast_column,
    coalesce_small_batches,
    convert_columns,
    find_common_type,
)
from toivonen_sql.sources.files.input_file import InputFile
from toivonen_sql.sources.files.table_formats import open_delta_table
from toivonen_sql.sources.formats.excel import open_workbook
from toivonen_sql.sources.formats.json_file import open_json_file
from toivonen_sql.sources.formats.parquet import open_parquet_file
from toivonen_sql.sources.input_options import InputOptions
from toivonen_sql.sources.table_reader import (
    Batches,
    EmptyFileError,
    ScanRequest,
    TableReader,
    chain_scans,
    normalize_column_name,
)
from toivonen_sql.sources.text.csv_parser import WHITESPACE
from toivonen_sql.sources.text.text_reader import open_text_file
from toivonen_sql.utilities.arrow_arrays import build_string_array

# A larger Parquet file has row groups for every thread. Reading the next files too would waste memory.
_LARGE_FILE_BYTES = 64 << 20


def open_files(
    session: Session, files: Sequence[InputFile], input_options: InputOptions, schema: pa.Schema | None = None
) -> TableReader:
    """Read `files`. If they are part of a larger source, `schema` is that of the whole source."""
    versions = list(map(_get_version, files))
    readers = {}
    for file in files:
        try:
            readers[file] = convert_columns(
                _open_file(session, file, _remove_partition_keys(input_options, file))
            )
        except EmptyFileError:
            if schema is None and not readers and file is files[-1]:
                raise
    if schema is None and len(files) == 1 and not files[0].partition_values:
        reader = readers[files[0]]
    else:
        _check_line_separators(readers)
        reader = _concatenate_files(session, readers, input_options, schema)

    def scan_batches(request: ScanRequest) -> Batches:
        yield from reader.scan(request)
        for file, version in zip(files, versions, strict=True):
            if _get_version(file) != version:
                raise InputError(f"{file.name} changed while it was being read. Mine it once it is complete.")

    return replace(
        reader,
        scan=scan_batches,
        applies_predicate=False,
        input_files=tuple(file.path for file in files if not file.is_temporary),
    )


def _open_file(session: Session, file: InputFile, input_options: InputOptions) -> TableReader:
    match file.format:
        case "parquet":
            return open_parquet_file(session, file, input_options)
        case "delta":
            return open_delta_table(file)
        case "json":
            return open_json_file(session, file, input_options)
        case "excel":
            return open_workbook(session, file, input_options)
    return open_text_file(session, file, input_options)


def _check_line_separators(readers: dict[InputFile, TableReader]) -> None:
    """A file of single items has no separator, and its spaces would split the names in it."""
    names_by_separator = {
        reader.inferred_options.get("separator"): file.name
        for file, reader in readers.items()
        if reader.inferred_options.get("layout") == "lines"
    }
    if (name := names_by_separator.pop(WHITESPACE, None)) and names_by_separator:
        separator, other_name = names_by_separator.popitem()
        raise InputError(
            f"{other_name} separates its items with {separator!r}, which {name} does not contain.",
            remedies=[
                Remedy("If all files have that separator", {"layout": "lines", "separator": separator})
            ],
        )


def _remove_partition_keys(input_options: InputOptions, file: InputFile) -> InputOptions:
    """Return `input_options` without the columns that the file's directories supply."""
    keys = set(map(normalize_column_name, file.partition_values))
    if not keys:
        return input_options

    def remove_keys(names: Sequence[str]) -> tuple[str, ...]:
        return tuple(name for name in names if normalize_column_name(name) not in keys)

    basket = remove_keys(input_options.basket) or input_options.basket
    return replace(
        input_options,
        basket=basket,
        by=remove_keys(input_options.by),
        attributes=remove_keys(input_options.attributes),
        columns=remove_keys(input_options.columns),
    )


def _concatenate_files(
    session: Session,
    readers: dict[InputFile, TableReader],
    input_options: InputOptions,
    schema: pa.Schema | None,
) -> TableReader:
    if not readers:
        return TableReader("The file", schema, lambda _: iter(()))
    first_file, first_reader = next(iter(readers.items()))
    schema = _unify_schemas(readers) if schema is None else schema
    named_keys = set(map(normalize_column_name, input_options.named_columns))

    def is_optional(field: pa.Field, request: ScanRequest) -> bool:
        """A wide table may gain a column, such as a product, from one Parquet or JSON file to the next."""
        is_wide = input_options.layout or field.type == pa.bool_()
        is_named = normalize_column_name(field.name) in named_keys or field.name in request.predicate_columns
        return bool(is_wide and not is_named and first_file.format in ("parquet", "json"))

    def scan_file(file: InputFile, request: ScanRequest) -> Batches:
        reader, fields = readers[file], [schema.field(name) for name in request.columns]
        stored_names, constants = {}, {}
        for field in fields:
            # A stored column takes precedence over a directory of the same name.
            if not reader.has_column(field.name) and field.name in file.partition_values:
                constants[field.name] = _build_scalar(file.partition_values[field.name], field.type)
            elif not reader.has_column(field.name) and is_optional(field, request):
                constants[field.name] = _build_scalar(None, field.type)
            else:
                stored_names[field.name] = reader.resolve_column(field.name)
        file_request = replace(
            request,
            columns=list(dict.fromkeys(stored_names.values())) or reader.column_names[:1],
            predicate_columns=tuple(
                stored_names[name] for name in request.predicate_columns if name in stored_names
            ),
        )
        for batch in reader.scan(file_request):
            columns = [
                pa.repeat(constants[field.name], len(batch))
                if field.name in constants
                else cast_column(file.name, field, batch[stored_names[field.name]])
                for field in fields
            ]
            yield pa.RecordBatch.from_arrays(columns, names=request.columns)

    def scan_batches(request: ScanRequest) -> Batches:
        # The readers of the other formats use the session, or every thread, themselves.
        byte_count, _ = _get_version(first_file) or (0, 0)
        is_small_parquet = first_file.format == "parquet" and byte_count < _LARGE_FILE_BYTES
        thread_count = session.thread_count if is_small_parquet else 1
        return chain_scans([scan_file(file, request) for file in readers], thread_count)

    name = first_file.name + (f" (and {len(readers) - 1:,} more)" if len(readers) > 1 else "")
    return coalesce_small_batches(replace(first_reader, name=name, schema=schema, scan=scan_batches))


def _unify_schemas(readers: dict[InputFile, TableReader]) -> pa.Schema:
    """Each column has its first spelling. Types that conflict are an error only if the column is scanned."""
    names_by_key: dict[str, str] = {}
    types_by_name = defaultdict(list)
    for reader in readers.values():
        keys = list(map(normalize_column_name, reader.column_names))
        has_case_variants = len(set(keys)) < len(keys)
        for key, field in zip(keys, reader.schema, strict=True):
            first_name = names_by_key.setdefault(key, field.name)
            types_by_name[field.name if has_case_variants else first_name].append(field.type)
    types = {name: find_common_type(types) or types[0] for name, types in types_by_name.items()}
    partition_types = {int: pa.int64(), datetime.date: pa.date32()}
    for key in next(iter(readers)).partition_values:
        if normalize_column_name(key) not in names_by_key:
            values = (value for file in readers if (value := file.partition_values[key]) is not None)
            types[key] = partition_types.get(type(next(values, "")), pa.string())
    return pa.schema(types)


def _build_scalar(value: Any, data_type: pa.DataType) -> pa.Scalar:
    return (pa.nulls(1, data_type) if value is None else build_string_array([str(value)]).cast(data_type))[0]


def _get_version(file: InputFile) -> tuple[int, int] | None:
    """A Delta table has no version here, because its snapshot is immutable."""
    try:
        status = file.path.stat()
    except OSError:
        return None
    return None if file.format == "delta" else (status.st_size, status.st_mtime_ns)

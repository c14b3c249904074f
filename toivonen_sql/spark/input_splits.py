"""Divides a source into splits, each of which one task reads with the local readers and layouts."""

import math
from collections.abc import Callable, Iterator, Sequence
from dataclasses import asdict, dataclass, replace
from functools import partial
from itertools import accumulate, groupby
from pathlib import Path
from typing import Any
lazy import json

lazy import pyarrow as pa

from toivonen_sql.database.session import Session
from toivonen_sql.errors import InputError, OptionError
from toivonen_sql.sources import Source
from toivonen_sql.sources.conditions.expression_columns import list_expression_columns, list_input_columns
from toivonen_sql.sources.conditions.predicate import prepare_predicate
from toivonen_sql.sources.files.discovery import discover_files
from toivonen_sql.sources.files.input_file import InputFile
from toivonen_sql.sources.formats.multi_file import open_files
from toivonen_sql.sources.formats.parquet import split_row_groups
from toivonen_sql.sources.input_options import InputOptions
from toivonen_sql.sources.layouts.basket_rows import (
    BasketRowStream,
    list_source_columns,
    merge_resolved_options,
)
from toivonen_sql.sources.layouts.inference import resolve_layout
from toivonen_sql.sources.table_reader import HEAD_ROW_COUNT, Batches, ScanRequest, TableReader
from toivonen_sql.spark.dataframes import (
    convert_dataframe,
    fetch_time_zone,
    is_dataframe,
    open_partition,
    open_schema,
    select_columns,
)
from toivonen_sql.spark.payloads import NamedBatch, encode_payloads, read_payloads
from toivonen_sql.spark.remote_files import check_stored_columns, is_remote_uri, read_remote_files
from toivonen_sql.spark.tasks import DataFrame, collect_table
from toivonen_sql.utilities.arrow_arrays import build_integer_array, build_string_array, is_list

# The names of the batches that reading a split yields.
ROWS, RESOLVED_OPTIONS = "rows", "resolved_options"

_MIN_SPLIT_BYTES, _MAX_SPLIT_BYTES = 1 << 20, 128 << 20
_ROWS_PER_PARQUET_PART = 1 << 18
_ROWS_PER_PARTITION = 10_000_000
_MAX_PARTITION_COUNT = 2_000

# Runs in a task. Yields ROWS, the batches of a BasketRowStream, and then RESOLVED_OPTIONS.
type SplitReader = Callable[[Session, Batches], Iterator[NamedBatch]]


@dataclass(frozen=True)
class InputSplits:
    # One partition per split.
    frame: DataFrame
    read_split: SplitReader
    # As far as the driver can resolve them without a scan.
    input_options: InputOptions
    # The number of partitions to shuffle the rows into. None if no basket can span two splits.
    partition_count: int | None = None
    input_files: tuple[Path, ...] = ()


def plan_input_splits(
    session: Session, spark: Any, source: Source, input_options: InputOptions
) -> InputSplits:
    if is_dataframe(source.source):
        time_zone = fetch_time_zone(spark)
        return _split_dataframe(session, source.source, time_zone, input_options)
    if not (paths := source.paths):
        return _upload_rows(session, spark, source.open_reader(session, input_options), input_options)
    if all(map(is_remote_uri, paths)):
        frame, stored_frame = read_remote_files(spark, paths)
        # Parquet stores instants in UTC, and a file's result must not depend on the session.
        return _split_dataframe(session, frame, "UTC", input_options, stored_frame)
    files = discover_files(session, paths, input_options.encoding)
    reader = open_files(session, files, input_options)
    if any(file.is_temporary for file in files):
        return _upload_rows(session, spark, reader, input_options)
    return _split_files(session, spark, files, reader, input_options)


def parse_resolved_options(resolved_options: pa.Table) -> InputOptions:
    """Return the options of the whole source. Splits that inferred conflicting values are an error."""
    texts = dict.fromkeys(resolved_options.sort_by("split_index")["json"].to_pylist())
    return merge_resolved_options([InputOptions(**json.loads(text)) for text in texts])


def _split_dataframe(
    session: Session,
    frame: DataFrame,
    time_zone: str,
    input_options: InputOptions,
    stored_frame: DataFrame | None = None,
) -> InputSplits:
    if frame.isStreaming:
        raise InputError("`source` is a streaming DataFrame. Pass one from spark.read instead.", "source")
    reader = _inspect_dataframe(frame, time_zone, input_options)
    input_options = resolve_layout(session, reader, input_options)
    names = list_source_columns(session, reader, input_options)
    mined_names = [name for name in names if name not in input_options.expressions]
    input_names = list_input_columns(list_expression_columns(session, reader, input_options, names))
    used_names = dict.fromkeys(
        [*mined_names, *input_names, *_check_predicate(session, reader, input_options)]
    )
    indexes = list(map(reader.column_names.index, used_names))
    if stored_frame is not None:
        # As in a local read, a file may lack the item columns of a wide layout.
        required_indexes = [
            index
            for index, name in zip(indexes, used_names, strict=True)
            if name not in input_options.columns
        ]
        check_stored_columns(stored_frame, [frame.columns[index] for index in required_indexes])

    frame, schema = convert_dataframe(frame, time_zone, set(mined_names))
    list(open_schema(schema).scan(ScanRequest(mined_names, batch_rows=1)))
    frame = select_columns(frame, indexes)
    splits = InputSplits(frame, partial(_read_partition, schema, indexes, input_options), input_options)
    if not input_options.basket:
        return splits
    # Spark Connect does not tell how many partitions a DataFrame has.
    min_count = math.ceil(frame.count() / _ROWS_PER_PARTITION)
    return replace(splits, partition_count=_limit_count(min_count, _fetch_parallelism(frame.sparkSession)))


def _split_files(
    session: Session, spark: Any, files: list[InputFile], reader: TableReader, input_options: InputOptions
) -> InputSplits:
    resolved_options = resolve_layout(session, reader, input_options)
    _check_predicate(session, reader, resolved_options)
    # Each file has its own dialect, but the layout and its columns are those of the whole source.
    layout_options = resolved_options.drop_inferred()
    if resolved_options.columns:
        layout_options = layout_options.with_inferred(columns=resolved_options.columns)
    parallelism = _fetch_parallelism(spark)
    splits = _pack_files(files, parallelism)
    return InputSplits(
        spark.range(len(splits), numPartitions=len(splits)),
        partial(_read_files, splits, reader.schema, input_options, layout_options),
        resolved_options,
        _limit_count(len(splits), parallelism) if resolved_options.basket else None,
        reader.input_files,
    )


def _upload_rows(
    session: Session, spark: Any, reader: TableReader, input_options: InputOptions
) -> InputSplits:
    """Read on the driver what only it has, such as a pandas frame or standard input."""
    resolved_options = resolve_layout(session, reader, input_options)
    payloads = [encode_payloads([batch]) for batch in _read_rows(session, reader, resolved_options)]
    return InputSplits(
        spark.createDataFrame(pa.Table.from_batches(payloads)),
        read_payloads,
        resolved_options,
        _limit_count(_fetch_parallelism(spark)) if resolved_options.basket else None,
        reader.input_files,
    )


def _check_predicate(session: Session, reader: TableReader, input_options: InputOptions) -> list[str]:
    """Raise an error unless each task can apply `where` by itself, and return the columns that it reads."""
    if not input_options.where:
        return []
    predicate = prepare_predicate(session, reader, input_options)
    if not predicate.is_row_wise:
        raise OptionError(
            f"On Spark, `where` cannot contain a subquery, got {input_options.where!r}. "
            "Filter the DataFrame instead.",
            "where",
        )
    return predicate.columns


def _pack_files(files: Sequence[InputFile], parallelism: int) -> list[list[InputFile]]:
    """Return consecutive files, or row groups of a large Parquet file, in lists of about equal size."""
    file_sizes = [file.path.stat().st_size for file in files]
    split_bytes = min(_MAX_SPLIT_BYTES, max(_MIN_SPLIT_BYTES, sum(file_sizes) / parallelism))
    parts, part_sizes = list[InputFile](), list[float]()
    for file, size in zip(files, file_sizes, strict=True):
        is_divisible = file.format == "parquet" and size > split_bytes
        file_parts = split_row_groups(file, _ROWS_PER_PARQUET_PART) if is_divisible else [file]
        parts += file_parts
        part_sizes += [size / len(file_parts)] * len(file_parts)
    offsets = zip(parts, accumulate(part_sizes, initial=0.0), strict=False)
    return [[part for part, _ in split] for _, split in groupby(offsets, lambda pair: pair[1] // split_bytes)]


def _inspect_dataframe(frame: DataFrame, time_zone: str, input_options: InputOptions) -> TableReader:
    """Return a reader without rows. It has a head only if a wide layout has to be inferred from one."""
    frame, schema = convert_dataframe(frame, time_zone)
    has_item_columns = input_options.item or input_options.items or input_options.columns
    head = None
    if not (has_item_columns or any(map(is_list, schema.types))):
        head = collect_table(frame.limit(HEAD_ROW_COUNT)).rename_columns(schema.names)
    return open_schema(schema, head)


def _fetch_parallelism(spark: Any) -> int:
    """A range has one partition per core of the cluster."""
    partition_indexes = spark.range(_MAX_PARTITION_COUNT).selectExpr("spark_partition_id()")
    return len(collect_table(partition_indexes).column(0).unique())


def _limit_count(*min_counts: int) -> int:
    return min(_MAX_PARTITION_COUNT, max(min_counts))


def _read_partition(
    schema: pa.Schema, indexes: list[int], input_options: InputOptions, session: Session, batches: Batches
) -> Iterator[NamedBatch]:
    return _read_rows(session, open_partition(schema, indexes, batches), input_options)


def _read_files(
    splits: list[list[InputFile]],
    schema: pa.Schema,
    given_options: InputOptions,
    layout_options: InputOptions,
    session: Session,
    batches: Batches,
) -> Iterator[NamedBatch]:
    [split_index] = (*batch["id"].to_pylist() for batch in batches)
    reader = open_files(session, splits[split_index], given_options, schema)
    return _read_rows(session, reader, layout_options, split_index)


def _read_rows(
    session: Session, reader: TableReader, input_options: InputOptions, split_index: int = 0
) -> Iterator[NamedBatch]:
    stream = BasketRowStream(session, reader, input_options, numbers_rows=False)
    for batch in stream.batches:
        yield ROWS, batch
    yield encode_resolved_options(stream.input_options, split_index)


def encode_resolved_options(input_options: InputOptions, split_index: int = 0) -> NamedBatch:
    columns = {
        "json": build_string_array([json.dumps(asdict(input_options))]),
        "split_index": build_integer_array([split_index]),
        "split_count": build_integer_array([1]),
    }
    return RESOLVED_OPTIONS, pa.record_batch(columns)

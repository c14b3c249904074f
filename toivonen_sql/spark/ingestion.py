"""Reads a source on Spark. The baskets stay on the executors, and the driver gets their statistics."""

from contextlib import suppress
from functools import partial
from typing import Any
lazy import uuid

lazy import pyarrow as pa
lazy from pyspark import StorageLevel

from toivonen_sql.baskets.basket_table import store_baskets
from toivonen_sql.baskets.dataset import Dataset
from toivonen_sql.baskets.item_values import add_item_values
from toivonen_sql.baskets.metadata import build_metadata
from toivonen_sql.database.session import Session
from toivonen_sql.errors import OptionError, ToivonenError
from toivonen_sql.sources import Source
from toivonen_sql.sources.input_options import InputOptions
from toivonen_sql.spark.checksums import read_with_checksum, validate_checksums
from toivonen_sql.spark.dataframes import is_dataframe
from toivonen_sql.spark.input_splits import (
    RESOLVED_OPTIONS,
    InputSplits,
    SplitReader,
    parse_resolved_options,
    plan_input_splits,
)
from toivonen_sql.spark.partitions import (
    PartitionContext,
    collect_checksums,
    select_baskets,
    select_statistics,
    write_partition,
)
from toivonen_sql.spark.payloads import PAYLOAD_SCHEMA, read_payloads
from toivonen_sql.spark.session import open_spark_session
from toivonen_sql.spark.shuffle import shuffle_rows
from toivonen_sql.spark.statistics import collect_statistics, import_statistics
from toivonen_sql.spark.store import SparkBasketStore
from toivonen_sql.spark.tasks import DataFrame, map_partitions, translate_spark_errors

_UNSUPPORTED_OPTIONS = frozendict(
    bins="Bin the columns in the DataFrame instead.",
    query="Pass the DataFrame that spark.sql returns instead.",
    connection="Pass a path or a DataFrame instead.",
    database="Pass a path or a DataFrame instead.",
)


def read_on_spark(
    session: Session, source: Source, input_options: InputOptions, hierarchy: pa.Table | None
) -> Dataset[SparkBasketStore]:
    """Read `source` into partitions of baskets, which Spark keeps until `session` closes."""
    _reject_unsupported_options(vars(source) | vars(input_options))
    engine = source.source.sparkSession if is_dataframe(source.source) else source.engine
    spark = session.exit_stack.enter_context(open_spark_session(engine))
    with translate_spark_errors():
        splits = plan_input_splits(session, spark, source, input_options)
        partitions = _store_partitions(session, splits)
        checksums = collect_checksums(partitions)
        tables = collect_statistics(session, select_statistics(partitions), len(checksums))
    if splits.partition_count:
        validate_checksums(checksums.values())

    if RESOLVED_OPTIONS in tables:
        statistics = import_statistics(session, tables)
        input_options = parse_resolved_options(tables[RESOLVED_OPTIONS])
    else:  # An empty DataFrame may have no partition, and then no task has run.
        input_options = splits.input_options
        _, statistics = store_baskets(session, (), input_options)
    metadata = build_metadata(session, statistics, input_options, hierarchy, splits.input_files)
    context = PartitionContext(
        checksums,
        statistics.raw_values,
        metadata.raw_value_mapping,
        statistics.segments,
        len(metadata.dictionary.items),
    )
    baskets = SparkBasketStore(session, select_baskets(partitions), context)
    baskets.segment_sizes = statistics.segments["basket_count"].to_pylist()
    baskets.item_counts = metadata.item_counts
    if input_options.value:
        metadata = add_item_values(session, metadata, baskets.count_repeats())
    return Dataset(baskets, metadata)


def _store_partitions(session: Session, splits: InputSplits) -> DataFrame:
    frame = splits.frame
    read_rows: SplitReader = partial(read_with_checksum, splits.read_split)
    if splits.partition_count:
        frame, read_rows = shuffle_rows(session, frame, read_rows, splits.partition_count), read_payloads
    task = partial(write_partition, read_rows, splits.input_options)
    # Spark Connect analyzes a plan again for each job, with a new seed for rand(), and then misses its cache.
    # A view stores the analyzed plan.
    view_name = f"toivonen_{uuid.uuid4().hex}"
    map_partitions(session, frame, task, PAYLOAD_SCHEMA).createTempView(view_name)
    session.exit_stack.callback(_release_partitions, frame.sparkSession, view_name)
    return frame.sparkSession.table(view_name).persist(StorageLevel.DISK_ONLY)


def _release_partitions(spark: Any, view_name: str) -> None:
    # If the session is lost, so are the partitions, and this error must not replace the one that says why.
    with suppress(ToivonenError), translate_spark_errors():
        spark.catalog.dropTempView(view_name)  # This also unpersists it.


def _reject_unsupported_options(options: dict[str, object]) -> None:
    for name, advice in _UNSUPPORTED_OPTIONS.items():
        if options[name] is not None:
            raise OptionError(
                f"`{name}` is not supported on Spark, got {options[name]!r:.60}. {advice}", name
            )

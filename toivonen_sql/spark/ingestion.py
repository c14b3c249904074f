"""Reads a source on Spark. The baskets stay on the executors, and the driver gets their statistics."""

from contextlib import ExitStack, suppress
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import Any
lazy import uuid

lazy from pyspark import StorageLevel

from toivonen_sql.baskets.basket_table import store_baskets
from toivonen_sql.baskets.dataset import BasketTable, ReadRequest
from toivonen_sql.baskets.metadata import DatasetMetadata
from toivonen_sql.baskets.statistics import SourceStatistics
from toivonen_sql.database.session import Session
from toivonen_sql.errors import OptionError, ToivonenError
from toivonen_sql.sources import Source
from toivonen_sql.sources.input_options import InputOptions
from toivonen_sql.spark.checksums import read_with_checksum, validate_checksums
from toivonen_sql.spark.dataframes import is_dataframe
from toivonen_sql.spark.input_splits import (
    RESOLVED_OPTIONS,
    SplitReader,
    parse_resolved_options,
    plan_input_splits,
)
from toivonen_sql.spark.partitions import (
    PartitionContext,
    collect_checksums,
    select_baskets,
    select_partition_rows,
    select_statistics,
    write_partition,
)
from toivonen_sql.spark.payloads import PAYLOAD_SCHEMA, read_payloads
from toivonen_sql.spark.session import open_spark_session
from toivonen_sql.spark.shuffle import shuffle_rows
from toivonen_sql.spark.statistics import collect_statistics, import_statistics
from toivonen_sql.spark.store import SparkBasketStore
from toivonen_sql.spark.tasks import DataFrame, Task, map_partitions, translate_spark_errors

_UNSUPPORTED_OPTIONS = frozendict(
    bins="Bin the columns in the DataFrame instead.",
    query="Pass the DataFrame that spark.sql returns instead.",
    connection="Pass a path or a DataFrame instead.",
    database="Pass a path or a DataFrame instead.",
)


@dataclass(frozen=True)
class SparkBasketTable:
    statistics: SourceStatistics
    input_options: InputOptions
    partitions: DataFrame
    checksums: dict[int, int]
    # Releases the partitions, and then any Spark session that was started for them.
    resources: ExitStack

    def open_store(self, session: Session, metadata: DatasetMetadata) -> SparkBasketStore:
        statistics, item_count = self.statistics, len(metadata.dictionary.items)
        context = PartitionContext(
            self.checksums, statistics.raw_values, metadata.raw_value_mapping, statistics.segments, item_count
        )
        store = SparkBasketStore(session, select_baskets(self.partitions), context)
        store.segment_sizes = statistics.segments["basket_count"].to_pylist()
        store.item_counts = metadata.item_counts
        return store

    def select_baskets(self, session: Session, options: InputOptions, request: ReadRequest) -> BasketTable:
        _reject_row_selection(request)
        read_rows = partial(select_partition_rows, self.checksums, self.input_options, options)
        task = partial(write_partition, read_rows, options, keep_ids=request.keep_ids, is_grouped=True)
        resources = session.exit_stack.enter_context(ExitStack())
        return _store_partitions(session, select_baskets(self.partitions), task, options, resources)

    def retain(self, session: Session, owner: ExitStack) -> BasketTable:
        owner.enter_context(self.resources.pop_all())
        return self


def read_on_spark(
    session: Session, source: Source, input_options: InputOptions, request: ReadRequest
) -> tuple[SparkBasketTable, tuple[Path, ...]]:
    """Read `source` into partitions, which Spark keeps until `session` closes. Also return the files read."""
    _reject_unsupported_options(vars(source) | vars(input_options))
    _reject_row_selection(request)
    engine = source.source.sparkSession if is_dataframe(source.source) else source.engine
    resources = session.exit_stack.enter_context(ExitStack())
    spark = resources.enter_context(open_spark_session(engine))
    with translate_spark_errors():
        splits = plan_input_splits(session, spark, source, input_options)
        frame = splits.frame
        read_rows: SplitReader = partial(read_with_checksum, splits.read_split)
        if splits.partition_count:
            frame, read_rows = shuffle_rows(session, frame, read_rows, splits.partition_count), read_payloads
    task = partial(write_partition, read_rows, splits.input_options, keep_ids=request.keep_ids)
    table = _store_partitions(session, frame, task, splits.input_options, resources)
    if splits.partition_count:
        validate_checksums(table.checksums.values())
    return table, splits.input_files


def _store_partitions(
    session: Session, frame: DataFrame, task: Task, input_options: InputOptions, resources: ExitStack
) -> SparkBasketTable:
    # Spark Connect analyzes a plan again for each job, with a new seed for rand(), and then misses its cache.
    # A view stores the analyzed plan.
    view_name = f"toivonen_{uuid.uuid4().hex}"
    with translate_spark_errors():
        map_partitions(session, frame, task, PAYLOAD_SCHEMA).createTempView(view_name)
        resources.callback(_release_partitions, frame.sparkSession, view_name)
        partitions = frame.sparkSession.table(view_name).persist(StorageLevel.DISK_ONLY)
        checksums = collect_checksums(partitions)
        tables = collect_statistics(session, select_statistics(partitions), len(checksums))
    if RESOLVED_OPTIONS in tables:
        statistics = import_statistics(session, tables)
        input_options = parse_resolved_options(tables[RESOLVED_OPTIONS])
    else:  # An empty DataFrame may have no partition, and then no task has run.
        statistics, _ = store_baskets(session, (), input_options)
    return SparkBasketTable(statistics, input_options, partitions, checksums, resources)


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


def _reject_row_selection(request: ReadRequest) -> None:
    if request.select_rows is not iter:
        raise OptionError("`preview` does not run on Spark. Pass a file, or some baskets as an Arrow table.")

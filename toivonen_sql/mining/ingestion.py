"""Opens a session for a source, and reads the source into a dataset with the engine that it requires."""

from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager
from dataclasses import replace
from typing import Any
lazy import logging

lazy import pyarrow as pa

from toivonen_sql.baskets.dataset import Dataset, read_dataset
from toivonen_sql.baskets.hierarchy import HierarchySource, read_hierarchy
from toivonen_sql.baskets.store import BasketStore
from toivonen_sql.database.session import Session, open_session
from toivonen_sql.database.user_connection import fetch_resource_limits
from toivonen_sql.errors import OptionError
from toivonen_sql.options import ResourceOptions, build_options
from toivonen_sql.sources import Source
from toivonen_sql.sources.input_options import InputOptions, describe_inference
from toivonen_sql.sources.table_reader import Batches
from toivonen_sql.utilities import progress
lazy from toivonen_sql.spark.ingestion import read_on_spark


@contextmanager
def open_source_session(source: Any, options: Mapping[str, Any]) -> Iterator[tuple[Session, Source]]:
    source_spec = build_options(Source, {**options, "source": source})
    resources = build_options(ResourceOptions, options)
    if source_spec.connection is not None and (resources.memory_limit or resources.threads):
        raise OptionError(
            "`memory_limit` and `threads` cannot be combined with `connection`, got "
            f"{resources.memory_limit!r} and {resources.threads!r}. SET them on the connection instead.",
            *("memory_limit", "threads", "connection"),
        )
    with source_spec.report_aborted_transaction():
        if source_spec.connection is not None:
            threads, memory = fetch_resource_limits(source_spec.connection)
            resources = replace(resources, threads=threads, memory_limit=f"{memory}B")
        with open_session(resources, holds_baskets=True) as session:
            yield session, source_spec


def ingest_source(
    session: Session,
    source: Source,
    input_options: InputOptions,
    hierarchy_source: HierarchySource,
    select_rows: Callable[[Batches], Batches] = iter,
) -> Dataset[BasketStore]:
    """Read the product table, if there is one, and then `source`."""
    products = read_hierarchy(session, hierarchy_source, source, input_options)
    source_options = input_options if products.labels is None else replace(input_options, label=None)
    dataset = load_dataset(session, source, source_options, products.cells, select_rows=select_rows)
    metadata = replace(
        dataset.metadata,
        dictionary=products.add_item_labels(session, dataset.metadata.dictionary),
        input_files=(*dataset.metadata.input_files, *products.input_files),
    )
    return replace(dataset, metadata=metadata)


def load_dataset(
    session: Session,
    source: Source,
    input_options: InputOptions,
    hierarchy: pa.Table | None,
    *,
    keep_ids: bool = False,
    select_rows: Callable[[Batches], Batches] = iter,
) -> Dataset[BasketStore]:
    """Read `source` under a `hierarchy` that has been read. The keyword options apply to a local read."""
    dataset: Dataset[BasketStore]
    with progress.time_step("read", "Reading"):
        if source.is_on_spark:
            dataset = read_on_spark(session, source, input_options, hierarchy)
        else:
            dataset = read_dataset(
                session, source, input_options, hierarchy, keep_ids=keep_ids, select_rows=select_rows
            )
    if description := describe_inference(input_options, dataset.metadata.input_options):
        logging.getLogger("toivonen_sql").info(description)
    return dataset

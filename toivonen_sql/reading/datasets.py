"""Opens the dataset of a call. Everything after this is independent of the kind of source."""

from collections.abc import Iterator, Mapping
from contextlib import contextmanager, nullcontext
from dataclasses import dataclass, replace
from typing import Any
lazy import logging

lazy import pyarrow as pa

from toivonen_sql.baskets.dataset import BasketTable, Dataset, LocalBasketTable, ReadRequest, read_local_table
from toivonen_sql.baskets.hierarchy import HierarchySource, ProductTable, read_hierarchy
from toivonen_sql.baskets.item_totals import compute_item_values
from toivonen_sql.baskets.metadata import (
    build_metadata,
    report_skipped_rows,
    warn_of_empty_selection,
)
from toivonen_sql.baskets.store import BasketStore
from toivonen_sql.database.session import Session, open_session
from toivonen_sql.database.user_connection import fetch_resource_limits
from toivonen_sql.errors import OptionError, suppress_warnings
from toivonen_sql.options import ResourceOptions, build_options
from toivonen_sql.reading.inherited_options import (
    choose_selection_options,
    explain_inherited_options,
    inherit_input_options,
)
from toivonen_sql.reading.saved_baskets import open_saved_baskets
from toivonen_sql.reading.stored_baskets import StoredBaskets, borrow_contents, get_contents
from toivonen_sql.sources import Source
from toivonen_sql.sources.input_options import InputOptions, describe_inference
from toivonen_sql.utilities import progress
from toivonen_sql.utilities.arrow_arrays import Table
lazy from toivonen_sql.spark.ingestion import SparkBasketTable, read_on_spark

# What reading skipped or inferred. A selection of baskets keeps these fields of DatasetMetadata.
READING_NOTES = ("inference", "rows_without_id", "rows_without_item", "long_baskets")


@dataclass(frozen=True)
class MinedInput:
    """How a result was read. Its methods read any other source in the same way."""

    options: InputOptions
    hierarchy: Table | None
    resources: ResourceOptions


@contextmanager
def open_dataset(
    source: Any, options: Mapping[str, Any], mined: MinedInput | None = None, *, keep_ids: bool = False
) -> Iterator[tuple[Session, Dataset[BasketStore]]]:
    """Read `source` in a new session. `options` are the keywords that the caller passed."""
    with open_source_session(source, options, mined) as (session, source_spec):
        yield session, read_dataset(session, source_spec, options, ReadRequest(keep_ids), mined)


@contextmanager
def open_source_session(
    source: Any, options: Mapping[str, Any], mined: MinedInput | None = None
) -> Iterator[tuple[Session, Source]]:
    source_spec = build_options(Source, {**options, "source": source})
    inherited = get_contents(source).resources if isinstance(source, StoredBaskets) else None
    resources = build_options(ResourceOptions, options)
    if source_spec.connection is not None and (resources.memory_limit or resources.threads):
        raise OptionError(
            "`memory_limit` and `threads` cannot be combined with `connection`, got "
            f"{resources.memory_limit!r} and {resources.threads!r}. SET them on the connection instead.",
            *("memory_limit", "threads", "connection"),
        )
    if inherited := mined.resources if mined else inherited:
        resources = build_options(ResourceOptions, vars(inherited) | dict(options))
    with source_spec.report_aborted_transaction():
        if source_spec.connection is not None:
            threads, memory = fetch_resource_limits(source_spec.connection)
            resources = replace(resources, threads=threads, memory_limit=f"{memory}B")
        with (
            borrow_contents(source) if isinstance(source, StoredBaskets) else nullcontext(),
            open_session(resources, holds_baskets=True) as session,
        ):
            yield session, source_spec


def read_dataset(
    session: Session,
    source: Source,
    options: Mapping[str, Any],
    request: ReadRequest,
    mined: MinedInput | None = None,
) -> Dataset[BasketStore]:
    with progress.time_step("read", "Reading"):
        dataset = _select_stored_baskets(session, source, options, request, mined)
        dataset = dataset or _read_source(session, source, options, request, mined)
        warn_of_empty_selection(metadata := dataset.metadata)
        if metadata.input_options.value and metadata.dictionary.item_values is None:
            dictionary = replace(
                metadata.dictionary, item_values=compute_item_values(session, dataset.baskets)
            )
            dataset = replace(dataset, metadata=replace(metadata, dictionary=dictionary))
    return dataset


def _read_source(
    session: Session,
    source: Source,
    options: Mapping[str, Any],
    request: ReadRequest,
    mined: MinedInput | None,
) -> Dataset[BasketStore]:
    if mined:
        source, input_options = inherit_input_options(mined.options, source, options)
        products = ProductTable(mined.hierarchy)
    else:
        input_options = build_options(InputOptions, options)
        products = read_hierarchy(session, build_options(HierarchySource, options), source, input_options)
    source_options = input_options if products.labels is None else replace(input_options, label=None)
    if customer := input_options.customer:
        other_attributes = (name for name in input_options.attributes if name != customer)
        source_options = replace(source_options, attributes=(customer, *other_attributes))
    table: LocalBasketTable | SparkBasketTable
    with explain_inherited_options(input_options, options) if mined else nullcontext():
        if source.is_on_spark:
            table, input_files = read_on_spark(session, source, source_options, request)
        else:
            table, input_files = read_local_table(session, source, source_options, request)
        if customer:
            # Reading has resolved the name of that attribute, which may be an expression.
            resolved = table.input_options
            table = replace(table, input_options=replace(resolved, customer=resolved.attributes[0]))
        if inference := describe_inference(source_options, table.input_options):
            logging.getLogger("toivonen_sql").info(inference)
        product_files = tuple(path for path in products.input_files if path not in input_files)
        files = {"input_files": (*input_files, *product_files), "product_files": product_files}
        dataset = _build_dataset(session, table, products, inference=inference, **files)
        report_skipped_rows(dataset.metadata)
    return dataset


def _select_stored_baskets(
    session: Session,
    source: Source,
    options: Mapping[str, Any],
    request: ReadRequest,
    mined: MinedInput | None,
) -> Dataset[BasketStore] | None:
    """Return None unless `source` is a Baskets, or the path of a saved one."""
    contents = get_contents(source.source) if isinstance(source.source, StoredBaskets) else None
    saved = None if contents else open_saved_baskets(session, source.source)
    if contents:
        note_names = (*READING_NOTES, "input_files", "product_files")
        notes = {name: getattr(contents.metadata, name) for name in note_names}
        stored, own_products = contents.table, contents.products
    elif saved:
        notes, own_products = saved.reading_notes | {"input_files": (saved.path,)}, saved.products
    else:
        return None
    origin = stored if contents else saved
    assert origin
    selection = choose_selection_options(origin.input_options, options, mined.options if mined else None)
    products = replace(own_products, cells=mined.hierarchy) if mined else own_products
    is_whole = not selection.where and selection.by == origin.input_options.by and request.select_rows is iter
    if contents and is_whole and selection.ignore_case == stored.input_options.ignore_case:
        if products.cells is own_products.cells:
            return Dataset(stored.open_store(session, contents.metadata), contents.metadata, stored, products)
        return _build_dataset(session, stored, products, **notes)
    with explain_inherited_options(selection, options) if mined else nullcontext():
        table = origin.select_baskets(session, selection, request)
    # Reading has already warned about these items.
    with suppress_warnings() if products.cells is own_products.cells else nullcontext():
        return _build_dataset(session, table, products, **notes)


def _build_dataset(
    session: Session, table: BasketTable, products: ProductTable, **notes: Any
) -> Dataset[BasketStore]:
    metadata = build_metadata(session, table.statistics, table.input_options, products.cells)
    metadata = replace(metadata.with_labels(session, products), **notes)
    return Dataset(table.open_store(session, metadata), metadata, table, products)


def get_final_products(dataset: Dataset[BasketStore]) -> ProductTable:
    """Return a product table that gives any selection of `dataset` the same hierarchy and labels."""
    dictionary = dataset.metadata.dictionary
    labels: pa.Table = dictionary.items.rename_columns({"value": "product"}).drop_null()
    return ProductTable(dictionary.hierarchy, labels if len(labels) else None)

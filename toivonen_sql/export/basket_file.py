"""Saves baskets as one DuckDB file. reading/saved_baskets.py reads it."""

from dataclasses import asdict
lazy import json

lazy import duckdb
lazy import pyarrow as pa

from toivonen_sql.baskets.columns import ITEM_IDS, ITEM_VALUES, RAW_VALUE_IDS, get_source_names
from toivonen_sql.baskets.dataset import LocalBasketTable
from toivonen_sql.baskets.distinct_items import select_distinct_items, sum_item_values
from toivonen_sql.baskets.metadata import DatasetMetadata
from toivonen_sql.baskets.selection import number_baskets
from toivonen_sql.database.files import is_database
from toivonen_sql.database.session import Session, open_session
from toivonen_sql.errors import OptionError, OutputError
from toivonen_sql.export.database_file import create_database_file
from toivonen_sql.export.destination import InputFiles, PathLike, to_path
from toivonen_sql.reading.datasets import READING_NOTES
from toivonen_sql.reading.saved_baskets import BASKETS_FORMAT_VERSION, SAVED_TABLES, list_saved_tables
from toivonen_sql.reading.stored_baskets import BasketContents
from toivonen_sql.utilities.batches import group_batches


def save_baskets(
    session: Session,
    contents: BasketContents,
    products: DatasetMetadata,
    item_counts: pa.Table,
    path: PathLike,
    *,
    replace: bool,
) -> None:
    """`products` is the metadata without a hierarchy, and `item_counts` is (item, count) under it."""
    if not isinstance(table := contents.table, LocalBasketTable):
        raise OptionError("Baskets on Spark cannot be saved. Write the DataFrame as Parquet instead.")
    if is_database(target := to_path(path)) and not is_saved_baskets(target):
        raise OutputError(f"{target} is a database with other tables. Choose another file name.")
    source_names = get_source_names(table.input_options)
    fields = {"basket_0": pa.field("basket_0", pa.int64())} | {field.name: field for field in table.schema}
    key_fields = [fields.get(column) or pa.field(column, pa.string()) for column in source_names]
    list_types = {RAW_VALUE_IDS: pa.int32()} | (
        {ITEM_VALUES: pa.float64()} if table.input_options.value else {}
    )
    schema = pa.schema([*key_fields, *((name, pa.list_(element)) for name, element in list_types.items())])
    # DuckDB appends a number to a name that is taken. The file is read by position.
    names = [*source_names.values(), ITEM_IDS, ITEM_VALUES][: len(schema)]

    def convert_batch(batch: pa.RecordBatch) -> pa.RecordBatch:
        lists = {RAW_VALUE_IDS: select_distinct_items(batch[ITEM_IDS])}
        if ITEM_VALUES in list_types:
            lists[ITEM_VALUES] = sum_item_values(batch[ITEM_IDS], batch[ITEM_VALUES])
        return pa.record_batch(
            {name: batch[name] for name in batch.schema.names if name in source_names} | lists
        )

    hierarchy = contents.products.cells
    inputs = InputFiles(contents.input_paths, contents.has_known_inputs)
    with create_database_file(session, target, inputs, replace=replace):
        session.execute_template(
            "storage/create_saved_baskets", item_rows=products.dictionary.item_rows, item_counts=item_counts
        )
        if hierarchy is not None:
            session.import_table("saved.hierarchy", hierarchy, append=True)
        session.import_table("saved.baskets", pa.Table.from_batches([], schema).rename_columns(names))
        batches = number_baskets(table.open_store(session, products).map_batches(convert_batch))
        for rows in group_batches(batches):
            session.import_table("saved.baskets", rows.select(schema.names), append=True)
        session.execute_template(
            "storage/insert_metadata",
            table="toivonen_baskets",
            format=BASKETS_FORMAT_VERSION,
            settings=json.dumps(asdict(table.input_options), default=dict),
            report=json.dumps({name: getattr(contents.metadata, name) for name in READING_NOTES}),
            arrow_types=schema.insert(0, products.dictionary.items.field("value")).serialize().to_pybytes(),
        )


def is_saved_baskets(path: PathLike) -> bool:
    """Return whether the file `path` contains saved baskets and no other table."""
    if not is_database(file := to_path(path)):
        return False
    with open_session() as session:
        try:
            return list_saved_tables(session, file.absolute()) == SAVED_TABLES
        except duckdb.Error:
            return False

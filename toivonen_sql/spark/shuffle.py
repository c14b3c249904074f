"""Moves all rows of a basket into one partition."""

from functools import partial

lazy import pyarrow as pa

from toivonen_sql.baskets.external_grouping import partition_rows
from toivonen_sql.baskets.normalization import normalize_column
from toivonen_sql.database.session import Session
from toivonen_sql.sources.table_reader import Batches
from toivonen_sql.spark.checksums import SPLIT_CHECKSUM
from toivonen_sql.spark.input_splits import ROWS, SplitReader
from toivonen_sql.spark.payloads import SHUFFLE_SCHEMA, encode_partitions
from toivonen_sql.spark.tasks import DataFrame, map_partitions
from toivonen_sql.utilities.arrow_arrays import (
    build_list_array,
    is_list,
    split_list_array,
)

# Local grouping partitions the rows again with lower salts.
_SALT = 8


def shuffle_rows(
    session: Session, splits: DataFrame, read_split: SplitReader, partition_count: int
) -> DataFrame:
    """Return `partition_count` partitions of payloads, each with its baskets' rows and all checksums."""
    task = partial(_partition_split, read_split, partition_count)
    payloads = map_partitions(session, splits, task, SHUFFLE_SCHEMA)
    return payloads.repartitionById(partition_count, "partition_index")


def _partition_split(
    read_split: SplitReader, partition_count: int, session: Session, batches: Batches
) -> Batches:
    for name, batch in read_split(session, batches):
        if name == ROWS:
            parts = _partition_by_basket(session, batch, partition_count)
        else:
            parts = [batch] * (partition_count if name == SPLIT_CHECKSUM else 1)
        yield encode_partitions(name, parts)


def _partition_by_basket(
    session: Session, rows: pa.RecordBatch, partition_count: int
) -> list[pa.RecordBatch]:
    id_names = [name for name in rows.schema.names if name.startswith("basket_")]
    # Ids that differ only in padding are the same basket.
    columns = {name: normalize_column(session, rows[name]) for name in id_names}
    rows = pa.record_batch({name: columns.get(name, rows[name]) for name in rows.schema.names})
    return [
        pa.record_batch(list(map(_prune_dictionary, part.columns)), names=part.schema.names)
        for part in partition_rows(session, rows, id_names, partition_count, _SALT)
    ]


def _prune_dictionary(column: pa.Array) -> pa.Array:
    """Without this, every partition would be sent the batch's whole dictionary."""
    if is_list(column.type) and pa.types.is_dictionary(column.type.value_type):
        offsets, elements = split_list_array(column)
        return build_list_array(offsets, _prune_dictionary(elements))
    if not pa.types.is_dictionary(column.type) or len(column.dictionary) <= len(column) // 8:
        return column
    encoded = column.indices.dictionary_encode()
    return pa.DictionaryArray.from_arrays(encoded.indices, column.dictionary.take(encoded.dictionary))

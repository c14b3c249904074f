"""The stored form of a partition: its checksum and dictionaries, its baskets, and then its statistics."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from itertools import groupby
from operator import attrgetter
from typing import Self

lazy import pyarrow as pa
lazy import pyarrow.compute as pc

from toivonen_sql.baskets.basket_table import create_basket_table, store_baskets
from toivonen_sql.baskets.columns import CUSTOMER, RAW_VALUE_IDS
from toivonen_sql.baskets.item_dictionary import RawValueMapping
from toivonen_sql.baskets.segments import replace_segment_keys
from toivonen_sql.baskets.selection import select_basket_rows
from toivonen_sql.baskets.store import LocalBasketStore
from toivonen_sql.database.session import Session
from toivonen_sql.sources.input_options import InputOptions
from toivonen_sql.sources.table_reader import MIN_BATCH_BYTES, Batches
from toivonen_sql.spark.checksums import SPLIT_CHECKSUM, combine_checksums, validate_checksums
from toivonen_sql.spark.input_splits import ROWS, SplitReader, encode_resolved_options
from toivonen_sql.spark.payloads import NamedBatch, decode_payloads, encode_payloads, to_batch
from toivonen_sql.spark.statistics import export_statistics
from toivonen_sql.spark.tasks import DataFrame, collect_table, get_partition_index
from toivonen_sql.utilities.arrow_arrays import Array, Table, build_integer_array
from toivonen_sql.utilities.batches import coalesce_batches

_CHECKSUM, _RAW_VALUES, _SEGMENTS, _BASKETS = "checksum", "raw_values", "local_segments", "baskets"
_BASKET_PAYLOADS = (_CHECKSUM, _RAW_VALUES, _SEGMENTS, _BASKETS)


@dataclass(frozen=True)
class PartitionContext:
    """What a task needs to read its partition with the item ids and segment ids of the whole source."""

    checksums: dict[int, int]
    raw_values: Array
    raw_value_mapping: RawValueMapping
    segments: Table
    item_count: int

    def select_items(self, item_ids: pa.Array) -> Self:
        """Return a copy with only the raw values of `item_ids`. A task reads all others as null."""
        mapping = self.raw_value_mapping
        all_ids = pa.arange(0, len(self.raw_values))
        rows = mapping.map_rows(pa.table({"raw_value_id": all_ids, "index": all_ids}))
        indexes = pc.unique(rows["index"].filter(pc.is_in(rows["item"], item_ids.cast(pa.int32()))))
        return replace(
            self,
            raw_values=self.raw_values.take(indexes),
            raw_value_mapping=RawValueMapping(mapping.items.take(indexes)),
        )

    def lookup_raw_value_ids(self, raw_values: pa.Array) -> pa.Int32Array:
        return pc.index_in(raw_values.cast(self.raw_values.type), self.raw_values)


@dataclass(frozen=True)
class Partition:
    baskets: LocalBasketStore
    # The values of the partition's own raw value ids, which the table of `baskets` stores.
    raw_values: Array


def write_partition(
    read_rows: SplitReader,
    input_options: InputOptions,
    session: Session,
    batches: Batches,
    **storage_options: bool,
) -> Batches:
    """Group the rows of a partition into baskets, and yield the payloads to store."""
    split_checksums, other_batches = list[pa.RecordBatch](), list[NamedBatch]()

    def iter_rows() -> Batches:
        for name, batch in read_rows(session, batches):
            if name == ROWS:
                yield batch
            elif name == SPLIT_CHECKSUM:
                split_checksums.append(batch)
            else:
                other_batches.append((name, batch))

    # A shuffle into many partitions delivers small batches.
    runs = groupby(iter_rows(), attrgetter("schema"))
    rows = (*coalesce_batches(run, MIN_BATCH_BYTES // 4) for _, run in runs)
    statistics, schema = store_baskets(session, rows, input_options, **storage_options)
    checksum = {
        "partition_index": build_integer_array([get_partition_index()]),
        "checksum": build_integer_array([combine_checksums(split_checksums)]),
    }
    yield encode_payloads(
        [
            (_CHECKSUM, pa.record_batch(checksum)),
            (_RAW_VALUES, pa.record_batch({"raw_value": statistics.raw_values})),
            (_SEGMENTS, to_batch(statistics.segments)),
        ]
    )
    value_count = len(statistics.raw_values)
    id_type = pa.uint8() if value_count <= 1 << 8 else pa.uint16() if value_count <= 1 << 16 else pa.int32()
    for baskets in session.stream_table("baskets"):
        yield encode_payloads([(_BASKETS, _cast_items(baskets.cast(schema), id_type))])
    yield encode_payloads([*other_batches, *export_statistics(statistics)])


def collect_checksums(partitions: DataFrame) -> dict[int, int]:
    """Return the checksum of each partition index."""
    payloads = collect_table(partitions.where(partitions["name"] == _CHECKSUM))
    rows = (*batch.to_pylist() for _, batch in decode_payloads(payloads.to_batches()))
    return {row["partition_index"]: row["checksum"] for row in rows}


def select_baskets(partitions: DataFrame) -> DataFrame:
    return partitions.where(partitions["name"].isin(*_BASKET_PAYLOADS))


def select_statistics(partitions: DataFrame) -> DataFrame:
    return partitions.where(~partitions["name"].isin(*_BASKET_PAYLOADS))


def select_partition_rows(
    checksums: dict[int, int],
    stored: InputOptions,
    options: InputOptions,
    session: Session,
    payloads: Batches,
) -> Iterator[NamedBatch]:
    """Read one partition of select_baskets as a split, under the `where` and `by` of `options`."""
    raw_values, _, rows = _open_partition(checksums, payloads)
    batches, options = select_basket_rows(session, rows, raw_values[0], stored, options)
    has_rows = False
    for batch in batches:
        has_rows = True
        yield ROWS, batch
    if has_rows:
        yield encode_resolved_options(options)


def load_partition(session: Session, context: PartitionContext, payloads: Batches) -> Partition | None:
    """Load one partition of select_baskets into the table `baskets`. Return None if it has no baskets."""
    raw_values, segments, batches = _open_partition(context.checksums, payloads)
    if not pc.sum(segments["basket_count"]).as_py():
        return None
    segment_ids = replace_segment_keys(segments, context.segments)["segment"]
    raw_value_ids = context.lookup_raw_value_ids(raw_values[0])

    def convert_baskets(baskets: pa.RecordBatch) -> pa.RecordBatch:
        columns = {
            name: baskets[name]
            for name in baskets.schema.names
            if name == CUSTOMER or not name.startswith("attribute_")
        }
        if "segment" in columns:
            columns["segment"] = segment_ids.take(columns["segment"])
        return pa.record_batch(columns)

    create_basket_table(session, map(convert_baskets, batches))
    mapping = RawValueMapping(context.raw_value_mapping.items.take(raw_value_ids))
    store = LocalBasketStore(session, "baskets", mapping, len(context.segments), context.item_count)
    return Partition(store, raw_values[0])


def _open_partition(
    checksums: dict[int, int], payloads: Batches
) -> tuple[pa.RecordBatch, pa.RecordBatch, Batches]:
    """Return the partition's raw values, its segments and its baskets."""
    batches = (batch for _, batch in decode_payloads(payloads))
    checksum, raw_values, segments = next(batches), next(batches), next(batches)
    validate_checksums([checksum["checksum"][0].as_py(), checksums.get(get_partition_index())])
    return raw_values, segments, (_cast_items(batch, pa.int32()) for batch in batches)


def _cast_items(baskets: pa.RecordBatch, id_type: pa.DataType) -> pa.RecordBatch:
    index = baskets.schema.get_field_index(RAW_VALUE_IDS)
    return baskets.set_column(index, RAW_VALUE_IDS, baskets[index].cast(pa.list_(id_type)))

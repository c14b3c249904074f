"""Sums the source statistics of all partitions.

Each partition has its own raw value ids and segment ids, so its statistics are exported with values as keys.
Every exported batch has key columns, and a last column that adds up.
"""

import math
from collections import defaultdict
from collections.abc import Iterable, Iterator
from typing import Any

lazy import pyarrow as pa

from toivonen_sql.baskets.dictionary_encoder import DictionaryEncoder
from toivonen_sql.baskets.partial_sums import sum_by_key
from toivonen_sql.baskets.segments import merge_segments, replace_segment_keys
from toivonen_sql.baskets.statistics import SourceStatistics
from toivonen_sql.database.session import Session
from toivonen_sql.sources.table_reader import Batches, translate_read_errors
from toivonen_sql.spark.payloads import PAYLOAD_SCHEMA, NamedBatch, decode_payloads, encode_payloads, to_batch
from toivonen_sql.spark.tasks import DataFrame, collect_table, map_partitions
from toivonen_sql.utilities.arrow_arrays import build_integer_array, combine_chunks

_RAW_VALUE_TABLES = ("occurrence_counts", "label_counts")
_ROW_COUNTS = ("rows_without_id", "rows_without_item", "long_baskets")
# The statistics of more partitions than this are summed in tasks before they go to the driver.
_MAX_COLLECTED_PARTITIONS = 32


def export_statistics(statistics: SourceStatistics) -> Iterator[NamedBatch]:
    segment_keys = statistics.segments.drop_columns("basket_count")
    yield "segments", to_batch(statistics.segments)
    for name in _ROW_COUNTS:
        yield name, pa.record_batch({"row_count": build_integer_array([getattr(statistics, name)])})
    for name in _RAW_VALUE_TABLES:
        if (table := getattr(statistics, name)) is None:
            continue
        columns = dict(zip(table.column_names, table.columns, strict=True))
        keys = {"raw_value": statistics.raw_values.take(columns.pop("raw_value_id"))}
        if (segment_ids := columns.pop("segment", None)) is not None:
            keys |= {key: segment_keys[key].take(segment_ids) for key in segment_keys.column_names}
        yield name, to_batch(pa.table(keys | columns))


def import_statistics(session: Session, tables: dict[str, pa.Table]) -> SourceStatistics:
    """Return the statistics of the whole source from `tables`, the exports of all its partitions."""
    segments = merge_segments(session, tables["segments"])
    names = [name for name in _RAW_VALUE_TABLES if name in tables]
    encoded_tables: dict[str, Any] = dict.fromkeys(_RAW_VALUE_TABLES)
    encoder = DictionaryEncoder()
    all_ids = encoder.encode([combine_chunks(tables[name]["raw_value"]) for name in names])
    for name, raw_value_ids in zip(names, all_ids, strict=True):
        table = tables[name].set_column(0, "raw_value_id", raw_value_ids)
        encoded_tables[name] = table if name == "label_counts" else replace_segment_keys(table, segments)
    row_counts = {name: sum(tables[name]["row_count"].to_pylist()) for name in _ROW_COUNTS}
    return SourceStatistics(raw_values=encoder.values, segments=segments, **encoded_tables, **row_counts)


def collect_statistics(session: Session, payloads: DataFrame, partition_count: int) -> dict[str, pa.Table]:
    """Return the batches in `payloads` as one table per name, in which a key may have several rows."""
    if partition_count > _MAX_COLLECTED_PARTITIONS:
        payloads = payloads.repartition(math.isqrt(partition_count))
        payloads = map_partitions(session, payloads, _sum_payloads, PAYLOAD_SCHEMA)
    return concatenate_by_name(decode_payloads(collect_table(payloads).to_batches()))


def concatenate_by_name(named_batches: Iterable[NamedBatch]) -> dict[str, pa.Table]:
    tables_by_name = defaultdict(list)
    for name, batch in named_batches:
        tables_by_name[name].append(pa.table(batch))
    # An empty partition does not know the types of the keys, and those of Python lists may differ.
    with translate_read_errors("The source"):
        return {
            name: pa.concat_tables(list(filter(len, tables)) or tables[:1], promote_options="permissive")
            for name, tables in tables_by_name.items()
        }


def _sum_payloads(session: Session, payloads: Batches) -> Batches:
    for name, table in concatenate_by_name(decode_payloads(payloads)).items():
        yield encode_payloads([(name, to_batch(sum_by_key(session, table).cast(table.schema)))])

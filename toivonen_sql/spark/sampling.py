"""Draws a sample of the partitions. Tasks send raw values, and the driver converts them to its ids."""

from collections.abc import Iterator
from dataclasses import replace

lazy import pyarrow as pa

from toivonen_sql.baskets.basket_table import create_basket_table
from toivonen_sql.baskets.columns import RAW_VALUE_IDS
from toivonen_sql.baskets.store import LocalBasketStore, SampleSpec
from toivonen_sql.database.session import Session
from toivonen_sql.sources.table_reader import Batches
from toivonen_sql.spark.partitions import Partition, PartitionContext
from toivonen_sql.spark.payloads import decode_payloads, encode_payloads
from toivonen_sql.spark.tasks import get_partition_index
from toivonen_sql.utilities.arrow_arrays import build_list_array, combine_chunks, split_list_array


def export_sample(sample_spec: SampleSpec, session: Session, partition: Partition) -> Iterator[pa.Table]:
    """Yield payloads of sampled baskets. Each has a dictionary of the raw values that it contains."""
    seed = hash((sample_spec.seed, get_partition_index())) % 2**63
    sample = partition.baskets.draw_sample(replace(sample_spec, seed=seed))
    for batch in session.stream_table(sample.table):
        offsets, raw_value_ids = split_list_array(batch[RAW_VALUE_IDS])
        encoded = raw_value_ids.dictionary_encode()
        values = pa.DictionaryArray.from_arrays(
            encoded.indices, partition.raw_values.take(encoded.dictionary)
        )
        yield pa.table(encode_payloads([("sample", _replace_items(batch, offsets, values))]))


def import_sample(session: Session, context: PartitionContext, payloads: pa.Table) -> LocalBasketStore:
    """Store the `payloads` of export_sample. `context` must have all raw values."""

    def decode_batches() -> Batches:
        return (batch for _, batch in decode_payloads(payloads.to_batches()))

    def convert_batches() -> Batches:
        # One lookup for all batches, since each lookup hashes all raw values of the source.
        value_type = context.raw_values.type
        dictionaries = [batch[RAW_VALUE_IDS].values.dictionary.cast(value_type) for batch in decode_batches()]
        raw_value_ids = context.lookup_raw_value_ids(pa.chunked_array(dictionaries, value_type))
        start = 0
        for batch in decode_batches():
            offsets, values = split_list_array(batch[RAW_VALUE_IDS])
            batch_ids = combine_chunks(raw_value_ids.slice(start, len(values.dictionary)))
            yield _replace_items(batch, offsets, batch_ids.take(values.indices))
            start += len(batch_ids)

    create_basket_table(session, convert_batches(), "sampled_baskets")
    return LocalBasketStore(
        session, "sampled_baskets", context.raw_value_mapping, len(context.segments), context.item_count
    )


def _replace_items(baskets: pa.RecordBatch, offsets: pa.Array, elements: pa.Array) -> pa.RecordBatch:
    return baskets.select(["segment"] if "segment" in baskets.schema.names else []).append_column(
        RAW_VALUE_IDS, build_list_array(offsets, elements)
    )

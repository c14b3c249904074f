"""Moves all the baskets of a customer into one partition, so that counts of distinct customers add up."""

from collections.abc import Iterator

lazy import pyarrow as pa
lazy import pyarrow.compute as pc

from toivonen_sql.baskets.basket_table import create_basket_table
from toivonen_sql.baskets.columns import CUSTOMER, ITEM_IDS, ITEM_VALUES, RAW_VALUE_IDS
from toivonen_sql.baskets.external_grouping import partition_rows
from toivonen_sql.baskets.item_dictionary import RawValueMapping
from toivonen_sql.baskets.store import LocalBasketStore
from toivonen_sql.database.session import Session
from toivonen_sql.sources.table_reader import Batches
from toivonen_sql.spark.partitions import Partition
from toivonen_sql.spark.payloads import decode_payloads, encode_partitions


def split_by_customer(partition_count: int, session: Session, partition: Partition) -> Iterator[pa.Table]:
    """Yield payloads of baskets with item ids, each with its partition_index."""
    for batch in partition.baskets.iter_batches():
        names = [name for name in batch.schema.names if name in ("segment", CUSTOMER, ITEM_IDS, ITEM_VALUES)]
        # A basket without a customer may go to any partition.
        row_numbers = pa.arange(0, len(batch))
        spread = pc.multiply(row_numbers, batch[CUSTOMER].is_null().cast(row_numbers.type))
        rows = batch.select(names).rename_columns({ITEM_IDS: RAW_VALUE_IDS}).append_column("spread", spread)
        parts = partition_rows(session, rows, [CUSTOMER, "spread"], partition_count, salt=0)
        yield pa.table(encode_partitions("baskets", [part.drop_columns("spread") for part in parts]))


def load_customers(
    segment_count: int, item_count: int, session: Session, payloads: Batches
) -> LocalBasketStore | None:
    """Load one partition of those payloads. Return None if it has no baskets."""
    create_basket_table(session, (batch for _, batch in decode_payloads(payloads)))
    identity = RawValueMapping(pa.arange(0, item_count).cast(pa.int32()))
    store = LocalBasketStore(session, "baskets", identity, segment_count, item_count)
    return store if session.count_rows("baskets") else None

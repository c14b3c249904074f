"""The basket store and the support counter on Spark. Each call is one job: tasks count, and Spark sums."""

import math
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import replace
from functools import cached_property, partial

lazy import numpy as np
lazy import pyarrow as pa
lazy import pyarrow.compute as pc

from toivonen_sql.baskets.store import LocalBasketStore, PartitionTask, SampleSpec, parse_schema
from toivonen_sql.counting.counter import Scan
from toivonen_sql.counting.item_encoding import ItemEncoding
from toivonen_sql.counting.pairs import PairRequest
from toivonen_sql.database.session import Session
from toivonen_sql.sources.table_reader import Batches
from toivonen_sql.spark.customers import load_customers, split_by_customer
from toivonen_sql.spark.partitions import Partition, PartitionContext, load_partition
from toivonen_sql.spark.payloads import PAYLOAD_SCHEMA, SHUFFLE_SCHEMA
from toivonen_sql.spark.sampling import export_sample, import_sample
from toivonen_sql.spark.tasks import DataFrame, collect_table, map_partitions
from toivonen_sql.utilities.arrow_arrays import add_row_index, build_integer_array, combine_chunks
from toivonen_sql.utilities.numpy_arrays import Vector, to_arrow, to_arrow_table, to_numpy

_OUTPUT_BATCH_ROWS = 1 << 16
# Candidates and raw values are sent in a job's plan, and Spark Connect accepts 128 MB in one message.
_MAX_CANDIDATE_BYTES, _MAX_RAW_VALUE_BYTES = 64 << 20, 32 << 20
_ITEM_COUNT_SCHEMA = "segment int, item int, occurrence_count long"

type StoreTask = Callable[[Session, Partition], Iterable[pa.Table]]


class SparkBasketStore:
    """The baskets of `partitions` that contain one of `required_items`, or all of them if that is None."""

    max_sample_size: int | None = 2_000_000

    def __init__(
        self,
        session: Session,
        partitions: DataFrame,
        context: PartitionContext,
        required_items: Sequence[int] | None = None,
    ) -> None:
        self._session, self._partitions = session, partitions
        self._context, self._required_items = context, required_items

    @cached_property
    def segment_sizes(self) -> Sequence[int]:
        sums = collect_table(self.plan_sums(_count_baskets, "segment int, basket_count long"))
        return list(_to_dense_counts(sums, len(self._context.segments)).tolist())

    @cached_property
    def item_counts(self) -> pa.Table:
        return self.sum_partitions(_count_items, _ITEM_COUNT_SCHEMA, is_by_item=True)

    def filter_by_items(self, items: Sequence[int]) -> SparkBasketStore:
        return SparkBasketStore(self._session, self._partitions, self._context, items)

    def draw_sample(self, sample_spec: SampleSpec) -> LocalBasketStore:
        payloads = collect_table(self._map_partitions(partial(export_sample, sample_spec), PAYLOAD_SCHEMA))
        return import_sample(self._session, self._context, payloads)

    def create_counter(self, encoding: ItemEncoding) -> SparkSupportCounter:
        return SparkSupportCounter(self, encoding)

    def plan_sums(
        self,
        task: PartitionTask,
        schema: str,
        item_ids: Vector | None = None,
        *,
        is_by_customer: bool = False,
    ) -> DataFrame:
        """Run `task`, which counts `item_ids`, on each partition, and sum the last column by the others."""
        *key_names, addend_name = names = [column.split()[0] for column in schema.split(",")]
        if is_by_customer:
            context, partition_count = self._context, len(self._context.checksums)
            payloads = self._map_partitions(
                partial(split_by_customer, partition_count), SHUFFLE_SCHEMA, item_ids
            )
            load_baskets = partial(load_customers, len(context.segments), context.item_count)
            rows = map_partitions(
                self._session,
                payloads.repartitionById(partition_count, "partition_index"),
                partial(_run_on_customers, task, schema, load_baskets),
                schema,
            )
        else:
            rows = self._map_partitions(partial(_run_on_baskets, task, schema), schema, item_ids)
        return rows.groupBy(*key_names).sum(addend_name).toDF(*names)

    def sum_partitions(
        self, task: PartitionTask, schema: str, *, is_by_item: bool = False, is_by_customer: bool = False
    ) -> pa.Table:
        # Sums by item take as many jobs as the size of the raw values requires.
        job_count = (
            max(1, math.ceil(self._context.raw_values.nbytes / _MAX_RAW_VALUE_BYTES)) if is_by_item else 1
        )
        tables = []
        for job_index in range(job_count):
            item_ids = np.arange(job_index, self._context.item_count, job_count, dtype=np.int32)
            sums = collect_table(self.plan_sums(task, schema, item_ids, is_by_customer=is_by_customer))
            # The job has only some of the raw values of any other item, such as an ancestor.
            tables.append(sums.filter(pc.is_in(sums["item"], to_arrow(item_ids))) if is_by_item else sums)
        return pa.concat_tables(tables)

    def _map_partitions(self, task: StoreTask, schema: str, item_ids: Vector | None = None) -> DataFrame:
        """The job's plan has the raw values of `item_ids` and of the required items, and no others."""
        selected_ids = build_integer_array(self._required_items or ())
        if item_ids is not None:
            selected_ids = pa.concat_arrays([selected_ids, to_arrow(item_ids).cast(selected_ids.type)])
        context = self._context.select_items(selected_ids)
        run_task = partial(_run_store_task, task, context, self._required_items)
        return map_partitions(self._session, self._partitions, run_task, schema)


class SparkSupportCounter:
    def __init__(self, baskets: SparkBasketStore, encoding: ItemEncoding) -> None:
        # The copy lacks the cached lookup table, which would send every job an entry for each item.
        self._baskets, self._encoding = baskets, replace(encoding)

    def scan_baskets(self, request: PairRequest, candidates: pa.Array | None = None) -> Scan:
        """A task cannot keep its bitmaps, so it counts all of the first chunk of `candidates` at once."""
        chunks = _split_itemsets(candidates) if candidates is not None else []
        task = partial(_scan_partition, self._encoding, request, chunks[0] if chunks else None)
        sums = self._sum_partitions(task, "item int, partner int, min_count long, count long")
        rows = sums.where(sums["count"] >= sums["min_count"]).drop("min_count")
        # A limit costs further jobs, so it is set only if it can be reached.
        row_limit = request.row_limit + (len(chunks[0]) if chunks else 0)
        if request.row_limit < self._encoding.partner_counts.sum() and row_limit < 2**31 - 1:
            rows = rows.limit(row_limit + 1)
        table = collect_table(rows).sort_by([("item", "ascending"), ("partner", "ascending")])
        candidate_count = int(to_numpy(table["item"]).searchsorted(0))

        def count_candidates(indexes: Vector) -> Vector:
            first_counts = (
                _to_dense_counts(table[:candidate_count].drop_columns("item"), len(chunk))
                for chunk in chunks[:1]
            )
            counts = [np.empty(0, np.int64), *first_counts, *map(self.count_itemsets, chunks[1:])]
            return np.asarray(np.concatenate(counts).take(indexes))

        return Scan(table[candidate_count:].combine_chunks(), count_candidates)

    def count_itemsets(self, itemsets: pa.Array | pa.ChunkedArray) -> Vector:
        counts = [np.empty(0, np.int64)]
        for chunk in _split_itemsets(itemsets):
            task = partial(_count_itemsets, self._encoding, chunk)
            sums = collect_table(self._sum_partitions(task, "itemset_index long, count long"))
            counts.append(_to_dense_counts(sums, len(chunk)))
        return np.concatenate(counts)

    def _sum_partitions(self, task: PartitionTask, schema: str) -> DataFrame:
        return self._baskets.plan_sums(task, schema, self._encoding.items)


def _split_itemsets(itemsets: pa.Array | pa.ChunkedArray) -> list[pa.Array]:
    """Return chunks that fit in a job's plan. They are copies, since a slice is pickled with its parent."""
    chunk_size = max(1, len(itemsets) * _MAX_CANDIDATE_BYTES // max(1, itemsets.nbytes))
    starts = range(0, len(itemsets), chunk_size)
    return [pa.concat_arrays([combine_chunks(itemsets.slice(start, chunk_size))]) for start in starts]


def _to_dense_counts(sums: pa.Table, length: int) -> Vector:
    """Convert rows of (index, count) to a vector, with zero at every other index."""
    counts = np.zeros(length, np.int64)
    counts[to_numpy(sums.column(0))] = to_numpy(sums.column(1))
    return counts


def _run_store_task(
    task: StoreTask,
    context: PartitionContext,
    required_items: Sequence[int] | None,
    session: Session,
    payloads: Batches,
) -> Batches:
    if partition := load_partition(session, context, payloads):
        if required_items is not None:
            partition = replace(partition, baskets=partition.baskets.filter_by_items(required_items))
        for table in task(session, partition):
            yield from table.to_batches(_OUTPUT_BATCH_ROWS)


def _run_on_baskets(
    task: PartitionTask, schema: str, session: Session, partition: Partition
) -> Iterator[pa.Table]:
    return (table.cast(parse_schema(schema)) for table in task(session, partition.baskets))


def _run_on_customers(
    task: PartitionTask,
    schema: str,
    load_baskets: Callable[[Session, Batches], LocalBasketStore | None],
    session: Session,
    payloads: Batches,
) -> Batches:
    if baskets := load_baskets(session, payloads):
        for table in task(session, baskets):
            yield from table.cast(parse_schema(schema)).to_batches(_OUTPUT_BATCH_ROWS)


def _count_baskets(_session: Session, baskets: LocalBasketStore) -> Iterator[pa.Table]:
    yield add_row_index(pa.table({"basket_count": build_integer_array(baskets.segment_sizes)}), "segment")


def _count_items(_session: Session, baskets: LocalBasketStore) -> Iterator[pa.Table]:
    yield baskets.item_counts


def _scan_partition(
    encoding: ItemEncoding,
    request: PairRequest,
    candidates: pa.Array | None,
    _session: Session,
    baskets: LocalBasketStore,
) -> Iterator[pa.Table]:
    """Yield (item, partner, min_count, count). A candidate has the item -1, and its index as the partner."""
    # A pair that is rare in this partition may be frequent in all, so the threshold applies to the sum.
    all_pairs = PairRequest(np.ones_like(request.min_counts), request.items_only)
    scan = baskets.create_counter(encoding).scan_baskets(all_pairs, candidates)
    min_counts = request.min_counts.take(to_numpy(scan.pair_counts["item"]))
    yield scan.pair_counts.add_column(2, "min_count", to_arrow(min_counts))
    if candidates is not None:
        counts = scan.count_candidates(np.arange(len(candidates)))
        indexes = np.flatnonzero(counts)
        ones = np.ones_like(indexes)
        yield to_arrow_table(item=-ones, partner=indexes, min_count=ones, count=counts[indexes])


def _count_itemsets(
    encoding: ItemEncoding, itemsets: pa.Array, _session: Session, baskets: LocalBasketStore
) -> Iterator[pa.Table]:
    counts = baskets.create_counter(encoding).count_itemsets(itemsets)
    indexes = np.flatnonzero(counts)
    yield to_arrow_table(itemset_index=indexes, count=counts[indexes])

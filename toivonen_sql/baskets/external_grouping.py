"""Groups rows that are not clustered by basket, in bounded memory.

Rows are hash-partitioned by key into spill files, and each partition is then grouped in memory.
"""

from collections.abc import Iterable, Iterator, Sequence
from functools import partial
from itertools import batched, chain, pairwise

lazy import pyarrow as pa
lazy import pyarrow.compute as pc

from toivonen_sql.baskets.dictionary_encoder import encode_keys
from toivonen_sql.baskets.run_length import find_run_offsets
from toivonen_sql.database.session import Session
from toivonen_sql.database.spill_file import SpillFile
from toivonen_sql.utilities import progress
from toivonen_sql.utilities.arrow_arrays import (
    build_integer_scalar,
    build_list_array,
    combine_chunks,
    to_table,
)
from toivonen_sql.utilities.batches import coalesce_batches, group_batches
from toivonen_sql.utilities.numpy_arrays import sort_with_indexes, to_arrow, to_numpy
from toivonen_sql.utilities.parallel import map_in_parallel

# A hash table of keys is four times as fast while it fits in the cache, so partitions should be small.
_TARGET_PARTITION_ROWS = 1 << 17
_MAX_PARTITION_COUNT = 256
_MAX_PARTITION_ROWS = 1 << 21
# Beyond this depth, only the distinct items of a single basket can keep a partition large.
_MAX_PARTITION_DEPTH = 3
# A partition with this multiple of its share of the rows is dominated by a few large baskets.
_SKEW_FACTOR = 4
_CHUNK_BYTES = 16 << 20
# Rows are reordered in slices that fit in the processor's cache.
_SLICE_ROWS = 1 << 17


def group_unclustered_runs(session: Session, batches: Iterable[pa.RecordBatch]) -> SpillFile:
    """Return one row per distinct key of `batches`, with the concatenation of its `items`."""
    partitions = _create_partitions(session, map(_unnest_runs, batches), _MAX_PARTITION_COUNT, depth=0)
    return SpillFile(session, map_in_parallel(_group_partition, partitions, session.thread_count))


def partition_rows(
    session: Session,
    rows: pa.Table | pa.RecordBatch,
    key_names: Sequence[str],
    partition_count: int,
    salt: int,
) -> list[pa.RecordBatch]:
    """Split `rows`, which must not be empty, into `partition_count` batches by a hash of `key_names`."""
    indexes = session.query_batch(
        rows.select(key_names), "0_baskets/partition_indexes", partition_count=partition_count, salt=salt
    )
    partition_indexes = combine_chunks(indexes["partition_index"])
    boundaries = pa.arange(0, partition_count + 1).cast(partition_indexes.type)
    slices, start = [], 0
    for batch in to_table(rows).to_batches(_SLICE_ROWS):
        batch_indexes = partition_indexes.slice(start, len(batch))
        start += len(batch)
        sort_order = pc.sort_indices(batch_indexes)
        offsets = pc.search_sorted(batch_indexes.take(sort_order), boundaries).to_pylist()
        sorted_rows = batch.take(sort_order)
        slices.append([sorted_rows.slice(first, stop - first) for first, stop in pairwise(offsets)])
    return [pa.concat_batches(members) for members in zip(*slices, strict=True)]


def _unnest_runs(runs: pa.RecordBatch) -> pa.RecordBatch:
    """Return one row per item. An empty basket keeps a row, whose item is null."""
    keys, lists = runs.drop_columns("items"), runs["items"]
    is_empty = pc.equal(pc.list_value_length(lists), build_integer_scalar(0))
    items = lists.flatten()
    if len(items) == len(runs) and not is_empty.true_count:
        return keys.append_column("item", items)
    empty_indexes = pc.indices_nonzero(is_empty).view(pa.int64())
    run_indexes = pa.concat_arrays([pc.list_parent_indices(lists), empty_indexes])
    items = pa.concat_arrays([items, pa.nulls(len(empty_indexes), items.type)])
    return keys.take(run_indexes).append_column("item", items)


def _create_partitions(
    session: Session, batches: Iterable[pa.RecordBatch], partition_count: int, depth: int
) -> Iterator[SpillFile]:
    """Yield files that fit in memory, each with all the rows of its baskets."""
    chunks = group_batches(batches, _CHUNK_BYTES)
    first_chunks = next(batched(chunks, 2, strict=False))
    if len(first_chunks) == 1:
        yield SpillFile(session, first_chunks[0].to_batches())
        return
    key_names = first_chunks[0].drop_columns("item").column_names
    split_chunk = partial(
        partition_rows, session, key_names=key_names, partition_count=partition_count, salt=depth
    )
    partitions = [SpillFile(session) for _ in range(partition_count)]
    for parts in map_in_parallel(split_chunk, chain(first_chunks, chunks), session.thread_count):
        for partition, part in zip(partitions, parts, strict=True):
            if len(part):
                partition.append_batch(part)

    mean_row_count = sum(partition.row_count for partition in partitions) / partition_count
    for index, partition in enumerate(partitions):
        progress.report_progress("Grouping rows by basket", index, partition_count)
        if partition.row_count > _MAX_PARTITION_ROWS and depth < _MAX_PARTITION_DEPTH:
            rows = partition.read_and_delete()
            if partition.row_count > _SKEW_FACTOR * mean_row_count:
                # No hash splits a basket, but one this large, such as a placeholder id, repeats its items.
                rows = map_in_parallel(
                    _drop_duplicates, coalesce_batches(rows, _CHUNK_BYTES), session.thread_count
                )
            child_count = min(_MAX_PARTITION_COUNT, partition.row_count // _TARGET_PARTITION_ROWS)
            yield from _create_partitions(session, rows, child_count, depth + 1)
        elif partition.row_count:
            yield partition


def _group_partition(partition: SpillFile) -> pa.RecordBatch:
    """Return the baskets in order of first row, so that a seed always selects the same sample."""
    rows = pa.concat_batches(list(partition.read_and_delete()))
    keys = rows.drop_columns("item")
    sort_order, offsets = _sort_by_key(keys)
    items = build_list_array(offsets, rows["item"].take(sort_order))
    return keys.take(sort_order.take(offsets[:-1])).append_column("items", items)


def _drop_duplicates(rows: pa.RecordBatch) -> pa.RecordBatch:
    sort_order, offsets = _sort_by_key(rows)
    return rows.take(sort_order.take(offsets[:-1]))


def _sort_by_key(keys: pa.RecordBatch) -> tuple[pa.Array, pa.Int64Array]:
    """Return the row order that makes equal `keys` adjacent, and the offsets of their runs in that order."""
    key_ids, sort_order = map(to_arrow, sort_with_indexes(to_numpy(encode_keys(keys.columns))))
    return sort_order, find_run_offsets([key_ids])

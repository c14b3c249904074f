"""Groups rows that are not clustered by basket, in bounded memory.

Rows are hash-partitioned by key into spill files, and each partition is then grouped in memory.
"""

from collections.abc import Iterable, Iterator, Sequence
from functools import partial
from itertools import batched, chain, pairwise

lazy import numpy as np
lazy import pyarrow as pa
lazy import pyarrow.compute as pc

from toivonen_sql.baskets.columns import (
    ITEM_VALUES,
    LIST_COLUMNS,
    RAW_VALUE_IDS,
    list_key_columns,
    list_scalar_columns,
)
from toivonen_sql.baskets.dictionary_encoder import encode_keys
from toivonen_sql.baskets.run_length import find_run_offsets
from toivonen_sql.database.session import Session
from toivonen_sql.database.spill_file import SpillFile
from toivonen_sql.utilities import progress
from toivonen_sql.utilities.arrow_arrays import (
    build_integer_scalar,
    build_list_array,
    combine_chunks,
    filter_list_values,
    is_list,
    to_table,
)
from toivonen_sql.utilities.batches import coalesce_batches, group_batches
from toivonen_sql.utilities.numpy_arrays import sort_with_indexes, to_arrow, to_numpy
from toivonen_sql.utilities.parallel import map_in_parallel

# A hash table of keys is four times as fast while it fits in the cache, so partitions should be small.
_TARGET_PARTITION_ROWS = 1 << 17
_MAX_PARTITION_COUNT = 128
_MAX_PARTITION_ROWS = 1 << 21
# Beyond this depth, only the distinct items of a single basket can keep a partition large.
_MAX_PARTITION_DEPTH = 3
# A partition with this multiple of its share of the rows is dominated by a few large baskets.
_SKEW_FACTOR = 4
_CHUNK_BYTES = 16 << 20
# Rows are reordered in slices that fit in the processor's cache.
_SLICE_ROWS = 1 << 17


class AttributeConflictError(Exception):
    """Its arguments are an attribute column, the id of a basket, and two values that the basket has."""


def group_unclustered_runs(session: Session, batches: Iterable[pa.RecordBatch]) -> Iterator[pa.RecordBatch]:
    """Yield one row per distinct key of `batches`, with its lists joined, once `batches` is exhausted."""
    chunks = group_batches(batches, _CHUNK_BYTES)
    first_chunks = next(batched(chunks, 2, strict=False))
    if len(first_chunks) == 1:
        return iter([_group_rows(pa.concat_batches(first_chunks[0].to_batches()))])
    runs = (*chunk.to_batches() for chunk in chain(first_chunks, chunks))
    partitions = _create_partitions(session, map(_unnest_runs, runs), _MAX_PARTITION_COUNT, depth=0)
    return map_in_parallel(_group_partition, partitions, session.thread_count)


def merge_duplicate_rows(rows: pa.RecordBatch) -> pa.RecordBatch:
    """Return one of each set of `rows` that differ only in `item_values`, with the sum of those."""
    keys = rows.select([name for name in rows.schema.names if name != ITEM_VALUES])
    sort_order, offsets = _sort_by_key(keys)
    merged = keys.take(sort_order.take(offsets[:-1]))
    if ITEM_VALUES not in rows.schema.names:
        return merged
    sums = np.add.reduceat(to_numpy(rows[ITEM_VALUES].take(sort_order)), to_numpy(offsets[:-1]))
    return merged.append_column(ITEM_VALUES, to_arrow(sums))


def partition_rows(
    session: Session,
    rows: pa.Table | pa.RecordBatch,
    key_names: Sequence[str],
    partition_count: int,
    salt: int,
) -> list[pa.RecordBatch]:
    """Split `rows`, which must not be empty, into `partition_count` batches by a hash of `key_names`."""
    indexes = session.fetch_table(
        "0_baskets/partition_indexes",
        batch=rows.select(key_names),
        partition_count=partition_count,
        salt=salt,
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
    keys, lists = runs.select(list_scalar_columns(runs.schema.names)), runs[RAW_VALUE_IDS]
    is_empty = pc.equal(pc.list_value_length(lists), build_integer_scalar(0))
    empty_indexes = pc.indices_nonzero(is_empty).view(pa.int64())
    if len(lists.flatten()) != len(runs) or len(empty_indexes):
        keys = keys.take(pa.concat_arrays([pc.list_parent_indices(lists), empty_indexes]))
    for name in runs.schema.names[keys.num_columns :]:
        elements = runs[name].flatten()
        if len(empty_indexes):
            elements = pa.concat_arrays([elements, pa.nulls(len(empty_indexes), elements.type)])
        keys = keys.append_column(name, elements)
    return keys


def _create_partitions(
    session: Session, batches: Iterable[pa.RecordBatch], partition_count: int, depth: int
) -> Iterator[SpillFile]:
    """Yield files that fit in memory, each with all the rows of its baskets."""
    chunks = group_batches(batches, _CHUNK_BYTES)
    first_chunks = next(batched(chunks, 2, strict=False))
    if len(first_chunks) == 1:
        yield SpillFile(session, first_chunks[0].to_batches())
        return
    key_names = list_key_columns(first_chunks[0].column_names)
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
                    merge_duplicate_rows, coalesce_batches(rows, _CHUNK_BYTES), session.thread_count
                )
            child_count = min(_MAX_PARTITION_COUNT, partition.row_count // _TARGET_PARTITION_ROWS)
            yield from _create_partitions(session, rows, child_count, depth + 1)
        elif partition.row_count:
            yield partition


def _group_partition(partition: SpillFile) -> pa.RecordBatch:
    return _group_rows(pa.concat_batches(list(partition.read_and_delete())))


def _group_rows(rows: pa.RecordBatch) -> pa.RecordBatch:
    """Return the baskets in order of first row, so that a seed always selects the same sample.

    A row has one item, or a run of them as a list.
    """
    keys = rows.select(list_key_columns(rows.schema.names))
    sort_order, offsets = _sort_by_key(keys)
    baskets = keys.take(sort_order.take(offsets[:-1]))
    for name in rows.schema.names[keys.num_columns :]:
        if is_list((column := rows[name].take(sort_order)).type):
            lists = build_list_array(column.offsets.take(offsets), column.values)
        else:
            lists = build_list_array(offsets, column)
        baskets = baskets.append_column(
            name, lists if name in LIST_COLUMNS else _select_single_values(name, lists, baskets)
        )
    return baskets


def _select_single_values(name: str, lists: pa.ListArray, keys: pa.RecordBatch) -> pa.Array:
    """Return the one value in each of `lists`. An export may give it on one row, and leave the rest blank."""
    lists = filter_list_values(lists.offsets, lists.values, lists.values.is_valid())
    has_value = pc.greater(lists.value_lengths(), build_integer_scalar(0))
    firsts = lists.values.take(pc.if_else(has_value, lists.offsets[:-1], pa.nulls(len(lists), pa.int32())))
    basket_indexes = lists.value_parent_indices()
    if len(conflicts := pc.indices_nonzero(pc.not_equal(lists.values, firsts.take(basket_indexes)))):
        position = conflicts[0].as_py()
        index = basket_indexes[position].as_py()
        raise AttributeConflictError(name, keys[0][index], firsts[index], lists.values[position])
    return firsts


def _sort_by_key(keys: pa.RecordBatch) -> tuple[pa.Array, pa.Int64Array]:
    """Return the row order that makes equal `keys` adjacent, and the offsets of their runs in that order."""
    key_ids, sort_order = map(to_arrow, sort_with_indexes(to_numpy(encode_keys(keys.columns))))
    return sort_order, find_run_offsets([key_ids])

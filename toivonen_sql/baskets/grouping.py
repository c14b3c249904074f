"""Groups rows by basket in one scan of the source.

Each run of consecutive rows is taken for a basket, and that is then proven: no key may occur twice.
Only rows that are not clustered by basket pay for external grouping.
"""

from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass
from itertools import chain
from typing import Protocol

lazy import numpy as np
lazy import pyarrow as pa
lazy import pyarrow.compute as pc

from toivonen_sql.baskets.columns import RAW_VALUE_IDS, list_key_columns, list_scalar_columns
from toivonen_sql.baskets.dictionary_encoder import DictionaryEncoder, has_unique_rows
from toivonen_sql.baskets.external_grouping import group_unclustered_runs, merge_duplicate_rows
from toivonen_sql.baskets.partial_sums import PartialSums
from toivonen_sql.baskets.run_length import BasketRuns, encode_runs
from toivonen_sql.database.session import Session
from toivonen_sql.database.spill_file import SpillFile
from toivonen_sql.sources.table_reader import ROW_NUMBER_COLUMN, Batches
from toivonen_sql.utilities import progress
from toivonen_sql.utilities.arrow_arrays import (
    Array,
    Table,
    build_integer_array,
    build_list_array,
    is_text,
    map_list_values,
)
from toivonen_sql.utilities.batches import group_batches
from toivonen_sql.utilities.numpy_arrays import mark_run_starts, to_numpy
from toivonen_sql.utilities.parallel import map_in_parallel

_MAX_BUFFERED_ITEMS = 1 << 22
_MAX_BUFFERED_BATCHES = 64
# A longer run, such as that of a placeholder id, loses its repeated items.
_MAX_RUN_LENGTH = 1 << 20
# The test for duplicate keys takes memory in proportion to their number. External grouping does not.
_MAX_TESTED_KEYS = 1 << 23


class StoredBatches(Protocol):
    def read_and_delete(self) -> Batches:
        """Yield the batches that were stored, with at least their list columns."""


@dataclass(frozen=True)
class GroupedBaskets[Stored]:
    """A raw value is an item as the source spells it, and its id is its index in `raw_values`."""

    # basket_0..., by_0..., attribute_0..., raw_value_ids, item_values: one row per basket.
    baskets: Stored
    raw_values: Array
    # raw_value_id, label, row_count
    label_counts: Table | None
    rows_without_id: int
    rows_without_item: int


def group_baskets[Stored: StoredBatches](
    session: Session,
    batches: Iterable[pa.RecordBatch],
    store_batches: Callable[[Batches], Stored],
    *,
    is_grouped: bool = False,
) -> GroupedBaskets[Stored]:
    """Group `batches`, which have the columns of a BasketRowStream. With `is_grouped`, a row is a basket.

    `store_batches` gets the baskets while the source is read. If they turn out to be only parts of baskets,
    they are deleted, and it is called again.
    """
    merger = _RunMerger(session)
    # Ids follow the order of first occurrence, however many values are known when a thread starts a batch.
    encoded = map_in_parallel(
        lambda batch: encode_runs(session, batch, merger.encoder.values),
        filter(len, batches),
        session.thread_count,
    )
    runs = filter(len, merger.merge_runs(encoded))
    return GroupedBaskets(
        _group_runs(session, runs, store_batches, is_grouped=is_grouped),
        merger.encoder.values,
        merger.label_counts.compute_totals(),
        merger.rows_without_id,
        merger.rows_without_item,
    )


class _RunMerger:
    """Translates the runs of all batches to one dictionary of raw values, and sums their statistics."""

    def __init__(self, session: Session) -> None:
        self.encoder = DictionaryEncoder()
        self.label_counts = PartialSums(session)
        self.rows_without_id = self.rows_without_item = self._item_count = 0

    def merge_runs(self, batches: Iterable[BasketRuns]) -> Batches:
        """Yield the rows of each of `batches`, with the ids of the one dictionary."""
        buffer: list[BasketRuns] = []
        for runs in batches:
            if not buffer and self.encoder.has_values_at(runs.raw_values, runs.known_count):
                yield self._translate_runs(runs, None)
                continue
            buffer.append(runs)
            # Encoding rehashes all known values, so it waits for several times as many new ones.
            if (
                sum(member.known_count + len(member.raw_values) for member in buffer)
                >= 8 * len(self.encoder.values)
                or sum(len(member.rows[RAW_VALUE_IDS].values) for member in buffer) >= _MAX_BUFFERED_ITEMS
                or len(buffer) >= _MAX_BUFFERED_BATCHES
            ):
                yield from self._encode_buffer(buffer)
                buffer = []
        if buffer:
            yield from self._encode_buffer(buffer)

    def _encode_buffer(self, buffer: list[BasketRuns]) -> Batches:
        global_ids = self.encoder.encode([runs.raw_values for runs in buffer])
        return map(self._translate_runs, buffer, global_ids, strict=True)

    def _translate_runs(self, runs: BasketRuns, global_ids: pa.Array | None) -> pa.RecordBatch:
        """Give the raw values of `runs` the ids `global_ids`. None means that they already have them."""
        rows, label_counts = runs.rows, runs.label_counts
        if global_ids is not None:
            global_ids = pa.concat_arrays([pa.arange(0, runs.known_count).cast(pa.int32()), global_ids])
            index = rows.schema.get_field_index(RAW_VALUE_IDS)
            rows = rows.set_column(index, RAW_VALUE_IDS, map_list_values(rows[index], global_ids))
        if label_counts is not None:
            ids = label_counts[0] if global_ids is None else global_ids.take(label_counts[0])
            self.label_counts.add_rows(label_counts.set_column(0, "raw_value_id", ids))
        self.rows_without_id += runs.rows_without_id
        self.rows_without_item += runs.rows_without_item
        self._item_count += len(rows[RAW_VALUE_IDS].values)
        progress.report_progress(f"Reading: {self._item_count:,} items")
        return rows


def _group_runs[Stored: StoredBatches](
    session: Session, batches: Batches, store_batches: Callable[[Batches], Stored], *, is_grouped: bool
) -> Stored:
    if (first_batch := next(batches, None)) is None:
        return store_batches(batches)
    batches, names = chain([first_batch], batches), first_batch.schema.names
    if ROW_NUMBER_COLUMN in names:
        # Each row is a basket, and its number in the source serves as its id.
        return store_batches(batch.rename_columns({ROW_NUMBER_COLUMN: "basket_0"}) for batch in batches)
    if is_grouped or "basket_0" not in names:
        return store_batches(batches)
    first_keys = first_batch.select(list_key_columns(names))
    if not _is_increasing(first_keys["basket_0"]) and not has_unique_rows(first_keys.columns):
        return store_batches(group_unclustered_runs(session, batches))

    scalar_file, scalar_names, is_increasing = SpillFile(session), list_scalar_columns(names), True

    def record_scalars(runs: Batches) -> Batches:
        nonlocal is_increasing
        last_id = first_keys["basket_0"][:0]
        for batch in runs:
            is_increasing = is_increasing and _is_increasing(pa.concat_arrays([last_id, batch["basket_0"]]))
            last_id = batch["basket_0"][-1:]
            scalar_file.append_batch(batch.select(scalar_names))
            yield batch

    def restore_run_batch(scalars: pa.RecordBatch, lists: pa.RecordBatch) -> pa.RecordBatch:
        return pa.record_batch([*scalars.columns, *lists.select(names[len(scalar_names) :]).columns], names)

    stored = store_batches(record_scalars(_join_split_runs(batches)))
    if (
        is_increasing
        or scalar_file.row_count == len(first_keys)
        or (scalar_file.row_count <= _MAX_TESTED_KEYS and _has_unique_keys(session, scalar_file))
    ):
        scalar_file.delete()
        return stored
    runs = map(restore_run_batch, scalar_file.read_and_delete(), stored.read_and_delete(), strict=True)
    return store_batches(group_unclustered_runs(session, runs))


def _is_increasing(ids: pa.Array) -> bool:
    """Test whether `ids` strictly increase, which proves them unique. Shorter text sorts first: 9, 10."""
    is_greater = pc.greater(ids[1:], ids[:-1])
    if is_text(ids.type):
        lengths = pc.binary_length(ids)
        previous, current = lengths[:-1], lengths[1:]
        is_greater = pc.if_else(pc.equal(current, previous), is_greater, pc.greater(current, previous))
    return not is_greater.false_count


def _has_unique_keys(session: Session, batches: Iterable[pa.RecordBatch]) -> bool:
    """True proves that no key occurs twice. A hash collision only costs the time of external grouping."""
    keys = group_batches(batch.select(list_key_columns(batch.schema.names)) for batch in batches)
    hashes = pa.concat_tables(session.fetch_table("0_baskets/key_hashes", batch=group) for group in keys)
    return bool(mark_run_starts(np.sort(to_numpy(hashes["key_hash"]))).all())


def _join_split_runs(batches: Batches) -> Iterator[pa.RecordBatch]:
    """Join each run that spans a batch boundary."""
    pending = next(batches)
    scalar_names = list_scalar_columns(pending.schema.names)
    list_names = pending.schema.names[len(scalar_names) :]
    for batch in batches:
        remainder = batch
        if pending[-1:].select(scalar_names).equals(batch[:1].select(scalar_names)):
            run = pa.record_batch(
                {
                    name: pa.concat_arrays([pending[name][-1].values, batch[name][0].values])
                    for name in list_names
                }
            )
            run = merge_duplicate_rows(run) if len(run) > _MAX_RUN_LENGTH else run
            offsets = build_integer_array([0, len(run)])
            lists = (
                pa.concat_arrays([pending[name][:-1], build_list_array(offsets, run[name])])
                for name in list_names
            )
            pending = pa.record_batch([*pending.select(scalar_names).columns, *lists], pending.schema.names)
            remainder = batch[1:]
        if len(remainder):
            yield pending
            pending = remainder
    yield pending

"""Counts candidates by the grouped join of the baskets, as bitmaps, to the candidates."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import partial

lazy import numpy as np
lazy import pyarrow as pa

from toivonen_sql.counting.bitmaps import BitmapLayout
from toivonen_sql.database.session import WRITTEN_JOIN_ORDER, Session
from toivonen_sql.utilities.numpy_arrays import (
    Matrix,
    Vector,
    sort_with_indexes,
    split_by_cost,
    to_arrow_table,
    to_numpy,
)
from toivonen_sql.utilities.parallel import map_in_parallel

_CANDIDATES_PER_STATEMENT = 1 << 16
# Below this many word operations, planning another statement costs more than a second thread saves.
_MIN_OPERATIONS_PER_STATEMENT = 1 << 23
_PERFECT_HASH_BITS = 17


@dataclass(frozen=True)
class CandidateGroup:
    """Candidates of one length, by ascending prefix, and their counts so far in their original order."""

    prefixes: Vector
    slots: Matrix
    original_indexes: Vector
    counts: Vector


def locate_candidates(layout: BitmapLayout, candidates: Sequence[Matrix]) -> list[CandidateGroup]:
    """Return a group for each matrix of `candidates`, or none if `layout` lacks a bitmap that one needs."""
    groups = []
    for itemsets in candidates:
        if (slots := layout.find_positions(itemsets)) is None:
            return []
        prefixes, order = sort_with_indexes(layout.projection.get_prefixes(itemsets))
        groups.append(
            CandidateGroup(prefixes, slots.take(order, axis=1), order, np.zeros(len(order), np.int64))
        )
    return groups


def add_block_counts(
    session: Session, layout: BitmapLayout, block: pa.Table, groups: Sequence[CandidateGroup]
) -> None:
    """Add to the counts of `groups` those in `block`, which has rows of basket_bitmaps."""
    row_counts = np.bincount(to_numpy(block["prefix"]), minlength=layout.projection.encoding.rank_count)
    operation_counts = [
        row_counts.take(group.prefixes) * (layout.word_count * len(group.slots)) for group in groups
    ]
    total_operations = sum(int(counts.sum()) for counts in operation_counts)
    operations_per_statement = max(
        _MIN_OPERATIONS_PER_STATEMENT, total_operations // (2 * session.thread_count)
    )

    def iter_tasks() -> Iterator[tuple[CandidateGroup, slice]]:
        for group, counts in zip(groups, operation_counts, strict=True):
            for candidates in split_by_cost(
                np.maximum(counts / operations_per_statement, 1 / _CANDIDATES_PER_STATEMENT)
            ):
                yield group, candidates

    # The bitmaps must be the probe side. The build side is copied, and so is each of its matching rows.
    with session.override_settings(perfect_ht_threshold=_PERFECT_HASH_BITS, **WRITTEN_JOIN_ORDER):
        for _ in map_in_parallel(
            partial(_add_counts, session, layout, block), iter_tasks(), session.thread_count
        ):
            pass


def _add_counts(
    session: Session, layout: BitmapLayout, block: pa.Table, task: tuple[CandidateGroup, slice]
) -> None:
    group, candidates = task
    original_indexes = group.original_indexes[candidates]
    candidate_table = to_arrow_table(
        candidate_id=np.arange(len(original_indexes), dtype=np.uint32),
        prefix=group.prefixes[candidates],
        **{f"slot_{index}": slots[candidates].astype(np.int64) for index, slots in enumerate(group.slots)},
    )
    counts = session.fetch_table(
        "4_verify/join_baskets_to_candidates",
        basket_bitmaps=block,
        candidates=candidate_table,
        candidate_count=len(candidate_table),
        slot_count=len(group.slots),
        word_count=layout.word_count,
    )
    group.counts[original_indexes.take(to_numpy(counts["candidate_id"]))] += to_numpy(counts["count"])

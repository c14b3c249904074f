"""Searches the rows that are not yet covered for the subgroup with the strongest evidence.

The miner proposes conjunctions from a sample, with a few cuts of each number. Then all the rows decide:
conditions are added, removed and replaced, at any cut point, for as long as the score rises.
"""

import math
from collections.abc import Sequence
from functools import cached_property
from typing import Any

lazy import numpy as np
lazy import pyarrow as pa

from toivonen_sql.analysis.statistics.search_space import build_itemset_space
from toivonen_sql.analysis.subgroups.conditions import EncodedRows, Subgroup
from toivonen_sql.baskets.item_dictionary import ItemDictionary, RawValueMapping
from toivonen_sql.baskets.store import LocalBasketStore
from toivonen_sql.database.session import Session
from toivonen_sql.mining.context import create_context
from toivonen_sql.mining.support_counting import count_itemsets, mine_segments
from toivonen_sql.options import ItemsetConstraints, SamplingOptions
from toivonen_sql.utilities.arrow_arrays import build_integer_array
from toivonen_sql.utilities.numpy_arrays import Vector, to_arrow, to_arrow_table, to_numpy

SIGNIFICANCE_LEVEL = 0.05
# These bound the miner's work, whatever the size of the table.
_SAMPLED_TARGET_ROWS, _SAMPLED_OTHER_ROWS = 8_000, 24_000
_MAX_MINED_CONDITIONS, _MAX_MINED_LENGTH = 96, 3
# The minimum fraction of the uncovered target rows in a mined itemset.
_MIN_SUPPORT = 0.005
_RECOUNTED_ITEMSET_COUNT = 24
_OTHER_SEGMENT, _TARGET_SEGMENT = 0, 1


class SubgroupSearch:
    def __init__(self, session: Session, rows: EncodedRows, max_length: int) -> None:
        self._session, self._rows = session, rows
        self.space = build_itemset_space(len(rows.conditions), max_length=max_length)
        self._penalties = np.array([condition.penalty for condition in rows.conditions])
        self._length_penalty = math.log(max(1, len(rows.conditions)) / SIGNIFICANCE_LEVEL)
        self._code_ranges = to_arrow_table(
            condition=np.arange(len(rows.conditions)),
            low_code=np.array([condition.low_code for condition in rows.conditions], np.int64),
            high_code=np.array([condition.high_code for condition in rows.conditions], np.int64),
        )
        self._covering: Sequence[Subgroup] = ()
        self._row_count = self._target_count = 0
        self._extension_counts: dict[Subgroup, tuple[Vector, Vector]] = {}

    def count_subgroups(self, subgroups: Sequence[Subgroup], covering: Sequence[Subgroup]) -> list[Any]:
        """Return (count, target_count) of each of `subgroups`, in the rows outside all of `covering`."""
        return self._session.fetch_rows(
            "subgroups/subgroup_counts",
            subgroups=self._rows.describe_subgroups(subgroups),
            covering=self._rows.describe_subgroups(covering),
        )

    def find_best_subgroup(self, covering: Sequence[Subgroup]) -> Subgroup:
        """Search the rows outside all of `covering`. The result is empty if they agree on the target."""
        self._covering, self._extension_counts = covering, {}
        [(self._row_count, self._target_count)] = self.count_subgroups([()], covering)
        if self._target_count in (0, self._row_count):
            return ()
        starts: list[tuple[float, Subgroup]] = [(-math.inf, ())]
        if self.space.max_length > 1 and (itemsets := self._mine_sample()):
            counts = self.count_subgroups(itemsets, covering)
            scores = (
                float(self._compute_score(itemset, *row))
                for itemset, row in zip(itemsets, counts, strict=True)
            )
            starts.append(max(zip(scores, itemsets, strict=True)))
        return max(self._improve_subgroup(*start) for start in starts)[1]

    def _improve_subgroup(self, score: float, subgroup: Subgroup) -> tuple[float, Subgroup]:
        while True:
            parents = [tuple(other for other in subgroup if other != index) for index in subgroup]
            neighbors = []
            for parent in [*parents, subgroup] if len(subgroup) < self.space.max_length else parents:
                counts, target_counts = self._count_extensions(parent)
                scores = self._compute_score(parent, counts, target_counts, added_length=1) - self._penalties
                if parent:
                    # A parent's own conditions extend it to itself.
                    own_score = self._compute_score(parent, counts[parent[0]], target_counts[parent[0]])
                    neighbors.append((float(own_score), parent))
                    scores[list(parent)] = -math.inf
                neighbors.append((float(scores.max()), tuple(sorted([*parent, int(scores.argmax())]))))
            # The tolerance keeps rounding errors from causing a cycle.
            if max(neighbors)[0] <= score + 1e-6:
                return score, subgroup
            score, subgroup = max(neighbors)

    def _count_extensions(self, parent: Subgroup) -> tuple[Vector, Vector]:
        """Return the uncovered rows, and target rows, that meet `parent` and each condition."""
        if parent not in self._extension_counts:
            table = self._session.fetch_table(
                "subgroups/condition_counts",
                code_ranges=self._code_ranges,
                columns=list(self._rows.columns),
                parent=self._rows.describe_subgroups([parent])[0],
                covering=self._rows.describe_subgroups(self._covering),
            )
            self._extension_counts[parent] = to_numpy(table["count"]), to_numpy(table["target_count"])
        return self._extension_counts[parent]

    def _compute_score(
        self, subgroup: Subgroup, counts: Any, target_counts: Any, added_length: int = 0
    ) -> Any:
        """Return the evidence less the penalties, so that each condition must be significant to raise it."""
        length = len(subgroup) + added_length
        penalty = self._penalties[list(subgroup)].sum() + length * self._length_penalty
        return self._compute_log_likelihood_ratio(counts, target_counts) - penalty

    def _compute_log_likelihood_ratio(self, counts: Any, target_counts: Any) -> Any:
        """Compare a subgroup's own target rate with that of the uncovered rows. It is negative below that.

        The rows outside are no evidence, or a broad subgroup with a lift near 1 would cover sharper ones.
        """

        def compute_term(observed: Any, expected: Any) -> Any:
            return observed * np.log(np.maximum(observed, 1e-9) / np.maximum(expected, 1e-9))

        expected = counts * (self._target_count / self._row_count)
        ratio = compute_term(target_counts, expected) + compute_term(
            counts - target_counts, counts - expected
        )
        return ratio * np.sign(target_counts - expected)

    @cached_property
    def _cut_groups(self) -> list[Vector]:
        """The conditions of each column and inequality operator."""
        groups: dict[tuple[str, str], list[int]] = {}
        for index, condition in enumerate(self._rows.conditions):
            if condition.operator in (">=", "<"):
                groups.setdefault((condition.column, condition.operator), []).append(index)
        return [np.array(indexes) for indexes in groups.values()]

    def _select_mined_conditions(self) -> list[int]:
        """Return the best frequent conditions. Of a column's cuts, these are the best one and the median."""
        counts, target_counts = self._count_extensions(())
        ratios = self._compute_log_likelihood_ratio(counts, target_counts)
        is_selected = (target_counts >= max(2, _MIN_SUPPORT * self._target_count)) & (
            counts < self._row_count
        )
        for indexes in self._cut_groups:
            median = indexes[np.abs(2 * counts[indexes] - self._row_count).argmin()]
            is_selected[np.setdiff1d(indexes, [indexes[ratios[indexes].argmax()], median])] = False
        indexes = np.flatnonzero(is_selected)
        by_ratio = indexes[np.argsort(-ratios[indexes], kind="stable")]
        # A condition may matter only in a conjunction, so those that split the rows evenly also take part.
        by_balance = indexes[np.argsort(np.abs(2 * counts[indexes] - self._row_count), kind="stable")]
        alternating = dict.fromkeys(np.column_stack([by_ratio, by_balance]).ravel().tolist())
        return sorted(list(alternating)[:_MAX_MINED_CONDITIONS])

    def _mine_sample(self) -> list[Subgroup]:
        """Mine a sample of the target rows, count its itemsets in one of the others, and return the best."""
        if len(conditions := self._select_mined_conditions()) < 2:
            return []
        session, other_count = self._session, self._row_count - self._target_count
        session.create_table(
            "subgroup_sample",
            "subgroups/subgroup_sample",
            conditions=self._rows.describe_subgroups([tuple(conditions)])[0],
            covering=self._rows.describe_subgroups(self._covering),
            target_fraction=_SAMPLED_TARGET_ROWS / self._target_count,
            other_fraction=_SAMPLED_OTHER_ROWS / other_count,
        )
        item_ids = to_arrow(np.arange(len(conditions), dtype=np.int32))
        baskets = LocalBasketStore(session, "subgroup_sample", RawValueMapping(item_ids), 2, len(conditions))
        sizes = baskets.segment_sizes
        dictionary = ItemDictionary(
            items=pa.table({"value": item_ids, "label": pa.nulls(len(item_ids), pa.string())}),
            segments=pa.table({"basket_count": build_integer_array(sizes)}),
            hierarchy=None,
            ignore_case=False,
        )
        max_length = min(self.space.max_length, _MAX_MINED_LENGTH)
        constraints = ItemsetConstraints(min_support=_MIN_SUPPORT, min_count=2, max_length=max_length)
        context = create_context(session, dictionary, constraints)
        itemsets = mine_segments(context, baskets, [_TARGET_SEGMENT], SamplingOptions(sample_fraction=1))
        segments = to_arrow(np.full(len(itemsets), _OTHER_SEGMENT, np.int32))
        others = count_itemsets(context, baskets, pa.table({"segment": segments, "items": itemsets["items"]}))

        target_counts = to_numpy(itemsets["count"]) * (self._target_count / sizes[_TARGET_SEGMENT])
        # An itemset that is absent from the sample may still occur in the rows that it omits.
        weight = other_count / sizes[_OTHER_SEGMENT]
        other_counts = np.minimum(to_numpy(others["count"]) * weight + weight - 1, other_count)
        ratios = self._compute_log_likelihood_ratio(target_counts + other_counts, target_counts)
        lengths = to_numpy(itemsets["items"].combine_chunks().value_lengths())
        order = np.argsort(lengths * self._length_penalty - ratios, kind="stable")
        best_itemsets = itemsets["items"].take(to_arrow(order[:_RECOUNTED_ITEMSET_COUNT])).to_pylist()
        return [tuple(sorted(conditions[item] for item in items)) for items in best_itemsets]

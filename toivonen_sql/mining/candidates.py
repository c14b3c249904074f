"""Steps 3 and 4: the table `candidates`, which has some itemsets, their negative border, and their counts."""

import itertools
from collections.abc import Iterator, Sequence

lazy import numpy as np
lazy import pyarrow as pa
lazy import pyarrow.compute as pc

from toivonen_sql.counting.counter import SupportCounter
from toivonen_sql.counting.item_encoding import ItemEncoding
from toivonen_sql.mining import limits
from toivonen_sql.mining.apriori_gen import join_all_levels
from toivonen_sql.mining.context import MiningContext, expand_to_ranks
from toivonen_sql.mining.frequent_pairs import find_ancestor_pairs, request_pairs, select_valid_pairs
from toivonen_sql.utilities import progress
from toivonen_sql.utilities.arrow_arrays import add_row_index, combine_chunks
from toivonen_sql.utilities.numpy_arrays import get_first_elements, to_arrow, to_arrow_table, to_numpy

_TABLE = "candidates"
# The joins of the table must not spill under the default memory limit.
_BYTES_PER_ITEMSET = 2_000


class CandidateTable:
    """sql/3_candidates/initial_candidates.sql describes the columns."""

    def __init__(
        self,
        context: MiningContext,
        encoding: ItemEncoding,
        itemsets: pa.Table,
        rejected: pa.Table | None = None,
    ) -> None:
        """Create the table from the downward-closed `itemsets`(ranks, count), and their negative border.

        `rejected` has the other candidates of the search that found them. Without it, those are generated.
        """
        self._context, self._session, self._encoding = context, context.session, encoding
        self._itemsets = itemsets
        with progress.time_step("candidates", "Finding the negative border"):
            self._session.reserve_memory(_BYTES_PER_ITEMSET * len(itemsets))
            self._session.create_table(_TABLE, "3_candidates/initial_candidates", sample_itemsets=itemsets)
            self._stored_border_size = self._insert_border(itemsets, rejected)

    @classmethod
    def from_item_ids(
        cls, context: MiningContext, encoding: ItemEncoding, itemsets: pa.Table
    ) -> CandidateTable:
        """Create the table from `itemsets`(segment, items), which come from no sample."""
        return cls(context, encoding, _add_null_counts(encoding.encode_itemsets(itemsets)))

    def count_border(self) -> int:
        """Return the size of the initial negative border, with the items and pairs that are not stored."""
        context, encoding = self._context, self._encoding
        lengths = to_numpy(pc.list_value_length(self._itemsets["ranks"]))
        ranks = get_first_elements(self._itemsets["ranks"])[lengths == 1]
        item_count = len(context.dictionary.items) - len(set(context.constraints.exclude))
        # Each item, and each pair of candidate items, is a candidate or in the border.
        short_count = item_count * len(context.dictionary.segments)
        if context.constraints.allows_length(2):
            item_counts = np.bincount(encoding.segments.take(ranks))
            short_count += int(item_counts @ (item_counts - 1)) // 2
            if context.has_hierarchy:
                short_count -= int(np.isin(find_ancestor_pairs(context, encoding), ranks).all(axis=0).sum())
        return self._stored_border_size + short_count - int(np.count_nonzero(lengths <= 2))

    def iter_verification_passes(self, counter: SupportCounter, min_counts: Sequence[int]) -> Iterator[int]:
        """Count the candidates in all the baskets, and yield the number of misses of each pass.

        After a pass with misses, they join the candidates, and the next pass counts their negative border.
        """
        thresholds = expand_to_ranks(self._encoding, min_counts)
        threshold_table = add_row_index(to_arrow_table(min_count=thresholds), "rank")
        with progress.time_step("verify_pairs", "Scanning the baskets"):
            rows = self._session.export_table(_TABLE)
            long_ids = np.flatnonzero(to_numpy(pc.list_value_length(rows["ranks"])) > 2)
            candidates = combine_chunks(rows["ranks"]).take(to_arrow(long_ids))
            scan = counter.scan_baskets(request_pairs(self._context, thresholds), candidates)
            pair_counts = select_valid_pairs(self._context, self._encoding, scan)
        for pass_index in itertools.count():
            with progress.time_step("verify_longer", "Verifying longer itemsets"):
                pending = self._session.fetch_table("4_verify/pending_candidates", pair_counts=pair_counts)
                if pass_index:
                    counts = counter.count_itemsets(pending["ranks"])
                else:
                    counts = scan.count_candidates(long_ids.searchsorted(to_numpy(pending["candidate_id"])))
                candidate_counts = pending.set_column(1, "count", to_arrow(counts))
                miss_count = self._record_counts(candidate_counts, pair_counts, threshold_table)
            yield miss_count
            if not miss_count:
                return
            self._session.execute_template("4_verify/promote_misses")
            if not self._insert_border(self._fetch_accepted()):
                return

    def fetch_candidates(self) -> pa.Table:
        """Return (segment, items, count, is_border, is_accepted) as item ids. A bound leaves `count` null."""
        rows = self._session.export_table(_TABLE).select(["ranks", "count", "is_border", "is_accepted"])
        return self._encoding.decode_itemsets(rows)

    def _fetch_accepted(self) -> pa.Table:
        rows = self._session.export_table(_TABLE)
        return rows.select(["ranks"]).filter(rows["is_accepted"])

    def _insert_border(self, members: pa.Table, joined: pa.Table | None = None) -> int:
        """Insert the new itemsets of the negative border of `members`, and return their number."""
        if joined is None:
            known_count = self._session.count_rows(_TABLE)
            joined = _add_null_counts(
                join_all_levels(self._context, self._encoding, members["ranks"], known_count)
            )
        return self._session.insert_rows(
            _TABLE,
            "3_candidates/negative_border",
            members=members,
            joined_itemsets=add_row_index(joined, "itemset_id"),
        )

    def _record_counts(self, candidate_counts: pa.Table, pair_counts: pa.Table, min_counts: pa.Table) -> int:
        """Store the counts of one pass, and return its number of misses."""
        session = self._session
        session.create_table(
            _TABLE,
            "4_verify/counted_candidates",
            candidate_counts=candidate_counts,
            pair_counts=pair_counts,
            min_counts=min_counts,
        )
        if self._context.constraints.only:
            session.execute_template("4_verify/reject_non_generators")
        [(miss_count, accepted_count)] = session.fetch_rows("4_verify/miss_count")
        if accepted_count > self._context.constraints.max_itemsets:
            first_ranks = get_first_elements(self._fetch_accepted()["ranks"])
            limits.check_itemset_count(self._context, self._encoding, first_ranks)
        return int(miss_count)


def _add_null_counts(rank_lists: pa.ListArray) -> pa.Table:
    return pa.table({"ranks": rank_lists, "count": pa.nulls(len(rank_lists), pa.int64())})

"""Steps 3 and 4: the table `candidates`, which has some itemsets, their negative border, and their counts."""

from collections.abc import Iterator, Sequence

lazy import numpy as np
lazy import pyarrow as pa
lazy import pyarrow.compute as pc

from toivonen_sql.counting.counter import SupportCounter
from toivonen_sql.counting.item_encoding import ItemEncoding
from toivonen_sql.database.session import WRITTEN_JOIN_ORDER
from toivonen_sql.mining import limits
from toivonen_sql.mining.context import MiningContext, expand_to_ranks
from toivonen_sql.mining.frequent_pairs import find_frequent_pairs
from toivonen_sql.utilities import progress
from toivonen_sql.utilities.arrow_arrays import add_row_index, build_integer_scalar, combine_chunks
from toivonen_sql.utilities.numpy_arrays import get_first_elements, to_arrow, to_arrow_table

_TABLE = "candidates"
# The self-joins of the table must not spill under the default memory limit.
_BYTES_PER_ITEMSET = 2_000


class CandidateTable:
    """sql/3_candidates/initial_candidates.sql describes the columns."""

    def __init__(
        self, context: MiningContext, encoding: ItemEncoding, min_counts: Sequence[int], itemsets: pa.Array
    ) -> None:
        """Create the table from `itemsets`, a downward-closed collection of rank lists, and their border."""
        self._context, self._session, self._encoding = context, context.session, encoding
        self._min_counts = expand_to_ranks(encoding, min_counts)
        self._itemsets = combine_chunks(itemsets)
        with progress.time_step("candidates", "Finding the negative border"):
            self._session.reserve_memory(_BYTES_PER_ITEMSET * len(itemsets))
            self._session.register_tables(
                sample_itemsets=pa.table({"items": itemsets}), min_counts=self._threshold_table
            )
            self._session.create_table(_TABLE, "3_candidates/initial_candidates")
            self._stored_border_size = self._insert_border(is_member="NOT is_border")

    def count_border(self) -> int:
        """Return the size of the initial negative border, with the items and pairs that are not stored."""
        context = self._context
        short_itemsets = self._itemsets.filter(
            pc.less(self._itemsets.value_lengths(), build_integer_scalar(3))
        )
        self._session.register_tables(
            short_itemsets=self._encoding.decode_itemsets(pa.table({"items": short_itemsets}))
        )
        item_count = len(context.dictionary.items) - len(set(context.constraints.exclude))
        return self._stored_border_size + int(
            self._session.fetch_scalar(
                "3_candidates/item_and_pair_border_size",
                ancestors="ancestors",
                item_count=item_count * len(context.dictionary.segments),
                has_pairs=context.constraints.allows_length(2),
            )
        )

    def iter_verification_passes(self, counter: SupportCounter) -> Iterator[int]:
        """Count the candidates in all the baskets, and yield the number of misses of each pass.

        After a pass with misses, they join the candidates, and the next pass counts their negative border.
        """
        with progress.time_step("verify_pairs", "Verifying pairs"):
            pair_counts = find_frequent_pairs(self._context, self._encoding, counter, self._min_counts)
            self._session.register_tables(pair_counts=pair_counts, min_counts=self._threshold_table)
            self._session.create_table(_TABLE, "4_verify/candidates_with_pair_counts", candidates=_TABLE)
        while True:
            with progress.time_step("verify_longer", "Verifying longer itemsets"):
                miss_count = self._count_pending(counter)
            yield miss_count
            if not miss_count:
                return
            self._session.execute_template("4_verify/promote_misses", candidates=_TABLE)
            if not self._insert_border(is_member="is_accepted"):
                return

    def fetch_candidates(self) -> pa.Table:
        """Return (segment, items, count, is_border, is_accepted) as item ids. A bound leaves `count` null."""
        rows = self._session.export_table(_TABLE).select(["items", "count", "is_border", "is_accepted"])
        return self._encoding.decode_itemsets(rows)

    @property
    def _threshold_table(self) -> pa.Table:
        return add_row_index(to_arrow_table(min_count=self._min_counts), "item")

    def _insert_border(self, is_member: str) -> int:
        """Insert the negative border of the rows that satisfy `is_member`. Return the new row count."""
        session, limit = self._session, limits.get_candidate_limit(self._context)
        arguments = {"candidates": _TABLE, "is_member": is_member}
        # In the written order the join streams, and so stops as soon as it reaches the limit.
        with session.override_settings(**WRITTEN_JOIN_ORDER):
            joined_count = session.create_table(
                "prefix_joined_candidates",
                "3_candidates/prefix_joined_candidates",
                max_length=self._context.constraints.max_length,
                row_limit=limit + 1,
                **arguments,
            )
        if joined_count > limit:
            first_ranks = get_first_elements(session.export_table("prefix_joined_candidates")["items"])
            limits.check_candidate_count(self._context, self._encoding, first_ranks)
        return session.insert_rows(_TABLE, "3_candidates/negative_border", **arguments)

    def _count_pending(self, counter: SupportCounter) -> int:
        session = self._session
        pending = session.fetch_table("4_verify/pending_candidates", candidates=_TABLE)
        counts = counter.count_itemsets(pending["items"]) if len(pending) else np.empty(0, np.int64)
        session.register_tables(
            candidate_counts=pa.table({"candidate_id": pending["candidate_id"], "count": to_arrow(counts)})
        )
        session.execute_template("4_verify/update_candidate_counts", candidates=_TABLE)
        if self._context.constraints.only:
            accepted = session.fetch_table("4_verify/accepted_candidates", candidates=_TABLE)
            session.register_tables(checked_itemsets=accepted, known_itemsets=accepted)
            session.create_table("non_generators", "condensed/non_generators")
            session.execute_template("4_verify/reject_non_generators", candidates=_TABLE)

        [(miss_count, accepted_count)] = session.fetch_rows("4_verify/miss_count", candidates=_TABLE)
        if accepted_count > self._context.constraints.max_itemsets:
            first_ranks = get_first_elements(
                session.fetch_table("4_verify/accepted_candidates", candidates=_TABLE)["items"]
            )
            limits.check_itemset_count(self._context, self._encoding, first_ranks)
        return int(miss_count)

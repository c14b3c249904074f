"""Toivonen's algorithm (Sampling Large Databases for Association Rules, 1996)."""

from collections.abc import Sequence
from dataclasses import dataclass

lazy import numpy as np
lazy import pyarrow as pa

from toivonen_sql.baskets.store import BasketStore
from toivonen_sql.counting.item_encoding import ItemEncoding
from toivonen_sql.errors import ExplosionError
from toivonen_sql.mining.candidates import CandidateTable
from toivonen_sql.mining.context import MiningContext
from toivonen_sql.mining.levelwise import mine_levels
from toivonen_sql.mining.sampling import TARGET_SAMPLE_COUNT, Sample, draw_samples
from toivonen_sql.mining.statistics import Report
from toivonen_sql.options import SamplingOptions
from toivonen_sql.utilities import progress
from toivonen_sql.utilities.numpy_arrays import to_arrow


@dataclass(frozen=True)
class ToivonenMiner:
    context: MiningContext
    baskets: BasketStore
    options: SamplingOptions
    statistics: Report

    def mine_candidates(self, min_counts: Sequence[int]) -> pa.Table:
        """Return the final candidate table: (segment, items, count, is_border, is_accepted).

        Its accepted rows are all the itemsets that reach `min_counts`; under `only`, all such generators.
        The other rows then include each frequent itemset whose subsets are all generators, with its count.
        """
        encoding = self.context.rank_items(self.baskets, min_counts)
        # Every pair is counted in any case, so a sample helps only to find longer candidates.
        has_candidates = self.context.constraints.allows_length(3)
        fractions = [TARGET_SAMPLE_COUNT / min_count if has_candidates else 1 for min_count in min_counts]

        # Step 1: draw a sample. Each further iteration has a larger one, and the last has all the baskets.
        for sample in draw_samples(self.baskets, fractions, self.options, self.statistics):
            lowered_min_counts = sample.lower_thresholds(min_counts, self.options.lowering)
            try:
                # Step 2: mine the sample at a lowered threshold.
                rejected: list[pa.Table] | None = None if sample.is_full else []
                non_generators: list[pa.Table] = []
                itemsets = self._mine_sample(sample, encoding, lowered_min_counts, rejected, non_generators)
                if rejected is None:
                    break
                # Step 3: the candidates are those itemsets and their negative border.
                candidates = CandidateTable(
                    self.context, encoding, itemsets, pa.concat_tables([itemsets[:0], *rejected])
                )
            except ExplosionError:
                if sample.is_full:
                    raise
                # If this exceeds the limit too, then the lowering was not the cause, and the error stands.
                self._mine_sample(sample, encoding, sample.raise_thresholds(min_counts))
                continue
            # Step 4: count them in all the baskets. If no border itemset is frequent, none is missing.
            if self._verify_candidates(candidates, encoding, min_counts):
                return candidates.fetch_candidates()
        return self.accept_full_sample(encoding, itemsets, *non_generators)

    def accept_full_sample(self, encoding: ItemEncoding, itemsets: pa.Table, *border: pa.Table) -> pa.Table:
        """Return `itemsets` and `border` as the candidate table. Mining all baskets verified them."""
        self.statistics.verify_passes += 1
        self.statistics.border_sets = None
        candidates = encoding.decode_itemsets(pa.concat_tables([itemsets, *border]))
        is_accepted = np.repeat([True, False], [len(itemsets), len(candidates) - len(itemsets)])
        candidates = candidates.append_column("is_border", to_arrow(~is_accepted))
        return candidates.append_column("is_accepted", to_arrow(is_accepted))

    def _mine_sample(
        self,
        sample: Sample,
        encoding: ItemEncoding,
        min_counts: Sequence[int],
        rejected: list[pa.Table] | None = None,
        non_generators: list[pa.Table] | None = None,
    ) -> pa.Table:
        with progress.time_step("mine_sample", "Mining the sample"):
            itemsets = mine_levels(
                self.context,
                sample.baskets,
                encoding,
                min_counts,
                rejected=rejected,
                non_generators=non_generators,
            )
        self.statistics.sample_min_count = min(min_counts, default=1)
        self.statistics.sample_itemsets = len(itemsets)
        return itemsets

    def _verify_candidates(
        self, candidates: CandidateTable, encoding: ItemEncoding, min_counts: Sequence[int]
    ) -> bool:
        """Return True once `candidates` is proven complete, or False if `on_miss` asks for a new sample."""
        self.statistics.border_sets = candidates.count_border()
        for miss_count in candidates.iter_verification_passes(
            self.baskets.create_counter(encoding), min_counts
        ):
            self.statistics.verify_passes += 1
            self.statistics.misses += miss_count
            if miss_count and self.options.on_miss == "resample":
                return False
        return True

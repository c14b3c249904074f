"""The statistics of one mining call, which each step fills in as it runs."""

from collections.abc import Mapping
from dataclasses import dataclass, field

from toivonen_sql.errors import format_count


@dataclass(kw_only=True)
class Report:
    """Under `by`, basket counts are summed over the segments, and thresholds are the lowest of any."""

    baskets: int
    items: int
    rows_without_id: int
    rows_without_item: int
    # The baskets that `max_basket_length` left out. `baskets` does not count them.
    long_baskets: int = 0
    # What was inferred about the source and skipped in it, as a sentence.
    inference: str | None = field(default=None, compare=False)
    min_count: int = 1
    seed: int = 0
    # Step 1: the size of the last sample, the number of samples, and whether the last had every basket.
    sample_baskets: int = 0
    rounds: int = 0
    is_own_sample: bool = False
    # Step 2: the lowered threshold, and the number of itemsets that reached it.
    sample_min_count: int = 0
    sample_itemsets: int = 0
    # Step 3: the size of their negative border.
    border_sets: int | None = None
    # Step 4: the number of passes over all the baskets, and of border itemsets that were frequent.
    verify_passes: int = 0
    misses: int = 0
    # Only if no itemset was found: the count and the support of a most frequent item. Under `min_length`
    # or `only`, upper bounds on those of any itemset. 0 if no threshold would find one.
    suggested_count: int | None = None
    suggested_support: float | None = None
    # Whether the itemsets were mined from other data, and only counted in this.
    is_score: bool = False
    # The duration of each step.
    seconds: Mapping[str, float] = field(default_factory=dict, compare=False, repr=False)

    @property
    def proof(self) -> str:
        """Why the result is complete, in one sentence."""
        if self.is_score:
            return "They were mined from other data, and are counted exactly in this."
        if self.is_own_sample:
            return "Complete: every basket was searched and counted."
        method = (
            f"a sample of {self.sample_baskets:,} and {format_count(self.verify_passes, 'pass', 'passes')}"
        )
        if not self.misses:
            return f"Proven complete from {method}: no border set was frequent."
        return (
            f"Proven complete from {method}, after resolving {format_count(self.misses, 'miss', 'misses')}."
        )

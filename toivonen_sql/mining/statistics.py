"""The statistics of one mining call, which each step fills in as it runs."""

from collections.abc import Mapping
from dataclasses import dataclass, field

from toivonen_sql.errors import format_count


@dataclass(kw_only=True)
class Report:
    """The statistics of a mining run.

    Under `by`, basket counts are summed over the segments, and thresholds are the lowest of any.
    """

    baskets: int = field(doc="The number of baskets.")
    items: int = field(doc="The number of distinct items.")
    rows_without_id: int = field(doc="The number of rows without a basket id.")
    rows_without_item: int = field(doc="The number of rows without an item.")
    long_baskets: int = field(
        default=0, doc="The baskets that `max_basket_length` left out. `baskets` does not count them."
    )
    inference: str | None = field(
        default=None,
        compare=False,
        doc="What was inferred about the source and skipped in it, as a sentence.",
    )
    min_count: int = field(default=1, doc="The support threshold, as a number of baskets.")
    seed: int = field(default=0, doc="The seed of the sample.")
    sample_baskets: int = field(default=0, doc="Step 1: the size of the last sample.")
    rounds: int = field(default=0, doc="Step 1: the number of samples.")
    is_own_sample: bool = field(default=False, doc="Step 1: whether the last sample had every basket.")
    sample_min_count: int = field(default=0, doc="Step 2: the lowered threshold.")
    sample_itemsets: int = field(default=0, doc="Step 2: the number of itemsets that reached it.")
    border_sets: int | None = field(default=None, doc="Step 3: the size of their negative border.")
    verify_passes: int = field(default=0, doc="Step 4: the number of passes over all the baskets.")
    misses: int = field(default=0, doc="Step 4: the number of border itemsets that were frequent.")
    suggested_count: int | None = field(
        default=None,
        doc="Only if no itemset was found: the count of a most frequent item. Under `min_length` or `only`, "
        "an upper bound on that of any itemset. 0 if no threshold would find one.",
    )
    suggested_support: float | None = field(default=None, doc="`suggested_count` as a support.")
    is_score: bool = field(
        default=False, doc="Whether the itemsets were mined from other data, and only counted in this."
    )
    seconds: Mapping[str, float] = field(
        default_factory=dict, compare=False, repr=False, doc="The duration of each step."
    )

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

"""The number of tests that a search implies, whether or not it returns them.

A support threshold selects on the outcome of a test, so a correction must count every itemset or rule that
the items allow. Each length has its own share of the significance level, after Webb's layered critical
values (Machine Learning 71, 2008).
"""

import sys
from collections import Counter
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from fractions import Fraction
from math import comb


@dataclass(frozen=True)
class SearchSpace:
    """The tests of a search, by their number of items. The lengths must not depend on what was found."""

    min_length: int
    max_length: int
    # The number of tests of one length, or an upper bound.
    count_tests: Callable[[int], int]

    def compute_multiplier(self, length: int) -> float:
        """Return the factor of a p-value of `length`: the tests of that length, divided by their share.

        Each length has half the share of the one before, so an unbounded length costs pairs a factor of 2.
        """
        length_count = self.max_length - self.min_length + 1
        inverse_share = 2 ** (length - self.min_length + 1) * Fraction(1 - 0.5**length_count)
        return float(min(self.count_tests(length) * inverse_share, sys.float_info.max))


@dataclass(frozen=True)
class ItemCounts:
    """How many items a search combines, and how many of them each side of a rule accepts."""

    total: int
    antecedent: int = 0
    consequent: int = 0
    both_sides: int = 0

    def count_rules(self, antecedent_length: int, consequent_length: int) -> int:
        """Count the rules with only `consequent` items on that side, and an `antecedent` item opposite."""
        consequent_only = self.consequent - self.both_sides
        rule_count = 0
        # The consequent takes `taken_count` of the items that the antecedent accepts.
        for taken_count in range(consequent_length + 1):
            other_count = consequent_length - taken_count
            if consequent_count := comb(self.both_sides, taken_count) * comb(consequent_only, other_count):
                rule_count += consequent_count * (
                    comb(self.total - consequent_length, antecedent_length)
                    - comb(self.total - self.antecedent - other_count, antecedent_length)
                )
        return rule_count


def build_itemset_space(
    item_count: int, optional_item_count: int = 0, *, min_length: int = 1, max_length: int | None = None
) -> SearchSpace:
    """Return the space of the itemsets of `item_count` items.

    `optional_item_count` of them are outside `include`: itemsets of only those are not searched.
    """
    return SearchSpace(
        min_length,
        min(max_length or item_count, item_count),
        lambda length: comb(item_count, length) - comb(optional_item_count, length),
    )


def build_rule_space(
    segments: Sequence[tuple[ItemCounts, ItemCounts]],
    *,
    min_length: int = 2,
    max_length: int | None = None,
    max_antecedent: int | None = None,
    max_consequent: int | None = None,
) -> SearchSpace:
    """Return the space of the rules of `segments`. Each has its items, and those outside `include`."""
    segment_counts = Counter(segments)
    item_count = max((items.total for items, _ in segments), default=0)
    antecedent_limit = max_antecedent or item_count
    consequent_limit = max_consequent or item_count

    def count_rules(length: int) -> int:
        return sum(
            segment_count
            * (items.count_rules(length - size, size) - optional_items.count_rules(length - size, size))
            for (items, optional_items), segment_count in segment_counts.items()
            for size in range(max(1, length - antecedent_limit), min(length - 1, consequent_limit) + 1)
        )

    consequent_item_count = max((items.consequent for items, _ in segments), default=0)
    side_limit = antecedent_limit + min(consequent_limit, consequent_item_count)
    return SearchSpace(max(2, min_length), min(max_length or item_count, item_count, side_limit), count_rules)

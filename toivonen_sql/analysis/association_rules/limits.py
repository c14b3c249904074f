"""Bounds the number of rules by arithmetic, before any is materialized."""

from collections.abc import Mapping
from dataclasses import dataclass
from math import comb

from toivonen_sql.analysis.association_rules.options import MAX_RULES, RuleOptions
from toivonen_sql.analysis.association_rules.rule_itemsets import ITEM_FILTERS, RULE_ITEMSETS
from toivonen_sql.database.session import Session
from toivonen_sql.errors import ExplosionError

# An intermediate row is only a few integers, so more of them are allowed than of output rows.
_INTERMEDIATE_ROWS_PER_RULE = 3


@dataclass(frozen=True)
class RuleLimits:
    options: RuleOptions
    # The number of itemsets that yield rules, by their length.
    itemset_counts: Mapping[int, int]

    @property
    def max_length(self) -> int:
        """The maximum number of items in a rule."""
        length = max(self.itemset_counts, default=2)
        return min(length, (self.options.max_antecedent or length) + (self.options.max_consequent or length))

    @property
    def max_antecedent(self) -> int:
        return min(self.options.max_antecedent or self.max_length, self.max_length - 1)

    @property
    def max_consequent(self) -> int:
        return min(self.options.max_consequent or self.max_length, self.max_length - 1)

    @property
    def max_intermediate_rows(self) -> int:
        """The maximum number of splits that are enumerated, and of comparisons between rules."""
        return min(2**62, _INTERMEDIATE_ROWS_PER_RULE * max(self.options.max_rules, MAX_RULES))

    @property
    def max_tested_rules(self) -> int:
        """The maximum number of rules that have allowed sides and reach `min_confidence`."""
        options = self.options
        if options.compares_generalizations:
            # Each of them takes several comparisons.
            return self.max_intermediate_rows // _INTERMEDIATE_ROWS_PER_RULE
        later_filters = (options.min_lift, options.across, options.having, options.top)
        if any(later_filters) or options.max_p_value is not None:
            return self.max_intermediate_rows
        return min(options.max_rules, self.max_intermediate_rows)

    def count_splits(self, max_moved_count: int) -> int:
        """Return the number of ways to split the itemsets by moving at most `max_moved_count` items."""
        return sum(
            itemset_count * comb(length, moved_count)
            for length, itemset_count in self.itemset_counts.items()
            if length <= self.max_length
            for moved_count in range(1, min(length - 1, max_moved_count) + 1)
        )

    def check_lower_bound(self, session: Session, min_confidence: float | None) -> None:
        """Raise an ExplosionError if the counts of the itemsets alone prove that there are too many rules."""
        if self.count_splits(self.max_consequent) <= self.max_tested_rules:
            return
        rule_count = 0
        shapes = session.fetch_rows(
            "rules/itemset_shapes",
            itemsets=RULE_ITEMSETS,
            item_filters=ITEM_FILTERS,
            min_confidence=min_confidence,
        )
        for length, movable_count, sufficient_count, are_sufficient_movable, itemset_count in shapes:
            for size in range(max(1, length - self.max_antecedent), min(length - 1, self.max_consequent) + 1):
                # A consequent of this size passes unless it takes every sufficient item.
                consequent_count = comb(movable_count, size)
                if are_sufficient_movable and size >= sufficient_count:
                    consequent_count -= comb(movable_count - sufficient_count, size - sufficient_count)
                rule_count += itemset_count * consequent_count
        if rule_count > self.max_tested_rules:
            raise self.build_error(f"There are at least {rule_count:,} rules to test")

    def build_error(self, problem: str) -> ExplosionError:
        """Return the error for `problem`, with the longest antecedents that are certain to be accepted."""
        advice = "Mine with a higher `min_support`, increase `min_confidence` or name a `consequent`."
        if max_antecedent := self._find_safe_max_antecedent():
            # Recommendations have one item as a consequent, and no option `max_consequent`.
            consequent_limit = "" if self.options.max_consequent == 1 else "`max_consequent`=1 with "
            advice += f" {consequent_limit}`max_antecedent`={max_antecedent} is within the limit."
        return ExplosionError(
            f"{problem}, too many for `max_rules`={self.options.max_rules:,}. {advice} "
            "To allow more, increase `max_rules`.",
            *("max_rules", "max_consequent", "max_antecedent", "min_support", "min_confidence", "consequent"),
        )

    def _find_safe_max_antecedent(self) -> int | None:
        safe_length, rule_count, comparison_count = None, 0, 0
        for length, itemset_count in sorted(self.itemset_counts.items()):
            rule_count += itemset_count * length
            if self.options.compares_generalizations:
                comparison_count += itemset_count * length * (length - 1)
            if rule_count > self.options.max_rules or comparison_count > self.max_intermediate_rows:
                break
            safe_length = min(length - 1, self.max_antecedent)
        return safe_length


def fetch_rule_limits(session: Session, options: RuleOptions) -> RuleLimits:
    """Return the limits for the rules of RULE_ITEMSETS."""
    return RuleLimits(
        options, dict(session.fetch_rows("rules/itemset_counts_by_length", itemsets=RULE_ITEMSETS))
    )

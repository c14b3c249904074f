"""The options that select and order rules, and those of recommendations."""

from dataclasses import dataclass, field
from typing import Any

from toivonen_sql.analysis.statistics.significance import CORRECTIONS
from toivonen_sql.errors import OptionError
from toivonen_sql.options import (
    normalize_integers,
    normalize_numbers,
    to_tuple,
    validate_boolean,
    validate_choice,
)

MEASURES = (
    *("count", "support", "confidence", "lift", "antecedent_support", "consequent_support", "leverage"),
    *("conviction", "zhangs_metric", "certainty", "jaccard", "kulczynski", "cosine", "odds_ratio", "p_value"),
)
SIDES = ("antecedent", "consequent")
TOP_PARTITIONS = (*SIDES, "itemset")
FALLBACKS = ("popular",)
MAX_RULES = 10_000_000


@dataclass(frozen=True, kw_only=True)
class RuleOptions:
    """Which rules are returned, and in what order."""

    min_confidence: float | None = field(default=None, doc="The minimum confidence, from 0 to 1.")
    min_lift: float | None = field(default=None, doc="The minimum lift.")
    max_antecedent: int | None = field(default=None, doc="The maximum number of items in an antecedent.")
    max_consequent: int | None = field(default=None, doc="The maximum number of items in a consequent.")
    antecedent: tuple[Any, ...] = field(default=(), doc="The antecedent has at least one of these items.")
    consequent: tuple[Any, ...] = field(default=(), doc="The consequent has only these items.")
    level: str | None = field(default=None, doc="Every item is of this level of the hierarchy.")
    across: str | None = field(default=None, doc="The two sides share no value at this hierarchy level.")
    non_redundant: bool = field(
        default=False, doc="Drop a rule that is no more confident than one with part of its antecedent."
    )
    min_improvement: float | None = field(
        default=None, doc="The minimum gain in confidence over every part of the antecedent, even none of it."
    )
    p_values: bool = field(default=False, doc="Add the p-value of Fisher's exact test, one-sided.")
    max_p_value: float | None = field(default=None, doc="The maximum p-value, after any `correction`.")
    correction: str | None = field(
        default=None, doc="Adjust the p-values for multiple tests: bonferroni or bh."
    )
    having: str | None = field(default=None, doc="A SQL condition on the output columns, such as lift < 1.")
    sort_by: str = field(default="confidence", doc="The numeric output column to sort by, best first.")
    top: int | None = field(default=None, doc="Keep this many of the best rules of each segment.")
    top_per: str | None = field(
        default=None, doc="Count `top` within each antecedent, consequent or itemset."
    )
    max_rules: int = field(default=MAX_RULES, doc="Raise an error instead of returning more rules.")

    def __post_init__(self) -> None:
        for name in SIDES:
            object.__setattr__(self, name, to_tuple(getattr(self, name)))
        normalize_numbers(self, "min_confidence", "max_p_value", maximum=1)
        normalize_numbers(self, "min_lift")
        normalize_numbers(self, "min_improvement", minimum=-1, maximum=1)
        normalize_integers(self, "max_antecedent", "max_consequent", "top", "max_rules")
        for name in ("non_redundant", "p_values"):
            validate_boolean(name, value := getattr(self, name))
            object.__setattr__(self, name, bool(value))
        for name in ("level", "across", "having", "sort_by"):
            if (value := getattr(self, name)) is not None and not (isinstance(value, str) and value):
                raise OptionError(f"`{name}` must be a non-empty string, got {value!r}.", name)
        validate_choice("correction", self.correction, CORRECTIONS)
        validate_choice("top_per", self.top_per, TOP_PARTITIONS)
        if self.top_per and not self.top:
            raise OptionError(
                f"`top_per` requires `top`, the number of rules to keep for each {self.top_per}.",
                "top_per",
                "top",
            )

    @property
    def compares_generalizations(self) -> bool:
        return self.non_redundant or self.min_improvement is not None

    @property
    def needs_p_values(self) -> bool:
        return bool(
            self.p_values or self.max_p_value is not None or self.correction or self.sort_by == "p_value"
        )


@dataclass(frozen=True, kw_only=True)
class RecommendationOptions:
    """What is recommended for a basket, given the rules."""

    n: int = field(default=5, doc="The maximum number of items to recommend for a basket.")
    exclude: tuple[Any, ...] = field(default=(), doc="Items never to recommend, such as those out of stock.")
    fallback: str | None = field(
        default=None, doc="With popular, fill up to `n` with the most frequent items."
    )

    def __post_init__(self) -> None:
        normalize_integers(self, "n")
        object.__setattr__(self, "exclude", to_tuple(self.exclude))
        validate_choice("fallback", self.fallback, FALLBACKS)

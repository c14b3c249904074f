"""The option records of a mining call, and the validation that all option records share."""

import math
import operator
from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass, field, fields
from decimal import Decimal
from fractions import Fraction
from numbers import Integral, Real
from typing import Any
lazy import difflib

from toivonen_sql.errors import OptionError

ITEMSET_KINDS = ("closed", "maximal", "generators")
MISS_POLICIES = ("extend", "resample")
MAX_ITEMSETS = 5_000_000
_MAX_NUMBER = 1e300


@dataclass(frozen=True, kw_only=True)
class ItemsetConstraints:
    """Which itemsets the result contains."""

    min_support: float | None = field(default=None, doc="The minimum fraction of baskets with an itemset.")
    min_count: int | None = field(default=None, doc="The minimum number of baskets with an itemset.")
    min_customer_count: int | None = field(
        default=None, doc="The minimum number of distinct customers with an itemset. Requires `customer`."
    )
    top_k: int | None = field(default=None, doc="Keep this many most frequent itemsets, and all ties.")
    min_length: int = field(default=1, doc="The minimum number of items in an itemset.")
    max_length: int | None = field(default=None, doc="The maximum number of items in an itemset.")
    include: tuple[Any, ...] = field(default=(), doc="Keep only itemsets with at least one of these items.")
    exclude: tuple[Any, ...] = field(default=(), doc="Keep only itemsets with none of these items.")
    only: str | None = field(
        default=None,
        doc="Mine only the closed, maximal or generator itemsets, without enumerating all frequent ones.",
    )
    max_itemsets: int = field(
        default=MAX_ITEMSETS, doc="Raise an error instead of enumerating more itemsets."
    )

    def __post_init__(self) -> None:
        for name in ("include", "exclude"):
            object.__setattr__(self, name, to_tuple(getattr(self, name)))
        support = self.min_support
        if isinstance(support, Real) and 1 < support < math.inf:
            example = f"{support / 100:g}" if support <= 100 else "a fraction such as 0.05"
            raise OptionError(
                f"`min_support` is a fraction of the baskets and must be at most 1, got {support}. "
                f"For a percentage, pass {example}. For a number of baskets, use `min_count`.",
                "min_support",
                "min_count",
            )
        normalize_numbers(self, "min_support", maximum=1, allow_minimum=False)
        normalize_integers(
            self, "min_count", "min_customer_count", "top_k", "min_length", "max_length", "max_itemsets"
        )
        validate_choice("only", self.only, ITEMSET_KINDS)
        if self.max_length and self.min_length > self.max_length:
            raise OptionError(
                f"`min_length` must not exceed `max_length`, got {self.min_length} and {self.max_length}.",
                "min_length",
                "max_length",
            )

    def compute_min_count(self, basket_count: int) -> int:
        """Return the lowest count of at least `min_count` whose reported support reaches `min_support`."""
        support = self.min_support or 0
        # The product is rounded, so the search starts below it and compares the quotient that is reported.
        count = max(1, math.floor(support * basket_count) - 1)
        while basket_count and count / basket_count < support:
            count += 1
        # A basket has one customer, so an itemset has at least as many baskets as customers.
        return max(count, self.min_count or 1, self.min_customer_count or 1)

    @property
    def allows_any_item(self) -> bool:
        """Whether a frequent item that `include` and `exclude` allow is always in the result."""
        return self.min_length == 1 and not self.only

    def allows_length(self, length: int) -> bool:
        return self.max_length is None or length <= self.max_length


@dataclass(frozen=True, kw_only=True)
class SamplingOptions:
    """How the sample is drawn and mined. These affect the running time, never the result."""

    seed: int = field(default=0, doc="The seed of the sample.")
    sample_fraction: float | None = field(default=None, doc="The fraction of the baskets to sample.")
    lowering: float | None = field(default=None, doc="Mine the sample at this fraction of the threshold.")
    on_miss: str = field(default="extend", doc="If a border itemset is frequent: extend or resample.")

    def __post_init__(self) -> None:
        normalize_integers(self, "seed", minimum=0)
        normalize_numbers(self, "sample_fraction", "lowering", maximum=1, allow_minimum=False)
        validate_choice("on_miss", self.on_miss, MISS_POLICIES)


@dataclass(frozen=True, kw_only=True)
class ResourceOptions:
    """The resources of the private DuckDB session, and how its work is reported."""

    memory_limit: str | None = field(default=None, doc="DuckDB's memory limit, such as 2GB.")
    threads: int | None = field(default=None, doc="The number of threads. All cores by default.")
    progress: bool = field(default=True, doc="Show a progress bar in a terminal or a notebook.")
    trace: Callable[[str], object] | None = field(default=None, doc="Called with each SQL statement.")

    def __post_init__(self) -> None:
        normalize_integers(self, "threads")
        if not isinstance(self.memory_limit, str | None):
            raise OptionError(
                f"`memory_limit` must be a size such as '2GB', got {self.memory_limit!r}.", "memory_limit"
            )
        if self.trace is not None and not callable(self.trace):
            raise OptionError(f"`trace` must be a function such as print, got {self.trace!r}.", "trace")


def build_options[Group](group: type[Group], arguments: Mapping[str, Any]) -> Group:
    """Build the record `group` from the `arguments` that are its fields. None selects the default."""
    names = get_field_names(group)
    return group(**{name: arguments[name] for name in names if arguments.get(name) is not None})


def get_field_names(*groups: Any) -> list[str]:
    return [group_field.name for group in groups for group_field in fields(group)]


def reject_unknown_options(names: Iterable[str], valid_names: list[str]) -> None:
    for name in names:
        if name not in valid_names:
            matches = difflib.get_close_matches(name, valid_names, n=1)
            advice = (
                f"Did you mean {matches[0]}?" if matches else f"The options are {', '.join(valid_names)}."
            )
            raise OptionError(f"This call has no option `{name}`. {advice}", name)


def to_tuple(value: Any) -> tuple[Any, ...]:
    """Convert None, one value or a collection of values to a tuple."""
    if value is None:
        return ()
    if isinstance(value, str | bytes) or not isinstance(value, Iterable):
        return (value,)
    return tuple(value.to_pylist() if hasattr(value, "to_pylist") else value)


def to_fraction(number: float) -> Fraction:
    """Convert `number` as it prints: 0.07 is 7/100, not the nearest binary fraction."""
    return Fraction(str(number))


def to_float(number: float) -> float:
    """Convert any real `number` to the double that prints alike, so a float32 0.1 is 0.1."""
    return float(to_fraction(number))


def validate_integer(name: str, value: Any, *, minimum: int = 1) -> None:
    if value is None:
        return
    if isinstance(value, bool) or not isinstance(value, Integral) or not minimum <= int(value) < 2**63:
        raise OptionError(f"`{name}` must be an integer of at least {minimum}, got {value!r}.", name)


def validate_boolean(name: str, value: Any) -> None:
    if value not in (True, False):
        raise OptionError(f"`{name}` must be True or False, got {value!r}.", name)


def validate_choice(name: str, value: Any, choices: Iterable[str]) -> None:
    if value is not None and not (isinstance(value, str) and value in choices):
        raise OptionError(f"`{name}` must be one of {', '.join(choices)}, got {value!r}.", name)


def normalize_numbers(
    record: object, *names: str, minimum: float = 0, maximum: float | None = None, allow_minimum: bool = True
) -> None:
    """Validate the fields `names`, and make them floats, which mean the same in SQL and in a saved result."""
    for name in names:
        if (value := getattr(record, name)) is None:
            continue
        number = _convert_number(value)
        is_above_minimum = number >= minimum if allow_minimum else number > minimum
        if not (is_above_minimum and number <= (_MAX_NUMBER if maximum is None else maximum)):
            if maximum is None:
                interval = f"of at least {minimum}, such as 1.5"
            else:
                bounds = f"from {minimum} to" if allow_minimum else f"above {minimum} and at most"
                interval = f"{bounds} {maximum}, such as 0.05"
            raise OptionError(f"`{name}` must be a number {interval}, got {value!r}.", name)
        object.__setattr__(record, name, number)


def normalize_integers(record: object, *names: str, minimum: int = 1) -> None:
    for name in names:
        validate_integer(name, value := getattr(record, name), minimum=minimum)
        object.__setattr__(record, name, None if value is None else operator.index(value))


def _convert_number(value: Any) -> float:
    """Return `value` as a float, or NaN, which is in no interval, if it is not a finite number."""
    is_number = isinstance(value, Real | Decimal) and not isinstance(value, bool)
    try:
        return to_float(value) if is_number else math.nan
    except ValueError, OverflowError:
        return math.nan

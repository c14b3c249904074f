"""Finds pairs of items that occur together less often than independence predicts."""

from dataclasses import dataclass, field
from typing import Any

lazy import pyarrow as pa

from toivonen_sql.analysis.itemsets import add_label_columns
from toivonen_sql.analysis.statistics.search_space import SearchSpace
from toivonen_sql.analysis.statistics.significance import (
    ContingencyColumns,
    add_adjusted_p_values,
    add_p_values,
)
from toivonen_sql.baskets.dataset import Dataset
from toivonen_sql.baskets.item_dictionary import ItemDictionary
from toivonen_sql.baskets.store import BasketStore
from toivonen_sql.database.session import Session
from toivonen_sql.errors import ExplosionError
from toivonen_sql.mining.context import MiningContext, create_context
from toivonen_sql.mining.result_data import ItemDecoder
from toivonen_sql.mining.support_counting import count_expected_pairs
from toivonen_sql.options import ItemsetConstraints, normalize_integers, normalize_numbers, to_tuple
from toivonen_sql.utilities.arrow_arrays import add_row_index, build_string_scalar

MAX_PAIRS = 10_000_000
_TEST_COLUMNS = ContingencyColumns(row_total="lower_count", column_total="higher_count")


@dataclass(frozen=True, kw_only=True)
class SubstituteOptions:
    """Which pairs are tested, and which of them are returned."""

    min_expected_count: float = field(
        default=10, doc="Test only pairs that independence would put in at least this many baskets."
    )
    max_lift: float = field(default=0.5, doc="The maximum ratio of a pair's count to its expected count.")
    within: str | None = field(default=None, doc="Test only pairs that share their value at this level.")
    level: str | None = field(
        default=None, doc="Test only items of this level. With `within`, the default is the lowest level."
    )
    include: tuple[Any, ...] = field(default=(), doc="Test only pairs with at least one of these items.")
    exclude: tuple[Any, ...] = field(default=(), doc="Test only pairs with none of these items.")
    top: int | None = field(default=None, doc="Keep this many pairs of each segment, by lowest p-value.")
    max_pairs: int = field(default=MAX_PAIRS, doc="Raise an error if more pairs pass `max_lift`.")

    def __post_init__(self) -> None:
        for name in ("include", "exclude"):
            object.__setattr__(self, name, to_tuple(getattr(self, name)))
        normalize_numbers(self, "min_expected_count", "max_lift")
        normalize_integers(self, "top", "max_pairs")


def find_substitutes(session: Session, dataset: Dataset[BasketStore], options: SubstituteOptions) -> pa.Table:
    """Return the pairs that `options` selects, with their counts and p-values."""
    decoder = ItemDecoder(
        dictionary=dataset.metadata.dictionary, input_options=dataset.metadata.input_options
    )
    constraints = ItemsetConstraints(include=options.include, exclude=options.exclude)
    context = create_context(session, decoder.dictionary, constraints, warns=True)
    test_count = _create_tested_pairs(context, dataset.baskets, options)
    pair_count = session.create_table(
        "low_lift_pairs", "substitutes/low_lift_pairs", max_lift=options.max_lift
    )
    _check_pair_count(pair_count, options)
    add_p_values(session, "low_lift_pairs", "less", _TEST_COLUMNS)
    # `max_lift` selects by the outcome of the test, so the pairs that it drops still count as tests.
    add_adjusted_p_values(session, "low_lift_pairs", "bh", SearchSpace(2, 2, lambda _: test_count))
    table = session.fetch_table("substitutes/substitutes", top=options.top)
    table = table.set_column(1, "items", decoder.decode_items(table["items"]))
    return decoder.prepend_segment_keys(add_label_columns(decoder, table))


def _create_tested_pairs(context: MiningContext, baskets: BasketStore, options: SubstituteOptions) -> int:
    """Create the table tested_pairs, and return its number of rows."""
    session, dictionary, constraints = context.session, context.dictionary, context.constraints
    session.create_table(
        "item_groups",
        "substitutes/item_groups",
        occurrences=baskets.item_counts,
        segments=dictionary.segment_rows,
        level_items=_find_level_items(session, dictionary, options),
        level_values=_fetch_level_values(session, dictionary, options),
        exclude=list(constraints.exclude),
        min_expected_count=options.min_expected_count,
    )
    item_counts = session.fetch_table("substitutes/counted_items")
    pair_counts = count_expected_pairs(context, baskets, item_counts, options.min_expected_count)
    include = list(constraints.include) or None
    session.create_table(
        "ranked_items",
        "substitutes/ranked_items",
        pair_counts=pair_counts,
        segments=dictionary.segment_rows,
        include=include,
        min_expected_count=options.min_expected_count,
    )
    _check_pair_count(session.fetch_scalar("substitutes/unseen_pair_count", pair_counts=pair_counts), options)
    return session.create_table(
        "tested_pairs",
        "substitutes/tested_pairs",
        pair_counts=pair_counts,
        ancestors=dictionary.fetch_ancestors(session),
        has_repeated_pairs=bool(include or options.within),
        min_expected_count=options.min_expected_count,
    )


def _find_level_items(
    session: Session, dictionary: ItemDictionary, options: SubstituteOptions
) -> list[int] | None:
    if options.level is not None:
        return dictionary.find_level_items(session, options.level, "level")
    return None if options.within is None else dictionary.find_product_items(session)


def _fetch_level_values(session: Session, dictionary: ItemDictionary, options: SubstituteOptions) -> pa.Table:
    """Return item, level_value. Without `within`, all items share one value."""
    if options.within is not None:
        return dictionary.fetch_level_values(session, options.within, "within")
    return add_row_index(
        pa.table({"level_value": pa.repeat(build_string_scalar(""), len(dictionary.items))}), "item"
    )


def _check_pair_count(pair_count: int, options: SubstituteOptions) -> None:
    if pair_count > options.max_pairs:
        raise ExplosionError(
            f"At least {pair_count:,} pairs qualify, and `max_pairs` is {options.max_pairs:,}. "
            f"Increase `min_expected_count`, which is {options.min_expected_count:g}, "
            "restrict the pairs with `within` or `include`, or increase `max_pairs`.",
            "max_pairs",
            "min_expected_count",
            "within",
            "include",
        )

"""The keywords that the public calls accept, group by group, with the types that a caller may pass.

An option is a field of an option record, which has its default and its description, and a key here. That
adds it to the signature and the docstring of each call that takes the group, and to the command.
"""

from collections.abc import Callable, Iterable
from typing import Any, ReadOnly, Required, TypedDict

from toivonen_sql.export.destination import PathLike
from toivonen_sql.sources.formats.duckdb_relations import Connection
from toivonen_sql.sources.input_options import Bins

# The command chooses how to parse an option by these names.
type Column = str
# One name, or a collection of them.
type Columns = str | Iterable[str]
type Names = str | Iterable[str]
# One item, or a collection of them. Items may have any type.
type Items = Any
# A level of the hierarchy.
type Level = str
# A SQL condition.
type Condition = str
type Fraction = float
# A path, a frame or the name of a table.
type TableSource = Any
type Tracer = Callable[[str], object]


class SourceKeywords(TypedDict, total=False):
    query: str | None
    connection: Connection | None
    database: PathLike | None


class RowKeywords(TypedDict, total=False):
    basket: Columns | None
    item: Column | None
    item_separator: str | None
    layout: str | None
    columns: Columns | None
    where: Condition | None
    max_basket_length: int | None


class LayoutKeywords(RowKeywords, total=False):
    bins: Bins | None
    # ReadOnly lets GroupComparisonKeywords require it.
    by: ReadOnly[Columns | None]


class FileKeywords(TypedDict, total=False):
    encoding: str | None
    separator: str | None
    header: bool | None
    column_names: Names | None
    skip_rows: int | None
    skip_footer: int | None
    sheet: str | None
    null_values: Names | None
    decimal_separator: str | None


class ItemKeywords(TypedDict, total=False):
    label: Columns | None
    label_source: TableSource | None
    hierarchy: TableSource | None
    levels: Columns | None
    ignore_case: bool
    hierarchy_encoding: str
    hierarchy_sheet: str | None


class ValueKeywords(TypedDict, total=False):
    value: Columns | None
    customer: Column | None


class ResourceKeywords(TypedDict, total=False):
    memory_limit: str | None
    threads: int | None
    progress: bool | None
    trace: Tracer | None


class EngineKeywords(TypedDict, total=False):
    engine: Any


class ConstraintKeywords(TypedDict, total=False):
    min_support: Fraction | None
    min_length: int
    max_length: int | None
    include: Items
    exclude: Items
    max_itemsets: int


class SamplingKeywords(TypedDict, total=False):
    seed: int
    sample_fraction: Fraction | None
    lowering: Fraction | None
    on_miss: str


class CommonRuleKeywords(TypedDict, total=False):
    """The options that apply to rules and to recommendations, whose consequent is always one item."""

    min_lift: float | None
    min_improvement: Fraction | None
    max_antecedent: int | None
    antecedent: Items
    consequent: Items
    level: Level | None
    across: Level | None
    non_redundant: bool
    having: Condition | None
    p_values: bool
    max_p_value: Fraction | None
    correction: str | None
    sort_by: Column
    top: int | None
    top_per: str | None
    max_rules: int


class RuleFilterKeywords(CommonRuleKeywords, total=False):
    """The options of `Result.rules` after `min_confidence`, which may be positional there."""

    max_consequent: int | None


class RuleKeywords(RuleFilterKeywords, total=False):
    min_confidence: Fraction | None


class RecommendationKeywords(CommonRuleKeywords, total=False):
    min_confidence: Fraction | None
    exclude: Items
    fallback: str | None


class MatchKeywords(SourceKeywords, LayoutKeywords, FileKeywords, ResourceKeywords, total=False):
    """The options of `Result.baskets`, whose parameter `items` is not the input option."""


class ReadKeywords(MatchKeywords, total=False):
    """How to read a source. The methods of a result take these, and keep its labels and its hierarchy."""

    items: Column | None


class InputKeywords(ReadKeywords, ItemKeywords, total=False):
    """What every function that starts from a source takes."""


class ReadBasketsKeywords(InputKeywords, ValueKeywords, EngineKeywords, total=False):
    attributes: Columns | None


class MineKeywords(
    InputKeywords, ValueKeywords, EngineKeywords, ConstraintKeywords, SamplingKeywords, total=False
):
    min_count: int | None
    min_customer_count: int | None
    top_k: int | None
    only: str | None


class PreviewKeywords(InputKeywords, ConstraintKeywords, total=False):
    seed: int


class GroupComparisonKeywords(
    InputKeywords, EngineKeywords, ConstraintKeywords, SamplingKeywords, total=False
):
    by: Required[Columns]
    level: Level | None
    non_redundant: bool
    min_count: int | None


class SubstituteKeywords(InputKeywords, EngineKeywords, total=False):
    min_expected_count: float
    max_lift: float
    within: Level | None
    level: Level | None
    include: Items
    exclude: Items
    top: int | None
    max_pairs: int


class SubgroupKeywords(
    SourceKeywords, RowKeywords, FileKeywords, ItemKeywords, ResourceKeywords, total=False
):
    items: Column | None
    target: Required[Condition]
    max_length: int
    top: int


class VerifyKeywords(ReadKeywords, EngineKeywords, ValueKeywords, total=False):
    pass


class ScoreKeywords(VerifyKeywords, total=False):
    pass


class RecommendAllKeywords(RecommendationKeywords, ReadKeywords, total=False):
    pass

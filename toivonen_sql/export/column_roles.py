"""Tells the measures of a table, which are rounded for display, from its keys, which never are."""

import re
from collections.abc import Sequence
from typing import Literal, cast

from toivonen_sql.mining.result_data import ITEM_COLUMNS

type Role = Literal["key", "count", "percentage", "money", "p_value", "ratio"]

# A column that no pattern matches in full is a key, and so a new measure is unrounded until it is listed.
_MEASURE_PATTERNS = frozendict(
    count=r"(new_|saved_)?((min|basket|antecedent|consequent|customer|target|max_unknown)_)?count(_[ab])?|baskets|itemsets",
    percentage=r"((new|saved|min|antecedent|consequent)_)?(support(_[ab])?|confidence)|confidence_change"
    r"|improvement|low|high|share_of_pairs|(baseline_)?hit_rate|(cumulative_)?coverage",
    money=r"(new_)?(total|mean|consequent|incremental|matched)_value",
    p_value=r"(change_)?p_(value|adjusted)",
    ratio=r"(new_|saved_)?lift|leverage|conviction|zhangs_metric|certainty|jaccard|kulczynski|cosine"
    r"|(odds|support)_ratio|expected_count|mean_reciprocal_rank",
)
# Few readers need these measures of every rule.
_MINOR_MEASURES = frozenset(
    {"antecedent_support", "consequent_support", "leverage", "conviction", "zhangs_metric"}
    | {"certainty", "jaccard", "kulczynski", "cosine", "odds_ratio"}
)
_MEASURE_PATTERN = re.compile("|".join(f"(?P<{role}>{text})" for role, text in _MEASURE_PATTERNS.items()))


def get_role(column_name: str) -> Role:
    match = _MEASURE_PATTERN.fullmatch(column_name)
    return cast(Role, match.lastgroup) if match else "key"


def count_key_columns(column_names: Sequence[str]) -> int:
    """Segment keys and basket ids precede the items, and may have any name."""
    return next((index for index, name in enumerate(column_names) if name in ITEM_COLUMNS), 0)


def list_minor_measures(column_names: Sequence[str]) -> list[str]:
    """Return the columns to hide by default. A selection among the minor measures stays visible."""
    measures = list(_MINOR_MEASURES) if _MINOR_MEASURES.issubset(column_names) else []
    # Like consequent_support, consequent_value describes all baskets, and not those of the rule.
    if "consequent_value" in column_names and (measures or "matched_value" in column_names):
        measures.append("consequent_value")
    return measures


def list_roles(column_names: Sequence[str]) -> list[Role]:
    key_count = count_key_columns(column_names)
    return ["key" if index < key_count else get_role(name) for index, name in enumerate(column_names)]

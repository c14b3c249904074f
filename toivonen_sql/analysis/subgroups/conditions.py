"""The conditions that a subgroup may have. Each cell has an integer code, and a condition is a code range."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple

from toivonen_sql.mining.result_data import ItemDecoder

# is_target, and either one column of codes for each column of the source, or a basket's ITEM_CODES.
ROWS_TABLE = "subgroup_rows"
ITEM_CODES = "item_codes"

# The ascending indexes of its conditions.
type Subgroup = tuple[int, ...]


class Condition(NamedTuple):
    column: str
    low_code: int
    high_code: int
    operator: str = "="
    text: str = ""
    # Subtracted from a score, so that the more readable of two about equally good conditions is chosen.
    penalty: float = 0


@dataclass(frozen=True)
class EncodedRows:
    """Describes ROWS_TABLE. No two of its columns share a code, and no condition depends on the target."""

    columns: Sequence[str]
    conditions: Sequence[Condition]
    # For baskets, whose conditions are their item ids.
    decoder: ItemDecoder | None = None

    def describe_subgroups(self, subgroups: Sequence[Subgroup]) -> list[list[dict[str, Any]]]:
        """Return `subgroups` as sql/subgroups/_expressions.sql takes them."""
        return [[self.conditions[index]._asdict() for index in subgroup] for subgroup in subgroups]

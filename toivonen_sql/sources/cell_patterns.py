"""The definitions of a number, an id and a total, and what else the text of a cell is evidence of.

Only a number is exact. The others are evidence, which may refuse a source but never leaves out part of it.
"""

import math
import re
from collections import Counter
from collections.abc import Iterable, Sequence
from itertools import groupby

from toivonen_sql.errors import Remedy

DECIMAL_SEPARATORS = (".", ",")
ITEM_SEPARATORS = ",;|"
# The cells of a one-hot table, in lower case. Any other cell must be a number.
TRUE_TOKENS = frozenset({"1", "true", "t", "yes", "y", "x"})
FALSE_TOKENS = frozenset({"0", "false", "f", "no", "n", "?", ""})
# What tools write for a missing value. Outside a column of list literals, only `null_values` makes one null.
NULL_TOKENS = frozenset(
    {"NA", "N/A", "n/a", "#N/A", "NULL", "null", "NaN", "nan", "None", "<NA>", "\\N", "?"}
)
# Below this many rows, a regularity may be chance.
MIN_EVIDENCE_ROWS = 10

# The names that pandas gives to an index. The text reader names columns with a blank header cell alike.
UNNAMED_COLUMN = re.compile(r"|Unnamed: \d+|__index_level_\d+__")
# pandas labels the totals of a pivot table All.
TOTAL_LABEL = re.compile(r"((grand |sub ?)?totals?|sum|all):?", re.IGNORECASE)
ITEM_NAME_PREFIXES = ("item", "product")
POSITION_NAME_PREFIXES = (*ITEM_NAME_PREFIXES, "column", "col", "v", "x", "")

_ID_NAME = re.compile(
    r"(?i:(.*[ _.])?(id|no|nr|number)|tid|index"
    r"|(transaction|basket|order|invoice|receipt|customer|user)(id|no)?)"
    r"|.*[a-z](ID|Id|No)"
)
_NUMBERED_NAME = re.compile(r"([^\W\d_]*)[ _.#]*(\d{1,6})")
_DIGITS = re.compile(r"\d+")
_NUMBER = re.compile(r"[-+]?(\d+\.?\d*|\.\d+)([eE][-+]?\d+)?")
_GROUPED_NUMBER = re.compile(r"[-+]?\d{1,3}(,\d{3})+(\.\d*)?")
_SWAPPED_SEPARATORS = str.maketrans(".,", ",.")


def parse_number(cell: str, decimal_separator: str | None) -> float | None:
    """Parse one cell as normalize_number in sql/input/_expressions.sql parses a column."""
    text = cell.strip().translate(_SWAPPED_SEPARATORS) if decimal_separator == "," else cell.strip()
    if decimal_separator and _GROUPED_NUMBER.fullmatch(text):
        text = text.replace(",", "")
    return float(text) if _NUMBER.fullmatch(text) else None


def is_numeric(cell: str) -> bool:
    """Return whether `cell` is a number with either decimal separator."""
    return any(parse_number(cell, separator) is not None for separator in DECIMAL_SEPARATORS)


def list_number_remedies(cell: str, null_values: Sequence[str]) -> list[Remedy]:
    """Return the ways to read `cell`, which is not a number under the present options."""
    return [
        Remedy(f"If it means {number:.15g}", {"decimal_separator": separator})
        for separator in DECIMAL_SEPARATORS
        if (number := parse_number(cell, separator)) is not None
    ] or [Remedy("If it is a missing value", {"null_values": [*null_values, cell.strip()]})]


def is_total(total: float, values: Iterable[float]) -> bool:
    """Return whether `total` is the sum of `values`, up to rounding to cents."""
    return math.isclose(total, math.fsum(values), abs_tol=0.005)


def may_be_ids(name: str, cells: Sequence[str], items: Sequence[str] = ()) -> bool:
    """Return whether the column `name` may identify its rows, whose other cells are `items`."""
    values = set(cells)
    if len(values) < 2 or all(map(is_boolean_token, values)):
        return False
    # A quantity is often 0 or blank, and an id is not.
    if _ID_NAME.fullmatch(name) and sum(cell in ("", "0") for cell in cells) <= 1 + len(cells) // 10:
        return True
    if len(cells) > 4 and values in ({str(start + index) for index in range(len(cells))} for start in (0, 1)):
        return True
    if not items:
        return len(values) == len(cells) >= MIN_EVIDENCE_ROWS
    shapes = {_DIGITS.sub("0", value) for value in values}
    if all(map(has_digit, shapes)):
        shape_counts = (count for item, count in Counter(items).items() if _DIGITS.sub("0", item) in shapes)
        if sum(shape_counts) <= len(items) // 4:
            return True
    is_grouped = len(values) == len(list(groupby(cells))) >= MIN_EVIDENCE_ROWS
    return is_grouped and values.isdisjoint(items) and 2 * len(set(items)) <= len(items)


def is_boolean_token(cell: str) -> bool:
    return cell.lower() in TRUE_TOKENS or cell.lower() in FALSE_TOKENS


def parse_onehot_cell(cell: str, decimal_separator: str | None = None) -> bool | None:
    """Return whether the item is present, or None if `cell` does not say."""
    text = cell.strip().lower()
    if is_boolean_token(text) or text == "nan":
        return text in TRUE_TOKENS
    return None if (number := parse_number(text, decimal_separator)) is None else number > 0


def has_digit(cell: str) -> bool:
    return bool(_DIGITS.search(cell))


def find_numbered_names(names: Iterable[str]) -> tuple[str | None, list[str]]:
    """Return the prefix and the members of a series such as Item 1, Item 2, ... among `names`."""
    matches = [match for name in names if (match := _NUMBERED_NAME.fullmatch(name))]
    numbers = [int(match[2]) for match in matches]
    prefixes = {match[1].lower() for match in matches}
    is_series = (
        len(numbers) > 1 and numbers[0] <= 1 and numbers == list(range(numbers[0], numbers[0] + len(numbers)))
    )
    return (
        (prefixes.pop(), [match[0] for match in matches]) if is_series and len(prefixes) == 1 else (None, [])
    )


def find_item_separator(cells: Iterable[str], separators: Iterable[str]) -> str | None:
    """Return the separator by which `cells` split like baskets: into varying numbers of recurring parts."""
    for separator in separators:
        baskets = [[part.strip() for part in cell.split(separator)] for cell in set(cells)]
        part_counts = Counter(part for basket in baskets for part in set(basket) if part)
        indexed_parts = {(index, part) for basket in baskets for index, part in enumerate(basket) if part}
        # Names such as "Milk, 1 l" and "Milk, 2 l" share parts too, but in fixed positions.
        is_irregular = len(set(map(len, baskets))) > 1 or len(indexed_parts) > len(part_counts)
        if is_irregular and part_counts.total() >= 1.3 * len(part_counts):
            return separator
    return None

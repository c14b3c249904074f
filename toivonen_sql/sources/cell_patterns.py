"""What the text of a cell or of a column name is evidence of."""

import re
from collections import Counter
from collections.abc import Iterable, Sequence

ITEM_SEPARATORS = ",;|"
# The cells of a one-hot table, in lower case. Any other cell must be a number.
PRESENT_MARKS = frozenset({"1", "true", "t", "yes", "y", "x"})
ABSENT_MARKS = frozenset({"0", "false", "f", "no", "n", "?", ""})
# What tools write for a missing value. Outside a column of list literals, only `null_values` makes one null.
MISSING_MARKS = frozenset(
    {"NA", "N/A", "n/a", "#N/A", "NULL", "null", "NaN", "nan", "None", "<NA>", "\\N", "?"}
)

# The names that pandas gives to an index. The text reader names columns with a blank header cell alike.
UNNAMED_COLUMN = re.compile(r"|Unnamed: \d+|__index_level_\d+__")
ID_NAME = re.compile(
    r"(?i:(.*[ _.])?(id|no|nr|number)|tid|index"
    r"|(transaction|basket|order|invoice|receipt|customer|user)(id|no)?)"
    r"|.*[a-z](ID|Id|No)"
)
TOTALS_LABEL = re.compile(r"(grand |sub ?)?totals?:?|sum:?", re.IGNORECASE)
# pandas names the totals of a pivot table All.
MARGIN_LABEL = re.compile(rf"{TOTALS_LABEL.pattern}|all", re.IGNORECASE)
ITEM_NAME_PREFIXES = ("item", "product")
POSITION_NAME_PREFIXES = (*ITEM_NAME_PREFIXES, "column", "col", "v", "x", "")

_NUMBERED_NAME = re.compile(r"([^\W\d_]*)[ _.#]*(\d{1,6})")
# A number, a date or a time, in any locale.
_NUMERIC = re.compile(r"[-+($€£]*\.?\d[\d.,'/: -]*(e[-+]?\d+)?[%)€]?", re.IGNORECASE)


def is_numeric(cell: str) -> bool:
    return bool(_NUMERIC.fullmatch(cell))


def is_mark(cell: str) -> bool:
    return cell.lower() in PRESENT_MARKS or cell.lower() in ABSENT_MARKS


def parse_onehot_cell(cell: str, decimal_separator: str | None = None) -> bool | None:
    """Return whether the item is present, or None if `cell` does not say."""
    text = cell.strip().lower()
    if text in PRESENT_MARKS or text in ABSENT_MARKS:
        return text in PRESENT_MARKS
    try:
        # Digit grouping does not change the sign.
        return float(text.replace(",", "").replace(".", "") if decimal_separator else text) > 0
    except ValueError:
        return None


def has_digit(cell: str) -> bool:
    return any(map(str.isdigit, cell))


def get_numbered_prefix(name: str) -> str | None:
    """Return "item" for "Item 7", "" for "7", and None for a name that is not numbered."""
    return match[1].lower() if (match := _NUMBERED_NAME.fullmatch(name)) else None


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


def find_item_separator(cells: Sequence[str], separators: str = ITEM_SEPARATORS) -> str | None:
    """Return the separator by which `cells` split like baskets: into varying numbers of recurring parts."""
    for separator in separators:
        baskets = [[part.strip() for part in cell.split(separator)] for cell in set(cells)]
        part_counts = Counter(part for basket in baskets for part in set(basket))
        placements = {placement for basket in baskets for placement in enumerate(basket)}
        # Names such as "Milk, 1 l" and "Milk, 2 l" share parts too, but in fixed positions.
        is_irregular = len(set(map(len, baskets))) > 1 or len(placements) > len(part_counts)
        if is_irregular and part_counts.total() >= 1.3 * len(part_counts):
            return separator
    return None

"""Proves that a column of a wide table holds no items: it is blank, or follows from the rows."""

from collections.abc import Callable, Sequence
from itertools import pairwise
from typing import Any

lazy import pyarrow as pa

from toivonen_sql.errors import InputError, Remedy
from toivonen_sql.sources.cell_patterns import UNNAMED_COLUMN, is_total, parse_number
from toivonen_sql.sources.input_options import InputOptions
from toivonen_sql.utilities.arrow_arrays import canonicalize_array, combine_chunks


def is_derived_column(
    rows: pa.Table | pa.RecordBatch, name: str, item_names: Sequence[str], options: InputOptions
) -> bool:
    """Return whether the column `name` is blank, or is each row's total, item count or number."""

    def read_cells(column_name: str, parse_cell: Callable[[str], Any]) -> list[Any]:
        texts = canonicalize_array(combine_chunks(rows[column_name])).cast(pa.string()).to_pylist()
        cells = {text: (text or "").strip() for text in set(texts)}
        values = {
            text: parse_cell("" if cell in options.null_values else cell) for text, cell in cells.items()
        }
        return list(map(values.__getitem__, texts))

    def read_numbers(column_name: str, separator: str | None) -> list[Any]:
        return read_cells(column_name, lambda cell: parse_number(cell or "0", separator))

    if any(pa.types.is_nested(rows[column_name].type) for column_name in (name, *item_names)):
        return False
    if UNNAMED_COLUMN.fullmatch(name):
        return not any(read_cells(name, bool))
    if options.layout == "onehot":
        for separator in options.decimal_separators:
            numbers = zip(*(read_numbers(column, separator) for column in (name, *item_names)), strict=True)
            if all(None not in row and is_total(row[0], row[1:]) for row in numbers):
                return True
        return False
    if None in (values := read_numbers(name, None)):
        return False
    # Each file restarts the row numbers, and `where` skips some.
    if all(
        value != previous if options.where else value == previous + 1 or previous > value <= 1
        for previous, value in pairwise(values)
    ):
        return True
    return values == list(map(sum, zip(*(read_cells(column, bool) for column in item_names), strict=True)))


def build_column_error(
    source_name: str, name: str, problem: str, column_names: Sequence[str], options: InputOptions
) -> InputError:
    """Refuse the column `name`. The others of `column_names` hold items."""
    other_names, layout = [other for other in column_names if other != name], {"layout": options.layout}
    problem = "has values but no name" if UNNAMED_COLUMN.fullmatch(name) else problem
    return InputError(
        f"Column {name!r} of {source_name} {problem}.",
        remedies=[
            Remedy("If it is an id", {"basket": [*options.basket, name]}),
            Remedy("To leave it out", layout | {"columns": other_names}),
            Remedy("To mine it", layout | {"columns": [name, *other_names]}),
        ],
    )

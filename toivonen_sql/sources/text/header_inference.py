"""Resolves where the data of a text file starts and what its columns are named, or refuses to guess."""

import math
import re
import string
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from itertools import chain, compress, takewhile
from typing import Any

from toivonen_sql.errors import InputError, Remedy, format_values
from toivonen_sql.sources.cell_patterns import (
    MIN_EVIDENCE_ROWS,
    NULL_TOKENS,
    POSITION_NAME_PREFIXES,
    find_numbered_names,
    has_digit,
    is_boolean_token,
    is_numeric,
    may_be_ids,
    parse_onehot_cell,
)
from toivonen_sql.sources.input_options import InputOptions
from toivonen_sql.sources.table_reader import normalize_column_name
from toivonen_sql.sources.text.csv_parser import WHITESPACE

_MAX_TITLE_ROWS = 30
# A title of several cells, or a header of several rows, has at most this many rows.
_MAX_BLOCK_ROWS = 5
# Beside numbered item columns: an index, an id, a date or a count.
_MAX_OTHER_COLUMNS = 4
# A table's first row is its header if a data row is less likely than this to be as unlike the others.
_MAX_DATA_PROBABILITY = 0.01
# A first basket that is less likely than this is refused.
_MIN_BASKET_PROBABILITY = 0.05
_TITLE = re.compile(
    r"^# |^[\w ]+: |\b(report|export(ed)?|generated)\b|^(items?|products?|baskets?|transactions?|values)$",
    re.IGNORECASE,
)

type Cells = Sequence[str]


@dataclass(frozen=True)
class Rows:
    """The trimmed cells of a file's first rows. The first is on the first line that is not blank."""

    file_name: str
    separator: str
    cells: list[list[str]]
    # The index in the file of each row's first line, and then that of the line after the last row.
    line_indexes: list[int]


@dataclass(frozen=True)
class Header:
    # The index in the sample of the header row or, without one, of the first data row.
    row_index: int
    is_present: bool
    # Whether the only evidence is that its cells do not recur in their columns, which the scan must confirm.
    is_provisional: bool = False


def compute_modal_column_count(rows: Sequence[Cells]) -> int:
    width_counts = Counter(len(row) for row in rows if any(row))
    return max(width_counts, key=lambda width: (width_counts[width], width), default=0)


def is_ragged(rows: Sequence[Cells]) -> bool:
    """Return whether the widths vary more than a title and a totals row explain."""
    widths = [len(row) for row in rows if any(row)] or [0]
    body_widths = widths[widths.index(max(widths)) : -1] if len(widths) > 4 else widths
    return len(set(body_widths)) > 1 and widths.count(compute_modal_column_count(rows)) < 0.9 * len(widths)


def count_named_columns(row: Cells, options: InputOptions) -> int:
    keys = set(map(normalize_column_name, options.named_columns))
    return len(keys.intersection(map(normalize_column_name, row))) if keys else 0


def find_header_index(rows: Sequence[Cells], options: InputOptions) -> int:
    """Return the first row with the named columns or, failing that, the first that spans the table."""
    first_index = _find_filled_index(rows, 0)
    if options.skip_rows is not None:
        return first_index
    width = compute_modal_column_count(rows)
    if options.named_columns and not _is_headerless(options):
        name_count = len(set(options.named_columns))
        scores = []
        for row in rows:
            scores.append((count_named_columns(row, options), len(row) >= width))
            if scores[-1] == (name_count, True):
                break
        if max(scores)[0]:
            return scores.index(max(scores))
    table, candidates = [row for row in rows if len(row) == width and any(row)], rows[:_MAX_TITLE_ROWS]
    dense_indexes = [
        index for index in range(1, width) if 2 * sum(bool(row[index]) for row in table) > len(table)
    ]
    max_filled_count = max(sum(map(bool, row)) for row in candidates)
    for index, row in enumerate(candidates):
        # The first cell is exempt, because pandas and R leave the name of the index blank, or out.
        is_wide = (
            len(row) >= max(width - 1, min(width, 2)) and 2 * (1 + sum(map(bool, row[1:]))) > max_filled_count
        )
        if any(row) and is_wide and all(row[position] for position in dense_indexes if position < len(row)):
            return first_index if is_ragged(rows[index + 1 :]) else index
    return first_index


def resolve_table_header(rows: Rows, options: InputOptions) -> Header:
    first_index, index = _find_filled_index(rows.cells, 0), find_header_index(rows.cells, options)
    names, body = rows.cells[index], _list_body_rows(rows, index)
    named_count = count_named_columns(names, options)
    if _is_headerless(options):
        if index > first_index:
            raise _build_title_error(rows, index)
        has_all_names = named_count == len(options.named_columns) > 0
        if options.header is None and (has_all_names or not _estimate_data_probability(names, body)):
            raise build_header_error(rows, index)
        return Header(index, is_present=False)
    probability = 0.0 if named_count else _estimate_data_probability(names, body)
    if index > first_index:
        _check_title_rows(rows, index, options)
        # A header with blank cells looks like a title, unless the row below it is of another type than data.
        previous_row = rows.cells[index - 1]
        may_be_header = len(previous_row) == len(names) <= 2 * sum(map(bool, previous_row))
        if probability >= 1 or (may_be_header and probability):
            raise _build_title_error(rows, index)
    if not named_count and options.skip_rows is None:
        # A title of several cells has the shape of a header, but a blank row follows it.
        next_index = _find_next_block(rows.cells, index)
        next_body = _list_body_rows(rows, next_index)
        may_be_title = probability and next_index and len(next_body) > 1
        if may_be_title and _estimate_data_probability(rows.cells[next_index], next_body) < 1:
            raise _build_title_error(rows, next_index)
    if options.header:
        return Header(index, is_present=True)
    _check_single_header_row(rows, index)
    # Without a layout or with unknown columns, the error that follows lists the columns.
    if options.named_columns or not options.layout:
        return Header(index, is_present=True)
    # A row of other text cannot be a row of a one-hot table.
    if options.layout == "onehot" and all(parse_onehot_cell(name, ".") is None for name in names if name):
        return Header(index, is_present=True)
    if probability >= _MAX_DATA_PROBABILITY:
        raise build_header_error(rows, index)
    return Header(index, is_present=True, is_provisional=probability > 0)


def resolve_lines_header(rows: Rows, options: InputOptions) -> Header:
    """Resolve the header of a file with one basket per line, which usually has none."""
    first_index = _find_filled_index(rows.cells, 0)
    if options.header is not False and not options.column_names:
        is_first_basket = True
        for index in range(first_index, len(rows.cells) if options.skip_rows is None else first_index + 1):
            if count_named_columns(rows.cells[index], options) or _is_numbered_header(
                rows, index, options, is_first_basket=is_first_basket
            ):
                _check_title_rows(rows, index, options)
                return Header(index, is_present=True)
            is_first_basket &= sum(map(bool, rows.cells[index])) < 2
    if options.skip_rows is None:
        _check_first_baskets(rows, first_index, options)
    is_named = options.header is None and options.named_columns and not options.column_names
    return Header(first_index, is_present=bool(options.header or is_named))


def check_no_leading_ids(rows: Rows, header: Header) -> None:
    """Refuse a basket-per-line file in which the first cell of every row is unlike the other cells."""
    first_row = rows.cells[header.row_index]
    baskets = [row for row in rows.cells[header.row_index + header.is_present :] if any(row)]
    has_names = not header.is_present and len(baskets) > 3 and not has_digit(first_row[0])
    ids = [row[0] for row in baskets[has_names:]]
    items = [cell for row in baskets[has_names:] for cell in row[1:] if cell]
    if not items or not may_be_ids("", ids, items):
        return
    lines: dict[str, Any] = {"layout": "lines", "header": False}
    below_header = lines | {"skip_rows": rows.line_indexes[header.row_index + 1]}
    if header.is_present:
        remedies = [
            Remedy("If they are ids", {"basket": first_row[0] or "Unnamed: 0"}),
            Remedy("If they are items", below_header),
        ]
    else:
        remedies = [
            Remedy("If they are ids", lines | {"basket": "column0"}),
            Remedy("If they are items", lines),
        ]
    if has_names:
        remedies.insert(0, Remedy("If they are ids below a header", below_header | {"basket": "column0"}))
    raise InputError(
        f"The rows of {rows.file_name} start with {format_values(ids[:3])}, which may be ids or items.",
        remedies=remedies,
    )


def build_header_error(rows: Rows, row_index: int, **options: Any) -> InputError:
    return InputError(
        f"The first row of {rows.file_name} may be a header or data: "
        f"{format_values(rows.cells[row_index][:8])}.",
        remedies=[
            Remedy("If it is a header", options | {"header": True}),
            Remedy("If it is data", options | {"header": False}),
        ],
    )


def fill_blank_names(cells: Cells) -> list[str]:
    return [cell or f"Unnamed: {index}" for index, cell in enumerate(cells)]


def _is_headerless(options: InputOptions) -> bool:
    return options.header is False or (options.header is None and bool(options.column_names))


def _estimate_data_probability(names: Cells, body: Sequence[Cells]) -> float:
    """Return the probability that a data row is as unlike the rows of `body` as `names` is.

    It is 0 if `names` has text where they have only numbers or booleans. Otherwise it is the Good-Turing
    estimate that a row has a new value in every column, or 1 if `names` does not.
    """
    columns = list(zip(*(row for row in body if len(row) == len(names)), strict=True)) or [()] * len(names)
    recurring_count, mistyped_count, probability = 0, 0, 1.0
    for name, column in zip(names, columns, strict=True):
        values = set(column) - NULL_TOKENS - {""}
        if name and (name in column or name in NULL_TOKENS):
            recurring_count += 1
        elif name:
            has_type = (
                is_type(name) for is_type in (is_numeric, is_boolean_token) if all(map(is_type, values))
            )
            mistyped_count += bool(values) and not all(has_type)
            probability *= _estimate_novelty(column)
    # pandas numbers the columns of a matrix from 0, so that 0 and 1 recur.
    is_numbered = len(find_numbered_names(names)[1]) > 2 and mistyped_count
    if mistyped_count > recurring_count or is_numbered:
        return 0
    return 1 if recurring_count else min(probability, math.nextafter(1, 0))


def _estimate_novelty(cells: Cells) -> float:
    """Return the probability that one more cell differs from all of `cells`."""
    return (list(Counter(cells).values()).count(1) + 1) / (len(cells) + 1)


def _check_title_rows(rows: Rows, index: int, options: InputOptions) -> None:
    """Refuse the header at `index` unless every line above it cannot be a row of the table."""
    titles = [row for row in rows.cells[:index] if any(row)]
    if not titles:
        return
    names, body = rows.cells[index], _list_body_rows(rows, index)
    # The last row may be a total.
    columns = list(zip(*body[:-1] or body, strict=False))
    body_cells, widths = {*chain(*body)}, {len(row) for row in body or [names]}
    is_separated = not any(rows.cells[index - 1])

    def is_title(row: Cells) -> bool:
        if body_cells.issuperset(filter(None, row)):
            return False
        if len(row) not in widths or (is_separated and sum(map(bool, row)) == 1):
            return True
        return any(
            all(map(is_numeric, column)) and not is_numeric(cell) if cell else all(column)
            for cell, column in zip(row, columns, strict=False)
        )

    if not all(map(is_title, titles)):
        if count_named_columns(names, options) or options.layout == "lines":
            # The scan skips a row of the column names wherever it is, as in a file that was sorted.
            raise _build_title_error(rows, index, header=False, column_names=fill_blank_names(names))
        raise _build_title_error(rows, index)


def _check_single_header_row(rows: Rows, index: int) -> None:
    """Refuse rows of units or types below the header: they have no number, and are unlike the data."""
    names, body = rows.cells[index], _list_body_rows(rows, index)
    extra_rows = list(takewhile(lambda row: not any(map(is_numeric, row)), body[:_MAX_BLOCK_ROWS]))
    # The last row may be a total.
    body = [row for row in body[len(extra_rows) : -1] if len(row) == len(names)]
    columns = zip(*body, strict=True) if extra_rows and len(body) >= MIN_EVIDENCE_ROWS else ()
    is_number_column = [any(column) and all(map(is_numeric, filter(None, column))) for column in columns]
    texts = [
        cell
        for row in extra_rows
        for cell in compress(row, is_number_column)
        if not (is_boolean_token(cell) or cell in NULL_TOKENS)
    ]
    if columns and not texts and not any(map(is_boolean_token, filter(None, extra_rows[0]))):
        first_row, *body = _list_body_rows(rows, index)
        if _estimate_data_probability(first_row, body) < _MAX_DATA_PROBABILITY**2:
            texts = list(filter(None, first_row))
    if texts:
        skip_rows = rows.line_indexes[rows.cells.index(body[0], index)]
        raise InputError(
            f"{rows.file_name} has {format_values(texts)} below its header, unlike its other rows, so it "
            "may have a second header row.",
            remedies=[
                Remedy(
                    "If it has",
                    {"skip_rows": skip_rows, "header": False, "column_names": fill_blank_names(names)},
                ),
                Remedy("If that is data", {"header": True}),
            ],
        )


def _is_numbered_header(rows: Rows, index: int, options: InputOptions, *, is_first_basket: bool) -> bool:
    """Return whether a row is like Item 1, Item 2, ... and no item of another row is named like that."""
    row = rows.cells[index]
    # Sorting moves a header among the baskets. Its second cell rules out most of them.
    may_be_moved = len(row) > 1 and row[1].endswith(("1", "2")) and not options.header
    if not (is_first_basket or may_be_moved):
        return False
    prefix, names = find_numbered_names(row)
    if prefix is None or sum(map(bool, row)) > len(names) + _MAX_OTHER_COLUMNS:
        return False
    if options.header:
        return True
    body = [cells[row.index(names[0]) :] for cells in _list_body_rows(rows, index, start=0)]
    items = list(filter(None, chain(*body)))
    stem = names[0].lower().rstrip(string.digits)
    similar_count = sum(item.lower().rstrip(string.digits) == stem for item in items if item[-1].isdigit())
    if items and not similar_count and prefix in POSITION_NAME_PREFIXES:
        return True
    # pandas numbers its columns from 0, and pads short rows.
    is_table = rows.separator != WHITESPACE and all(len(cells) == len(names) for cells in body)
    is_like_pandas = is_table and (names[0] == "0" or not all(map(all, body)))
    if is_first_basket and items and (2 * similar_count <= len(items) or is_like_pandas):
        raise build_header_error(rows, index, layout="lines")
    return False


def _check_first_baskets(rows: Rows, first_index: int, options: InputOptions) -> None:
    """Refuse leading rows that share no cell with the rows below, and are unlike a basket in another way."""
    baskets = [list(filter(None, row)) for row in rows.cells[first_index:]]
    row_counts = []
    block_size = _find_next_block(baskets, 0)
    if any(" " in cell or ":" in cell for cell in chain(*baskets[:block_size])):
        row_counts.append(block_size)
    if options.header is None and not options.named_columns:
        candidates = baskets[:_MAX_TITLE_ROWS]
        text_count = len(list(takewhile(lambda row: not all(map(is_numeric, row)), candidates)))
        if (
            text_count
            and any(baskets[text_count + 1 :])
            and all(map(is_numeric, {*chain(*baskets[text_count:])}))
        ):
            raise _build_title_error(rows, first_index + text_count)
        row_counts.append(
            len(list(takewhile(lambda row: len(row) == 1 and _TITLE.search(row[0]), candidates)))
        )
    for row_count in filter(None, row_counts):
        if any(baskets[row_count:]) and set(chain(*baskets[:row_count])).isdisjoint(
            chain(*baskets[row_count:])
        ):
            raise _build_title_error(rows, first_index + row_count)
    names, items = baskets[0], [*chain(*(row for row in baskets if row != baskets[0]))]
    if options.header is None and not (options.named_columns or options.column_names) and len(names) > 1:
        is_new = set(names).isdisjoint(items) and not any(map(is_numeric, names))
        if is_new and _estimate_novelty(items) ** len(names) < _MIN_BASKET_PROBABILITY:
            check_no_leading_ids(rows, Header(first_index, is_present=False))
            raise build_header_error(rows, first_index, layout="lines")


def _list_body_rows(rows: Rows, header_index: int, start: int | None = None) -> list[list[str]]:
    """Return the rows from `start`, or below the header, that are neither blank nor the header."""
    names = "".join(rows.cells[header_index]).lower()
    following = rows.cells[header_index if start is None else start :]
    return [row for row in following if "".join(row).lower() not in ("", names)]


def _find_filled_index(rows: Sequence[Cells], start: int) -> int:
    return next((index for index in range(start, len(rows)) if any(rows[index])), 0)


def _find_next_block(rows: Sequence[Cells], start: int) -> int:
    """Return the index of the first row after a blank row that is shortly below `start`, or else 0."""
    indexes = range(start, min(len(rows), start + _MAX_BLOCK_ROWS + 1))
    return next((_find_filled_index(rows, index) for index in indexes if not any(rows[index])), 0)


def _build_title_error(rows: Rows, row_index: int, **options: Any) -> InputError:
    """`options` are needed to read the lines above `row_index` as data."""
    first_cell = next(filter(None, chain(*rows.cells)))
    return InputError(
        f"{rows.file_name} starts with {first_cell[:80]!r}, which may be a title or part of the table.",
        remedies=[
            Remedy("If it is a title", {"skip_rows": rows.line_indexes[row_index]}),
            Remedy("If it is part of the table", {"skip_rows": rows.line_indexes[0]} | options),
        ],
    )

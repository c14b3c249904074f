"""Resolves where the data of a text file starts and what its columns are named, or refuses to guess."""

import re
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from itertools import chain, takewhile

from toivonen_sql.errors import InputError, format_values
from toivonen_sql.sources.cell_patterns import (
    MISSING_MARKS,
    POSITION_NAME_PREFIXES,
    find_numbered_names,
    get_numbered_prefix,
    has_digit,
    is_mark,
    is_numeric,
)
from toivonen_sql.sources.input_options import InputOptions
from toivonen_sql.sources.table_reader import normalize_column_name
from toivonen_sql.sources.text.csv_parser import WHITESPACE

_MAX_TITLE_ROWS = 30
# Beside numbered item columns: an index, an id, a date or a count.
_MAX_OTHER_COLUMNS = 4
# Below this many rows, a regularity in the sample may be chance.
MIN_EVIDENCE_ROWS = 10
_TITLE = re.compile(
    r"^# |^[\w ]+: |\b(report|export(ed)?|generated)\b|^(items?|products?|baskets?|transactions?|values)$",
    re.IGNORECASE,
)

type Cells = Sequence[str]


@dataclass(frozen=True)
class Rows:
    """The trimmed cells of a file's first rows."""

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


def find_usual_width(rows: Sequence[Cells]) -> int:
    width_counts = Counter(len(row) for row in rows if any(row))
    return max(width_counts, key=lambda width: (width_counts[width], width), default=0)


def count_named_columns(row: Cells, options: InputOptions) -> int:
    keys = set(map(normalize_column_name, options.named_columns))
    return len(keys.intersection(map(normalize_column_name, row))) if keys else 0


def find_header_index(rows: Sequence[Cells], options: InputOptions) -> int:
    """Return the first row with the named columns or, failing that, the first that spans the table."""
    first_index = _find_first_index(rows)
    if options.skip_rows is not None:
        return first_index
    width, candidates = find_usual_width(rows), rows[:_MAX_TITLE_ROWS]
    if options.header is not False:
        scores = [(count_named_columns(row, options), len(row) >= width) for row in candidates]
        if max(scores)[0]:
            return scores.index(max(scores))
    table = [row for row in rows if len(row) == width and any(row)]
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
            return index
    return first_index


def resolve_table_header(rows: Rows, options: InputOptions) -> Header:
    index = find_header_index(rows.cells, options)
    first_row, body = rows.cells[index], rows.cells[index + 1 :]
    if options.header is False or (options.header is None and options.column_names):
        if index > _find_first_index(rows.cells):
            raise _build_title_error(rows, index)
        has_all_names = count_named_columns(first_row, options) == len(options.named_columns) > 0
        if options.header is None and (
            has_all_names or _find_header_evidence([first_row, *body], options) == "type"
        ):
            raise _build_header_error(rows, index)
        return Header(index, is_present=False)
    if not count_named_columns(first_row, options) and options.skip_rows is None:
        _check_header_position(rows, index, options)
    if options.header:
        return Header(index, is_present=True)
    _check_single_header_row(rows, index)
    # Without a layout or with unknown columns, the error that follows lists the columns.
    if options.named_columns or not options.layout:
        return Header(index, is_present=True)
    if not (evidence := _find_header_evidence([first_row, *body], options)):
        raise _build_header_error(rows, index)
    return Header(index, is_present=True, is_provisional=evidence == "absence")


def resolve_lines_header(rows: Rows, options: InputOptions) -> Header:
    """Resolve the header of a file with one basket per line, which usually has none."""
    cells = rows.cells
    first_index = _find_first_index(cells)
    if options.header is not False and not options.column_names:
        candidates = range(first_index, first_index + 1 if options.skip_rows is not None else _MAX_TITLE_ROWS)
        for index in candidates[: len(cells) - first_index]:
            if count_named_columns(cells[index], options) or _is_numbered_header(rows, index, options):
                return Header(index, is_present=True)
            if len(_drop_blanks(cells[index])) > 1:
                break
    if options.skip_rows is None:
        _check_no_title(rows, first_index, options)
    if options.header is None and not options.column_names:
        if options.named_columns:
            return Header(first_index, is_present=True)
        if options.skip_rows is None and _has_distinct_first_row(cells[first_index:]):
            raise _build_header_error(rows, first_index)
    return Header(first_index, is_present=bool(options.header))


def check_no_leading_ids(rows: Rows, header: Header) -> None:
    """Refuse a basket-per-line file in which the first cell of every row is unlike the other cells."""
    baskets = [row for row in rows.cells[header.row_index + header.is_present :] if any(row)]
    if len(baskets) > 3 and not has_digit(baskets[0][0]):
        del baskets[0]  # It may be a header that was not recognized.
    ids = [row[0] for row in baskets]
    items = _drop_blanks([cell for row in baskets for cell in row[1:]])
    if len(set(ids)) < 2 or not items:
        return
    is_unique = len(set(ids)) == len(ids)
    is_counter = len(ids) > 4 and ids in ([str(start + i) for i in range(len(ids))] for start in (0, 1))
    is_alone_with_digits = all(map(has_digit, ids)) and sum(map(has_digit, items)) <= len(items) // 4
    prefixes = set(map(get_numbered_prefix, ids))
    has_own_prefix = len(prefixes - {None}) == len(prefixes) == 1 and prefixes.isdisjoint(
        map(get_numbered_prefix, items)
    )
    never_recurs = (
        len(ids) >= MIN_EVIDENCE_ROWS and set(ids).isdisjoint(items) and 2 * len(set(items)) <= len(items)
    )
    if is_counter or is_alone_with_digits or (is_unique and (has_own_prefix or never_recurs)):
        advice = (
            f"If they are ids, set `basket` to {rows.cells[header.row_index][0]!r}. Otherwise list the item "
            "columns in `columns`."
            if header.is_present
            else "If they are ids, set `basket` to the name of that column, which is its first cell or, "
            "without a header, 'column0'. If they are items, set `header` to false."
        )
        raise InputError(
            f"The rows of {rows.file_name} start with {format_values(ids[:3])}, which may be ids or items. "
            + advice,
            "basket",
            "header",
            "columns",
        )


def _find_header_evidence(rows: Sequence[Cells], options: InputOptions) -> str | None:
    """Return the evidence that the first of `rows` is a header: "type", "absence" or None."""
    names, is_onehot = rows[0], options.layout == "onehot"
    columns = list(zip(*(row for row in rows[1:] if len(row) == len(names)), strict=True)) or [()] * len(
        names
    )
    votes: Counter[str] = Counter()
    for name, column in zip(names, columns, strict=True):
        values = set(column) - MISSING_MARKS - {""}
        has_numbers = bool(values) and all(map(is_numeric, values))
        has_marks = is_onehot and all(map(is_mark, values))
        if name and (name in column or name in MISSING_MARKS):
            votes["recurs"] += 1
        elif is_numeric(name):
            votes["number above marks"] += has_marks and not is_mark(name)
            votes["number"] += has_numbers or has_marks
        elif name and (has_numbers or (has_marks and not is_mark(name))):
            votes["type"] += 1
        elif is_onehot and name:
            votes["number"] += is_mark(name)
    prefix, numbered_names = find_numbered_names(names)
    has_numeric_names = (
        is_onehot
        and len(set(names)) == len(names)
        and (2 * votes["number above marks"] > len(names) or (prefix == "" and len(numbered_names) > 2))
    )
    if votes["type"] > votes["recurs"] or has_numeric_names:
        return "type"
    return None if votes["recurs"] or votes["number"] else "absence"


def _check_header_position(rows: Rows, index: int, options: InputOptions) -> None:
    """Refuse a header that was found by its shape if the row above it, or one below, could be the header."""
    cells = rows.cells
    previous_row = cells[index - 1] if index else []
    is_titled = (
        not any(previous_row) or len(previous_row) < len(cells[index]) or _TITLE.search(previous_row[0])
    )
    if not is_titled and _find_header_evidence(cells[index:], options) != "type":
        raise _build_title_error(rows, index)
    # A title of several cells has the shape of a header, but a blank row follows it.
    if gap_index := next((i for i, row in enumerate(cells[index : index + 6], index) if not any(row)), 0):
        next_index = gap_index + _find_first_index(cells[gap_index:])
        if len(cells) > next_index + 2 and _find_header_evidence(cells[next_index:], options):
            raise _build_title_error(rows, next_index)


def _check_single_header_row(rows: Rows, index: int) -> None:
    """Refuse a row of units below the header: it has text only, and only above columns of numbers."""
    first_row, *body = rows.cells[index + 1 :] or [[]]
    body = [row for row in body[:-1] if len(row) == len(first_row)]
    texts = {position: cell for position, cell in enumerate(first_row) if cell}
    if len(body) >= MIN_EVIDENCE_ROWS and texts:
        is_text = not any(
            is_numeric(cell) or is_mark(cell) or cell in MISSING_MARKS for cell in texts.values()
        )
        if is_text and all(is_numeric(row[position]) for position in texts for row in body):
            raise InputError(
                f"Line {rows.line_indexes[index + 1] + 1} of {rows.file_name} has "
                f"{format_values(texts.values())} above columns of numbers, so it may be a second header "
                "row. If it is data, set `header` to true. Otherwise set `skip_rows` to "
                f"{rows.line_indexes[index + 2]} and give `column_names`.",
                "header",
                "skip_rows",
                "column_names",
            )


def _is_numbered_header(rows: Rows, index: int, options: InputOptions) -> bool:
    """Return whether a row is like Item 1, Item 2, ... and no item below it is named like that."""
    row = rows.cells[index]
    prefix, names = find_numbered_names(row)
    if prefix is None or len(_drop_blanks(row)) > len(names) + _MAX_OTHER_COLUMNS:
        return False
    if options.header:
        return True
    body = [cells[row.index(names[0]) :] for cells in rows.cells[index + 1 :] if any(cells) and cells != row]
    items = _drop_blanks([*chain(*body)])
    similar_count = sum(get_numbered_prefix(item) == prefix for item in items)
    if items and not similar_count and prefix in POSITION_NAME_PREFIXES:
        return True
    is_table = all(len(cells) == len(names) for cells in body)
    # pandas numbers its columns from 0, and pads short rows.
    is_like_pandas = (
        is_table and rows.separator != WHITESPACE and (names[0] == "0" or not all(map(all, body)))
    )
    if items and (2 * similar_count <= len(items) or is_like_pandas):
        raise _build_header_error(rows, index)
    return False


def _has_distinct_first_row(rows: Sequence[Cells]) -> bool:
    """Return whether a table's first row is full, and alone in sharing no cell with the other rows."""
    items = _drop_blanks([cell for row in rows[1:] for cell in row])
    is_table = len(rows) > 2 and all(len(row) == len(rows[0]) for row in rows if any(row))
    is_distinct = all(rows[0]) and not any(map(is_numeric, rows[0])) and set(rows[0]).isdisjoint(items)
    return is_table and is_distinct and 2 * len(set(items)) <= len(items)


def _check_no_title(rows: Rows, first_index: int, options: InputOptions) -> None:
    """Refuse leading rows that read like a title and share no cell with the rows below them."""
    cells = [_drop_blanks(row) for row in rows.cells[first_index:]]
    gap_index = cells.index([]) if [] in cells[:6] else 0
    if not any(" " in cell or ":" in cell for cell in chain(*cells[:gap_index])):
        gap_index = 0
    row_counts = [gap_index]
    if options.header is None:
        titles = takewhile(lambda row: len(row) == 1 and _TITLE.search(row[0]), cells[:_MAX_TITLE_ROWS])
        row_counts.append(len(list(titles)))
        # In a file of numeric items, any leading row with words is a title or a comment.
        text_count = len(list(takewhile(lambda row: not all(map(is_numeric, row)), cells[:_MAX_TITLE_ROWS])))
        if text_count and any(cells[text_count + 1 :]) and all(map(is_numeric, chain(*cells[text_count:]))):
            raise _build_title_error(rows, first_index + text_count + _find_first_index(cells[text_count:]))
    for row_count in filter(None, row_counts):
        if any(cells[row_count:]) and set(chain(*cells[:row_count])).isdisjoint(chain(*cells[row_count:])):
            raise _build_title_error(rows, first_index + row_count + _find_first_index(cells[row_count:]))


def _find_first_index(rows: Sequence[Cells]) -> int:
    return next((index for index, row in enumerate(rows) if any(row)), 0)


def _drop_blanks(cells: Cells) -> list[str]:
    return list(filter(None, cells))


def _build_title_error(rows: Rows, row_index: int) -> InputError:
    first_cell = _drop_blanks(rows.cells[_find_first_index(rows.cells)])[0]
    return InputError(
        f"{rows.file_name} starts with {first_cell[:80]!r}, which may be a title or part of the table. "
        f"Set `skip_rows` to {rows.line_indexes[row_index]} to skip it, or to {rows.line_indexes[0]} to keep "
        "it.",
        "skip_rows",
    )


def _build_header_error(rows: Rows, row_index: int) -> InputError:
    return InputError(
        f"The first row of {rows.file_name} may be a header or data: "
        f"{format_values(rows.cells[row_index][:8])}. Set `header` to true or false. For a file without a "
        "header, `column_names` names the columns.",
        "header",
        "column_names",
    )

"""Reads a text column that has a whole basket in each cell, either delimited or as a list literal."""

import re
from collections.abc import Iterable, Sequence

lazy import duckdb
lazy import pyarrow as pa
lazy import pyarrow.compute as pc

from toivonen_sql.database.session import Session
from toivonen_sql.errors import InputError, Remedy, format_values, summarize_error
from toivonen_sql.sources.cell_patterns import ITEM_SEPARATORS, NULL_TOKENS
from toivonen_sql.utilities.arrow_arrays import (
    build_list_array,
    build_string_array,
    canonicalize_array,
    combine_chunks,
    get_text_bytes,
    split_list_array,
)

# Text that is meant as a list literal. sql/input/_expressions.sql decides whether it is a valid one.
_LITERAL = (
    r"(?s)^\s*(\[.*\]\s*$|\{.*\}\s*$|\((\)|np\.|[-\d.]+,).*\)?\s*$|(frozen)?set\(|<\w+Array>"
    r"""|([\[{(]|c\()["'])"""
)
# A list with quoted elements or a nested list. Splitting it would leave its syntax in the items.
_UNSPLITTABLE = r"""(?s)^\s*(([\[{(]|c\()["'].*["'][\]})]|\[[^\]]*\[.*\])\s*$"""
_LITERALS, _SINGLE_ITEMS = "list literals", "single items"
# A space is a separator only between numbers, since it also occurs within names.
_PATTERNS_BY_FORMAT = frozendict(
    {_SINGLE_ITEMS: r"\S", " ": r"^\s*\d+( +\d+)+\s*$", "\n": r"[^\s,;|]\s*\n\s*[^\s,;|]"}
    | {separator: re.escape(separator) for separator in ITEM_SEPARATORS}
)


class ItemListParser:
    """Resolves the format of a column from all of its cells: every batch must agree with the others."""

    def __init__(
        self, session: Session, column_name: str, item_separator: str | None, null_values: Sequence[str]
    ) -> None:
        self._session = session
        self._column_name = column_name
        self._given_separator = item_separator
        self._null_values = null_values
        # The separators, _LITERALS and _SINGLE_ITEMS, each with a cell that is evidence of it.
        self._formats: dict[str, str] = {}

    @property
    def item_separator(self) -> str | None:
        """The separator so far: None for list literals, and ITEM_SEPARATORS if no cell has any of those."""
        if self._given_separator or _LITERALS in self._formats or not self._formats:
            return self._given_separator
        return min(self._formats.keys() - {_SINGLE_ITEMS}, default=ITEM_SEPARATORS)

    @property
    def has_text(self) -> bool:
        return bool(self._formats)

    def check_cells(self, cells: pa.StringArray) -> None:
        """Check `cells` against the earlier ones. Call this in order, before parse_cells."""
        if self._given_separator:
            if self._given_separator == "," and (cell := _find_cell(cells, _UNSPLITTABLE)):
                raise InputError(
                    f"Column {self._column_name!r} has list literals such as {cell[:80]!r}.",
                    remedies=[Remedy("To read them as lists", {"item_separator": None})],
                )
            return
        is_literal = pc.match_substring_regex(cells, _LITERAL)
        others = cells.filter(pc.invert(is_literal)) if is_literal.true_count else cells
        evidence = {_LITERALS: _get_first(cells, is_literal)}
        if evidence[_LITERALS] or _LITERALS in self._formats:
            others = others.filter(
                pc.invert(pc.is_in(pc.utf8_trim_whitespace(others), build_string_array(NULL_TOKENS)))
            )
        for name, pattern in _PATTERNS_BY_FORMAT.items():
            if name not in self._formats and (name == _SINGLE_ITEMS or _has_byte(others, name)):
                evidence[name] = _find_cell(others, pattern)
        self._formats = {name: cell for name, cell in evidence.items() if cell} | self._formats
        _check_formats_agree(self._column_name, self._formats, self._null_values)

    def parse_cells(self, cells: pa.StringArray) -> pa.ListArray:
        if separator := self.item_separator:
            return pc.split_pattern(cells, separator)
        try:
            table = self._session.fetch_table("input/parsed_list_literals", batch=pa.table({"cell": cells}))
        except (duckdb.InvalidInputException, duckdb.ConversionException) as error:
            problem = summarize_error(error).removeprefix("Invalid Input Error: ")
            raise InputError(
                f"Column {self._column_name!r} has a malformed list ({problem}). "
                "Correct the cell, or extract the items with a `query`.",
                "query",
                remedies=[] if _find_cell(cells, _UNSPLITTABLE) else _list_bracket_remedies(self._formats),
            ) from error
        return combine_chunks(table["items"])


def merge_item_separators(column_name: str, separators: Iterable[str | None]) -> str | None:
    """Return the one `item_separator` that fits every partition of a column."""
    names = {None: _LITERALS, ITEM_SEPARATORS: _SINGLE_ITEMS}
    formats = {names.get(separator) or str(separator): separator for separator in separators}
    _check_formats_agree(column_name, dict.fromkeys(formats, "..."))
    return formats[min(formats, key=_SINGLE_ITEMS.__eq__)]


def _check_formats_agree(column_name: str, formats: dict[str, str], null_values: Sequence[str] = ()) -> None:
    """Refuse two of `formats`, each of which maps to an example cell. Single items fit any separator."""
    if _LITERALS in formats and _SINGLE_ITEMS in formats:
        text = formats[_SINGLE_ITEMS]
        raise InputError(
            f"Column {column_name!r} has both the list {formats[_LITERALS][:80]!r} and the text "
            f"{text[:80]!r}.",
            remedies=[
                Remedy("If that text is a missing value", {"null_values": [*null_values, text.strip()]}),
                *_list_bracket_remedies(formats),
            ],
        )
    if len(separators := sorted(formats.keys() - {_SINGLE_ITEMS})) > 1:
        raise InputError(
            f"Column {column_name!r} has cells with each of {format_values(separators)}.",
            remedies=[
                Remedy(f"If {separator!r} separates the items", {"item_separator": separator})
                for separator in separators
            ],
        )


def _list_bracket_remedies(formats: dict[str, str]) -> list[Remedy]:
    if re.match(_UNSPLITTABLE, formats.get(_LITERALS, "")):
        return []
    separators = [separator for separator in ITEM_SEPARATORS if separator in "".join(formats.values())]
    return [
        Remedy("If the brackets are part of item names", {"item_separator": separator})
        for separator in separators or ","
    ]


def are_list_literals(cells: Iterable[object]) -> bool:
    """Return whether `cells` are lists written as text, apart from missing ones."""
    texts = [str(cell) for cell in cells if cell and cell not in NULL_TOKENS]
    return bool(texts) and all(re.match(_LITERAL, text) for text in texts)


def split_list_elements(lists: pa.Array, separator: str) -> pa.ListArray:
    offsets, cells = split_list_array(lists)
    item_offsets, items = split_list_array(
        pc.split_pattern(canonicalize_array(cells).cast(pa.string()), separator)
    )
    return build_list_array(item_offsets.take(offsets), items)


def _has_byte(cells: pa.StringArray, character: str) -> bool:
    """Search the whole buffer, which rules a separator out much faster than a search of each cell."""
    return character.encode() in cells.buffers()[2].to_pybytes() if len(get_text_bytes(cells)) else False


def _find_cell(cells: pa.StringArray, pattern: str) -> str | None:
    return _get_first(cells, pc.match_substring_regex(cells, pattern))


def _get_first(cells: pa.StringArray, is_selected: pa.BooleanArray) -> str | None:
    return cells.take(pc.indices_nonzero(is_selected)[:1])[0].as_py() if is_selected.true_count else None

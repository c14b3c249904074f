"""The options that say how a source's rows make baskets, as given and as resolved."""

import math
import re
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field, fields, replace
from numbers import Integral
from typing import Any, Self

from toivonen_sql.errors import OptionError, format_count, format_values
from toivonen_sql.options import to_tuple, validate_choice, validate_integer
from toivonen_sql.sources.cell_patterns import DECIMAL_SEPARATORS, ITEM_SEPARATORS
from toivonen_sql.sources.conditions.syntax_tree import list_identifiers, split_alias
from toivonen_sql.sources.table_reader import LINES_COLUMN, normalize_column_name

LAYOUTS = ("lines", "onehot", "categorical")
# The options in which a name that is no column is a SQL expression.
EXPRESSION_OPTIONS = ("basket", "item", "by", "attributes", "value")

type Bins = int | Mapping[str, int | list[float]]

_TUPLE_OPTIONS = (
    "basket",
    "columns",
    "by",
    "attributes",
    "value",
    "label",
    "column_names",
    "null_values",
    "levels",
    "inferred",
)
_STRING_OPTIONS = ("customer", "item", "items", "item_separator", "where", "separator", "sheet")


@dataclass(frozen=True, kw_only=True)
class InputOptions:
    """How a source's rows make baskets. Reading fills in the options that were not given."""

    basket: tuple[str, ...] = field(default=(), doc="The column or columns that identify a basket.")
    item: str | None = field(default=None, doc="The item column of a table with one row per item.")
    items: str | None = field(default=None, doc="A column with a whole basket, as a list or as text.")
    item_separator: str | None = field(default=None, doc="The text between the items within one cell.")
    layout: str | None = field(default=None, doc="One row per basket: lines, onehot or categorical.")
    columns: tuple[str, ...] = field(default=(), doc="Mine only these columns of a wide table.")
    bins: Bins | None = field(default=None, doc="Cut numbers into ranges: their number, or edges by column.")
    where: str | None = field(default=None, doc="A SQL condition on the rows, before baskets are formed.")
    label: str | tuple[str, ...] | None = field(default=None, doc="The column or columns with item names.")
    value: tuple[str, ...] = field(
        default=(),
        doc="A numeric column of the long layout, such as revenue, or several to multiply. A missing value "
        "adds nothing.",
    )
    by: tuple[str, ...] = field(
        default=(),
        doc="Mine each combination of these columns separately, against its own number of baskets.",
    )
    attributes: tuple[str, ...] = field(
        default=(), doc="Columns with one value for each basket, for `where` and `by` in later calls."
    )
    customer: str | None = field(
        default=None,
        doc="The column that identifies a basket's customer. A basket without one counts as its own "
        "customer, and a basket with two is an error.",
    )
    max_basket_length: int | None = field(default=None, doc="Leave out baskets with more distinct items.")
    levels: tuple[str, ...] = field(default=(), doc="The columns of the hierarchy to use, lowest first.")
    ignore_case: bool = field(default=False, doc="Treat items that differ only in case as one.")
    encoding: str = field(default="utf-8", doc="The encoding of a text file.")
    separator: str | None = field(default=None, doc="The character between the cells of a text file.")
    header: bool | None = field(default=None, doc="Whether the first row names the columns.")
    column_names: tuple[str, ...] = field(default=(), doc="Names for the columns, where there is no header.")
    skip_rows: int | None = field(default=None, doc="The number of lines above the header or the first row.")
    skip_footer: int | None = field(default=None, doc="1 if the last row holds totals, 0 if it is data.")
    null_values: tuple[str, ...] = field(default=(), doc="Texts that mean a missing value, such as NA.")
    decimal_separator: str | None = field(default=None, doc="The decimal point or comma of numbers in text.")
    sheet: str | None = field(default=None, doc="The sheet of a workbook.")
    inferred: tuple[str, ...] = field(default=(), doc="Not a parameter: the options taken from the source.")
    is_untyped: bool = field(
        default=False, repr=False, compare=False, doc="Not a parameter: whether all cells were text."
    )
    expressions: Mapping[str, str] = field(
        default=frozendict(), doc="Not a parameter: the SQL of each column that is computed."
    )

    def __post_init__(self) -> None:
        for name in _TUPLE_OPTIONS:
            object.__setattr__(self, name, tuple(map(str, to_tuple(getattr(self, name)))))
        # The command unsets the option with --value ''.
        object.__setattr__(self, "value", tuple(filter(None, self.value)))
        labels = self.label_columns
        object.__setattr__(self, "label", labels[0] if len(labels) == 1 else labels or None)
        object.__setattr__(self, "expressions", frozendict(self.expressions))
        for name in ("separator", "item_separator"):
            if isinstance(value := getattr(self, name), str) and value == "\\t":
                object.__setattr__(self, name, "\t")
        for name in ("skip_rows", "skip_footer"):
            validate_integer(name, value := getattr(self, name), minimum=0)
            object.__setattr__(self, name, None if value is None else int(value))
        validate_integer("max_basket_length", self.max_basket_length)
        object.__setattr__(self, "bins", _normalize_bins(self.bins))
        self._validate_values()
        self._validate_combination()

    @property
    def label_columns(self) -> tuple[str, ...]:
        return to_tuple(self.label)

    @property
    def decimal_separators(self) -> tuple[str, ...]:
        return (self.decimal_separator,) if self.decimal_separator else DECIMAL_SEPARATORS

    @property
    def key_columns(self) -> list[str]:
        """The columns that identify or describe a basket, and so hold no items."""
        return list(dict.fromkeys([*self.basket, *self.by, *self.attributes]))

    @property
    def named_columns(self) -> list[str]:
        """The columns that the source must have, unless they are expressions."""
        names = [
            *self.basket,
            *self.by,
            *self.attributes,
            self.item,
            self.items,
            *self.label_columns,
            *self.value,
            *self.columns,
        ]
        return [name for name in names if name]

    @property
    def column_or_expression_texts(self) -> list[str]:
        return [text for option in EXPRESSION_OPTIONS for text in to_tuple(getattr(self, option))]

    def list_mentioned_columns(self, column_names: Iterable[str]) -> list[str]:
        """Return `named_columns`, and the words of the expressions, for a source with `column_names`."""
        keys = set(map(normalize_column_name, column_names))
        texts = [text for text in self.column_or_expression_texts if normalize_column_name(text) not in keys]
        texts = [
            *(split_alias(text)[1] for text in texts if text not in self.expressions),
            *self.expressions.values(),
        ]
        return [*self.named_columns, *(word for text in texts for word in list_identifiers(text))]

    def rename_columns(self, names: Mapping[str, str]) -> Self:
        """Return a copy in which each of EXPRESSION_OPTIONS has `names` in place of their keys."""
        values: dict[str, Any] = {}
        for option in EXPRESSION_OPTIONS:
            value = getattr(self, option)
            renamed = tuple(names.get(name, name) for name in to_tuple(value))
            values[option] = renamed if isinstance(value, tuple) else next(iter(renamed), None)
        return replace(self, **values)

    def with_inferred(self, **values: Any) -> Self:
        """Return a copy in which `values` fill the options that are unset, and are marked as inferred."""
        unset = {name: value for name, value in values.items() if getattr(self, name) in (None, ())}
        return replace(self, **unset, inferred=(*self.inferred, *unset))

    def drop_inferred(self) -> Self:
        """Return the options with which to read another source: the same layout, but its own dialect."""
        defaults: dict[str, Any] = {option.name: option.default for option in fields(self)}
        return replace(self, **{name: defaults[name] for name in (*self.inferred, "inferred")})

    def _validate_values(self) -> None:
        validate_choice("layout", self.layout, LAYOUTS)
        validate_choice("decimal_separator", self.decimal_separator, DECIMAL_SEPARATORS)
        for name in _STRING_OPTIONS:
            if (value := getattr(self, name)) is not None and not (isinstance(value, str) and value):
                raise _build_value_error(name, "a non-empty string", value)
        if not all(self.label_columns):
            raise _build_value_error("label", "a non-empty string", self.label)
        for name in (*_STRING_OPTIONS, *_TUPLE_OPTIONS):
            text = "".join(to_tuple(value := getattr(self, name)))
            if "\0" in text or text.encode(errors="replace").decode() != text:
                raise _build_value_error(name, "Unicode text without NUL characters", value)
        for name in ("header", "ignore_case"):
            value = getattr(self, name)
            # To pandas, header=0 means that there is a header, so integers are not accepted for booleans.
            if str(value) not in ("None", "False", "True") or isinstance(value, str):
                raise _build_value_error(name, "True or False", value)
            object.__setattr__(self, name, None if value is None else bool(value))
        if self.separator and not re.fullmatch(r'[^"\r\n\x80-\U0010ffff]', self.separator):
            raise _build_value_error(
                "separator", "one ASCII character, not a quote or line end", self.separator
            )
        if self.skip_footer not in (None, 0, 1):
            raise _build_value_error("skip_footer", "0 or 1", self.skip_footer)
        try:
            "".encode(self.encoding)
        except LookupError, TypeError, ValueError:
            raise _build_value_error("encoding", "the name of a text encoding", self.encoding) from None

    def _validate_combination(self) -> None:
        if len(names := [name for name in ("item", "items", "layout") if getattr(self, name)]) > 1:
            given = " and ".join(f"`{name}` ({getattr(self, name)!r})" for name in names)
            raise OptionError(f"{given} each select a layout. Pass only one of them.", *names)
        if self.item and self.item.casefold() in map(str.casefold, self.basket):
            message = f"`basket` and `item` must be different columns, got {self.item!r} for both."
            raise OptionError(message, "basket", "item")
        is_lines = self.layout == "lines"
        for name, is_allowed, requirement, parameters in [
            ("item", self.basket, "`basket`, the column that identifies a basket", ["basket"]),
            ("value", self.item, "`basket` and `item`", ["basket", "item"]),
            ("item_separator", self.items or is_lines, "`items`, or `layout` 'lines'", ["items", "layout"]),
            ("bins", self.layout == "categorical", "`layout` 'categorical'", ["layout"]),
            ("columns", self.layout, "`layout`", ["layout"]),
        ]:
            if (value := getattr(self, name)) and not is_allowed:
                raise OptionError(f"`{name}` ({value!r}) requires {requirement}.", name, *parameters)


def describe_inference(given: InputOptions, resolved: InputOptions) -> str | None:
    """Return one line on how a source was read, or None for a plain table read with the `given` options."""
    inferred = {name: getattr(resolved, name) for name in resolved.inferred}
    clauses = []
    is_basket_list = resolved.columns == (LINES_COLUMN,) and not resolved.is_untyped
    if resolved.layout and not (given.layout or is_basket_list):
        clauses.append(f"layout {resolved.layout}")
    clauses += [
        f"{name} column {format_values(to_tuple(value))}"
        for name in ("basket", "item", "items")
        if (value := getattr(resolved, name)) and not getattr(given, name)
    ]
    if inferred.get("separator", ",") != ",":
        clauses.append(f"separator {resolved.separator!r}")
    if inferred.get("item_separator") not in (None, ",", ITEM_SEPARATORS):
        clauses.append(f"item separator {resolved.item_separator!r}")
    if "sheet" in inferred:
        clauses.append(f"sheet {resolved.sheet!r}")
    if skip_rows := inferred.get("skip_rows"):
        clauses.append(f"{format_count(skip_rows, 'line')} skipped at the top")
    if inferred.get("header") and resolved.layout == "lines":
        clauses.append("first row as the header")
    used_columns = set(resolved.list_mentioned_columns(resolved.column_names))
    if "columns" in inferred and (unused := [c for c in resolved.column_names if c not in used_columns]):
        clauses.append(f"no items from {format_values(unused)}")
    if "label" in inferred:
        clauses.append(f"labels from its {resolved.label} lines")
    if inferred.get("skip_footer"):
        clauses.append("last row skipped as totals")
    return f"Read with {', '.join(clauses)}." if clauses else None


def _normalize_bins(bins: Any) -> Bins | None:
    if bins is None:
        return None
    if isinstance(bins, Mapping):
        return {str(column): _normalize_column_bins(column, value) for column, value in bins.items()}
    if not isinstance(bins, Integral):
        raise _build_value_error("bins", "a number of ranges, or a mapping from columns to edges", bins)
    validate_integer("bins", bins, minimum=2)
    return int(bins)


def _normalize_column_bins(column: object, value: Any) -> int | list[float]:
    if isinstance(value, Integral):
        validate_integer("bins", value, minimum=2)
        return int(value)
    try:
        edges = sorted({float(edge) for edge in value})
    except TypeError, ValueError, OverflowError:
        edges = []
    if not edges or isinstance(value, str | bytes) or not all(map(math.isfinite, edges)):
        raise _build_value_error("bins", f"a number of ranges or a list of edges for {column!r}", value)
    return edges


def _build_value_error(name: str, requirement: str, value: object) -> OptionError:
    return OptionError(f"`{name}` must be {requirement}, got {value!r}.", name)

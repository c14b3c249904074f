"""Fills in a result's input options when another source is read, and names them in errors."""

from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from dataclasses import fields, replace
from itertools import chain, islice
from typing import Any

from toivonen_sql.baskets.hierarchy import HierarchySource
from toivonen_sql.baskets.selection import remove_condition
from toivonen_sql.errors import InputError, OptionError
from toivonen_sql.options import build_options, get_field_names, to_tuple
from toivonen_sql.sources import Source
from toivonen_sql.sources.input_options import EXPRESSION_OPTIONS, InputOptions
from toivonen_sql.sources.table_reader import LINES_COLUMN

_LAYOUT_OPTIONS = (
    "basket",
    "item",
    "items",
    "item_separator",
    "layout",
    "columns",
    "bins",
    "value",
    "customer",
)
# These apply to items, whatever columns the source has.
_ITEM_OPTIONS = ("ignore_case", "null_values")
# These also apply to a list of baskets if the mined rows had the same single column.
_LINES_OPTIONS = ("layout", "item_separator", "where")


def inherit_input_options(
    saved: InputOptions, source: Source, options: Mapping[str, Any]
) -> tuple[Source, InputOptions]:
    """Return the `saved` options that apply to `source`, overridden by `options`. None or '' unsets one.

    The returned source replaces `source`, whose first element may have been consumed.
    """
    inherited = vars(saved.drop_inferred()) | {"label": None, "attributes": None}
    source, is_basket_list = _detect_basket_list(source)
    if is_basket_list:
        is_lines = saved.layout == "lines" and saved.named_columns == [LINES_COLUMN]
        names = (*_ITEM_OPTIONS, *_LINES_OPTIONS) if is_lines else _ITEM_OPTIONS
        inherited = {name: inherited[name] for name in names}
    if any(options.get(name) and not getattr(saved, name) for name in ("item", "items")) or (
        options.get("layout") not in (None, saved.layout)
    ):
        inherited = {name: value for name, value in inherited.items() if name not in _LAYOUT_OPTIONS}
    # A name that is passed again means a column of the new source.
    given_names = {name for option in EXPRESSION_OPTIONS for name in to_tuple(options.get(option))}
    inherited["expressions"] = {
        name: sql for name, sql in saved.expressions.items() if name not in given_names
    }
    # The command cannot pass None.
    unset = {name: None for name, value in options.items() if isinstance(value, str) and not value}
    with explain_inherited_options(saved, options):
        merged = build_options(InputOptions, inherited | dict(options) | unset)
    _validate_segment_columns(saved, merged)
    return source, merged


def choose_selection_options(
    stored: InputOptions, options: Mapping[str, Any], mined: InputOptions | None
) -> InputOptions:
    """Return the options of a call on baskets that were read with `stored`. `where` is the call's alone."""
    # The command cannot pass None.
    options = {
        **options,
        **{name: None for name in ("value", "customer") if to_tuple(options.get(name)) == ("",)},
    }
    for name in get_field_names(InputOptions, HierarchySource):
        if name not in ("where", "by") and options.get(name) is not None:
            raise OptionError(
                f"`{name}` ({options[name]!r:.60}) cannot apply to baskets that are already read. Pass it to "
                "read_baskets. Of the input options, a call on a Baskets takes only `where` and `by`.",
                name,
            )
    if options.get("engine") is not None:
        raise OptionError(
            "`engine` cannot apply to baskets that are already read. Pass it to read_baskets.", "engine"
        )
    if mined is None:
        by = options.get("by")
        return replace(stored, where=options.get("where"), by=stored.by if by is None else by)
    if mined.bins and stored.bins and mined.bins != stored.bins:
        raise OptionError(
            f"The result has the ranges {mined.bins}, and the baskets have {stored.bins}. "
            "Pass bins=result.input_options.bins to read_baskets.",
            "bins",
        )
    if options.get("max_basket_length", mined.max_basket_length) not in (None, stored.max_basket_length):
        raise OptionError(
            f"The result was mined with `max_basket_length` {mined.max_basket_length}, and the baskets were "
            f"read with {stored.max_basket_length}. Pass the result's value to read_baskets.",
            "max_basket_length",
        )
    selection = replace(
        stored,
        where=options.get("where", remove_condition(mined.where, stored.where)) or None,
        by=options.get("by", mined.by),
        value=options.get("value", stored.value),
        customer=options.get("customer", stored.customer) or None,
        ignore_case=mined.ignore_case,
        expressions={**stored.expressions, **mined.expressions},
    )
    _validate_segment_columns(mined, selection)
    return selection


def _validate_segment_columns(mined: InputOptions, options: InputOptions) -> None:
    if len(options.by) != len(mined.by):
        raise OptionError(
            f"`by` must name as many columns as the result's {list(mined.by)}, got {list(options.by)}.", "by"
        )


@contextmanager
def explain_inherited_options(input_options: InputOptions, options: Mapping[str, Any]) -> Iterator[None]:
    """If an error concerns one of `input_options` that `options` did not set, append how to override it."""
    try:
        yield
    except (InputError, OptionError) as error:
        values = vars(input_options.drop_inferred())
        names = [
            option.name
            for option in fields(InputOptions)
            if option.name not in options
            and (value := values[option.name]) != option.default
            and (option.name in error.parameters or _reports_missing_column(error, value))
        ]
        if not names:
            raise
        notes = [_describe_inherited_option(name, values[name]) for name in names]
        message = "\n".join([error.problem, *notes])
        raise type(error)(message, *error.parameters, *names, remedies=error.remedies) from error


def _reports_missing_column(error: Exception, value: Any) -> bool:
    return any(f"has no column {column!r}" in str(error) for column in to_tuple(value))


def _describe_inherited_option(name: str, value: Any) -> str:
    advice = "Pass other columns" if name == "by" else f"Pass another value, or {name}=None to unset it"
    shown_value = list(value) if isinstance(value, tuple) else value
    return f"`{name}` ({shown_value!r}) is inherited from the result. {advice}."


def _detect_basket_list(source: Source) -> tuple[Source, bool]:
    """Return an unconsumed `source`, and whether it is an iterable of baskets rather than of frames."""
    elements = source.source
    is_stream = hasattr(elements, "__arrow_c_stream__")
    if not isinstance(elements, list | tuple | Iterator) or is_stream or source.paths:
        return source, False
    first_elements = list(islice(elements, 1))
    if isinstance(elements, Iterator):
        source = replace(source, source=chain(first_elements, elements))
    return source, not any(hasattr(element, "columns") for element in first_elements)

"""Fills in a result's input options when another source is read, and names them in errors."""

from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from dataclasses import fields, replace
from itertools import chain, islice
from typing import Any

from toivonen_sql.errors import InputError, OptionError
from toivonen_sql.options import build_options, to_tuple
from toivonen_sql.sources import Source
from toivonen_sql.sources.input_options import EXPRESSION_OPTIONS, InputOptions
from toivonen_sql.sources.table_reader import LINES_COLUMN

_LAYOUT_OPTIONS = ("basket", "item", "items", "item_separator", "layout", "columns", "bins", "value")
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
    inherited = vars(saved.drop_inferred()) | {"label": None}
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
    if len(merged.by) != len(saved.by):
        raise OptionError(
            f"`by` must name as many columns as the result's {list(saved.by)}, got {list(merged.by)}.", "by"
        )
    return source, merged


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
        parameters = dict.fromkeys([*error.parameters, *names])
        raise type(error)("\n".join([str(error), *notes]), *parameters) from error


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

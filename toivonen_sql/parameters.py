"""Describes and checks the parameters of the public calls.

Each description is written once: in the field of an option record, or here. Docstrings and the
command's help both take it from there.
"""

import functools
import inspect
import textwrap
from collections.abc import Callable, Iterable, Mapping
from dataclasses import fields
from typing import Any

lazy import duckdb

from toivonen_sql.analysis.association_rules.options import FALLBACKS, SIDES, RuleOptions
from toivonen_sql.analysis.statistics.significance import CORRECTIONS
from toivonen_sql.baskets.hierarchy import HierarchySource
from toivonen_sql.options import (
    ITEMSET_KINDS,
    MISS_POLICIES,
    ItemsetConstraints,
    ResourceOptions,
    SamplingOptions,
    build_options,
    reject_unknown_options,
)
from toivonen_sql.sources.input_options import LAYOUTS, InputOptions

# The default of an option that keeps the value with which the result was mined. None resets the option.
AS_MINED = sentinel("AS_MINED")

type Override[T] = T | AS_MINED | None
# One name, or a collection of them.
type Names = str | Iterable[str]
# One item, or a collection of them. Items may have any type.
type Items = Any
type Connection = duckdb.DuckDBPyConnection
type Tracer = Callable[[str], object]

CHOICES = frozendict(
    layout=LAYOUTS,
    only=ITEMSET_KINDS,
    on_miss=MISS_POLICIES,
    correction=CORRECTIONS,
    top_per=SIDES,
    fallback=FALLBACKS,
)

_DOCSTRING_WIDTH = 100


def get_field_descriptions(*records: Any) -> dict[str, str]:
    return {field.name: field.doc for record in records for field in fields(record) if field.doc}


SHARED_DESCRIPTIONS = frozendict(
    get_field_descriptions(
        InputOptions, HierarchySource, ItemsetConstraints, RuleOptions, SamplingOptions, ResourceOptions
    ),
    source="A path, glob, directory or list of paths; a DuckDB relation; an Arrow, pandas, Polars or Spark "
    "table; an iterable of baskets; or the name of a table in `connection` or `database`.",
    query="A SELECT statement to read instead of a source.",
    connection="The DuckDB connection that has the source table, or on which `query` runs.",
    database="The DuckDB file that has the source table, or in which `query` runs.",
    engine="Count on Spark: a session, a master such as yarn or local[8], or an sc:// URL.",
    path="The file to write. It is written completely or not at all, and never replaces an input.",
    table="An Arrow table that a call of this library returned.",
    format="The file format. By default, the file's extension selects it.",
    flatten="Write each list as one text, with commas between its items, as a workbook always does.",
    escape_formulas="In CSV and TSV, put an apostrophe before text that a spreadsheet would run as a "
    "formula. Turn this off for a file that a program will read.",
    replace="Replace an existing file even if the inputs cannot all be listed. A known input never is.",
    rows="The maximum number of rows to print.",
)


def describe_parameters[**P, R](**descriptions: str) -> Callable[[Callable[P, R]], Callable[P, R]]:
    """Add every parameter to the docstring of a call, and make an unknown keyword an OptionError.

    `descriptions` covers the parameters that have no shared description, or another meaning in this call.
    """

    def wrap_function(function: Callable[P, R]) -> Callable[P, R]:
        # inspect.signature would evaluate the annotations, and so import DuckDB and Arrow.
        code = function.__code__
        names = [
            name for name in code.co_varnames[: code.co_argcount + code.co_kwonlyargcount] if name != "self"
        ]
        described = {name: descriptions.get(name) or SHARED_DESCRIPTIONS.get(name, "") for name in names}

        @functools.wraps(function)
        def call_function(*arguments: P.args, **keywords: P.kwargs) -> R:
            reject_unknown_options(keywords, names)
            return function(*arguments, **keywords)

        call_function.__doc__ = (
            f"{inspect.cleandoc(function.__doc__ or '')}\n\nArgs:\n{_format_entries(described)}"
        )
        vars(call_function)["parameter_descriptions"] = described
        return call_function

    return wrap_function


def get_parameter_descriptions(call: Callable[..., object]) -> Mapping[str, str]:
    """Return the description of each parameter of a public `call`, in the order of its signature."""
    descriptions: Mapping[str, str] = vars(call)["parameter_descriptions"]
    return descriptions


def get_parameter_defaults(call: Callable[..., object]) -> Mapping[str, object]:
    function = inspect.unwrap(call)
    positional_names = function.__code__.co_varnames[: function.__code__.co_argcount]
    positional_defaults = zip(reversed(positional_names), reversed(function.__defaults__ or ()), strict=False)
    return dict(positional_defaults) | (function.__kwdefaults__ or {})


def validate_rule_arguments(arguments: Mapping[str, Any]) -> None:
    """Raise now the OptionError that `Result.rules` would raise after mining."""
    build_options(RuleOptions, arguments)


def _format_entries(descriptions: Mapping[str, str]) -> str:
    entries = (f"    {name}: {description}" for name, description in descriptions.items())
    return "\n".join(
        entry
        if len(entry) <= _DOCSTRING_WIDTH
        else textwrap.fill(entry, _DOCSTRING_WIDTH, subsequent_indent=" " * 8)
        for entry in entries
    )

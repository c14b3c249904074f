"""Gives each public call its full signature and docstring, and checks its keywords.

Each description is written once: in the field of an option record, or here. Docstrings and the
command's help both take it from there.
"""

import functools
import inspect
import textwrap
from annotationlib import Format
from collections.abc import Callable, Iterator, Mapping
from dataclasses import Field, fields
from inspect import Parameter
from typing import Any, ReadOnly, Required, get_args, get_origin

from toivonen_sql.analysis.association_rules.options import FALLBACKS, TOP_PARTITIONS, RuleOptions
from toivonen_sql.analysis.statistics.significance import CORRECTIONS
from toivonen_sql.baskets.hierarchy import HierarchySource
from toivonen_sql.options import (
    ITEMSET_KINDS,
    MISS_POLICIES,
    ItemsetConstraints,
    ResourceOptions,
    SamplingOptions,
    build_options,
    get_field_names,
    reject_unknown_options,
)
from toivonen_sql.sources.input_options import LAYOUTS, InputOptions

CHOICES = frozendict(
    layout=LAYOUTS,
    only=ITEMSET_KINDS,
    on_miss=MISS_POLICIES,
    correction=CORRECTIONS,
    top_per=TOP_PARTITIONS,
    fallback=FALLBACKS,
)

_DOCSTRING_WIDTH = 100
_SHARED_RECORDS = (
    InputOptions, HierarchySource, ItemsetConstraints, RuleOptions, SamplingOptions, ResourceOptions
)  # fmt: skip
_INHERITED_NAMES = frozenset(get_field_names(InputOptions, ResourceOptions))

_SHARED_DESCRIPTIONS = frozendict(
    source="A path, glob, directory or list of paths; a DuckDB relation; an Arrow, pandas, Polars or Spark "
    "table; an iterable of baskets; the result of read_baskets, or its saved file; or the name of a table in "
    "`connection` or `database`.",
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


def describe_parameters[**P, R](
    *records: Any, **descriptions: str
) -> Callable[[Callable[P, R]], Callable[P, R]]:
    """List every parameter in the signature and docstring of a call, and make another an OptionError.

    Each key of `**options: Unpack[...]` is listed with the default and the description of its field. The
    call receives only the keywords that were given. `records` and `descriptions` cover the parameters
    that are particular to the call. Its annotations are evaluated, so they name `Table`, not `pa.Table`.
    """
    record_fields = _index_fields(*_SHARED_RECORDS, *records)

    def get_description(name: str) -> str:
        return descriptions.get(name) or _SHARED_DESCRIPTIONS.get(name) or record_fields[name].doc or ""

    def wrap_function(function: Callable[P, R]) -> Callable[P, R]:
        signature = inspect.signature(function, annotation_format=Format.FORWARDREF)
        parameters = list(_expand_parameters(signature.parameters, record_fields))
        names = [parameter.name for parameter in parameters if parameter.name != "self"]
        described = {name: get_description(name) for name in names}

        @functools.wraps(function)
        def call_function(*arguments: P.args, **keywords: P.kwargs) -> R:
            reject_unknown_options(keywords, names)
            return function(*arguments, **keywords)

        entries = "\n".join(_format_entry(name, text) for name, text in described.items())
        call_function.__doc__ = f"{inspect.cleandoc(function.__doc__ or '')}\n\nArgs:\n{entries}"
        vars(call_function).update(
            __signature__=signature.replace(parameters=parameters), parameter_descriptions=described
        )
        return call_function

    return wrap_function


def get_parameter_descriptions(call: Callable[..., object]) -> Mapping[str, str]:
    """Return the description of each parameter of a public `call`, in the order of its signature."""
    descriptions: Mapping[str, str] = vars(call)["parameter_descriptions"]
    return descriptions


def validate_rule_arguments(arguments: Mapping[str, Any]) -> None:
    """Raise now the OptionError that `Result.rules` would raise after mining."""
    build_options(RuleOptions, arguments)


@functools.cache
def _index_fields(*records: Any) -> Mapping[str, Field[Any]]:
    return {field.name: field for record in records for field in fields(record)}


def _expand_parameters(
    parameters: Mapping[str, Parameter], record_fields: Mapping[str, Field[Any]]
) -> Iterator[Parameter]:
    """Yield `parameters`, with one for each key in place of `**options`."""
    for parameter in parameters.values():
        if parameter.kind is not Parameter.VAR_KEYWORD:
            yield parameter
            continue
        (keywords,) = get_args(parameter.annotation)
        for name, annotation in keywords.__annotations__.items():
            if name in keywords.__required_keys__:
                default: Any = Parameter.empty
            elif "self" in parameters and name in _INHERITED_NAMES:
                # The value is that with which the result was mined.
                default = ...
            else:
                default = record_fields[name].default if name in record_fields else None
            yield _build_keyword(name, annotation, None if default == () else default)


@functools.cache
def _build_keyword(name: str, annotation: Any, default: Any) -> Parameter:
    if get_origin(annotation) in (ReadOnly, Required):
        (annotation,) = get_args(annotation)
    return Parameter(name, Parameter.KEYWORD_ONLY, default=default, annotation=annotation)


@functools.cache
def _format_entry(name: str, description: str) -> str:
    entry = f"    {name}: {description}"
    if len(entry) <= _DOCSTRING_WIDTH:
        return entry
    return textwrap.fill(entry, _DOCSTRING_WIDTH, subsequent_indent=" " * 8)

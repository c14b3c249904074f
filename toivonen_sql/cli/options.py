"""The options of the commands. Each has the name, type, default and description of a Python parameter."""

import copy
import functools
import inspect
import re
from collections.abc import Callable, Collection, Mapping
from decimal import Decimal
from typing import Any, Union, get_args, get_origin

import click

from toivonen_sql import Result, keywords
from toivonen_sql.cli.base_command import SectionOption, print_status
from toivonen_sql.export import FORMATS
from toivonen_sql.parameters import (
    CHOICES,
    get_parameter_descriptions,
)


class FractionType(click.ParamType[float]):
    """A number such as 0.001, or a percentage such as 0.1%."""

    name = "fraction"

    def convert(self, value: Any, param: click.Parameter | None, ctx: click.Context | None) -> float:
        text = str(value).strip()
        try:
            return float(Decimal(text.removesuffix("%")) / (100 if text.endswith("%") else 1))
        except ArithmeticError, ValueError:
            self.fail(f"Expected a fraction such as 0.05 or 5%, got {value!r}.", param, ctx)


def _parse_bins(_context: click.Context, _option: click.Parameter, bin_specs: tuple[str, ...]) -> Any:
    try:
        if len(bin_specs) == 1 and "=" not in bin_specs[0]:
            return int(bin_specs[0])
        pairs = [bin_spec.rsplit("=", 1) for bin_spec in bin_specs]
        if len(dict(pairs)) < len(pairs):
            raise click.BadParameter(f"Each column may be named once, got {' '.join(bin_specs)!r}.")
        edges = {name: [float(edge) for edge in text.split(",") if edge] for name, text in pairs}
        return {name: edges[name] if "," in text else int(text) for name, text in pairs}
    except ValueError:
        raise click.BadParameter(
            f"Expected 4, age=4, age=18,35,65 or, for one edge, 'age=18,', got {' '.join(bin_specs)!r}."
        ) from None


def _join_conditions(
    _context: click.Context, _option: click.Parameter, conditions: tuple[str, ...]
) -> str | None:
    """Return the conjunction of `conditions`, or None for an empty one."""
    conditions = tuple(filter(None, conditions))
    if len(conditions) > 1:
        # The line break ends any SQL comment.
        return " AND ".join(f"({condition}{'\n' * ('--' in condition)})" for condition in conditions)
    return next(iter(conditions), None)


def _build_tracer(_context: click.Context, _option: click.Parameter, is_enabled: bool) -> Any:
    return (lambda sql: print_status(f"{sql.strip()}\n;\n")) if is_enabled else None


SAMPLING_SECTION = "Sampling, which never changes the result"
# The options of each section of the help, in order. Any other option is listed first.
_SECTIONS = {
    "Layout": [
        *("basket", "item", "items", *keywords.LayoutKeywords.__annotations__, "attributes"),
        *(*keywords.ValueKeywords.__annotations__, *keywords.ItemKeywords.__annotations__),
    ],
    "Itemsets": [
        "min_support",
        "min_count",
        "min_customer_count",
        "top_k",
        *keywords.ConstraintKeywords.__annotations__,
        "only",
    ],
    "Rules": ["min_confidence", *keywords.RuleKeywords.__annotations__],
    "Output": ["output", "format", "flatten", "escape_formulas", "rows", "save", "into", "replace"],
    "Source": [*keywords.SourceKeywords.__annotations__, *keywords.FileKeywords.__annotations__],
    "Resources": ["engine", *keywords.ResourceKeywords.__annotations__],
    SAMPLING_SECTION: [*keywords.SamplingKeywords.__annotations__],
}
# These are Python objects, or the arguments of a command.
_OMITTED_PARAMETERS = ("self", "source", "connection", "path", "table", "new")

type Settings = Mapping[str, Any]

# The arguments of click.Option, by the name of a parameter's type.
_TYPE_SETTINGS: Mapping[str, Settings] = {
    "int": {"type": int, "metavar": "N"},
    "float": {"type": float, "metavar": "NUMBER"},
    "Fraction": {"type": FractionType()},
    "Column": {"metavar": "COLUMN"},
    "Columns": {"metavar": "COLUMN", "multiple": True},
    "Names": {"multiple": True},
    "Items": {"metavar": "ITEM", "multiple": True},
    "Level": {"metavar": "LEVEL"},
    "Condition": {"metavar": "SQL", "multiple": True, "callback": _join_conditions},
    "Bins": {"metavar": "4|age=4|age=18,35", "multiple": True, "callback": _parse_bins},
    "TableSource": {"metavar": "TABLE"},
    "PathLike": {"metavar": "FILE"},
}
# The arguments that do not follow from a type, and the options that only the command has.
_OPTION_SETTINGS: Mapping[str, Settings] = {
    **{name: {"type": click.Choice(choices)} for name, choices in CHOICES.items()},
    "basket_items": {
        **_TYPE_SETTINGS["Items"],
        "param_decls": ["--given", "basket_items"],
        "help": "An item of one basket to recommend for, instead of SOURCE.",
    },
    "holding": {**_TYPE_SETTINGS["Items"], "required": True, "help": "An item that the baskets contain."},
    "rules": {
        "is_flag": True,
        "help": "List the saved rules with both sets of measures. Any rule option implies it.",
    },
    "sql": {"is_flag": True, "help": "Print the check as one SQL query, and do not run it."},
    "temporary": {
        "is_flag": True,
        "help": "Define the macros for one connection, as a read-only database requires.",
    },
    "groups": {"metavar": "VALUE", "multiple": True, "required": True},
    "segment": {"metavar": "VALUE", "multiple": True},
    "output": {
        "metavar": "FILE",
        "help": f"Write a .{', .'.join(FORMATS)} file or, for a whole result, .html or .duckdb.",
    },
    "format": {
        "type": click.Choice(["table", *FORMATS]),
        "metavar": "FORMAT",
        "help": f"The format to print or to write: table, {', '.join(FORMATS)}.",
    },
    "rows": {"type": click.IntRange(0)},
    "save": {"metavar": "FILE", "help": "Save the result, for later use as SOURCE or SAVED."},
    "into": {
        "metavar": "PREFIX",
        "help": "Write tables into --database: PREFIX_itemsets and PREFIX_rules or, for recommend, "
        "PREFIX_recommendations.",
    },
    "replace": {
        "is_flag": True,
        "help": "Replace an existing file or table, even if the inputs cannot all be listed. "
        "A known input is never replaced.",
    },
    "query": {"metavar": "SQL"},
    "memory_limit": {"metavar": "SIZE"},
    "engine": {"param_decls": ["--spark", "--engine", "engine"], "metavar": "MASTER"},
    "trace": {
        "is_flag": True,
        "callback": _build_tracer,
        "help": "Print each SQL statement to standard error.",
    },
}


def select_options(
    *calls: Callable[..., object],
    extra: Collection[str] = (),
    first: Collection[str] = (),
    without: Collection[str] = (),
) -> list[click.Parameter]:
    """Return an option for each parameter of `calls`, and for each name in `extra`.

    `without` names options or sections to leave out. The options in `first` are listed first in the help.
    """
    # The earliest call with a parameter defines it. `extra` may name an option of rules.
    defining_calls = [Result.rules, *reversed(calls)]
    parameters = {**inspect.signature(call).parameters for call in defining_calls}
    descriptions = {**get_parameter_descriptions(call) for call in defining_calls}
    names = dict.fromkeys([*extra, *(*get_parameter_descriptions(call) for call in calls)])
    sections = {name: section for section, members in _SECTIONS.items() for name in members}

    options: list[click.Parameter] = []
    leading_names = [name for name in names if name in first or name not in sections]
    for name in dict.fromkeys([*leading_names, *filter(names.__contains__, sections)]):
        if name not in _OMITTED_PARAMETERS and {name, sections.get(name)}.isdisjoint(without):
            option = copy.copy(_build_option(name, parameters.get(name), descriptions.get(name, "")))
            if name not in leading_names:
                option.section = sections[name]
            options.append(option)
    return options


@functools.cache
def _build_option(name: str, parameter: inspect.Parameter | None, description: str) -> SectionOption:
    flag = _format_flag(name)
    type_name, default = (
        (_get_type_name(parameter.annotation), parameter.default) if parameter else ("", None)
    )
    settings: dict[str, Any] = {
        "param_decls": [flag],
        "help": re.sub(r"`(\w+)`", lambda match: _format_flag(match[1]), description),
    }
    if type_name == "bool":
        settings["is_flag"] = True
        if default is not False:
            settings |= {"param_decls": [f"{flag}/--no-{flag.removeprefix('--')}"], "default": None}
    settings |= {**_TYPE_SETTINGS.get(type_name, {}), **_OPTION_SETTINGS.get(name, {})}
    if settings.get("multiple"):
        settings["help"] += " Repeatable."
    if isinstance(default, str | int | float) and type_name != "bool":
        settings["help"] += f"  [default: {default}]"
    return SectionOption(**settings)


def _get_type_name(annotation: Any) -> str:
    """Return the name of the type `annotation`, which may be optional."""
    value_type = get_args(annotation)[0] if get_origin(annotation) is Union else annotation
    return getattr(value_type, "__name__", "")


def _format_flag(name: str) -> str:
    return f"--{name.replace('_', '-')}"

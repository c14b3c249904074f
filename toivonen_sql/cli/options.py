"""The options of the commands. Each has the name, the default and the description of a Python parameter."""

import copy
import inspect
import re
from collections.abc import Callable, Collection
from decimal import Decimal
from typing import Any

import click

from toivonen_sql import Result
from toivonen_sql.cli.base_command import SectionOption as Option
from toivonen_sql.cli.base_command import print_status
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
_FRACTION = FractionType()
_SECTIONS = {
    "Options": [
        Option(
            ["--given", "basket_items"],
            metavar="ITEM",
            multiple=True,
            help="An item of one basket to recommend for, instead of SOURCE.",
        ),
        Option(
            ["--holding"],
            metavar="ITEM",
            multiple=True,
            required=True,
            help="An item that the baskets contain.",
        ),
        Option(
            ["--rules"],
            is_flag=True,
            help="List the saved rules with both sets of measures. Any rule option implies it.",
        ),
        Option(["--sql"], is_flag=True, help="Print the check as one SQL query, and do not run it."),
        Option(
            ["--temporary"],
            is_flag=True,
            help="Define the macros for one connection, as a read-only database requires.",
        ),
        Option(["--groups"], metavar="VALUE", multiple=True, required=True),
        Option(["--segment"], metavar="VALUE", multiple=True),
        Option(["--n"], type=int, metavar="N"),
        Option(["--fallback"], type=click.Choice(CHOICES["fallback"])),
        Option(["--min-expected-count"], type=float, metavar="NUMBER"),
        Option(["--max-lift"], type=float, metavar="NUMBER"),
        Option(["--within"], metavar="LEVEL"),
        Option(["--max-pairs"], type=int, metavar="N"),
    ],
    "Layout": [
        Option(["--basket"], metavar="COLUMN", multiple=True),
        Option(["--item"], metavar="COLUMN"),
        Option(["--items"], metavar="COLUMN"),
        Option(["--item-separator"]),
        Option(["--layout"], type=click.Choice(CHOICES["layout"])),
        Option(["--columns"], metavar="COLUMN", multiple=True),
        Option(["--bins"], metavar="4|age=4|age=18,35", multiple=True, callback=_parse_bins),
        Option(["--where"], metavar="SQL", multiple=True, callback=_join_conditions),
        Option(["--by"], metavar="COLUMN", multiple=True),
        Option(["--label"], metavar="COLUMN"),
        Option(["--label-source"], metavar="TABLE"),
        Option(["--attributes"], metavar="COLUMN", multiple=True),
        Option(["--max-basket-length"], type=int, metavar="N"),
        Option(["--value"], metavar="COLUMN", multiple=True),
        Option(["--hierarchy"], metavar="TABLE"),
        Option(["--levels"], metavar="COLUMN", multiple=True),
        Option(["--ignore-case"], is_flag=True),
    ],
    "Itemsets": [
        Option(["--min-support"], type=_FRACTION),
        Option(["--min-count"], type=int, metavar="N"),
        Option(["--top-k"], type=int, metavar="N"),
        Option(["--min-length"], type=int, metavar="N"),
        Option(["--max-length"], type=int, metavar="N"),
        Option(["--include"], metavar="ITEM", multiple=True),
        Option(["--exclude"], metavar="ITEM", multiple=True),
        Option(["--only"], type=click.Choice(CHOICES["only"])),
        Option(["--max-itemsets"], type=int, metavar="N"),
    ],
    "Rules": [
        Option(["--min-confidence"], type=_FRACTION),
        Option(["--min-lift"], type=float, metavar="NUMBER"),
        Option(["--min-improvement"], type=_FRACTION),
        Option(["--max-antecedent"], type=int, metavar="N"),
        Option(["--max-consequent"], type=int, metavar="N"),
        Option(["--antecedent"], metavar="ITEM", multiple=True),
        Option(["--consequent"], metavar="ITEM", multiple=True),
        Option(["--level"], metavar="LEVEL"),
        Option(["--across"], metavar="LEVEL"),
        Option(["--non-redundant"], is_flag=True),
        Option(["--having"], metavar="SQL", multiple=True, callback=_join_conditions),
        Option(["--p-values"], is_flag=True),
        Option(["--max-p-value"], type=_FRACTION),
        Option(["--correction"], type=click.Choice(CHOICES["correction"])),
        Option(["--sort-by"], metavar="COLUMN"),
        Option(["--top"], type=int, metavar="N"),
        Option(["--top-per"], type=click.Choice(CHOICES["top_per"])),
        Option(["--max-rules"], type=int, metavar="N"),
    ],
    "Output": [
        Option(
            ["--output"],
            metavar="FILE",
            help=f"Write a .{', .'.join(FORMATS)} file or, for a whole result, .html or .duckdb.",
        ),
        Option(
            ["--format"],
            type=click.Choice(["table", *FORMATS]),
            metavar="FORMAT",
            help=f"The format to print or to write: table, {', '.join(FORMATS)}.",
        ),
        Option(["--flatten"], is_flag=True),
        Option(["--escape-formulas/--no-escape-formulas"], default=True),
        Option(["--rows"], type=click.IntRange(0), metavar="N"),
        Option(["--save"], metavar="FILE", help="Save the result, for later use as SOURCE or SAVED."),
        Option(
            ["--into"],
            metavar="PREFIX",
            help="Write the tables PREFIX_itemsets and PREFIX_rules into --database.",
        ),
        Option(
            ["--replace"],
            is_flag=True,
            help="Replace an existing file or table, even if the inputs cannot all be listed. "
            "A known input is never replaced.",
        ),
    ],
    "Source": [
        Option(["--database"], metavar="FILE"),
        Option(["--query"], metavar="SQL"),
        Option(["--encoding"], metavar="NAME"),
        Option(["--separator"], metavar="CHARACTER"),
        Option(["--header/--no-header"], default=None),
        Option(["--column-names"], metavar="NAME", multiple=True),
        Option(["--skip-rows"], type=int, metavar="N"),
        Option(["--skip-footer"], type=int, metavar="0|1"),
        Option(["--null-values"], multiple=True),
        Option(["--decimal-separator"], metavar="CHARACTER"),
        Option(["--sheet"], metavar="NAME"),
        Option(["--hierarchy-encoding"], metavar="NAME"),
        Option(["--hierarchy-sheet"], metavar="NAME"),
    ],
    "Resources": [
        Option(["--memory-limit"], metavar="SIZE"),
        Option(["--threads"], type=int, metavar="N"),
        Option(["--spark", "--engine", "engine"], metavar="MASTER"),
        Option(["--progress/--no-progress"], default=True),
        Option(
            ["--trace"],
            is_flag=True,
            callback=_build_tracer,
            help="Print each SQL statement to standard error.",
        ),
    ],
    SAMPLING_SECTION: [
        Option(["--seed"], type=int, metavar="N"),
        Option(["--sample-fraction"], type=_FRACTION),
        Option(["--lowering"], type=_FRACTION),
        Option(["--on-miss"], type=click.Choice(CHOICES["on_miss"])),
    ],
}


def select_options(
    *calls: Callable[..., object],
    extra: Collection[str] = (),
    first: Collection[str] = (),
    without: Collection[str] = (),
) -> list[click.Parameter]:
    """Return the options that are parameters of `calls`, or are named in `extra`.

    `without` names options or sections to leave out. The options in `first` are listed first in the help.
    """
    descriptions = {**get_parameter_descriptions(call) for call in reversed(calls)}
    rule_descriptions = get_parameter_descriptions(Result.rules)
    defaults = {
        name: parameter.default
        for call in reversed(calls)
        for name, parameter in inspect.signature(call).parameters.items()
    }
    selected = []
    for section, options in _SECTIONS.items():
        for option in map(copy.copy, options):
            name = str(option.name)
            if (name in descriptions or name in extra) and {name, section}.isdisjoint(without):
                option.section = Option.section if name in first else section
                option.help = _format_help(
                    option, {**rule_descriptions, **descriptions}.get(name, ""), defaults.get(name)
                )
                selected.append(option)
    return [*sorted(selected, key=lambda option: option.section != Option.section)]


def _format_help(option: Option, description: str, default: object) -> str:
    text = option.help or re.sub(r"`(\w+)`", _format_parameter, description)
    if option.multiple:
        text += " Repeatable."
    if isinstance(default, str | int | float) and not option.is_flag:
        text += f"  [default: {default}]"
    return text


def _format_parameter(match: re.Match[str]) -> str:
    flags = (
        option.opts[0] for options in _SECTIONS.values() for option in options if option.name == match[1]
    )
    return next(flags, match[1])

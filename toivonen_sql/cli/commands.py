"""The commands. Each calls the Python function or method of its name, and takes its parameters as options."""

from collections import Counter
from dataclasses import asdict
from typing import Any
lazy import io
lazy import json

import click
lazy import pyarrow.compute as pc
lazy import pyarrow.json as arrow_json

import toivonen_sql
from toivonen_sql import OptionError, Result
from toivonen_sql.cli.arguments import ParsedArguments
from toivonen_sql.cli.base_command import CommandGroup, ComparisonCommand, print_status
from toivonen_sql.cli.options import SAMPLING_SECTION, select_options
from toivonen_sql.errors import format_count
from toivonen_sql.export import is_saved_baskets, show_table

_SOURCES = click.argument("sources", nargs=-1, metavar="SOURCE...")
_SAVED = click.argument("saved")
_WRITE_CALLS = (toivonen_sql.write, toivonen_sql.show)
_TABLE_OUTPUT = ("output",)
_RESULT_OUTPUT = ("output", "save", "into")

type Strings = tuple[str, ...]


@click.group(
    cls=CommandGroup, context_settings={"help_option_names": ["-h", "--help"], "max_content_width": 110}
)
@click.version_option(package_name="toivonen-sql")
def main() -> None:
    """Exact frequent itemsets and association rules, from files and DuckDB tables.

    \b
    Examples:
      toivonen preview sales.csv --basket order_id --item product
      toivonen mine    sales.csv --basket order_id --item product --min-support 1%
      toivonen rules   sales.csv --basket order_id --item product --min-support 1% --min-confidence 0.5
    """


@main.command(
    params=select_options(toivonen_sql.mine, *_WRITE_CALLS, extra=(*_RESULT_OUTPUT, "min_confidence"))
)
@_SOURCES
def mine(sources: Strings, **cli_options: Any) -> None:
    """Find the frequent itemsets.

    SOURCE is a file, a glob, a directory, - for standard input, a table in --database, or a saved result.

    \b
    Examples:
      toivonen mine sales.parquet --basket order_id --item product --min-support 0.1%
      toivonen mine baskets.csv --layout lines --top-k 20 --min-length 2
      toivonen mine sales --database shop.duckdb --basket id --item sku --min-count 50 --output sets.csv
    """
    arguments = ParsedArguments.parse(sources, cli_options)
    only, output = cli_options["only"], arguments.output
    # A saved result has all frequent itemsets, so `only` filters those.
    is_filtered = only and arguments.is_source_saved_result
    if only and (output.needs_rules or (is_filtered and (output.save or output.is_whole_result))):
        raise OptionError(
            f"--only {only} gives a table of itemsets, but --into, an HTML report and a copy of a saved "
            "result contain all frequent itemsets. Omit --only, or write a table with --output."
        )
    result = arguments.mine_or_load_result(only=None if is_filtered else only)
    table = getattr(result, only)() if is_filtered else result.itemsets
    output.store_result(result, arguments.rule_options)
    output.write_table(table, result)
    summary = _format_summary(result)
    print_status(f"{len(table):,} {only}, of {summary}" if is_filtered else summary)


@main.command(
    params=select_options(
        toivonen_sql.mine, Result.rules, *_WRITE_CALLS, extra=_RESULT_OUTPUT, without=["only"]
    )
)
@_SOURCES
def rules(sources: Strings, **cli_options: Any) -> None:
    """Find association rules.

    SOURCE is a file, a glob, a directory, - for standard input, a table in --database, or a saved result.

    \b
    Examples:
      toivonen rules sales.csv --basket order_id --item product --min-support 1% --min-confidence 0.5
      toivonen rules baskets.csv --layout lines --min-count 10 --consequent milk --sort-by lift --top 20
      toivonen rules saved.duckdb --min-lift 2 --non-redundant --output report.html
    """
    arguments = ParsedArguments.parse(sources, cli_options)
    output, rule_options = arguments.output, arguments.rule_options
    # Every rule contains one of these items, so no other itemset is needed, unless it is stored.
    required_items = rule_options.get("consequent") or rule_options.get("antecedent")
    needs_all_itemsets = output.save or output.into or output.is_whole_result or cli_options["top_k"]
    result = arguments.mine_or_load_result(
        include=cli_options["include"] or (None if needs_all_itemsets else required_items)
    )
    if output.is_whole_result:
        output.store_result(result, rule_options)
        print_status(_format_summary(result))
        return
    table = result.rules(**rule_options)
    output.store_result(result, rule_options)
    output.write_table(table, result, rule_options)
    print_status(f"{format_count(len(table), 'rule')} from {_format_summary(result)}")


@main.command(params=select_options(toivonen_sql.read_baskets, extra=["save", "replace"]))
@_SOURCES
def read_baskets(sources: Strings, **cli_options: Any) -> None:
    """Show what the baskets look like, and with --save, store them for the other commands.

    \b
    Examples:
      toivonen read-baskets sales.csv --basket id --item product --attributes store --save baskets.duckdb
      toivonen rules baskets.duckdb --by store --min-support 1%
    """
    arguments = ParsedArguments.parse(sources, cli_options)
    output = arguments.output
    with toivonen_sql.read_baskets(arguments.source, **arguments.options) as baskets:
        if output.save:
            baskets.save(output.save, replace=output.replace)
        output.write_text(f"{baskets!r}\n")


@main.command(params=select_options(toivonen_sql.preview, *_WRITE_CALLS, extra=_TABLE_OUTPUT, first=["seed"]))
@_SOURCES
def preview(sources: Strings, **cli_options: Any) -> None:
    """Estimate from a sample how many itemsets each support gives.

    With --min-support, also estimate the supports of those itemsets, with 95% confidence intervals.

    \b
    Example:
      toivonen preview sales.parquet --basket order_id --item product
    """
    arguments = ParsedArguments.parse(sources, cli_options)
    estimates = toivonen_sql.preview(arguments.source, **arguments.options)
    tables = [
        estimates.add_basis_column(table)
        for table in (estimates.supports, estimates.itemsets)
        if table is not None
    ]
    if arguments.output.is_terminal_table:
        for index, table in enumerate(tables):
            click.echo(nl=bool(index))
            show_table(table, estimates.labels, arguments.output.rows)
    else:
        arguments.output.write_table(tables[-1])
    print_status(estimates.summary)


@main.command(
    params=select_options(
        toivonen_sql.mine,
        *_WRITE_CALLS,
        extra=_TABLE_OUTPUT,
        first=["value"],
        without=["Itemsets", SAMPLING_SECTION],
    )
)
@_SOURCES
def item_values(sources: Strings, **cli_options: Any) -> None:
    """List each item's total value, and its mean value per basket.

    SOURCE is data with a --value column, or a result or baskets that were saved with one.

    \b
    Example:
      toivonen item-values sales.csv --basket order_id --item product --value revenue
    """
    arguments = ParsedArguments.parse(sources, cli_options)
    if not (cli_options["value"] or arguments.is_source_saved_result or any(map(is_saved_baskets, sources))):
        raise click.UsageError("Missing option '--value'.")
    result = arguments.mine_or_load_result(min_support=1, max_length=1)
    if (table := result.item_values) is None:
        raise click.ClickException(f"{arguments.source} has no values. Mine the data again with --value.")
    arguments.output.write_table(table, result)
    print_status(f"{format_count(len(table), 'item')} in {format_count(result.report.baskets, 'basket')}.")


@main.command(
    params=select_options(Result.score, Result.compare, *_WRITE_CALLS, extra=(*_RESULT_OUTPUT, "rules"))
)
@_SAVED
@_SOURCES
def score(saved: str, sources: Strings, rules: bool, **cli_options: Any) -> None:
    """Count a saved result's itemsets or rules in other data.

    SOURCE is read as the mined data was, except for the options given here. --where '' drops its condition,
    and --value '' its value column.

    \b
    Example:
      toivonen score spring.duckdb summer.parquet --min-confidence 0.5
    """
    arguments = ParsedArguments.parse(sources, cli_options, saved)
    result, rule_options = arguments.load_result(saved), arguments.rule_options
    scored = result.score(arguments.source, **arguments.select_options(Result.score))
    if arguments.output.is_whole_result or not (rules or rule_options):
        table = scored.itemsets
    else:
        table = result.compare(scored, **rule_options)
    arguments.output.store_result(scored, rule_options)
    arguments.output.write_table(table, scored, rule_options)
    if (threshold := rule_options.get("min_confidence")) and "new_confidence" in table.column_names:
        passing_count = sum(
            (confidence or 0) >= threshold for confidence in table["new_confidence"].to_pylist()
        )
        print_status(
            f"Of {format_count(len(table), 'rule')}, {passing_count:,} still reach "
            f"a confidence of {100 * threshold:g}%."
        )
    print_status(_format_summary(scored))


@main.command(
    cls=ComparisonCommand,
    params=select_options(Result.compare, toivonen_sql.load, *_WRITE_CALLS, extra=_TABLE_OUTPUT),
)
@click.argument("old")
@click.argument("new")
def compare(old: str, new: str, **cli_options: Any) -> bool:
    """List the rules that were added, removed and kept between two saved results.

    Exit with status 1 if a rule was added or removed. An error is status 2.

    \b
    Example:
      toivonen compare yesterday.duckdb today.duckdb --min-confidence 0.5
    """
    arguments = ParsedArguments.parse([new], cli_options, old)
    old_result, new_result = arguments.load_result(old), arguments.load_result(new)
    options = arguments.rule_options
    table = all_rules = old_result.compare(new_result, **options)
    if "top" in options:
        # `top` shortens the list, and must not hide a difference.
        unlimited_options: dict[str, Any] = options | {"top": None, "top_per": None}
        all_rules = old_result.compare(new_result, **unlimited_options)
    table = table.take(pc.sort_indices(pc.match_substring(table["status"], "kept")))
    arguments.output.write_table(table, old_result, options)
    counts = Counter(all_rules["status"].to_pylist())
    print_status(
        f"{format_count(counts['added'], 'rule')} added, {counts['removed']:,} removed and "
        f"{counts['kept']:,} kept, from {old_result.report.baskets:,} "
        f"to {format_count(new_result.report.baskets, 'basket')}."
    )
    return counts["kept"] < len(all_rules)


@main.command(
    cls=ComparisonCommand, params=select_options(Result.verify, *_WRITE_CALLS, extra=(*_TABLE_OUTPUT, "sql"))
)
@_SAVED
@_SOURCES
def verify(saved: str, sources: Strings, **cli_options: Any) -> bool:
    """Check that a saved result is still exact and complete.

    If it is not, list the itemsets that changed or are missing, and exit with status 1. An error is status 2.

    \b
    Examples:
      toivonen verify saved.duckdb sales.parquet
      toivonen verify saved.duckdb sales --sql | duckdb shop.duckdb
    """
    arguments = ParsedArguments.parse(sources, cli_options, saved)
    result, output = arguments.load_result(saved), arguments.output
    if output.sql:
        output.write_text(result.verify_sql(arguments.source, **arguments.options) + "\n")
        return False
    verification = result.verify(arguments.source, **arguments.options)
    if len(verification.problems) or not output.is_terminal_table:
        output.write_table(verification.problems, result)
    print_status(repr(verification))
    return not verification.exact


@main.command(
    params=select_options(
        Result.recommend_all,
        Result.recommend,
        *_WRITE_CALLS,
        extra=(*_TABLE_OUTPUT, "into", "basket_items"),
        first=["exclude"],
    )
)
@_SAVED
@_SOURCES
def recommend(saved: str, sources: Strings, basket_items: Strings, **cli_options: Any) -> None:
    """Recommend items for one basket, or for every basket of SOURCE.

    \b
    Examples:
      toivonen recommend saved.duckdb --given pasta --given basil
      toivonen recommend saved.duckdb carts.parquet --n 3 --output offers.parquet
      toivonen recommend saved.duckdb carts --database shop.duckdb --into cart
    """
    if bool(basket_items) == bool(sources or cli_options["query"]):
        raise click.UsageError("Give either the items of one basket, with --given, or a SOURCE of baskets.")
    if cli_options["segment"] and not basket_items:
        raise click.UsageError("--segment requires --given. A SOURCE has its segments in the --by columns.")
    arguments = ParsedArguments.parse(sources, cli_options, saved)
    if basket_items:
        _reject_source_options(arguments)
    result = arguments.load_result(saved)
    if basket_items:
        options: dict[str, Any] = {**arguments.select_options(Result.recommend), "basket": basket_items}
        table = result.recommend(**options)
    else:
        table = result.recommend_all(arguments.source, **arguments.options)
    arguments.output.store_recommendations(table, result)
    arguments.output.write_table(table, result, arguments.rule_options)
    print_status(f"{format_count(len(table), 'recommendation')}.")


@main.command(
    params=select_options(
        Result.evaluate_recommendations, *_WRITE_CALLS, extra=_TABLE_OUTPUT, first=["exclude", "seed"]
    )
)
@_SAVED
@_SOURCES
def evaluate_recommendations(saved: str, sources: Strings, **cli_options: Any) -> None:
    """Measure how often the recommendations contain an item that was hidden from a basket.

    SOURCE should be baskets that were not mined. --where replaces the condition of the mined data.

    \b
    Example:
      toivonen evaluate-recommendations spring.duckdb summer.parquet --n 5 --fallback popular
    """
    arguments = ParsedArguments.parse(sources, cli_options, saved)
    evaluation = arguments.load_result(saved).evaluate_recommendations(arguments.source, **arguments.options)
    # Converting Python values directly would make Arrow import pandas.
    arguments.output.write_table(arrow_json.read_json(io.BytesIO(json.dumps(asdict(evaluation)).encode())))
    print_status(repr(evaluation))


@main.command(
    params=select_options(Result.baskets, *_WRITE_CALLS, extra=(*_TABLE_OUTPUT, "holding"), without=["items"])
)
@_SAVED
@_SOURCES
def baskets(saved: str, sources: Strings, holding: Strings, **cli_options: Any) -> None:
    """List the baskets that contain an itemset.

    \b
    Example:
      toivonen baskets saved.duckdb sales.parquet --holding pasta --holding basil
    """
    arguments = ParsedArguments.parse(sources, cli_options, saved)
    table = arguments.load_result(saved).baskets(holding, arguments.source, **arguments.options)
    arguments.output.write_table(table)
    print_status(f"{format_count(len(table), 'basket')}.")


@main.command(
    params=select_options(
        toivonen_sql.compare_groups,
        *_WRITE_CALLS,
        extra=_TABLE_OUTPUT,
        first=["by", "level", "non_redundant"],
    )
)
@_SOURCES
def compare_groups(sources: Strings, **cli_options: Any) -> None:
    """Compare the frequent itemsets of two groups of baskets.

    \b
    Example:
      toivonen compare-groups sales.csv --basket order_id --item product --min-support 1% \\
          --by quarter --groups Q1 --groups Q2
    """
    arguments = ParsedArguments.parse(sources, cli_options)
    table = toivonen_sql.compare_groups(arguments.source, **arguments.options)
    arguments.output.write_table(table)
    group_a, group_b = cli_options["groups"]
    print_status(f"{format_count(len(table), 'itemset')}, frequent in {group_a} (a) or in {group_b} (b).")


@main.command(
    params=select_options(
        toivonen_sql.find_substitutes,
        *_WRITE_CALLS,
        extra=_TABLE_OUTPUT,
        first=["level", "include", "exclude", "top"],
    )
)
@_SOURCES
def find_substitutes(sources: Strings, **cli_options: Any) -> None:
    """Find pairs of items that occur together less often than chance predicts.

    \b
    Example:
      toivonen find-substitutes sales.csv --basket order_id --item product --max-lift 0.3
    """
    arguments = ParsedArguments.parse(sources, cli_options)
    table = toivonen_sql.find_substitutes(arguments.source, **arguments.options)
    arguments.output.write_table(table)
    print_status(f"{format_count(len(table), 'pair')}.")


@main.command(
    params=select_options(
        toivonen_sql.find_subgroups,
        *_WRITE_CALLS,
        extra=_TABLE_OUTPUT,
        first=["target", "columns", "max_length", "top"],
    )
)
@_SOURCES
def find_subgroups(sources: Strings, **cli_options: Any) -> None:
    """Explain a condition by a few subgroups of the rows.

    \b
    Example:
      toivonen find-subgroups requests.csv --target "status >= 500"
    """
    arguments = ParsedArguments.parse(sources, cli_options)
    table = toivonen_sql.find_subgroups(arguments.source, **arguments.options)
    arguments.output.write_table(table)
    print_status(f"{format_count(len(table), 'significant subgroup')}.")


@main.command(params=select_options(extra=["temporary"]))
def macros(temporary: bool) -> None:
    """Print SQL macros that mine in any DuckDB client.

    \b
    Example:
      toivonen macros | duckdb shop.duckdb
      duckdb shop.duckdb "FROM frequent_itemsets('sales', 'order_id', 'product', min_support := 0.01)"
    """
    ParsedArguments.parse((), {}).output.write_text(toivonen_sql.macros(temporary=temporary))


def _reject_source_options(arguments: ParsedArguments) -> None:
    """Raise an OptionError for an option of `recommend` that only says how to read a SOURCE."""
    # `basket` names a column on the command line, but is the items in Result.recommend.
    applicable_names = arguments.select_options(Result.recommend).keys() - {"basket"}
    applicable_names.update(arguments.select_options(toivonen_sql.load))
    if arguments.output.into:
        applicable_names.add("database")
    if names := [name for name in arguments.options if name not in applicable_names]:
        raise OptionError(f"`{names[0]}` applies to a SOURCE, and --given reads none. Omit it.", names[0])


def _format_summary(result: Result) -> str:
    """Omit how the source was read, which the command has printed while reading it."""
    return result.summary.removesuffix(result.report.inference or "").rstrip()

"""Types a user's SQL expression for one source, so that it has the same value for any format and machine.

Each reference to a column of a text file is cast to the type that the expression uses it as. NaN is NULL.
The time zone is that of the timestamp columns that the expression reads, or else UTC. If they differ in
their zones, each is converted to its own local time wherever it is used as one.
"""

import re
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass
from functools import partial
from itertools import product
lazy import datetime

lazy import duckdb
lazy import pyarrow as pa

from toivonen_sql.database.failures import reraise_system_failure
from toivonen_sql.database.session import Session
from toivonen_sql.database.templates import quote_identifier, render_sql
from toivonen_sql.errors import InputError, OptionError, format_values, summarize_error
from toivonen_sql.sources.cell_patterns import is_numeric, list_number_remedies
from toivonen_sql.sources.conditions.column_usage import ANY_DATE, UsageResolver
from toivonen_sql.sources.conditions.syntax_tree import (
    expand_aliases,
    find_references,
    parse_expression,
    replace_nodes,
    walk_nodes,
)
from toivonen_sql.sources.input_options import InputOptions
from toivonen_sql.sources.table_reader import TableReader
from toivonen_sql.utilities.arrow_arrays import add_row_index, is_text, to_table

_LOCAL_TIME_USAGES = frozenset({"clock", "time", "time text"})
_FIXED_OFFSET = re.compile(r"(?:UTC?|GMT)?([-+])(\d\d?):?(\d\d)?")
# The errors of sql/input/_cast_text_column.sql.
_DATE_ERROR = re.compile(r'column (?P<column>.*?) has "(?P<cell>.*)", which .*(?P<advice>Write dates with.*)')
_NUMBER_ERROR = re.compile(r'column .*? has "(?P<cell>.*)", which is not a number')
_DATE_FORMATS = ("%d/%m/%Y", "%m/%d/%Y", "%d/%m/%y", "%m/%d/%y", "%d/%b/%Y", "%d/%b/%y", "%d/%B/%Y")
_OTHER_DATE_FORMATS = ("%b %d, %Y", "%B %d, %Y", "%Y%m%d")
_TIME_FORMATS = ("", " %H:%M", " %H:%M:%S", " %H:%M:%S.%f", " %I:%M %p", " %I:%M:%S %p")


@dataclass(frozen=True)
class TypedExpression:
    """Unless it is standalone, `sql` is evaluated over sql/input/_expression_rows.sql, in `time_zone`."""

    sql: str
    # The option that has the expression.
    parameter: str
    columns: list[str]
    time_zone: str
    # False if it has a subquery, which reads other tables or files.
    is_row_wise: bool
    # Whether it selects columns by pattern or position, as COLUMNS(*) does.
    reads_all_columns: bool


def prepare_expression(
    session: Session,
    reader: TableReader,
    options: InputOptions,
    text: str,
    parameter: str,
    *,
    is_standalone: bool = False,
) -> TypedExpression:
    """Type `text`, the value of `parameter`. Standalone SQL is for a query that can change no setting."""
    text = expand_aliases(session, text, parameter, options.expressions)
    root = parse_expression(session, text, parameter)
    nodes = list(walk_nodes(root))
    reads_all_columns = any(
        node["class"] in ("STAR", "POSITIONAL_REFERENCE") for node in walk_nodes(root, into_subqueries=False)
    )
    # A struct field or a correlated subquery also refers to a column, which is passed to it without a cast.
    names = [node["column_names"][0] for node in nodes if node["class"] == "COLUMN_REF"]
    names = reader.column_names if reads_all_columns else names
    columns = list(dict.fromkeys(map(reader.resolve_column, filter(reader.has_column, names))))
    time_zones = {zone for name in columns for zone in _find_time_zones(reader.get_field(name).type)}
    # One setting cannot serve several zones, so their columns are converted as in standalone SQL.
    is_standalone = is_standalone or len(time_zones) > 1

    # Any other name is a keyword such as current_date, or a mistake that DuckDB reports.
    references = [node for node in find_references(root) if len(node["column_names"]) == 1]
    references = [node for node in references if reader.has_column(node["column_names"][0])]
    columns_by_id = {id(node): reader.resolve_column(node["column_names"][0]) for node in references}
    usages = [(node, "text") for node in references]
    if reader.untyped or is_standalone:
        usages = list(UsageResolver(session, reader, parameter, columns_by_id).infer_usages(root))
    render_column = partial(_render_column, reader, options, is_standalone=is_standalone)
    sql = replace_nodes(
        text, ((node, f"({render_column(columns_by_id[id(node)], usage)})") for node, usage in usages)
    )
    return TypedExpression(
        sql=f"({sql}\n)",
        parameter=parameter,
        columns=columns,
        time_zone=time_zones.pop() if len(time_zones) == 1 else "UTC",
        is_row_wise=all(node["class"] != "SUBQUERY" for node in nodes),
        reads_all_columns=reads_all_columns,
    )


def evaluate_expression(
    session: Session,
    reader: TableReader,
    expression: TypedExpression,
    template: str,
    batch: pa.RecordBatch | None,
) -> pa.Table:
    """Run `template` on `batch`. Without one, this only reports a mistake in `expression`."""
    names, parameter = expression.columns, expression.parameter
    if batch is None:
        batch = pa.table({name: pa.nulls(0, reader.get_field(name).type) for name in names})
    rows = add_row_index(to_table(batch.select(names)), "__row_index")
    try:
        return session.fetch_table(
            template, batch=rows, expression=expression, time_zone=expression.time_zone
        )
    except (duckdb.BinderException, duckdb.CatalogException, duckdb.ParserException) as error:
        # DuckDB would suggest only the columns that the condition already names.
        problem = summarize_error(error).partition("Candidate ")[0].rstrip()
        raise OptionError(
            f"`{parameter}` is not valid for {reader.name}: {problem} Its columns are "
            f"{format_values(reader.column_names)}. Write text in single quotes.",
            parameter,
        ) from error
    except duckdb.Error as error:
        reraise_system_failure(error)
        problem = summarize_error(error).removeprefix("Invalid Input Error: ")
        parameters = [parameter, "null_values", "decimal_separator"]
        if (match := _DATE_ERROR.match(problem)) and (formats := _find_date_formats(match["cell"])):
            calls = (f"strptime({quote_identifier(match['column'])}, '{text}')" for text in formats)
            advice = f"Read it with {' or '.join(calls)}, or write dates with the year first."
            problem, parameters = problem[: match.start("advice")] + advice, [parameter]
        match = _NUMBER_ERROR.match(problem)
        raise InputError(
            f"`{parameter}` failed on {reader.name}: {problem}",
            *parameters,
            remedies=list_number_remedies(match["cell"], ()) if match and is_numeric(match["cell"]) else (),
        ) from error


def _find_date_formats(cell: str) -> list[str]:
    """Return every format that fits `cell`. The day and the month of 01/02/2026 may be in either order."""
    date_formats = (text.replace("/", separator) for text, separator in product(_DATE_FORMATS, "/.- "))
    formats = []
    for parts in product([*date_formats, *_OTHER_DATE_FORMATS], _TIME_FORMATS):
        with suppress(ValueError):
            datetime.datetime.strptime(cell, "".join(parts))
            formats.append("".join(parts))
    return formats


def _render_column(
    reader: TableReader, options: InputOptions, column: str, usage: str, *, is_standalone: bool
) -> str:
    data_type = reader.get_field(column).type
    if usage == "null test" and column in (options.item, *options.label_columns):
        usage = "text"  # An item may be named nan.
    if is_text(data_type):
        return render_sql(
            "input/_cast_text_column",
            column=column,
            usage=usage if reader.untyped else "text",
            is_untyped=reader.untyped,
            null_values=[text.strip() for text in options.null_values],
            decimal_separator=options.decimal_separator,
            date_pattern=ANY_DATE,
        ).strip()
    if not is_standalone:
        return quote_identifier(column)
    is_local_time = getattr(data_type, "tz", None) and usage in _LOCAL_TIME_USAGES
    return render_sql(
        "input/_standalone_column",
        column=column,
        is_float=pa.types.is_floating(data_type),
        time_zone=is_local_time and _normalize_time_zone(data_type.tz),
    ).strip()


def _find_time_zones(data_type: pa.DataType) -> Iterator[str]:
    if time_zone := getattr(data_type, "tz", None):
        yield _normalize_time_zone(time_zone)
    for index in range(data_type.num_fields):
        yield from _find_time_zones(data_type.field(index).type)


def _normalize_time_zone(name: str) -> str:
    """DuckDB reads a fixed offset, with its minutes, only in the form GMT+05:30."""
    if match := _FIXED_OFFSET.fullmatch(name):
        return f"GMT{match[1]}{match[2]:0>2}:{match[3] or '00'}"
    return "UTC" if name in ("Z", "Etc/UTC") else name

"""Prepares and applies a `where` condition, so that numbers and dates in a text file compare as such.

Each reference to a text column is cast to the type that the condition uses it as. So `code = '007'` compares
text and `quantity > 0` compares numbers, and no type is guessed from a sample.
"""

import re
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any
lazy import json

lazy import duckdb
lazy import pyarrow as pa
lazy import pyarrow.compute as pc

from toivonen_sql.database.arrow_utils import add_row_index, combine_chunks, is_number, is_text, to_table
from toivonen_sql.database.failures import is_interruption, is_resource_exhaustion
from toivonen_sql.database.session import Session
from toivonen_sql.database.templates import quote_identifier, render_sql
from toivonen_sql.errors import InputError, OptionError, format_values, summarize_error
from toivonen_sql.sources.input_options import InputOptions
from toivonen_sql.sources.table_reader import TableReader

_STATEMENT_PREFIX = "SELECT 1 WHERE "
_ROW_INDEX = "__row_index"
_ISO_DATE = re.compile(r"\s*\d{4}([-/])\d\d?\1\d\d?([ T].*)?")
_UTC_OFFSET = re.compile(r":\d\d(\.\d+)? ?([-+]\d\d(:?\d\d)?|Z|UTC)\s*$")
# A date in any format, such as 31.12.2024, 9 Nov 2011 or Nov 9, 2011.
_ANY_DATE = r"^(\d{1,4}[-/. ](\d\d?|[A-Za-z]{3,9})[-/. ]\d{1,4}|[A-Za-z]{3,9} \d\d?,? \d{4})\b"
_TIME_OF_DAY = re.compile(r"\s*\d\d?:\d\d[\d:.]*\s*")
_12_HOUR_TIME = re.compile(r"(\s*\d{4}\S+ )?\s*\d\d?:\d\d[\d:.]* ?[ap]\.?m\.?\s*", re.IGNORECASE)
_NUMBER = re.compile(r"\s*-?\d+(\.\d+)?\s*")
_MAX_DOUBLE_DIGITS = 15

_NUMERIC_FUNCTIONS = frozenset(
    {"+", "-", "*", "/", "//", "%", "**", "^"}
    | {"abs", "ceil", "ceiling", "floor", "ln", "log", "pow", "power", "round", "sign", "sqrt"}
)
_USAGES_BY_FUNCTION = frozendict(
    dict.fromkeys(["date_part", "datepart", "date_trunc", "datetrunc", "last_day", "strftime"], "time")
    | dict.fromkeys(["day", "dayname", "dayofweek", "dayofyear", "isodow", "weekday", "week"], "time")
    | dict.fromkeys(["month", "monthname", "quarter", "year"], "time")
    | dict.fromkeys(["date_diff", "datediff", "epoch"], "elapsed time")
    | dict.fromkeys(["hour", "minute"], "clock")
)
_CAST_OPERAND_USAGES = frozendict({"number": "number text", "time": "time text", "time of day": "time text"})
_LOCAL_TIME_USAGES = frozenset({"clock", "time", "time text"})
_TIME_FUNCTIONS = frozenset({"current_date", "date_trunc", "make_date", "strptime", "today"})
_INSTANT_FUNCTIONS = frozenset({"current_timestamp", "now", "to_timestamp"})
_TYPE_PRESERVING_FUNCTIONS = frozenset({"OPERATOR_COALESCE", "greatest", "ifnull", "least", "nullif"})

type Node = dict[str, Any]


@dataclass(frozen=True)
class Predicate:
    sql: str
    columns: list[str]
    # False if it has a subquery, which reads other tables or files.
    is_row_wise: bool


def prepare_predicate(session: Session, reader: TableReader, options: InputOptions) -> Predicate:
    statement = f"{_STATEMENT_PREFIX}{options.where}"
    root = _parse_condition(session, statement, options)
    nodes = list(_walk_nodes(root))
    sql = statement.encode()
    references = _PredicateTypeResolver(reader).find_references(root, "text")
    for node, column, usage in sorted(references, key=lambda reference: -reference[0]["query_location"]):
        start = node["query_location"]
        expression = _render_column(reader, column, usage, options)
        sql = sql[:start] + expression.encode() + sql[start + node["query_location_length"] :]
    # A struct field or a correlated subquery also refers to a column, which is passed to it unchanged.
    names = [node["column_names"][0] for node in nodes if node.get("class") == "COLUMN_REF"]
    predicate = Predicate(
        sql=f"({sql.decode().removeprefix(_STATEMENT_PREFIX)}\n)",
        columns=list(dict.fromkeys(map(reader.resolve_column, filter(reader.has_column, names)))),
        is_row_wise=all(node.get("class") != "SUBQUERY" for node in nodes),
    )
    if not reader.filters:
        # A mistake in the condition is reported before the scan, and even if the source has no rows.
        columns = {name: pa.nulls(0, reader.get_field(name).type) for name in predicate.columns}
        _find_matching_rows(session, reader, predicate, pa.table(columns))
    return predicate


def filter_batch(
    session: Session, reader: TableReader, predicate: Predicate, columns: list[str], batch: pa.RecordBatch
) -> pa.RecordBatch:
    """Return `columns` of the rows that satisfy `predicate`, in their original order."""
    row_indexes = _find_matching_rows(session, reader, predicate, to_table(batch.select(predicate.columns)))
    if len(row_indexes) == batch.num_rows:
        return batch.select(columns)
    return batch.select(columns).filter(
        pc.inverse_permutation(row_indexes, max_index=batch.num_rows - 1).is_valid()
    )


def _parse_condition(session: Session, statement: str, options: InputOptions) -> Node:
    tree = json.loads(session.fetch_scalar("input/predicate_ast", statement=statement))
    if tree["error"] or len(tree["statements"]) != 1 or not tree["statements"][0]["node"].get("where_clause"):
        problem = tree.get("error_message", "it has several statements").splitlines()[0]
        raise OptionError(
            f"`where` must be one SQL condition, such as quantity > 0, got {options.where!r}: {problem}",
            "where",
        )
    root: Node = tree["statements"][0]["node"]["where_clause"]
    if any(node.get("class") == "WINDOW" for node in _walk_nodes(root, into_subqueries=False)):
        raise OptionError(
            f"`where` is a condition on one row and cannot have a window function, got {options.where!r}. "
            "Pass a `query` with a QUALIFY clause instead.",
            "where",
            "query",
        )
    return root


def _render_column(reader: TableReader, column: str, usage: str, options: InputOptions) -> str:
    data_type = reader.get_field(column).type
    if (zone := _get_time_zone(data_type)) and usage in _LOCAL_TIME_USAGES:
        return render_sql("input/_local_time", column=column, zone=zone).strip()
    if not is_text(data_type):
        return quote_identifier(column)
    return render_sql(
        "input/_cast_text_column",
        column=column,
        usage=usage if reader.untyped else "text",
        is_untyped=reader.untyped,
        null_values=[text.strip() for text in options.null_values],
        decimal_separator=options.decimal_separator,
        date_pattern=_ANY_DATE,
    ).strip()


def _get_time_zone(data_type: pa.DataType) -> str | None:
    return data_type.tz if pa.types.is_timestamp(data_type) else None


def _find_matching_rows(
    session: Session, reader: TableReader, predicate: Predicate, rows: pa.Table
) -> pa.Array:
    try:
        table = session.query_batch(
            add_row_index(rows, _ROW_INDEX), "input/matching_rows", condition=predicate.sql
        )
    except (duckdb.BinderException, duckdb.CatalogException, duckdb.ParserException) as error:
        # DuckDB would suggest only the columns that the condition already names.
        problem = summarize_error(error).partition(" Candidate bindings")[0]
        raise OptionError(
            f"`where` is not valid for {reader.name}: {problem} Its columns are "
            f"{format_values(reader.column_names)}. Write text in single quotes.",
            "where",
        ) from error
    except duckdb.Error as error:
        if is_interruption(error) or is_resource_exhaustion(error):
            raise
        problem = summarize_error(error).removeprefix("Invalid Input Error: ")
        raise InputError(
            f"`where` failed on {reader.name}: {problem}", "where", "null_values", "decimal_separator"
        ) from error
    return combine_chunks(table[_ROW_INDEX])


@dataclass(frozen=True)
class _PredicateTypeResolver:
    """Infers from DuckDB's syntax tree of a condition how it uses each column.

    A usage is one of the keys in sql/input/_cast_text_column.sql.
    """

    reader: TableReader

    def find_references(self, node: Node, usage: str) -> Iterator[tuple[Node, str, str]]:
        """Yield each reference to a column outside subqueries, with its name and usage."""
        if column := self._resolve_column(node):
            yield node, column, usage
        elif node.get("class") == "SUBQUERY":
            yield from self.find_references(node.get("child") or {}, "text")
        else:
            usage = self._infer_operand_usage(node, usage)
            for operand in _list_operands(node):
                yield from self.find_references(operand, usage)

    def _resolve_column(self, node: Node) -> str | None:
        if node.get("class") != "COLUMN_REF" or len(names := node["column_names"]) > 1:
            return None
        # Any other name is a keyword such as current_date, or a mistake that DuckDB reports.
        return self.reader.resolve_column(names[0]) if self.reader.has_column(names[0]) else None

    def _infer_operand_usage(self, node: Node, usage: str) -> str:
        name = _get_node_name(node)
        if name in _TYPE_PRESERVING_FUNCTIONS:
            return usage
        if name in _USAGES_BY_FUNCTION:
            return _USAGES_BY_FUNCTION[name]
        if name in _NUMERIC_FUNCTIONS:
            result_type = self._infer_type(node, is_ordered=False) or "number"
            return usage if usage == "instant" and result_type == "time" else result_type
        if name == "OPERATOR_CAST":
            return _CAST_OPERAND_USAGES.get(_get_cast_type(node), "text")
        if name.startswith("COMPARE_"):
            is_ordered = "THAN" in name or "BETWEEN" in name
            types = [self._infer_type(operand, is_ordered=is_ordered) for operand in _list_operands(node)]
            default = "ordered" if is_ordered else "text"
            return "instant" if "instant" in types else next(filter(None, types), default)
        return "text"

    def _infer_type(self, node: Node, *, is_ordered: bool) -> str | None:
        """Return the usage that comparison with `node` implies, if any."""
        name = _get_node_name(node)
        if column := self._resolve_column(node):
            data_type = self.reader.get_field(column).type
            # With a time zone, the other operand decides between an instant and a local time.
            is_local_time = pa.types.is_temporal(data_type) and not _get_time_zone(data_type)
            return "number" if is_number(data_type) else "time" if is_local_time else None
        if name == "VALUE_CONSTANT":
            return _get_literal_type(node["literal"], is_ordered=is_ordered)
        if name == "OPERATOR_CAST":
            return _get_cast_type(node)
        if name in _INSTANT_FUNCTIONS:
            return "instant"
        if name in _TIME_FUNCTIONS or name.startswith("to_"):
            return "time"
        if name in _NUMERIC_FUNCTIONS:
            types = [self._infer_type(operand, is_ordered=True) for operand in _list_operands(node)]
            return next((usage for usage in ("instant", "time") if usage in types), "number")
        return None


def _get_cast_type(node: Node) -> str:
    target = node["type_expr"]["type_name"].lower()
    if target in ("timestamptz", "timestamp with time zone"):
        return "instant"
    if target.startswith(("date", "timestamp", "interval")):
        return "time"
    if target == "time":
        return "time of day"
    is_textual = target.startswith(("varchar", "text", "string", "bool", "time", "uuid", "json"))
    return "text" if is_textual else "number"


def _get_literal_type(literal: Node, *, is_ordered: bool) -> str | None:
    kind, text = literal["kind"], literal.get("text", "")
    if kind in ("INTEGER", "NUMERIC"):
        return "long integer" if kind == "INTEGER" and len(text) > _MAX_DOUBLE_DIGITS else "number"
    if kind != "STRING":
        return None
    if _12_HOUR_TIME.fullmatch(text) and (is_ordered or _ISO_DATE.fullmatch(text)):
        raise OptionError(f"Write the time {text!r} in `where` with 24 hours, such as 14:30.", "where")
    if is_ordered and _TIME_OF_DAY.fullmatch(text):
        return "time of day"
    if _ISO_DATE.fullmatch(text):
        return "instant" if _UTC_OFFSET.search(text) else "time"
    if is_ordered:
        return "number" if _NUMBER.fullmatch(text) else "ordered text"
    return "local date" if re.match(_ANY_DATE, text) else "text"


def _get_node_name(node: Node) -> str:
    if node.get("class") == "COLUMN_REF":
        return str(node["column_names"][-1].lower())
    return str(node.get("function_name", "").lower() or node.get("type", ""))


def _walk_nodes(node: Node, *, into_subqueries: bool = True) -> Iterator[Node]:
    yield node
    if into_subqueries or node.get("class") != "SUBQUERY":
        for operand in _list_operands(node):
            yield from _walk_nodes(operand, into_subqueries=into_subqueries)


def _list_operands(node: Any) -> Iterator[Node]:
    """Yield the expressions directly below `node`."""
    for value in node.values() if isinstance(node, dict) else node:
        if isinstance(value, dict) and "class" in value:
            if value["class"] != "TYPE":
                yield value
        elif isinstance(value, dict | list):
            yield from _list_operands(value)

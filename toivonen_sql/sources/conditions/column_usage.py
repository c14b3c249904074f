"""Infers from the syntax tree of an expression which type it uses each column as.

So `code = '007'` compares text and `quantity > 0` compares numbers, and no type is guessed from a sample.
A usage is one of the keys in sql/input/_cast_text_column.sql.
"""

import re
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
lazy import json

lazy import duckdb
lazy import pyarrow as pa

from toivonen_sql.database.session import Session
from toivonen_sql.errors import OptionError
from toivonen_sql.sources.conditions.syntax_tree import Node, get_node_name, iter_operands
from toivonen_sql.sources.table_reader import TableReader
from toivonen_sql.utilities.arrow_arrays import is_number

_ISO_DATE = re.compile(r"\s*\d{4}([-/])\d\d?\1\d\d?([ T].*)?")
_UTC_OFFSET = re.compile(r":\d\d(\.\d+)? ?([-+]\d\d(:?\d\d)?|Z|UTC)\s*$")
# A date in any format, such as 31.12.2024, 9 Nov 2011 or Nov 9, 2011.
ANY_DATE = r"^(\d{1,4}[-/. ](\d\d?|[A-Za-z]{3,9})[-/. ]\d{1,4}|[A-Za-z]{3,9} \d\d?,? \d{4})\b"
_TIME_OF_DAY = re.compile(r"\s*\d\d?:\d\d[\d:.]*\s*")
_12_HOUR_TIME = re.compile(r"(\s*\d{4}\S+ )?\s*\d\d?:\d\d[\d:.]* ?[ap]\.?m\.?\s*", re.IGNORECASE)
_NUMBER = re.compile(r"\s*-?\d+(\.\d+)?\s*")
_MAX_DOUBLE_DIGITS = 15

_NUMERIC_FUNCTIONS = frozenset(
    {"+", "-", "*", "/", "//", "%", "**", "^"}
    | {"abs", "ceil", "ceiling", "floor", "ln", "log", "pow", "power", "round", "sign", "sqrt"}
)
_INTEGER_OPERATORS = frozenset({"+", "-", "*", "%", "abs"})
# The functions whose signatures do not determine the usage.
_USAGES_BY_FUNCTION = frozendict(
    dict.fromkeys(["date_part", "datepart", "strftime"], "time")
    | dict.fromkeys(
        ["age", "date_diff", "datediff", "date_sub", "epoch", "epoch_ms", "epoch_us"], "elapsed time"
    )
    | dict.fromkeys(["OPERATOR_IS_NULL", "OPERATOR_IS_NOT_NULL"], "null test")
    | {"timezone": "instant"}
    | dict.fromkeys(["hour", "minute", "second"], "clock")
)
_CAST_OPERAND_USAGES = frozendict({"number": "number text", "time": "time text", "time of day": "time text"})
_TIME_FUNCTIONS = frozenset({"current_date", "date_trunc", "make_date", "strptime", "today"})
_INSTANT_FUNCTIONS = frozenset({"current_timestamp", "now", "to_timestamp"})
_TYPE_PRESERVING_FUNCTIONS = frozenset({"OPERATOR_COALESCE", "greatest", "ifnull", "least", "nullif"})


@dataclass(frozen=True)
class UsageResolver:
    session: Session
    reader: TableReader
    # The option that has the expression.
    parameter: str
    # The column of each reference to one, by the id of its node.
    columns_by_id: Mapping[int, str]

    def infer_usages(self, node: Node, usage: str = "text") -> Iterator[tuple[Node, str]]:
        """Yield each reference to a column at or below `node`, with its usage."""
        if self._resolve_column(node):
            yield node, usage
        elif node["class"] != "SUBQUERY":
            for operand, operand_usage in self._infer_operand_usages(node, usage):
                yield from self.infer_usages(operand, operand_usage)
        elif child := node.get("child"):
            yield from self.infer_usages(child, self._infer_subquery_type(node) or "text")

    def _resolve_column(self, node: Node) -> str | None:
        return self.columns_by_id.get(id(node))

    def _infer_operand_usages(self, node: Node, usage: str) -> list[tuple[Node, str]]:
        operands = list(iter_operands(node))
        if results := _list_result_operands(node):
            usage = self._infer_type(node, is_ordered=False) or usage if usage == "text" else usage
            return [(operand, usage if operand in results else "text") for operand in operands]
        if common_usage := self._infer_common_usage(node, operands, usage):
            return [(operand, common_usage) for operand in operands]
        return [
            (operand, self._find_parameter_usage(node, index, operand))
            for index, operand in enumerate(operands)
        ]

    def _infer_common_usage(self, node: Node, operands: list[Node], usage: str) -> str | None:
        name = get_node_name(node)
        if name in _USAGES_BY_FUNCTION:
            return _USAGES_BY_FUNCTION[name]
        if name in _NUMERIC_FUNCTIONS:
            result_type = self._infer_type(node, is_ordered=False) or "number"
            # Of doubles, // is the same as /.
            if result_type == "number" and (
                name == "//" or (usage == "integer" and name in _INTEGER_OPERATORS)
            ):
                return "integer"
            return usage if usage == "instant" and result_type == "time" else result_type
        if name == "OPERATOR_CAST":
            return _CAST_OPERAND_USAGES.get(_classify_type(node["type_expr"]["type_name"]), "text")
        if name.startswith("COMPARE_"):
            is_ordered = "THAN" in name or "BETWEEN" in name
            types = [self._infer_type(operand, is_ordered=is_ordered) for operand in operands]
            are_columns = all(map(self._resolve_column, operands))
            default = "ordered" if is_ordered else "number or text" if are_columns else "text"
            is_instant = "instant" in types or sum(map(self._has_time_zone, operands)) > 1
            return "instant" if is_instant else next(filter(None, types), default)
        return None

    def _has_time_zone(self, node: Node) -> bool:
        """Return whether `node` is a timestamp column with a time zone, possibly shifted by an interval."""
        if column := self._resolve_column(node):
            return bool(getattr(self.reader.get_field(column).type, "tz", None))
        return get_node_name(node) in ("+", "-") and any(map(self._has_time_zone, iter_operands(node)))

    def _find_parameter_usage(self, node: Node, index: int, operand: Node) -> str:
        """Return the usage that the overloads of the function `node` require of its argument at `index`."""
        has_columns = self._resolve_column(operand) or _list_result_operands(operand)
        if node["class"] != "FUNCTION" or not has_columns:
            return "text"
        rows = self.session.fetch_rows("input/parameter_types", name=get_node_name(node), position=index + 1)
        type_names = {type_name for (type_name,) in rows}
        if type_names & {"VARCHAR", "ANY", "T"}:
            return "text"
        return (
            "time" if type_names & {"DATE", "TIMESTAMP"} else "number" if "DOUBLE" in type_names else "text"
        )

    def _infer_type(self, node: Node, *, is_ordered: bool) -> str | None:
        """Return the usage that comparison with `node` implies, if any."""
        name = get_node_name(node)
        if column := self._resolve_column(node):
            data_type = self.reader.get_field(column).type
            # With a time zone, the other operand decides between an instant and a local time.
            is_local_time = pa.types.is_temporal(data_type) and not getattr(data_type, "tz", None)
            return "number" if is_number(data_type) else "time" if is_local_time else None
        if name == "VALUE_CONSTANT":
            return _get_literal_type(node["literal"], self.parameter, is_ordered=is_ordered)
        if name == "OPERATOR_CAST":
            return _classify_type(node["type_expr"]["type_name"])
        if node["class"] == "SUBQUERY":
            return self._infer_subquery_type(node)
        if results := _list_result_operands(node):
            types = [self._infer_type(operand, is_ordered=is_ordered) for operand in results]
            return next(filter(None, types), None)
        if name in _INSTANT_FUNCTIONS:
            return "instant"
        if name in _TIME_FUNCTIONS or name.startswith("to_"):
            return "time"
        if name in _NUMERIC_FUNCTIONS:
            types = [self._infer_type(operand, is_ordered=True) for operand in iter_operands(node)]
            return next((usage for usage in ("instant", "time") if usage in types), "number")
        return None

    def _infer_subquery_type(self, node: Node) -> str | None:
        tree = json.dumps({"error": False, "statements": [node["subquery"]]})
        try:
            sql = self.session.fetch_scalar("input/syntax_tree_sql", tree=tree)
            type_name = str(self.session.connection.sql(sql).types[0])
        except duckdb.Error:
            return None  # A correlated subquery cannot be bound by itself.
        # A DOUBLE would round long ids.
        return "exact number" if type_name.endswith(("BIGINT", "HUGEINT")) else _classify_type(type_name)


def _list_result_operands(node: Node) -> list[Node]:
    """Return the operands of which one becomes the value of `node`, as in coalesce or CASE."""
    name = get_node_name(node)
    if node["class"] == "CASE":
        return [*(check["then_expr"] for check in node["case_checks"]), node["else_expr"]]
    operands = list(iter_operands(node))
    return operands[1:] if name == "if" else operands if name in _TYPE_PRESERVING_FUNCTIONS else []


def _classify_type(type_name: str) -> str:
    target = type_name.lower()
    if target in ("timestamptz", "timestamp with time zone"):
        return "instant"
    if target.startswith(("date", "timestamp", "interval")):
        return "time"
    if target == "time":
        return "time of day"
    is_textual = target.startswith(("varchar", "text", "string", "bool", "time", "uuid", "json"))
    return "text" if is_textual else "number"


def _get_literal_type(literal: Node, parameter: str, *, is_ordered: bool) -> str | None:
    kind, text = literal["kind"], literal.get("text", "")
    if kind in ("INTEGER", "NUMERIC"):
        return "long integer" if kind == "INTEGER" and len(text) > _MAX_DOUBLE_DIGITS else "number"
    if kind != "STRING":
        return None
    if _12_HOUR_TIME.fullmatch(text) and (is_ordered or _ISO_DATE.fullmatch(text)):
        raise OptionError(
            f"Write the time {text!r} in `{parameter}` with 24 hours, such as 14:30.", parameter
        )
    if is_ordered and _TIME_OF_DAY.fullmatch(text):
        return "time of day"
    if _ISO_DATE.fullmatch(text):
        return "instant" if _UTC_OFFSET.search(text) else "time"
    if is_ordered:
        return "number" if _NUMBER.fullmatch(text) else "ordered text"
    return "local date" if re.match(ANY_DATE, text) else "text"

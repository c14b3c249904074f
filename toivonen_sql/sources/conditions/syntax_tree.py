"""Parses a user's SQL expression with DuckDB, and traverses its syntax tree."""

import re
from collections.abc import Iterable, Iterator, Mapping
from typing import Any
lazy import json

from toivonen_sql.database.session import Session
from toivonen_sql.errors import OptionError

type Node = dict[str, Any]

_STATEMENT_PREFIX = "SELECT 1 WHERE "
_RECEIVER = re.compile(rb'("(?:[^"]|"")*"|[\w$\x80-\xff]+)\s*\.')
_IDENTIFIER = r'"((?:[^"]|"")+)"|([^\W\d]\w*)'
_ALIASED_EXPRESSION = re.compile(rf"(.*\S)\s+AS\s+(?:{_IDENTIFIER})\s*", re.IGNORECASE | re.DOTALL)


def parse_expression(session: Session, text: str, parameter: str) -> Node:
    """Return the tree of `text`, which is the value of `parameter` and must be computed from one row."""
    statement = _STATEMENT_PREFIX + text
    tree = json.loads(session.fetch_scalar("input/syntax_tree", statement=statement))
    if tree["error"] or len(tree["statements"]) != 1 or not tree["statements"][0]["node"].get("where_clause"):
        problem = tree.get("error_message", "it has several statements").splitlines()[0]
        expected = "condition, such as quantity > 0" if parameter == "where" else "expression"
        raise OptionError(f"`{parameter}` must be one SQL {expected}, got {text!r}: {problem}", parameter)
    root: Node = tree["statements"][0]["node"]["where_clause"]
    if any(node["class"] == "WINDOW" for node in walk_nodes(root, into_subqueries=False)):
        raise OptionError(
            f"`{parameter}` applies to one row and cannot have a window function, got {text!r}. "
            "Pass a `query` that computes it instead.",
            parameter,
            "query",
        )
    for node in list(walk_nodes(root)):
        _expand_method_call(node, statement.encode())
    return root


def split_alias(text: str) -> tuple[str, str]:
    """Return the name and the SQL of `text`. Without AS, both are `text`."""
    if match := _ALIASED_EXPRESSION.fullmatch(text):
        return match[3] or match[2].replace('""', '"'), match[1]
    return text, text


def list_identifiers(text: str) -> list[str]:
    """Return the words of `text` that could name a column. It need not be valid SQL."""
    return [word or quoted.replace('""', '"') for quoted, word in re.findall(_IDENTIFIER, text)]


def find_references(node: Node) -> list[Node]:
    """Return the references to columns, outside subqueries."""
    if node["class"] == "COLUMN_REF":
        return [node]
    if node["class"] == "SUBQUERY":
        return find_references(node["child"]) if node.get("child") else []
    bound_names = _list_lambda_parameters(node)
    references = (reference for operand in iter_operands(node) for reference in find_references(operand))
    return [reference for reference in references if reference["column_names"][0].lower() not in bound_names]


def list_referenced_names(session: Session, text: str, parameter: str) -> list[str]:
    return [node["column_names"][0] for node in find_references(parse_expression(session, text, parameter))]


def expand_aliases(session: Session, text: str, parameter: str, expressions: Mapping[str, str]) -> str:
    """Replace each name of `expressions` in `text` with its SQL, unless that reads a column of the name."""
    if not expressions:
        return text
    names_by_key = {name.casefold(): name for name in expressions}
    replacements = []
    for node in find_references(parse_expression(session, text, parameter)):
        key, other_expressions = ".".join(node["column_names"]).casefold(), dict(expressions)
        sql = other_expressions.pop(names_by_key.get(key, ""), None)
        if sql and key not in map(str.casefold, list_referenced_names(session, sql, parameter)):
            replacements.append((node, f"({expand_aliases(session, sql, parameter, other_expressions)}\n)"))
    return replace_nodes(text, replacements)


def replace_nodes(text: str, replacements: Iterable[tuple[Node, str]]) -> str:
    """Replace each node of `text` with its SQL. The tree repeats the operand of a simple CASE."""
    encoded = (_STATEMENT_PREFIX + text).encode()
    spans = {(node["query_location"], node["query_location_length"]): sql for node, sql in replacements}
    for (start, length), sql in sorted(spans.items(), reverse=True):
        encoded = encoded[:start] + sql.encode() + encoded[start + length :]
    return encoded.decode().removeprefix(_STATEMENT_PREFIX)


def get_node_name(node: Node) -> str:
    if node.get("class") == "COLUMN_REF":
        return str(node["column_names"][-1].lower())
    return str(node.get("function_name", "").lower() or node.get("type", ""))


def walk_nodes(node: Node, *, into_subqueries: bool = True) -> Iterator[Node]:
    yield node
    if into_subqueries or node.get("class") != "SUBQUERY":
        for operand in iter_operands(node):
            yield from walk_nodes(operand, into_subqueries=into_subqueries)


def iter_operands(node: Any) -> Iterator[Node]:
    """Yield the expressions directly below `node`."""
    for value in node.values() if isinstance(node, dict) else node:
        if isinstance(value, dict) and "class" in value:
            if value["class"] != "TYPE":
                yield value
        elif isinstance(value, dict | list):
            yield from iter_operands(value)


def _list_lambda_parameters(node: Node) -> list[str]:
    """Return the names that `node` binds. The JSON operator -> is parsed as a lambda too, but binds none."""
    if node.get("class") != "LAMBDA" or node.get("syntax_type") != "LAMBDA_KEYWORD":
        return []
    return [get_node_name(child) for child in walk_nodes(node["lhs"]) if child["class"] == "COLUMN_REF"]


def _expand_method_call(node: Node, statement: bytes) -> None:
    """Make `store` the first argument in store.lower(). The parser takes it for the function's schema."""
    if node["class"] != "FUNCTION" or not node["schema"] or node["query_location"] >= len(statement):
        return
    if match := _RECEIVER.match(statement, node["query_location"]):
        names = [name for name in (node["catalog"], node["schema"]) if name]
        if match[1].decode().replace('"', "").lower() == names[0].replace('"', "").lower():
            location = {"query_location": match.start(), "query_location_length": len(match[1])}
            node["arguments"].insert(0, {"class": "COLUMN_REF", "column_names": names, **location})

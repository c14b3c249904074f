"""Columns that are computed from a SQL expression, as in by="quarter(sold) AS quarter".

Resolved options have the name of such a column, and `expressions` maps that name to its SQL.
"""

import re
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, replace
from functools import cached_property

lazy import pyarrow as pa

from toivonen_sql.database.session import Session
from toivonen_sql.errors import InputError, OptionError
from toivonen_sql.options import to_tuple
from toivonen_sql.sources.column_types import convert_column
from toivonen_sql.sources.conditions.expressions import (
    TypedExpression,
    evaluate_expression,
    prepare_expression,
)
from toivonen_sql.sources.conditions.syntax_tree import list_identifiers, list_referenced_names, split_alias
from toivonen_sql.sources.input_options import EXPRESSION_OPTIONS, InputOptions
from toivonen_sql.sources.table_reader import TableReader, normalize_column_name
from toivonen_sql.utilities.arrow_arrays import combine_chunks


@dataclass(frozen=True)
class ExpressionColumn:
    session: Session
    reader: TableReader
    options: InputOptions
    name: str

    @cached_property
    def expression(self) -> TypedExpression:
        sql = self.options.expressions[self.name]
        parameter = next(
            name for name in EXPRESSION_OPTIONS if self.name in to_tuple(getattr(self.options, name))
        )
        expression = prepare_expression(self.session, self.reader, self.options, sql, parameter)
        if expression.reads_all_columns or not expression.is_row_wise:
            raise OptionError(
                f"`{parameter}` cannot contain a subquery, * or #, got {sql!r}. "
                "Pass a `query` that computes it instead.",
                parameter,
                "query",
            )
        return expression

    def compute_values(self, batch: pa.RecordBatch | None) -> pa.Array:
        """Return the value for each row of `batch`. Other threads may call this once `expression` is read."""
        values = evaluate_expression(
            self.session, self.reader, self.expression, "input/expression_values", batch
        )
        field = values.field(0).with_name(self.name)
        if re.match("GMT[-+]", time_zone := getattr(field.type, "tz", None) or ""):
            # Arrow writes a fixed offset without DuckDB's prefix.
            field = field.with_type(pa.timestamp(field.type.unit, time_zone.removeprefix("GMT")))
        return convert_column(self.reader.name, field, combine_chunks(values[0]).cast(field.type))


def resolve_expressions(session: Session, reader: TableReader, options: InputOptions) -> InputOptions:
    """Replace each expression in `options` with its name. A misspelt column stays as it is."""
    texts = options.column_or_expression_texts
    unknown_texts = [
        text for text in texts if text not in options.expressions and not reader.has_column(text)
    ]
    if not (unknown_texts or options.expressions):
        return options
    aliases = {name for name, sql in map(split_alias, unknown_texts) if name != sql} | set(
        options.expressions
    )
    aliases_by_key = {normalize_column_name(name): name for name in aliases}

    def is_expression(text: str) -> bool:
        name, sql = split_alias(text)
        keys = map(normalize_column_name, list_identifiers(sql))
        return name != sql or any(key in aliases_by_key or reader.has_column(key) for key in keys)

    names = {
        text: name for text in unknown_texts if (name := aliases_by_key.get(normalize_column_name(text)))
    }
    expression_texts = [text for text in unknown_texts if text not in names and is_expression(text)]
    resolved = define_expressions(options.rename_columns(names), expression_texts)
    texts_by_name = {split_alias(text)[0]: text for text in expression_texts}
    for column in list_expression_columns(session, reader, resolved, resolved.named_columns):
        try:
            column.compute_values(None)  # This reports a mistake even if the source has no rows.
        except OptionError as error:
            if column.name not in texts_by_name:
                raise
            text = texts_by_name[column.name]
            message = f"{reader.name} has no column {text!r}. As an expression, {error}"
            if "," in text and "(" not in text:
                message += " For several columns, pass a list or repeat the option."
            raise InputError(message, *error.parameters) from error
    _check_hidden_columns(
        session, reader, options, {name: resolved.expressions[name] for name in texts_by_name}
    )
    return resolved


def define_expressions(options: InputOptions, texts: Iterable[str]) -> InputOptions:
    """Move `texts`, which are values of `options`, to `expressions`, and leave their names."""
    definitions = {text: split_alias(text) for text in texts}
    sql_by_key: dict[str, str] = {}
    for name, sql in definitions.values():
        if (other_sql := sql_by_key.setdefault(normalize_column_name(name), sql)) != sql:
            raise OptionError(f"{other_sql!r} and {sql!r} have the same alias {name!r}. Rename one.")
    options = options.rename_columns({text: name for text, (name, _) in definitions.items()})
    return replace(options, expressions={**options.expressions, **dict(definitions.values())})


def list_expression_columns(
    session: Session, reader: TableReader, options: InputOptions, names: Iterable[str]
) -> list[ExpressionColumn]:
    """Return those of the columns `names` that the resolved `options` compute."""
    computed_names = filter(options.expressions.__contains__, dict.fromkeys(names))
    return [ExpressionColumn(session, reader, options, name) for name in computed_names]


def list_input_columns(columns: Iterable[ExpressionColumn]) -> list[str]:
    """Return the columns of the source from which `columns` are computed."""
    return list(dict.fromkeys(name for column in columns for name in column.expression.columns))


def _check_hidden_columns(
    session: Session, reader: TableReader, given: InputOptions, expressions: Mapping[str, str]
) -> None:
    """Refuse an alias that is also a column of the source, if an option could mean either of them."""
    for name in filter(reader.has_column, expressions):
        key = normalize_column_name(name)
        used_names = given.named_columns
        # In SQL, the name in lower(store) AS store means the column throughout.
        if key not in map(normalize_column_name, list_referenced_names(session, expressions[name], "by")):
            for sql in filter(None, [given.where, *expressions.values()]):
                used_names += list_referenced_names(session, sql, "where")
        if key in map(normalize_column_name, used_names):
            raise OptionError(
                f"{name!r} is both a column of {reader.name} and the alias of {expressions[name]!r}. "
                "Choose another alias."
            )

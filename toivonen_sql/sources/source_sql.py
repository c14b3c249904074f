"""Describes a source as plain SQL, which reads it with the resolved input options."""

from collections.abc import Callable
from dataclasses import replace
from pathlib import Path
from typing import Any
lazy import glob

from toivonen_sql.database.session import Session
from toivonen_sql.database.templates import quote_identifier, render_sql
from toivonen_sql.errors import OptionError
from toivonen_sql.options import to_tuple
from toivonen_sql.sources import Source
from toivonen_sql.sources.cell_patterns import UNNAMED_COLUMN
from toivonen_sql.sources.conditions.expression_columns import define_expressions
from toivonen_sql.sources.conditions.expressions import prepare_expression
from toivonen_sql.sources.conditions.syntax_tree import expand_aliases, list_referenced_names, split_alias
from toivonen_sql.sources.files.discovery import discover_files
from toivonen_sql.sources.files.input_file import FORMATS_BY_EXTENSION, InputFile
from toivonen_sql.sources.formats.duckdb_relations import strip_terminator
from toivonen_sql.sources.formats.multi_file import open_files
from toivonen_sql.sources.input_options import InputOptions
from toivonen_sql.sources.table_reader import TableReader


def is_table_source(source: Source) -> bool:
    """Return whether `source` is a query or the name of a table, as opposed to files or Python data."""
    name = source.source
    if not isinstance(name, str) or name == "-":
        return source.query is not None
    extensions = {*FORMATS_BY_EXTENSION, ".duckdb"}
    if "/" in name or glob.has_magic(name) or extensions.intersection(Path(name.lower()).suffixes):
        return False
    return source.connection is not None or source.database is not None or not Path(name).exists()


def render_table_baskets(
    session: Session, source: Source, options: InputOptions, saved_options: InputOptions
) -> str:
    """Return the CTEs that read a table or a query, which may be in any database.

    It is not opened, so what `options` leaves to inference is taken from the resolved `saved_options`,
    and an expression that they lack is told from a column by its alias.
    """
    options = define_expressions(
        options,
        [
            text
            for text in options.column_or_expression_texts
            if text in saved_options.expressions.values()
            or (split_alias(text)[0] != text and text not in saved_options.named_columns)
        ],
    )

    def render_expression(text: str, parameter: str) -> str:
        return f"({expand_aliases(session, text, parameter, options.expressions)}\n)"

    if options.items and options.items == saved_options.items:
        options = replace(options, item_separator=options.item_separator or saved_options.item_separator)
    if source.query is None:
        table = ".".join(map(quote_identifier, source.source.split(".")))
    else:
        table = f"({strip_terminator(source.query)}\n)"
    if options.where or options.expressions:
        table = f"(SELECT {render_sql('input/_expression_rows')} FROM {table})"
    _validate_layout(options, is_typed=True)
    return _render_baskets(session, options, render_expression, format="table", table=table)


def discover_readable_files(session: Session, source: Source, options: InputOptions) -> list[InputFile]:
    """Return the files of `source`, or raise an OptionError unless they are Parquet or UTF-8 text."""
    files = discover_files(session, source.paths, options.encoding) if source.paths else []
    if not files or any(file.is_temporary for file in files):
        raise build_unreadable_error("data in memory or from a stream")
    if files[0].format in ("excel", "delta", "json"):
        raise build_unreadable_error(f"{files[0].name}, whose format is {files[0].format},")
    if options.encoding != "utf-8":
        raise build_unreadable_error(f"a file whose `encoding` is {options.encoding!r}")
    return files


def render_file_baskets(session: Session, files: list[InputFile], options: InputOptions) -> str:
    """Return the CTEs that read `files`, for which `options` must have been resolved."""

    def render_expression(text: str, parameter: str) -> str:
        reader = open_files(session, files, options.drop_inferred())
        return prepare_expression(session, reader, options, text, parameter, is_standalone=True).sql

    _validate_layout(options, is_typed=files[0].format == "parquet")
    return _render_baskets(
        session,
        options,
        render_expression,
        format=files[0].format,
        paths=[glob.escape(str(file.path)) for file in files],
        is_partitioned=bool(files[0].partition_values),
    )


def render_saved_baskets(
    session: Session, path: Path, attributes: TableReader, item_ids_column: str, options: InputOptions
) -> str:
    """Return the CTEs that read the saved baskets `path`. `options.where` is a condition on `attributes`."""
    # Each row is a basket, and an expression that was evaluated when the baskets were read is now a column.
    selection = InputOptions(
        items=item_ids_column,
        where=options.where,
        by=options.by,
        ignore_case=options.ignore_case,
        null_values=options.null_values,
        decimal_separator=options.decimal_separator,
        expressions={
            name: sql for name, sql in options.expressions.items() if not attributes.has_column(name)
        },
    )

    def render_expression(text: str, parameter: str) -> str:
        return prepare_expression(session, attributes, selection, text, parameter, is_standalone=True).sql

    return _render_baskets(
        session,
        selection,
        render_expression,
        format="baskets",
        paths=[glob.escape(str(path))],
        is_categorical=options.layout == "categorical",
    )


def build_unreadable_error(description: str) -> OptionError:
    return OptionError(
        f"`verify_sql` cannot read {description} in plain SQL. Call read_baskets(...).save(path) with the "
        "result's input options, or run toivonen read-baskets with --save, and pass that path. "
        "Or use `verify`."
    )


def _validate_layout(options: InputOptions, *, is_typed: bool) -> None:
    if options.bins:
        raise build_unreadable_error("columns with `bins`")
    if options.layout and not (is_typed and options.layout == "categorical"):
        raise build_unreadable_error(f"this source, whose `layout` is {options.layout!r},")


def _render_baskets(
    session: Session, options: InputOptions, render_expression: Callable[[str, str], str], **arguments: Any
) -> str:
    column_sql, key_columns = {}, set(options.key_columns)
    for option in ("basket", "by", "attributes", "item", "items"):
        for name in to_tuple(getattr(options, option)):
            sql = options.expressions.get(name)
            column_sql[name] = render_expression(sql, option) if sql else quote_identifier(name)
            if sql and name in key_columns:
                key_columns.update(list_referenced_names(session, sql, option))
    return render_sql(
        "verification_sql/_source_baskets",
        options=vars(options),
        column_sql=column_sql,
        condition=options.where and render_expression(options.where, "where"),
        key_columns=sorted(key_columns),
        index_name_pattern=UNNAMED_COLUMN.pattern,
        **{"is_categorical": options.layout == "categorical"} | arguments,
    )

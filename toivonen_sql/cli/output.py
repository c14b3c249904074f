"""Sends a table or a whole result to standard output, a file or a database."""

import re
import sys
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import IO, Any

lazy import duckdb
lazy import pyarrow as pa

from toivonen_sql import OptionError, OutputError, Result, export
from toivonen_sql.errors import summarize_error

_WHOLE_RESULT_SUFFIXES = (".html", ".duckdb")
_BINARY_FORMATS = ("parquet", "xlsx")
_RECOMMENDATION_TABLE_SUFFIXES = ("recommendations",)


@dataclass(frozen=True, kw_only=True)
class OutputOptions:
    output: str | None = None
    format: str | None = None
    flatten: bool = False
    escape_formulas: bool = True
    rows: int = export.SHOWN_ROWS
    save: str | None = None
    into: str | None = None
    replace: bool = False
    database: str | None = None
    sql: bool = False
    inputs: export.InputFiles
    # Whether the command has a result to write as HTML or as a saved file.
    allows_whole_result: bool

    def __post_init__(self) -> None:
        paths = [
            export.validate_destination(path, self.inputs, replace=self.replace)
            for path in (self.output, self.save)
            if path
        ]
        paths += [Path(self.database)] if self.database else []
        if len({path.resolve() for path in paths}) < len(paths):
            raise OptionError("--output, --save and --database must name different files.")
        if self.output and not (self.is_whole_result or self.sql):
            export.resolve_format(self.output, self.format)
        if not self.output and sys.stdout is None:
            raise OutputError("Standard output is closed. Write to a file with --output.")
        if not self.output and self.format in _BINARY_FORMATS and sys.stdout.isatty():
            raise OptionError(f"--format {self.format} cannot be shown in a terminal. Add --output.")
        if self.into and not self.database:
            raise OptionError("--into requires --database, the DuckDB file in which to create the tables.")
        if self.into and Path(str(self.database)).exists():
            with self._connect_database() as connection:
                export.resolve_table_names(connection, self.into, self._table_suffixes, replace=self.replace)

    @property
    def is_terminal_table(self) -> bool:
        return not self.output and self.format in (None, "table")

    @property
    def is_whole_result(self) -> bool:
        return self.allows_whole_result and self._suffix in _WHOLE_RESULT_SUFFIXES

    @property
    def needs_rules(self) -> bool:
        return bool(self.into) or self._suffix == ".html"

    def store_result(self, result: Result, rule_options: Mapping[str, Any]) -> None:
        """Write `result` as a whole, to each destination that the options name."""
        if self.save:
            result.save(self.save, replace=self.replace)
        if self.into:
            with self._connect_database() as connection:
                result.to_tables(connection, self.into, replace=self.replace, **rule_options)
        if self.output and self._suffix == ".html":
            result.to_html(self.output, replace=self.replace, **rule_options)
        if self.output and self._suffix == ".duckdb":
            result.save(self.output, replace=self.replace)

    def store_recommendations(self, table: pa.Table, result: Result) -> None:
        """With --into, write `table` into the database, with the labels of `result`."""
        if self.into:
            with self._connect_database() as connection:
                export.write_tables(
                    connection,
                    self.into,
                    self._table_suffixes,
                    lambda: [result.with_labels(table)],
                    replace=self.replace,
                )

    def write_table(
        self, table: pa.Table, result: Result | None = None, rule_options: Mapping[str, Any] = frozendict()
    ) -> None:
        """Print or write `table`, with the labels of `result`."""
        if self.is_whole_result:
            return
        if self.is_terminal_table:
            sql = " ".join(rule_options.get(name) or "" for name in ("sort_by", "having"))
            export.show_table(
                table, {} if result is None else result.labels, self.rows, re.findall(r"\w+", sql)
            )
        elif result is None:
            export.write_table(
                table,
                self._destination,
                self.inputs,
                file_format=self.format,
                flatten=self.flatten,
                escape_formulas=self.escape_formulas,
                replace=self.replace,
            )
        else:
            result.write(
                table,
                self._destination,
                self.format,
                flatten=self.flatten,
                escape_formulas=self.escape_formulas,
                replace=self.replace,
            )

    def write_text(self, text: str) -> None:
        export.write_text(text, self._destination, self.inputs, replace=self.replace)

    @property
    def _destination(self) -> str | IO[bytes]:
        return self.output or sys.stdout.buffer

    @property
    def _table_suffixes(self) -> tuple[str, ...]:
        return export.RESULT_TABLE_SUFFIXES if self.allows_whole_result else _RECOMMENDATION_TABLE_SUFFIXES

    @property
    def _suffix(self) -> str:
        return "" if self.format or not self.output else Path(self.output).suffix.lower()

    @contextmanager
    def _connect_database(self) -> Iterator[duckdb.DuckDBPyConnection]:
        try:
            connection = duckdb.connect(str(self.database))
        except duckdb.Error as error:
            raise OutputError(
                f"{self.database} cannot be opened for writing: {summarize_error(error)}"
            ) from error
        with connection:
            yield connection

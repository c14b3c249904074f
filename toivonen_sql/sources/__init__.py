"""Turns any input into a table reader. No package above this one knows about file formats."""

import os
from contextlib import AbstractContextManager, nullcontext
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any

lazy import duckdb

from toivonen_sql.database.session import Session
from toivonen_sql.database.user_connection import report_aborted_transaction
from toivonen_sql.errors import OptionError
from toivonen_sql.sources.column_types import convert_columns
from toivonen_sql.sources.files.discovery import discover_files
from toivonen_sql.sources.formats.duckdb_relations import (
    Connection,
    connect_source_database,
    open_named_table,
    open_query,
    open_relation,
)
from toivonen_sql.sources.formats.in_memory import open_object
from toivonen_sql.sources.formats.multi_file import open_files
from toivonen_sql.sources.input_options import InputOptions
from toivonen_sql.sources.table_reader import TableReader


@dataclass(frozen=True, kw_only=True)
class Source:
    """The arguments that say where the rows are."""

    source: Any = field(default=None, doc="A path, a glob, a table name, a frame or an iterable of baskets.")
    query: str | None = field(default=None, doc="A SELECT statement to read instead of a source.")
    connection: Connection | None = field(default=None, doc="The DuckDB connection of a table or a query.")
    database: str | os.PathLike[str] | None = field(default=None, doc="A DuckDB file to open read-only.")
    engine: Any = field(default=None, doc="A Spark session, or a master URL such as local[4].")

    def __post_init__(self) -> None:
        if (self.source is None) == (self.query is None):
            problem = "neither" if self.query is None else "both"
            raise OptionError(
                f"Pass either a source (a file, a table, a frame or a list) or `query`, got {problem}.",
                "query",
            )
        if self.connection is not None and self.database is not None:
            raise OptionError("`connection` and `database` cannot be combined.", "connection", "database")
        if not isinstance(self.query, str | None):
            raise OptionError(f"`query` must be a SELECT statement, got {self.query!r:.80}.", "query")
        if not isinstance(self.database, str | os.PathLike | None):
            raise OptionError(f"`database` must be a path, got {self.database!r:.80}.", "database")
        if self.connection is not None and not isinstance(self.connection, duckdb.DuckDBPyConnection):
            raise OptionError(
                f"`connection` must come from duckdb.connect(), got {self.connection!r:.80}. "
                "For the path of a DuckDB file, use `database`.",
                "connection",
                "database",
            )

    @property
    def paths(self) -> list[Any]:
        """The paths and open files of the source. It is empty for any other kind of source."""
        parts = self.source if isinstance(self.source, list | tuple) else [self.source]
        is_files = all(isinstance(part, str | os.PathLike) or hasattr(part, "readline") for part in parts)
        return list(parts) if is_files else []

    @property
    def is_on_spark(self) -> bool:
        return self.engine is not None or type(self.source).__module__.startswith("pyspark.")

    def report_aborted_transaction(self) -> AbstractContextManager[None]:
        return nullcontext() if self.connection is None else report_aborted_transaction(self.connection)

    def open_reader(self, session: Session, input_options: InputOptions) -> TableReader:
        database = None if self.database is None else Path(os.path.expanduser(self.database))  # noqa: PTH111
        if reader := self._open_sql_source(session, database):
            reader = convert_columns(reader)
        elif paths := self.paths:
            reader = open_files(
                session, discover_files(session, paths, input_options.encoding), input_options
            )
        else:
            reader = convert_columns(open_object(self.source, input_options))
        stream_names = [getattr(path, "name", None) for path in self.paths if hasattr(path, "readline")]
        other_paths = [Path(name) for name in (database, *stream_names) if isinstance(name, str | Path)]
        input_files = (*reader.input_files, *(path.absolute() for path in other_paths if path.is_file()))
        return replace(reader, input_files=input_files)

    def _open_sql_source(self, session: Session, database: Path | None) -> TableReader | None:
        if self.query is not None:
            connection = self.connection or connect_source_database(session, database)
            return open_query(session, connection, self.query, is_private=self.connection is None)
        if isinstance(self.source, duckdb.DuckDBPyRelation):
            return open_relation(session, "The relation", self.source)
        if isinstance(self.source, str) and (self.connection or database):
            connection = self.connection or connect_source_database(session, database)
            return open_named_table(session, connection, self.source)
        return None

"""The private DuckDB database in which the files in sql/ run, and its temporary directory.

A caller's connection is only read from. Tables here can therefore have fixed, readable names.
"""

import importlib
import itertools
import threading
from collections.abc import Callable, Iterator, Mapping
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path
from typing import Any
lazy import reprlib
lazy import tempfile
lazy from concurrent.futures import ThreadPoolExecutor

lazy import duckdb
lazy import pyarrow as pa

from toivonen_sql.database.failures import translate_errors
from toivonen_sql.database.templates import render_sql, select_parameters
from toivonen_sql.errors import OptionError
from toivonen_sql.options import ResourceOptions
from toivonen_sql.utilities.arrow_arrays import to_table
from toivonen_sql.utilities.batches import coalesce_batches
from toivonen_sql.utilities.progress import track_progress

# DuckDB assigns each Arrow batch to one thread.
_ROWS_PER_SCAN_TASK, _MAX_SCAN_TASKS = 1 << 14, 32
# A row may be a long basket, so a streamed batch is built from DuckDB's vectors by size.
_VECTOR_ROWS, _STREAMED_BATCH_BYTES = 2048, 4 << 20
# Default memory limits. The baskets table fills whatever it is allowed, so its session is allowed less.
_BASKET_SESSION_BYTES_PER_THREAD = 64 << 20
_RESULT_SESSION_BYTES_PER_THREAD = 768 << 20


# Makes DuckDB join in the written order, and build its hash tables on the right side of each JOIN.
WRITTEN_JOIN_ORDER = frozendict(
    disabled_optimizers="join_order,build_side_probe_side,join_filter_pushdown,compressed_materialization"
)


class Session:
    """Runs SQL templates.

    A keyword argument that is an Arrow table or batch is a table of that name, for that statement alone.
    Any other is a Jinja variable, and is bound wherever the SQL has $name.
    """

    def __init__(
        self,
        connection: duckdb.DuckDBPyConnection,
        directory: Path,
        resources: ResourceOptions,
        exit_stack: ExitStack,
        default_bytes_per_thread: int,
    ) -> None:
        self.connection = connection
        self.resources = resources
        self.exit_stack = exit_stack
        self._directory = directory
        self._search_path = "private.main"
        self._disk_path: Path | None = None
        self._file_indexes = itertools.count()
        self._trace_lock = threading.Lock()
        self.thread_count: int
        self.memory_limit: int
        self.max_memory_limit: int
        [(self.thread_count, self.max_memory_limit)] = self.fetch_rows("resource_limits")
        self.memory_limit = self.max_memory_limit if resources.memory_limit else 0
        self.reserve_memory(max(2, self.thread_count) * default_bytes_per_thread)

    def execute_template(self, template: str, /, **arguments: object) -> None:
        self.fetch_rows(template, **arguments)

    def fetch_rows(self, template: str, /, **arguments: object) -> list[Any]:
        return self.execute_sql(_render_statement(template, arguments), arguments)

    def fetch_scalar(self, template: str, /, **arguments: object) -> Any:
        return self.fetch_rows(template, **arguments)[0][0]

    def fetch_table(self, template: str, /, **arguments: object) -> pa.Table:
        """Run a query on a cursor of its own. Other threads may call this method."""
        with self._connect_cursor() as cursor, _register_arguments(cursor, arguments):
            return self._fetch_arrow(cursor, _render_statement(template, arguments), arguments)

    def create_table(self, table: str, template: str, /, **arguments: object) -> int:
        """Create or replace `table` with the rows of a query, and return their number."""
        sql = f"CREATE OR REPLACE TABLE {table} AS\n{_render_statement(template, arguments)}"
        return int(self.execute_sql(sql, arguments)[0][0])

    def insert_rows(self, table: str, template: str, /, **arguments: object) -> int:
        sql = f"INSERT INTO {table} BY NAME\n{_render_statement(template, arguments)}"
        return int(self.execute_sql(sql, arguments)[0][0])

    def create_view(self, view: str, template: str, /, **arguments: object) -> None:
        self.execute_sql(f"CREATE OR REPLACE VIEW {view} AS\n{_render_statement(template, arguments)}")

    def import_table(self, table: str, rows: pa.Table, *, append: bool = False) -> None:
        """Copy Arrow `rows` into a stored table, which can be updated and has statistics.

        Other threads may call this method.
        """
        statement = f"INSERT INTO {table}" if append else f"CREATE OR REPLACE TABLE {table} AS"
        sql = self.trace_sql(f"{statement} FROM imported_rows")
        with self._connect_cursor() as cursor, _register_arguments(cursor, {"imported_rows": rows}):
            self._retry_with_more_memory(lambda: cursor.execute(sql).fetchall())

    def export_table(self, table: str) -> pa.Table:
        return self.connection.table(table).to_arrow_table()

    def stream_table(self, table: str) -> Iterator[pa.RecordBatch]:
        """Yield the rows of a stored table in order. Other statements may run between the batches."""
        with self._connect_cursor() as cursor, cursor.table(table).to_arrow_reader(_VECTOR_ROWS) as reader:
            yield from coalesce_batches(reader, _STREAMED_BATCH_BYTES)

    def append_table(self, table: str, source_table: str) -> None:
        self.execute_sql(f"INSERT INTO {table} BY NAME FROM {source_table}")

    def count_rows(self, table: str) -> int:
        return int(self.execute_sql(f"SELECT count(*) FROM {table}")[0][0])

    def drop_tables(self, *tables: str) -> None:
        self.execute_sql("; ".join(f"DROP TABLE IF EXISTS {table}" for table in tables))

    def execute_sql(self, sql: str, arguments: Mapping[str, object] = frozendict()) -> list[Any]:
        parameters = select_parameters(sql, arguments)
        self.trace_sql(sql, parameters)
        with _register_arguments(self.connection, arguments):
            return self._retry_with_more_memory(lambda: self.connection.execute(sql, parameters).fetchall())

    def trace_sql(self, sql: str, parameters: Mapping[str, object] = frozendict()) -> str:
        """Pass `sql` and its `parameters` to the `trace` option, and return `sql`."""
        if self.resources.trace:
            comments = "".join(f"\n-- ${name} = {reprlib.repr(value)}" for name, value in parameters.items())
            with self._trace_lock:
                self.resources.trace(sql + comments)
        return sql

    def open_cursor(self) -> duckdb.DuckDBPyConnection:
        """Return a second connection to this database, which is closed with the session."""
        return self.exit_stack.enter_context(self._connect_cursor())

    def create_temporary_path(self, suffix: str) -> Path:
        return self._directory / f"{next(self._file_indexes)}{suffix}"

    def move_table_to_disk(self, table: str) -> None:
        """Move `table` to a temporary database file, unless it is there. It keeps its unqualified name.

        A table that exceeds the memory limit is read from a file four times as fast as from spilled blocks.
        """
        if self._disk_path is None:
            self._search_path = "private.main,on_disk.main"
            self._disk_path = self.create_temporary_path(".duckdb")
            self.execute_template(
                "attach_disk_database", path=str(self._disk_path), search_path=self._search_path
            )
        self.execute_sql(f"CREATE TABLE IF NOT EXISTS on_disk.{table} AS FROM {table}")
        self.drop_tables(f"private.{table}")

    def detach_table(self, table: str) -> Path:
        """Return a closed database file that has `table`. The session can no longer read that file."""
        self.move_table_to_disk(table)
        self._search_path = "private.main"
        self.execute_sql(f"SET search_path = '{self._search_path}'; CHECKPOINT on_disk; DETACH on_disk")
        assert self._disk_path
        return self._disk_path

    def reserve_memory(self, byte_count: int) -> bool:
        """Raise the default memory limit to `byte_count`, and return whether it changed.

        The limit never exceeds the `memory_limit` option or, without it, DuckDB's own default.
        """
        memory_limit = min(byte_count, self.max_memory_limit)
        if memory_limit <= self.memory_limit:
            return False
        self.set_memory_limit(memory_limit)
        return True

    def set_memory_limit(self, byte_count: int) -> None:
        self.memory_limit = byte_count
        with self.connection.cursor() as cursor:
            cursor.execute(self.trace_sql(f"SET memory_limit = '{byte_count}B'"))

    @contextmanager
    def override_settings(self, **settings: int | str) -> Iterator[None]:
        """Apply DuckDB `settings` to every cursor of this database, for the duration of the context."""
        self.execute_sql("; ".join(f"SET GLOBAL {name} = {value!r}" for name, value in settings.items()))
        try:
            yield
        finally:
            self.execute_sql("; ".join(f"RESET GLOBAL {name}" for name in settings))

    def _connect_cursor(self) -> duckdb.DuckDBPyConnection:
        return self.connection.cursor().execute(f"SET search_path = '{self._search_path}'")

    def _fetch_arrow(
        self, connection: duckdb.DuckDBPyConnection, sql: str, arguments: Mapping[str, object]
    ) -> pa.Table:
        parameters = select_parameters(sql, arguments)
        self.trace_sql(sql, parameters)
        return self._retry_with_more_memory(lambda: connection.sql(sql, params=parameters).to_arrow_table())

    def _retry_with_more_memory[T](self, run_statement: Callable[[], T]) -> T:
        """The default limit makes DuckDB spill. It must not fail a statement that cannot spill."""
        while True:
            try:
                return run_statement()
            except duckdb.OutOfMemoryException:
                if not self.reserve_memory(2 * self.memory_limit):
                    raise


@contextmanager
def open_session(
    resources: ResourceOptions | None = None, *, holds_baskets: bool = False
) -> Iterator[Session]:
    """Open a session that leaves no file behind after success, an error or Ctrl-C."""
    resources = resources or ResourceOptions()
    bytes_per_thread = _BASKET_SESSION_BYTES_PER_THREAD if holds_baskets else _RESULT_SESSION_BYTES_PER_THREAD
    with translate_errors(), track_progress(show_bar=resources.progress), ExitStack() as exit_stack:
        directory = Path(exit_stack.enter_context(tempfile.TemporaryDirectory(prefix="toivonen-")))
        with ThreadPoolExecutor(1) as executor:
            # DuckDB starts without the interpreter lock, and nearly every call needs this slow import.
            executor.submit(importlib.import_module, "pyarrow.compute")
            connection = connect_database(
                exit_stack, directory / "spill", resources.memory_limit, resources.threads
            )
            connection.execute(render_sql("initialize_session"))
        exit_stack.callback(connection.interrupt)
        yield Session(connection, directory, resources, exit_stack, bytes_per_thread)


def connect_database(
    exit_stack: ExitStack, spill_directory: Path, memory_limit: str | None, thread_count: int | None
) -> duckdb.DuckDBPyConnection:
    """Return a connection to a new in-memory database, which `exit_stack` closes."""
    settings: dict[str, Any] = {
        "temp_directory": str(spill_directory),
        "autoinstall_known_extensions": False,
        "enable_external_file_cache": False,
        "python_enable_replacements": False,
        "memory_limit": memory_limit,
        "threads": thread_count,
    }
    try:
        database = duckdb.connect(
            config={name: value for name, value in settings.items() if value is not None}
        )
    except (duckdb.ParserException, duckdb.InvalidInputException) as error:
        raise OptionError(
            f"`memory_limit` must be a size such as '2GB', got {memory_limit!r}.", "memory_limit"
        ) from error
    # A cursor has no progress bar. Turning off that of a connection fails in Jupyter without ipywidgets.
    return exit_stack.enter_context(exit_stack.enter_context(database).cursor())


def _is_table(argument: object) -> bool:
    return isinstance(argument, pa.Table | pa.RecordBatch)


def _render_statement(template: str, arguments: Mapping[str, object]) -> str:
    return render_sql(template, **{name: value for name, value in arguments.items() if not _is_table(value)})


@contextmanager
def _register_arguments(
    connection: duckdb.DuckDBPyConnection, arguments: Mapping[str, Any]
) -> Iterator[None]:
    """Make the Arrow tables among `arguments` readable in SQL, without a copy."""
    tables = {name: to_table(rows) for name, rows in arguments.items() if _is_table(rows)}
    for name, table in tables.items():
        batches = table.to_batches(max_chunksize=max(_ROWS_PER_SCAN_TASK, len(table) // _MAX_SCAN_TASKS))
        connection.register(name, pa.Table.from_batches(batches, table.schema))
    try:
        yield
    finally:
        # After a failure, this one must not replace its error.
        with suppress(duckdb.Error):
            for name in tables:
                connection.unregister(name)

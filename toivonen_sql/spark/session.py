"""Finds or starts the Spark session of a call. A session that was not started here is left as it is."""

import os
import shutil
import signal
import sys
import threading
from collections.abc import Iterator
from contextlib import AbstractContextManager, ExitStack, contextmanager, nullcontext
from typing import Any

lazy import pyspark
lazy from pyspark.sql import SparkSession, is_remote

from toivonen_sql.errors import OptionError, ResourceError, import_optional_module, summarize_error

# A process has one SparkContext, so threads that each start and stop one must take turns.
_CONTEXT_LOCK = threading.RLock()
_LOOPBACK_SETTINGS = frozendict(
    {"spark.ui.enabled": "false", "spark.driver.bindAddress": "127.0.0.1", "spark.driver.host": "127.0.0.1"}
)
# Every SparkContext exports these.
_CONTEXT_VARIABLES = ("SPARK_AUTH_SOCKET_TIMEOUT", "SPARK_BUFFER_SIZE")


def open_spark_session(engine: Any) -> AbstractContextManager[Any]:
    """Open `engine`: a session, a Spark Connect URL or a master."""
    import_optional_module("pyspark.sql", extra="spark")
    if isinstance(engine, str):
        return _connect_to_server(engine) if engine.startswith("sc://") else _open_master_session(engine)
    if not hasattr(engine, "createDataFrame"):
        raise OptionError(
            "`engine` must be a SparkSession, a master such as 'local[8]' or a Spark Connect URL such as "
            f"'sc://host:15002', got {engine!r:.60}.",
            "engine",
        )
    return nullcontext(engine)


@contextmanager
def _connect_to_server(url: str) -> Iterator[Any]:
    """The builder and stop() are bypassed, since both change the process's default session."""
    connect = import_optional_module("pyspark.sql.connect.session", extra="spark")
    with ExitStack() as exit_stack:
        # What follows the semicolon may be a token.
        with _report_start_failure(url.partition(";")[0], "Check the URL, and that the server is running."):
            spark = connect.SparkSession(url)
            exit_stack.callback(spark.client.close)
            # By default, the client retries an unreachable server for ten minutes.
            retry_policies = spark.client.get_retry_policies()
            spark.client.set_retry_policies([])
            spark.conf.get("spark.sql.session.timeZone")
            spark.client.set_retry_policies(retry_policies)
        exit_stack.callback(spark.client.release_session)
        yield spark


@contextmanager
def _open_master_session(master: str) -> Iterator[Any]:
    with _CONTEXT_LOCK:
        if not (is_remote() or pyspark.SparkContext._active_spark_context):
            with _start_session(master) as spark:
                yield spark
            return
    # Without options, the builder returns the running session unchanged, in any thread.
    yield SparkSession.active() if is_remote() else SparkSession.builder.getOrCreate()


@contextmanager
def _start_session(master: str) -> Iterator[Any]:
    java_home = os.environ.get("JAVA_HOME")
    if not shutil.which("java", path=f"{java_home}/bin" if java_home else None):
        raise ResourceError(
            f"`engine` {master!r} requires Java, which was not found. "
            "Install Java 17 or later, or set JAVA_HOME to it.",
            "engine",
        )
    is_local = master.startswith("local")
    settings: dict[str, Any] = dict(_LOOPBACK_SETTINGS if is_local else {})
    settings["spark.ui.showConsoleProgress"] = "false"
    # The JVM is the caller's if an earlier session or spark-submit has started it.
    owns_jvm = pyspark.SparkContext._gateway is None and "PYSPARK_GATEWAY_PORT" not in os.environ
    with ExitStack() as exit_stack:
        exit_stack.enter_context(_restore_process_settings())
        if owns_jvm:
            settings["spark.log.level"] = "OFF"
            exit_stack.callback(_stop_jvm)
        with _report_start_failure(master, "Check the master and the Java version."):
            spark = SparkSession.builder.master(master).appName("toivonen").config(map=settings).getOrCreate()
        exit_stack.callback(spark.stop)
        if is_local and "PYSPARK_PYTHON" not in os.environ:
            spark.sparkContext.pythonExec = sys.executable
        yield spark


@contextmanager
def _restore_process_settings() -> Iterator[None]:
    """A SparkContext replaces the SIGINT handler and sets variables, and stop() undoes neither."""
    handler = signal.getsignal(signal.SIGINT)
    unset_variables = [name for name in _CONTEXT_VARIABLES if name not in os.environ]
    try:
        yield
    finally:
        if handler is not None and threading.current_thread() is threading.main_thread():
            signal.signal(signal.SIGINT, handler)
        for name in unset_variables:
            os.environ.pop(name, None)


def _stop_jvm() -> None:
    """The JVM keeps its launch settings, which would override those of the caller's later sessions."""
    context_class: Any = pyspark.SparkContext
    if gateway := context_class._gateway:
        context_class._gateway = context_class._jvm = None
        gateway.close()
        # The JVM exits when its standard input closes.
        gateway.proc.communicate()


@contextmanager
def _report_start_failure(engine: str, advice: str) -> Iterator[None]:
    try:
        yield
    except Exception as error:
        raise ResourceError(
            f"No Spark session could be opened for `engine` {engine!r}. {advice} {summarize_error(error)}",
            "engine",
        ) from error

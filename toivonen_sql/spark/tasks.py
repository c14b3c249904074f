"""Runs a function in Spark tasks, each with a DuckDB session, and raises their errors on the driver."""

import re
from collections import deque
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import replace
from functools import partial
from typing import Any
lazy import json

lazy import pyarrow as pa
lazy from pyspark import TaskContext

from toivonen_sql.database.session import Session, open_session
from toivonen_sql.errors import InputError, Remedy, ResourceError, ToivonenError, summarize_error
from toivonen_sql.options import ResourceOptions
from toivonen_sql.sources.table_reader import Batches

type DataFrame = Any
type Task = Callable[[Session, Batches], Batches]

# The driver receives only the text of a task's traceback.
_SERIALIZED_ERROR = re.compile(r"TaskError: (\[.*\])$", re.MULTILINE)
_ERROR_CLASSES = frozendict(
    (error_class.__name__, error_class) for error_class in ToivonenError.__subclasses__()
)
_MISSING_MODULE = re.compile(r"No module named '(\w+)|(PyArrow|Pandas) >= \S+ must be installed")
_ENVIRONMENT_ADVICE = (
    "Install toivonen-sql with its spark extra on every worker, and set PYSPARK_PYTHON to that interpreter."
)


class TaskError(Exception):
    """A ToivonenError as one line of JSON: its class name, its problem, its parameters and its remedies."""


def map_partitions(session: Session, frame: DataFrame, task: Task, schema: str) -> DataFrame:
    """Return the DataFrame, of the DDL `schema`, that `task` yields for each partition of `frame`."""
    resources = replace(session.resources, progress=False, trace=None)
    return frame.mapInArrow(partial(_run_task, task, resources), schema)


def collect_table(frame: DataFrame) -> pa.Table:
    with translate_spark_errors():
        return frame.toArrow()


def get_partition_index() -> int:
    return int(_get_task_context().partitionId())


@contextmanager
def translate_spark_errors() -> Iterator[None]:
    try:
        yield
    except Exception as error:
        if not type(error).__module__.startswith(("pyspark", "py4j")):
            raise
        raise _translate_error(error) from error


def _translate_error(error: Exception) -> ToivonenError:
    text = str(error)
    if match := _SERIALIZED_ERROR.search(text):
        class_name, problem, parameters, remedies = json.loads(match[1])
        error_class = _ERROR_CLASSES.get(class_name, ToivonenError)
        return error_class(problem, *parameters, remedies=(Remedy(*remedy) for remedy in remedies))
    if match := _MISSING_MODULE.search(text):
        return ResourceError(f"Spark's executors cannot import {match[1] or match[2]}. {_ENVIRONMENT_ADVICE}")
    if "PYTHON_VERSION_MISMATCH" in text:
        return ResourceError(f"Spark's executors run another Python than the driver. {_ENVIRONMENT_ADVICE}")
    if type(error).__name__ == "AnalysisException":
        return InputError(f"Spark cannot read `source`: {summarize_error(error)}", "source")
    return ResourceError(f"A Spark job failed: {summarize_error(error)}")


def _run_task(task: Task, resources: ResourceOptions, batches: Batches) -> Batches:
    resources = replace(resources, threads=max(1, int(_get_task_context().cpus())))
    try:
        with open_session(resources, holds_baskets=True) as session:
            yield from task(session, batches)
        # Spark reuses a Python worker only if it has read all its input.
        deque(batches, maxlen=0)
    except ToivonenError as error:
        fields = [type(error).__name__, error.problem, error.parameters, error.remedies]
        raise TaskError(json.dumps(fields)) from None


def _get_task_context() -> Any:
    return TaskContext.get()

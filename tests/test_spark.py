"""A classic Spark session with two real executors, and sessions that a call starts for itself."""

import os
import signal
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor

import pytest
from spark_cases import (
    ENVIRONMENT,
    LONG_LAYOUT,
    MARKS,
    SALES,
    SETTINGS,
    SessionCases,
    assert_same_as_local,
    build_random_frame,
)

from toivonen_sql import InputError, OptionError, mine

pytestmark = MARKS

# Prints the process-wide state that a call with its own session has changed.
STATE_PROGRAM = """
import os, signal, pyspark, toivonen_sql

def get_state():
    return dict(os.environ), signal.getsignal(signal.SIGINT), pyspark.SparkContext._gateway

state = get_state()
print(len(toivonen_sql.mine([[1, 2], [1]], min_count=1, engine="local[1]")), get_state() == state)
builder = pyspark.sql.SparkSession.builder.master("local[1]").config("spark.ui.enabled", "false")
with builder.getOrCreate() as spark:
    print(spark.sparkContext.appName, spark.conf.get("spark.log.level", "unset"))
"""


@pytest.fixture(scope="module")
def spark():
    from pyspark.sql import SparkSession

    with pytest.MonkeyPatch.context() as patch:
        for name, value in ENVIRONMENT.items():
            patch.setenv(name, value)
        handler = signal.getsignal(signal.SIGINT)
        with (
            SparkSession.builder.master("local-cluster[2,1,1024]")
            .config(map=SETTINGS)
            .getOrCreate() as session
        ):
            yield session
        signal.signal(signal.SIGINT, handler)


class ExecutorKiller:
    """A `trace` function that kills one of the session's executors once the source has been read."""

    def __init__(self, spark):
        daemon_id = spark.range(1, numPartitions=1).rdd.map(lambda _: os.getppid()).first()
        self.executor_id = int(subprocess.check_output(["ps", "-o", "ppid=", "-p", str(daemon_id)]))
        self.has_killed = False

    def __call__(self, sql):
        if "sampled_baskets" in sql and not self.has_killed:
            os.kill(self.executor_id, signal.SIGKILL)
            self.has_killed = True


class TestClassicSession(SessionCases):
    def test_master_borrows_running_session_from_another_thread(self, spark):
        settings = spark.conf.getAll
        with ThreadPoolExecutor() as pool:
            assert len(pool.submit(mine, [[1, 2]], min_count=1, engine="local[2]").result()) == 3
        assert spark.conf.getAll == settings
        assert spark.range(1).count() == 1
        assert spark.sparkContext._jsc.getPersistentRDDs().isEmpty()

    def test_retried_task_is_counted_once(self, sales):
        def fail_first_attempt(batches):
            from pyspark import TaskContext

            yield from batches
            if TaskContext.get().attemptNumber() == 0:
                raise RuntimeError("The first attempt fails after it has sent its rows.")

        assert_same_as_local(
            sales.mapInArrow(fail_first_attempt, sales.schema), SALES, **LONG_LAYOUT, min_count=100
        )

    def test_lost_executor_does_not_change_result(self, spark, sales):
        killer = ExecutorKiller(spark)
        result = mine(sales, **LONG_LAYOUT, min_count=60, sample_fraction=0.5, trace=killer)
        assert killer.has_killed
        assert result.itemsets == mine(SALES, **LONG_LAYOUT, min_count=60).itemsets

    def test_nondeterministic_dataframe_is_refused_after_lost_executor(self, spark):
        # With a shuffle, every partition depends on both executors.
        frame = build_random_frame(spark).selectExpr("monotonically_increasing_id() AS id", "items")
        with pytest.raises(InputError, match="checkpoint"):
            mine(frame, basket="id", min_support=0.1, sample_fraction=0.5, trace=ExecutorKiller(spark))


def test_own_session_leaves_process_state_unchanged():
    environment = {name: value for name, value in os.environ.items() if "SPARK_" not in name}
    environment |= {name: ENVIRONMENT[name] for name in ("SPARK_LOCAL_IP", "JAVA_TOOL_OPTIONS")}
    process = subprocess.run(
        [sys.executable, "-c", STATE_PROGRAM], env=environment, capture_output=True, text=True
    )
    assert process.stdout.split() == ["3", "True", "pyspark-shell", "unset"], process.stderr


def test_command_reports_missing_java(write_file):
    command = [sys.executable, "-m", "toivonen_sql", "mine", write_file("a.dat", "1 2\n"), "--min-count", "1"]
    environment = os.environ | {"JAVA_HOME": "/absent"}
    process = subprocess.run([*command, "--spark", "local"], env=environment, capture_output=True, text=True)
    assert process.returncode != 0
    assert "Install Java 17" in process.stderr


def test_invalid_engine_is_refused():
    with pytest.raises(OptionError, match=r"`engine` must be a SparkSession.* got 8"):
        mine([[1]], min_count=1, engine=8)

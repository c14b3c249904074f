"""Spark Connect, against a real server on loopback. Tests that need no particular session run here too."""

import os
import pickle
import socket
import subprocess
import time
from contextlib import contextmanager

import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from oracle import get_itemset_counts
from spark_cases import (
    BASKETS,
    ENVIRONMENT,
    ITEM_TYPES,
    LONG_LAYOUT,
    MARKS,
    NESTED_TYPES,
    PRODUCTS,
    SALES,
    SETTINGS,
    TEXT_TYPES,
    SessionCases,
    assert_same_as_local,
    collect_in_session_zone,
)

import toivonen_sql
from toivonen_sql import InputError, OptionError, ResourceError, mine
from toivonen_sql.spark import input_splits, statistics, store

pytestmark = MARKS
SPARK_SUBMIT = f"{ENVIRONMENT['SPARK_HOME']}/bin/spark-submit"
SERVER_CLASS = "org.apache.spark.sql.connect.service.SparkConnectServer"
START_TIMEOUT_SECONDS = 180


@contextmanager
def reserve_port():
    with socket.socket() as reserved:
        reserved.bind(("127.0.0.1", 0))
        yield reserved.getsockname()[1]


def wait_for_server(server, port):
    deadline = time.monotonic() + START_TIMEOUT_SECONDS
    while server.poll() is None and time.monotonic() < deadline:
        with socket.socket() as probe:
            if probe.connect_ex(("127.0.0.1", port)) == 0:
                return
        time.sleep(0.2)
    pytest.fail(f"The Spark Connect server did not start (exit status {server.poll()}).")


@pytest.fixture(scope="module")
def server_url(tmp_path_factory):
    pytest.importorskip("grpc")
    with reserve_port() as port:
        binding = {"spark.connect.grpc.binding.address": "127.0.0.1", "spark.connect.grpc.binding.port": port}
    options = [*("--conf", f"{name}={value}") for name, value in (SETTINGS | binding).items()]
    command = [SPARK_SUBMIT, "--class", SERVER_CLASS, "--master", "local[2]", *options, "spark-internal"]
    directory = tmp_path_factory.mktemp("server")
    with subprocess.Popen(command, env=os.environ | ENVIRONMENT, cwd=directory) as server:
        try:
            wait_for_server(server, port)
            yield f"sc://127.0.0.1:{port}"
        finally:
            server.terminate()


@pytest.fixture(scope="module")
def spark(server_url):
    from pyspark.sql import SparkSession

    with pytest.MonkeyPatch.context() as patch:
        # The builder sets this variable, which would keep another test file from starting a classic session.
        patch.setenv("SPARK_CONNECT_MODE_ENABLED", "1")
        with SparkSession.builder.remote(server_url).create() as session:
            yield session


class TestConnectSession(SessionCases):
    def test_segments_top_k_levels_and_include_combine(self, sales, monkeypatch):
        monkeypatch.setattr(statistics, "_MAX_COLLECTED_PARTITIONS", 1)
        monkeypatch.setattr(store, "_MAX_RAW_VALUE_BYTES", 400)
        options = {"by": "store", "top_k": 60, "min_length": 2, "include": ["p3", "p4"], "value": "price"}
        options |= {"hierarchy": PRODUCTS, "levels": ["kind"], "sample_fraction": 0.7}
        result, expected = assert_same_as_local(sales, SALES, **LONG_LAYOUT, **options)
        assert result.rules() == expected.rules()

    def test_only_closed_itemsets(self, sales):
        assert_same_as_local(sales, SALES, **LONG_LAYOUT, min_count=90, only="closed", sample_fraction=0.5)

    def test_verify_and_score(self, sales):
        result = mine(SALES, **LONG_LAYOUT, min_support=0.02)
        assert result.verify(sales).exact
        scored = result.score(sales.where("store = 1"))
        assert scored.itemsets == result.score(SALES, where="store = 1").itemsets != result.itemsets

    @pytest.mark.parametrize(
        ("name", "options"),
        [
            ("compare_groups", {"by": "store", "groups": (0, 1), "min_support": 0.05}),
            ("find_substitutes", {"max_lift": 0.8}),
        ],
    )
    def test_analysis_equals_local_analysis(self, sales, name, options):
        analyze = getattr(toivonen_sql, name)
        expected = analyze(SALES, **LONG_LAYOUT, **options)
        assert len(expected) > 0
        assert analyze(sales, **LONG_LAYOUT, **options) == expected

    def test_row_groups_and_candidates_are_split(self, spark, tmp_path, monkeypatch):
        monkeypatch.setattr(input_splits, "_MIN_SPLIT_BYTES", 1)
        monkeypatch.setattr(input_splits, "_ROWS_PER_PARQUET_PART", 500)
        monkeypatch.setattr(store, "_MAX_CANDIDATE_BYTES", 8000)
        table = pa.table({"a.b": BASKETS})
        for name, rows in {"big": table[:2990], "empty": table[:0], "small[1]": table[2990:]}.items():
            pq.write_table(rows, tmp_path / f"{name}.parquet", row_group_size=400)
        assert_same_as_local(tmp_path, table, spark, min_count=60, sample_fraction=0.5)

    def test_text_files_are_read_as_without_spark(self, spark, write_file, monkeypatch):
        monkeypatch.setattr(input_splits, "_MIN_SPLIT_BYTES", 1)
        paths = [
            write_file("a.csv", "Sales\n\nid;sku\n1;007\n2;NA\nTotal;2\n"),
            write_file("b.csv", "SKU,ID\n7 , 1\n"),
        ]
        result, _ = assert_same_as_local(paths, paths, spark, basket="id", item="sku", min_count=1)
        assert get_itemset_counts(result.itemsets)["007", "7"] == 1

    def test_partitions_with_different_item_separators_are_refused(self, spark):
        frame = spark.range(2, numPartitions=2).selectExpr("if(id = 0, 'a,b', 'a;b') AS products")
        with pytest.raises(InputError, match="item_separator"):
            mine(frame, items="products", min_count=1)

    def test_where_reads_timestamps_intervals_and_structs(self, spark):
        columns = ["timestamp_seconds(id) AS sold", "make_dt_interval(int(id)) AS wait", "struct(id) AS line"]
        frame = spark.range(5, numPartitions=1).selectExpr("array(id) AS items", *columns)
        where = "epoch(sold) > 0 AND wait < INTERVAL 4 DAY AND line.id <> 2"
        assert get_itemset_counts(mine(frame, where=where, min_count=1).itemsets) == {(1,): 1, (3,): 1}

    @pytest.mark.parametrize("time_zone", ["America/New_York", "GMT-4"])
    def test_where_uses_session_time_zone(self, spark, time_zone):
        spark.conf.set("spark.sql.session.timeZone", time_zone)
        try:
            columns = ["array(id) AS items", "make_timestamp(2026, 6, 1 + int(id), 22, 0, 0) AS sold"]
            frame = spark.range(2, numPartitions=1).selectExpr(*columns)
            result = mine(frame, where="sold < '2026-06-02'", min_count=1)
        finally:
            spark.conf.set("spark.sql.session.timeZone", SETTINGS["spark.sql.session.timeZone"])
        assert get_itemset_counts(result.itemsets) == {(0,): 1}

    def test_jobs_are_not_sent_infrequent_items(self, spark, monkeypatch):
        task_sizes, map_partitions = [], store.map_partitions

        def record_task_size(session, frame, task, schema):
            task_sizes.append(len(pickle.dumps(task)))
            return map_partitions(session, frame, task, schema)

        monkeypatch.setattr(store, "map_partitions", record_task_size)
        frame = spark.range(20_000, numPartitions=2).selectExpr("array('a', 'b', md5(string(id))) AS items")
        assert_same_as_local(frame, frame.toArrow(), min_support=0.5, sample_fraction=0.1)
        assert 0 < max(task_sizes) < 20_000

    def test_one_hot_layout_is_inferred(self, spark):
        frame = spark.range(9).selectExpr("id % 2 AS `a.b`", "int(id % 3 = 0) AS `c``d`")
        assert_same_as_local(frame, frame.toArrow(), min_count=1)

    def test_url_engine_mines_python_lists_and_keeps_active_session(self, spark, server_url):
        assert_same_as_local(BASKETS, BASKETS, server_url, min_count=90)
        assert type(spark).active() is spark
        assert spark.range(1).count() == 1

    @pytest.mark.parametrize("name", ITEM_TYPES)
    def test_every_type_as_item(self, spark, name):
        rows = spark.range(3, numPartitions=1).selectExpr("id % 2 AS flag")
        frame = rows.selectExpr(f"array({ITEM_TYPES[name]}) AS items")
        local_frame = (
            frame.selectExpr("cast(items AS array<string>) AS items") if name in TEXT_TYPES else frame
        )
        result, _ = assert_same_as_local(frame, collect_in_session_zone(local_frame), min_count=1)
        assert result.itemsets["count"].to_pylist() == [2, 1]

    @pytest.mark.parametrize("name", NESTED_TYPES)
    def test_nested_type_is_refused_by_column_name(self, spark, name):
        expression = NESTED_TYPES[name].replace("flag", "id")
        frame = spark.range(1, numPartitions=1).selectExpr("id", f"{expression} AS nested")
        for role in ("basket", "item", "by"):
            with pytest.raises(InputError, match="'nested'"):
                mine(
                    frame.withColumn("item", frame["id"]),
                    **{"basket": "id", "item": "item", role: "nested"},
                    min_count=1,
                )

    @pytest.mark.parametrize(
        ("name", "options"),
        [
            ("bins", {"layout": "categorical", "bins": 3}),
            ("where", LONG_LAYOUT | {"where": "basket IN (SELECT 1)"}),
            ("database", LONG_LAYOUT | {"database": "shop.duckdb"}),
        ],
    )
    def test_unsupported_option_is_refused_by_name(self, sales, name, options):
        with pytest.raises(OptionError, match=f"`{name}`") as error:
            mine(sales, min_count=1, **options)
        assert error.value.parameters == (name,)


def test_unreachable_server_is_reported_without_its_token():
    with reserve_port() as port, pytest.raises(ResourceError, match="server is running") as error:
        mine([[1]], min_count=1, engine=f"sc://127.0.0.1:{port}/;user_id=secret")
    assert "secret" not in str(error.value)

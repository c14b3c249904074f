"""The tests that classic and Spark Connect sessions share. Each compares Spark with the local engine."""

import shutil
import sys
from pathlib import Path

import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from oracle import build_long_table, generate_baskets, get_itemset_counts

from toivonen_sql import InputError, ResourceError, mine, read_baskets

pyspark = pytest.importorskip("pyspark")

MARKS = [
    pytest.mark.skipif(not shutil.which("java"), reason="Spark requires Java"),
    pytest.mark.filterwarnings("ignore::toivonen_sql.ToivonenWarning", "ignore:PySpark does not yet"),
]
ENVIRONMENT = {
    "PYSPARK_PYTHON": sys.executable,
    "SPARK_HOME": str(Path(pyspark.__file__).parent),
    "SPARK_LOCAL_IP": "127.0.0.1",
    # In a JVM that lives for a minute, the optimizing compiler costs more CPU time than it saves.
    "JAVA_TOOL_OPTIONS": "-XX:TieredStopAtLevel=1 -XX:+UseSerialGC",
}
SETTINGS = {
    "spark.driver.bindAddress": "127.0.0.1",
    "spark.driver.host": "127.0.0.1",
    "spark.log.level": "OFF",
    "spark.sql.session.timeZone": "Asia/Tokyo",
    "spark.sql.shuffle.partitions": "2",
    "spark.sql.timeType.enabled": "true",
    "spark.ui.enabled": "false",
    "spark.ui.showConsoleProgress": "false",
    # viewfs://lake/PATH is the local PATH behind a scheme that only Spark can read.
    "spark.hadoop.fs.viewfs.mounttable.lake.linkFallback": "file:///",
}

BASKETS = [*generate_baskets(3, 3000, 80, 8), [], []]
SALES = build_long_table(
    [[f"p{item}" for item in basket] for basket in BASKETS],
    store=[index % 3 for index in range(len(BASKETS))],
    price=[index % 7 / 4 for index in range(len(BASKETS))],
)
PRODUCTS = pa.table(
    {
        "item": [f"p{index}" for index in range(80)],
        "brand": [index // 2 for index in range(80)],
        "kind": [index // 8 for index in range(80)],
    }
)
LONG_LAYOUT = {"basket": "basket", "item": "item"}
SAMPLING_WITH_MISSES = {"sample_fraction": 0.3, "lowering": 0.9}

# Each expression has one value where `flag` is 0, and another where it is 1.
ARROW_TYPES = {
    "tinyint": "tinyint(flag)",
    "smallint": "smallint(flag)",
    "int": "int(flag)",
    "bigint": "9007199254740992 + flag",
    "float": "float(flag / 10)",
    "double": "double(flag / 10)",
    "decimal": "cast(1234567890123456789012345678.5 + flag AS decimal(38, 2))",
    "string": "concat('é', flag)",
    "char": "cast(flag AS char(3))",
    "varchar": "cast(flag AS varchar(3))",
    "collated": "if(flag = 0, 'a', 'b') COLLATE utf8_lcase",
    "binary": "if(flag = 0, X'FF00', X'FF01')",
    "date": "date_add(DATE '2026-01-01', int(flag))",
    "time": "make_time(10, 0, flag / 1000000)",
    "timestamp": "timestamp_micros(1767225600000000 + flag)",
    "timestamp_ntz": "make_timestamp_ntz(2026, 1, 1, 0, 0, flag)",
}
TEXT_TYPES = {
    "day_time_interval": "make_dt_interval(int(flag))",
    "year_month_interval": "make_ym_interval(int(flag))",
    "calendar_interval": "make_interval(0, 1, 0, int(flag))",
    "variant": "parse_json(string(flag))",
}
ITEM_TYPES = ARROW_TYPES | TEXT_TYPES
KEY_TYPES = ITEM_TYPES | {"boolean": "flag = 1"}
NESTED_TYPES = {
    "array": "array(array(flag))",
    "map": "map(flag, flag)",
    "struct": "named_struct('a', flag, 'a', flag)",
    "geometry": "st_geomfromwkb(X'0101000000000000000000F03F0000000000000040')",
}


def convert_to_arrow(frame):
    """Return what a local read of `frame` is compared with: the types of TEXT_TYPES become text."""
    columns = [frame[name].cast("string") if name in TEXT_TYPES else name for name in frame.columns]
    return collect_in_session_zone(frame.select(*columns).toDF(*frame.columns))


def collect_in_session_zone(frame):
    """DataFrame.toArrow() would tag timestamps with UTC."""
    from pyspark.sql.pandas.types import to_arrow_schema

    schema = to_arrow_schema(frame.schema, timezone=SETTINGS["spark.sql.session.timeZone"])
    return frame.toArrow().cast(schema)


def write_parquet(path, **columns):
    path.parent.mkdir(parents=True, exist_ok=True)
    pq.write_table(pa.table(columns), path)


def assert_same_as_local(spark_source, local_source, engine=None, **options):
    result, expected = mine(spark_source, engine=engine, **options), mine(local_source, **options)
    assert len(expected) > 0
    assert result.itemsets == expected.itemsets
    assert result.segments == expected.segments
    return result, expected


class SessionCases:
    """A subclass runs these on the session that its module's `spark` fixture gives."""

    @pytest.fixture(scope="class")
    @classmethod
    def sales(cls, spark):
        """The rows of each basket start in several partitions."""
        return spark.createDataFrame(SALES).repartition(3)

    def test_baskets_are_persisted_until_they_are_closed(self, spark, sales):
        options = LONG_LAYOUT | {"attributes": "store", "value": "price", "max_basket_length": 11}
        selection = {"where": "store > 0", "by": "store % 2 AS parity", "min_support": 0.05}
        local = read_baskets(SALES, **options)
        with read_baskets(sales, **options) as baskets:
            assert (
                repr(baskets).partition("longest baskets")[0] == repr(local).partition("longest baskets")[0]
            )
            actual, expected = mine(baskets, **selection), mine(local, **selection)
            assert (actual.itemsets, actual.item_values) == (expected.itemsets, expected.item_values)
            assert spark.catalog.listTables()
        assert not spark.catalog.listTables()

    def test_customers_and_values_span_partitions(self, sales):
        options = {"customer": "nullif(basket % 50, 0) AS person", "value": "price", "by": "store"}
        result, expected = assert_same_as_local(
            sales, SALES, min_support=0.04, min_customer_count=28, **options, **LONG_LAYOUT
        )
        assert result.rules()["matched_value"] == expected.rules()["matched_value"]

    def test_result_equals_local_result_after_misses(self, sales):
        options = {
            "min_support": 0.01,
            "label": "store",
            "where": "item IS DISTINCT FROM 'p1'",
            "value": "price",
        }
        result, expected = assert_same_as_local(
            sales, SALES, **LONG_LAYOUT, **options, **SAMPLING_WITH_MISSES
        )
        assert result.rules(min_confidence=0.5) == expected.rules(min_confidence=0.5)
        assert result.labels == expected.labels
        assert result.item_values == expected.item_values
        assert result.input_options == expected.input_options
        assert result.report.rows_without_item == expected.report.rows_without_item > 0
        assert result.report.sample_baskets < 1200
        assert result.report.misses > 0

    def test_tasks_compute_expressions(self, sales):
        options = {"basket": LONG_LAYOUT["basket"], "item": "upper(item) AS item", "value": "2 * price"}
        result, expected = assert_same_as_local(
            sales, SALES, **options, by="store % 2 AS parity", where="parity = 1", min_support=0.1
        )
        assert result.item_values == expected.item_values
        assert result.input_options == expected.input_options

    def test_every_type_as_id_segment_and_unused_column(self, spark):
        """Basket n differs from basket 0 only in column n, so a lossy column would merge two baskets."""
        keys = [
            f"{expression.replace('flag', f'int(id DIV 2 = {index})')} AS `{name}`"
            for index, (name, expression) in enumerate(KEY_TYPES.items(), 1)
        ]
        rows = spark.range(2 * len(KEY_TYPES) + 2, numPartitions=3)
        used = rows.selectExpr("id % 2 AS item", *keys, "NULL AS void")
        expressions = [*KEY_TYPES.values(), *NESTED_TYPES.values(), "raise_error('was converted')"]
        frame = used.selectExpr("*", *(f"{text.replace('flag', 'item')} AS unused" for text in expressions))
        options = {"basket": list(KEY_TYPES), "by": [*KEY_TYPES, "void"], "item": "item", "min_count": 1}

        result, _ = assert_same_as_local(frame, convert_to_arrow(used), **options)

        assert result.report.baskets == len(result.segments) == len(KEY_TYPES) + 1
        assert len(result) == 3 * result.report.baskets

    def test_directory_gives_local_result_by_path_and_by_uri(self, spark, tmp_path):
        for name, item in {"store=007/_a[1]": "a", "store=7/b": "b", "store=x%2F y/2026/c": "c"}.items():
            write_parquet(tmp_path / f"{name}.parquet", basket=[1, 1], item=[item, "tea"])
        write_parquet(tmp_path / ".trash/d.parquet", basket=[1], item=["hidden"])
        (tmp_path / "_SUCCESS").write_text("{}")
        (tmp_path / "README.md").write_text("Sales")
        for source in (tmp_path, f"viewfs://lake{tmp_path}"):
            result, _ = assert_same_as_local(source, tmp_path, spark, **LONG_LAYOUT, by="store", min_count=1)
            assert result.segments["store"].to_pylist() == ["007", "7", "x/ y"]

    @pytest.mark.parametrize(
        ("marker", "source", "message"),
        [
            ("_delta_log/0.json", "table", "Delta"),
            ("_delta_log/0.json", "table/data/a.parquet", "Delta"),
            ("metadata/v1.metadata.json", "*/data/*.parquet", "Iceberg"),
            (".hoodie/hoodie.properties", "", "Hudi"),
            ("data/_temporary/0/", "", "uncommitted"),
            ("data/b.csv", "table", "not a Parquet file"),
            ("data/b.csv", "absent", "does not exist"),
        ],
    )
    def test_uri_with_unreadable_files_is_refused(self, spark, tmp_path, marker, source, message):
        write_parquet(tmp_path / "table/data/a.parquet", basket=[1], item=["deleted"])
        directory, _, file_name = marker.rpartition("/")
        (tmp_path / "table" / directory).mkdir(parents=True, exist_ok=True)
        if file_name:
            (tmp_path / "table" / marker).write_text("{}")
        with pytest.raises(InputError, match=message):
            mine(f"viewfs://lake{tmp_path}/{source}", engine=spark, **LONG_LAYOUT, min_count=1)

    def test_file_without_a_used_column_is_refused_by_path_and_by_uri(self, spark, tmp_path):
        write_parquet(tmp_path / "store=1/a.parquet", basket=[1], item=["tea"])
        write_parquet(tmp_path / "store=2/b.parquet", basket=[2], sku=["jam"])
        for source in (tmp_path, f"viewfs://lake{tmp_path}"):
            with pytest.raises(InputError, match=r"b\.parquet.*'item'"):
                mine(source, engine=spark, **LONG_LAYOUT, by="store", min_count=1)

    def test_source_without_rows_has_no_baskets(self, sales):
        options = LONG_LAYOUT | {"by": "store", "value": "price", "min_count": 1}
        assert mine(sales.limit(0), **options).report.baskets == 0
        assert mine(sales, **options, where="basket < 0").report.baskets == 0

    def test_nondeterministic_dataframe_is_read_once(self, spark):
        result = mine(build_random_frame(spark), min_support=0.1, **SAMPLING_WITH_MISSES)
        counts = get_itemset_counts(result.itemsets)
        assert counts[0,] == counts[0, 1] == counts[0, 1, 2] == 4000 - counts[3,]

    def test_dataframe_with_rand_is_read_once_and_released(self, spark):
        frame = spark.range(2000, numPartitions=2).selectExpr("id AS basket", "id % 3 AS item")
        result = mine(frame.where("rand() < 0.5"), **LONG_LAYOUT, min_count=1)
        assert 0 < sum(result.itemsets["count"].to_pylist()) == result.report.baskets < 2000
        assert spark.sql("SHOW VIEWS").isEmpty()

    def test_error_in_task_equals_local_error(self, spark):
        frame = spark.sql("SELECT 1 AS basket, 'tea' AS item, double('inf') AS price")
        errors = []
        for source in (frame, frame.toArrow()):
            with pytest.raises(InputError, match="finite") as error:
                mine(source, **LONG_LAYOUT, value="price", min_count=1)
            errors.append((str(error.value), error.value.parameters))
        assert errors[0] == errors[1]

    def test_module_missing_on_executors_is_named(self, spark):
        def import_missing_module(batches):
            raise ModuleNotFoundError("No module named 'toivonen_sql'")

        frame = spark.range(1, numPartitions=1).mapInArrow(import_missing_module, "items array<int>")
        with pytest.raises(ResourceError, match=r"executors cannot import toivonen_sql\. Install"):
            mine(frame, min_count=1)


def build_random_frame(spark):
    """Return a DataFrame with other rows each time that it is read. Items 0, 1 and 2 occur together."""

    def generate_rows(batches):
        import random

        for batch in batches:
            yield pa.record_batch({"items": [random.choice([[0, 1, 2], [3]]) for _ in batch["id"]]})

    return spark.range(4000, numPartitions=2).mapInArrow(generate_rows, "items array<long>")

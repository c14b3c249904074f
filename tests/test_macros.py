"""The macros, on a connection and in the real duckdb shell."""

import json
import shutil
import subprocess
import sysconfig
from operator import itemgetter

import duckdb
import oracle
import pytest
import strategies
from hypothesis import given, settings
from hypothesis import strategies as st
from oracle import GROCERY, build_long_table, generate_baskets, get_itemset_counts, parse_baskets

from toivonen_sql import OptionError, install_macros, macros, mine

pytestmark = pytest.mark.filterwarnings("ignore::toivonen_sql.ToivonenWarning")


@pytest.fixture(scope="module")
def connection():
    connection = duckdb.connect()
    install_macros(connection)
    return connection


@pytest.fixture(scope="module")
def call_macro(connection):
    def call_macro(macro, baskets, arguments):
        connection.register("sales", build_long_table(baskets))
        return connection.sql(f"FROM {macro}('sales', 'basket', 'Item', {arguments})").to_arrow_table()

    return call_macro


@given(strategies.baskets, strategies.supports, st.sampled_from([1, 2, 3, 99]))
def test_itemsets_match_oracle(call_macro, baskets, support, max_length):
    actual = call_macro("frequent_itemsets", baskets, f"min_support := {support}, max_length := {max_length}")
    assert get_itemset_counts(actual) == oracle.mine(baskets, min_support=support, max_length=max_length)


@settings(max_examples=12)
@given(
    strategies.baskets,
    strategies.supports,
    st.fixed_dictionaries(
        {},
        optional={
            "min_confidence": st.sampled_from([0.5, 2 / 3, 5 / 7]),
            "min_lift": st.sampled_from([1, 1.1, 4 / 3]),
            "max_consequent": st.integers(1, 2),
        },
    ),
)
def test_rules_match_python(call_macro, baskets, support, filters):
    arguments = ", ".join(f"{name} := {value}" for name, value in {"min_support": support, **filters}.items())
    expected = mine(baskets, min_support=support).rules(**filters)
    assert call_macro("association_rules", baskets, arguments).to_pylist() == expected.to_pylist()


def test_many_integer_items_match_oracle(call_macro):
    baskets = generate_baskets(1, 1500, 140, 12)
    actual = call_macro("frequent_itemsets", baskets, "min_count := 12")
    assert get_itemset_counts(actual) == oracle.find_frequent_itemsets(baskets, 12)


@pytest.mark.parametrize(
    ("baskets", "support", "is_frequent"),
    [
        ("p*7 q*93", "0.07", True),
        ("p*7 q*93", "0.07::DOUBLE", True),
        ("p*7 q*93", "0.07::FLOAT", True),
        ("p*7 q*93", "0.07000000000000002", False),
        ("p*2 q", "2 / 3", True),
        ("p*5 q*2", "5 / 7", True),
    ],
)
def test_support_on_threshold_passes(call_macro, baskets, support, is_frequent):
    itemsets = call_macro("frequent_itemsets", parse_baskets(baskets), f"min_support := {support}")
    assert (("p",) in get_itemset_counts(itemsets)) == is_frequent


@pytest.mark.parametrize(
    ("column_type", "values", "default_collation"),
    [
        ("VARCHAR COLLATE NOCASE", ["a", "A", "B", " a"], ""),
        ("VARCHAR COLLATE NOACCENT", ["e", "é", "e\u0301", ""], ""),
        ("VARCHAR", ["a", "A", "B", " a"], "NOCASE"),
        ("ENUM('z', 'tea ', 'tea', 'a')", ["z", "tea ", "tea", "a"], ""),
        ("DOUBLE", ["10", "9.5", "nan", "-nan"], ""),
        ("DATE", ["2026-01-02", "2026-01-01", "2025-01-01", None], ""),
    ],
)
def test_ids_and_items_compare_as_in_python(column_type, values, default_collation):
    connection = duckdb.connect()
    install_macros(connection)
    connection.execute(f"SET default_collation = '{default_collation}'")
    connection.execute(f"CREATE TABLE sales (id {column_type}, item {column_type})")
    rows = [(basket_id, item) for index, basket_id in enumerate(values) for item in values[index // 2 :]]
    connection.executemany("INSERT INTO sales VALUES (?, ?)", rows)
    result = mine("sales", connection=connection, basket="id", item="item", min_count=1)
    for macro, expected in {
        "frequent_itemsets": result.itemsets,
        "association_rules": result.rules(),
    }.items():
        actual = connection.sql(f"FROM {macro}('sales', 'id', 'item', min_count := 1)").to_arrow_table()
        assert actual.to_pylist() == expected.to_pylist() != []

    connection.execute("CREATE TABLE rules AS FROM association_rules('sales', 'id', 'item', min_count := 1)")
    connection.execute("CREATE TABLE carts AS SELECT item AS id, item FROM sales")
    expected = result.recommend_all("carts", connection=connection).rename_columns({"id": "basket"})
    actual = connection.sql("FROM recommend_items('rules', 'carts', 'id', 'item')").to_arrow_table()
    assert sorted(actual.to_pylist(), key=str) == sorted(expected.to_pylist(), key=str) != []


@pytest.mark.parametrize(
    ("macro", "item_count", "arguments", "message"),
    [
        ("frequent_itemsets", 300, "min_count := 1", "max_itemsets = 1000000.*max_length"),
        ("frequent_itemsets", 8, "min_count := 1, max_itemsets := 100", "max_itemsets = 100"),
        ("frequent_itemsets", 2, "min_support := 5", "got 5.*min_count"),
        ("frequent_itemsets", 2, "max_length := 2", "Pass min_support"),
        ("association_rules", 8, "min_count := 1, max_rules := 2000, min_lift := 9", "max_rules = 2000"),
        ("association_rules", 2, "min_count := 1, min_confidence := 50", "min_confidence.*got 50"),
    ],
)
def test_error_names_argument(call_macro, macro, item_count, arguments, message):
    with pytest.raises(duckdb.Error, match=message):
        call_macro(macro, [list(range(item_count))], arguments)


@pytest.mark.parametrize("columns", ["'ordr', 'item'", "'basket', 'ordr'"])
def test_error_names_missing_column(connection, columns):
    connection.register("sales", build_long_table(parse_baskets("pq")))
    with pytest.raises(duckdb.Error, match=r'Column "ordr" .* not found'):
        connection.sql(f"FROM association_rules('sales', {columns}, min_count := 1)")


@pytest.mark.parametrize("macro", ["frequent_itemsets", "association_rules"])
def test_lateral_subquery_mines_each_segment(connection, macro):
    sales = build_long_table(parse_baskets("pqr*2 pq q pr*2 qr"), store=[1, 1, 1, 1, 2, 2, 2])
    connection.register("sales", sales)
    actual = connection.sql(f"""
        FROM (SELECT DISTINCT store FROM sales) AS stores, LATERAL (
            WITH store_sales AS (FROM sales WHERE sales.store = stores.store)
            FROM {macro}('store_sales', 'basket', 'item', min_support := 0.5)
        )""").to_arrow_table()
    result = mine(sales, basket="basket", item="item", by="store", min_support=0.5)
    expected = result.itemsets if macro == "frequent_itemsets" else result.rules()
    assert sorted(actual.to_pylist(), key=str) == sorted(expected.to_pylist(), key=str)


@settings(max_examples=10)
@given(
    strategies.baskets,
    strategies.baskets,
    st.integers(1, 4),
    st.sampled_from(["confidence", "lift", "p_value"]),
)
def test_recommendations_match_python(connection, baskets, new_baskets, n, sort_by):
    result, carts = mine(baskets, min_count=2), build_long_table([*new_baskets, ["a", "z"]])
    result.to_tables(connection, "found", replace=True, p_values=True)
    connection.register("carts", carts)
    query = (
        f"FROM recommend_items('found_rules', 'carts', 'basket', 'item', n := {n}, sort_by := '{sort_by}')"
    )
    expected = result.recommend_all(carts, n, basket="basket", item="item", sort_by=sort_by, p_values=True)
    actual = connection.sql(query).to_arrow_table()
    assert actual.column_names == expected.column_names
    assert actual.to_pylist() == sorted(expected.to_pylist(), key=itemgetter("basket"))


@pytest.mark.parametrize(
    ("mined_type", "cart_type"), [("INTEGER", "VARCHAR"), ("VARCHAR", "INTEGER"), ("INTEGER", "DOUBLE")]
)
def test_recommendations_match_items_of_another_type(connection, mined_type, cart_type):
    rows = connection.sql(f"""
        WITH mined AS (SELECT 1 AS id, unnest([7, 8])::{mined_type} AS sku),
             rules AS (FROM association_rules('mined', 'id', 'sku', min_count := 1)),
             source_rows AS (SELECT 2 AS id, 7::{cart_type} AS sku)
        SELECT basket, item::INTEGER FROM recommend_items('rules', 'source_rows', 'id', 'sku')""")
    assert rows.fetchall() == [(2, 8)]


def test_recommendations_require_rules_of_one_segment(connection):
    sales = build_long_table(parse_baskets("pq pr"), store=[1, 2])
    result = mine(sales, basket="basket", item="item", by="store", min_count=1)
    result.to_tables(connection, "segmented")
    connection.register("carts", build_long_table(parse_baskets("p p"), store=[2, 1]))
    with pytest.raises(duckdb.Error, match="segmented_rules has the rules of several segments"):
        connection.sql("FROM recommend_items('segmented_rules', 'carts', 'basket', 'item')").fetchall()
    rows = connection.sql("""
        SELECT basket, item FROM (SELECT DISTINCT store FROM carts) AS stores, LATERAL (
            WITH store_rules AS (FROM segmented_rules WHERE store = stores.store),
                 store_carts AS (FROM carts WHERE store = stores.store)
            FROM recommend_items('store_rules', 'store_carts', 'basket', 'item')
        ) ORDER BY basket""")
    assert rows.fetchall() == [(0, "r"), (1, "q")]


@pytest.mark.parametrize(
    ("argument", "message"),
    [("n := 0", "n must be .* got 0"), ("n := NULL", "got NULL"), ("sort_by := 'lfit'", '"lfit"')],
)
def test_recommendation_error_names_argument(connection, argument, message):
    connection.register("rules", mine(parse_baskets("pq"), min_count=1).rules())
    connection.register("carts", build_long_table(parse_baskets("p")))
    with pytest.raises(duckdb.Error, match=message):
        connection.sql(f"FROM recommend_items('rules', 'carts', 'basket', 'item', {argument})").fetchall()


def test_install_macros_requires_connection():
    with pytest.raises(OptionError, match=r"`connection`.*None"):
        install_macros(None)


def test_macros_install_in_database_of_old_storage_format(tmp_path):
    connection = duckdb.connect()
    connection.execute(f"ATTACH '{tmp_path / 'old.duckdb'}' (STORAGE_VERSION 'v1.0.0'); USE old")
    install_macros(connection)
    connection.register("sales", build_long_table(parse_baskets("pq")))
    assert (
        len(connection.sql("FROM association_rules('sales', 'basket', 'item', min_count := 1)").fetchall())
        == 2
    )


def test_macros_run_in_shell(tmp_path):
    path = tmp_path / "shop.duckdb"

    def run_shell(sql):
        command = [shutil.which("duckdb", path=sysconfig.get_path("scripts")), "-bail", "-json", path]
        return subprocess.run(command, input=sql, capture_output=True, text=True, check=True).stdout

    run_shell(f"CREATE TABLE sales AS FROM '{GROCERY}';\n{macros()}")
    result = mine(GROCERY, basket="order_id", item="product", min_support=0.01)
    for macro, expected in {
        "frequent_itemsets": result.itemsets,
        "association_rules": result.rules(),
    }.items():
        output = run_shell(f"SELECT count FROM {macro}('sales', 'order_id', 'product', min_support := 0.01);")
        assert [row["count"] for row in json.loads(output)] == expected["count"].to_pylist()


@pytest.mark.parametrize(("macro", "row_count"), [("frequent_itemsets", 3), ("association_rules", 2)])
def test_parameters_can_be_named(macro, row_count):
    connection = duckdb.connect()
    install_macros(connection)
    connection.sql("CREATE TABLE sales AS SELECT 1 AS id, unnest(['tea', 'jam']) AS product")
    query = f"FROM {macro}(source := 'sales', basket := 'id', item := 'product', min_count := 1)"
    assert len(connection.sql(query).fetchall()) == row_count

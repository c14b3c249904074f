"""Attributes, and SQL expressions in place of columns."""

from datetime import datetime

import duckdb
import pyarrow as pa
import pytest
from pyarrow import csv, parquet

from toivonen_sql import InputError, ToivonenError, load, mine
from toivonen_sql.database.session import open_session
from toivonen_sql.sources import Source
from toivonen_sql.sources.input_options import InputOptions
from toivonen_sql.sources.layouts.basket_rows import BasketRowStream, scan_columns
from toivonen_sql.sources.table_reader import open_arrow_table


@pytest.mark.parametrize(
    ("text", "layout"),
    [("Store,a,b\nx,1,0\ny,1,1\n", "onehot"), ("Store,item1,item2\nx,a,\ny,a,b\n", "lines")],
)
def test_attributes_are_not_items(tmp_path, text, layout):
    (path := tmp_path / "wide.csv").write_text(text)
    options = InputOptions(layout=layout, attributes="store")
    with open_session() as session:
        stream = BasketRowStream(session, Source(source=path).open_reader(session, options), options)
        rows = pa.Table.from_batches(stream.batches).to_pylist()
    assert stream.input_options.attributes == ("Store",)
    assert [(row["attribute_0"], list(filter(None, row["items"]))) for row in rows] == [
        ("x", ["a"]),
        ("y", ["a", "b"]),
    ]


SALES = pa.table(
    {
        "household": [1, 1, 1, 1, 2, 2],
        "sold": pa.array(
            [
                datetime(2026, month, 5, hour)
                for month, hour in [(1, 9), (1, 10), (4, 9), (4, 9), (4, 9), (4, 11)]
            ]
        ),
        "product": ["Tea", "jam", "tea", "milk", "TEA", "milk"],
        "units": [1, 2, 3, 1, 1, 2],
        "price": [2.0, 3.0, 2.0, 1.0, 2.0, 1.0],
    }
)
OPTIONS = frozendict(
    basket=["household", "sold::DATE"],
    item="lower(product) AS product",
    by="quarter(sold) AS quarter",
    value="units * price",
    min_count=1,
)


@pytest.fixture(params=["csv", "parquet", "arrow", "pandas index", "table"])
def source(request, tmp_path):
    """The arguments that read SALES."""
    match request.param:
        case "csv":
            csv.write_csv(SALES, path := tmp_path / "sales.csv")
            return {"source": path}
        case "parquet":
            parquet.write_table(SALES, path := tmp_path / "sales.parquet")
            return {"source": path}
        case "pandas index":
            return {"source": SALES.to_pandas().set_index("sold")}
        case "table":
            connection = duckdb.connect()
            connection.from_arrow(SALES).create("sales")
            return {"source": "sales", "connection": connection}
    return {"source": SALES}


def list_counts(result):
    return {(row["quarter"], *row["items"]): row["count"] for row in result.itemsets.to_pylist()}


def test_expressions_are_columns_of_every_source(source, tmp_path):
    mine(**source, **OPTIONS, where="quarter > 1").save(tmp_path / "result.duckdb")
    result = load(tmp_path / "result.duckdb")

    assert list_counts(result) == {(2, "tea"): 2, (2, "milk"): 2, (2, "milk", "tea"): 2}
    assert sorted(result.item_values["total_value"].to_pylist()) == [3, 8]
    assert result.input_options.by == ("quarter",)
    assert result.input_options.expressions["quarter"] == "quarter(sold)"
    assert result.verify(**source).exact


@pytest.mark.parametrize("source", ["csv", "parquet", "table"], indirect=True)
def test_verify_sql_computes_expressions(source):
    result = mine(**source, **OPTIONS, where="quarter > 1")
    connection = source.get("connection") or duckdb.connect()
    assert connection.sql(result.verify_sql(source["source"])).fetchall() == []
    changes = connection.sql(result.verify_sql(source["source"], where="quarter > 1 AND household = 1"))
    assert {problem for problem, *_ in changes.fetchall()} == {"changed", "baskets"}


def test_a_name_that_is_passed_again_means_a_column():
    result = mine(SALES, **OPTIONS)
    assert result.verify(SALES.append_column("quarter", [[1, 1, 2, 2, 2, 2]]), by="quarter").exact
    assert not result.verify(SALES.append_column("quarter", [[2, 2, 1, 1, 1, 1]]), by="quarter").exact


def test_a_rejected_row_fails_no_expression(write_file):
    path = write_file("sales.csv", "id,sold,item\n1,2026-05-01,tea\n2,unknown,jam\n")
    options = {"basket": "id", "item": "item", "by": "quarter(sold) AS quarter", "min_count": 1}
    assert list_counts(mine(path, where="id < 2", **options)) == {(2, "tea"): 1}
    with pytest.raises(InputError, match=r"`by` failed.*unknown"):
        mine(path, **options)


def test_the_input_of_a_key_is_not_an_item(write_file):
    path = write_file("wide.csv", "sold,tea,jam\n2026-01-01,1,0\n2026-05-01,0,1\n")
    result = mine(path, by="quarter(sold) AS quarter", min_count=1)
    assert list_counts(result) == {(1, "tea"): 1, (2, "jam"): 1}
    assert result.verify(path).exact


@pytest.mark.parametrize("by", ["age // 10", "(age - 1) // 10"])
def test_integer_division_of_text_truncates(write_file, by):
    options = {"items": "cart", "by": by, "min_count": 1}
    result = mine(write_file("a.csv", "age,cart\n25,tea\n27.0,tea\n41,tea\n"), **options)
    assert result.segments[by].to_pylist() == [2, 4]
    with pytest.raises(InputError, match=r"2\.5.*not an integer"):
        mine(write_file("b.csv", "age,cart\n2.5,tea\n"), **options)


def test_a_key_may_be_computed_from_the_items():
    assert mine([["tea", "jam"], ["tea"]], by="len(items) AS n", min_count=1).segments["n"].to_pylist() == [
        1,
        2,
    ]


@pytest.mark.parametrize("time_zone", ["Asia/Kolkata", "+05:30"])
def test_a_computed_time_keeps_its_zone(time_zone):
    sold = pa.array([datetime(2026, 1, 1, 20)], pa.timestamp("us", time_zone))
    result = mine(
        pa.table({"sold": sold, "cart": [["tea"]]}), by="date_trunc('day', sold) AS day", min_count=1
    )
    assert result.segments["day"][0].as_py().isoformat() == "2026-01-02T00:00:00+05:30"


def test_values_keep_the_order_of_many_rows():
    numbers = pa.arange(0, 200_000)
    options = InputOptions(by="number + 1 AS successor", where="successor % 3 = 0")
    with open_session() as session:
        reader = open_arrow_table("The table", pa.table({"number": numbers}))
        batches, resolved = scan_columns(session, reader, options, ["number"])
        rows = pa.Table.from_batches(batches).to_pydict()
    assert resolved.by == ("successor",)
    assert rows == {"by_0": list(range(3, 200_001, 3)), "number": list(range(2, 200_000, 3))}


@pytest.mark.parametrize(
    ("by", "message"),
    [
        ("slod", r"has no column 'slod'\. Its columns are [^.]*\.$"),
        ("unit price", "has no column 'unit price'"),
        ("price-usd", "has no column 'price-usd'"),
        ("units,price", "has no column 'units,price'.*pass a list"),
        ("quarter(slod) AS quarter", "slod"),
        ("max(units)", "aggregate"),
        ("unnest([units, 1])", "UNNEST"),
        ("units + (SELECT 1)", "subquery"),
        ("[units]", "not single values"),
        ("sold - sold", "cannot be mined"),
        (["units + 1 AS n", "units + 2 AS N"], "same alias"),
        ("units + 1 AS household", "Choose another alias"),
    ],
)
def test_invalid_expression_is_an_error(by, message):
    with pytest.raises(ToivonenError, match=message):
        mine(SALES, basket="household", item="product", by=by, min_count=1)

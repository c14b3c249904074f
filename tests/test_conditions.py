"""`where` selects the same rows from every source and on every machine."""

import datetime
import json
import math
import os
import subprocess
import sys

import duckdb
import pandas as pd
import pyarrow as pa
import pyarrow.csv
import pyarrow.parquet as pq
import pytest
from oracle import get_itemset_counts

from toivonen_sql import InputError, OptionError, mine
from toivonen_sql.sources.layouts import basket_rows as layouts

LONG = {"basket": "basket", "item": "item"}
SALES = pa.table(
    {
        "basket": [1, 2, 3, 4],
        "item": list("pqrs"),
        "price": [1, math.nan, 200.5, math.nan],
        "quantity": [2, 10, 3, 1],
        "store": ["a", "B", "a", "c"],
        "sold": [datetime.date(2026, month, 31) for month in (1, 3, 5, 7)],
    }
)


def count_items(source, **options):
    itemsets = mine(source, min_count=1, max_length=1, **options).itemsets
    return {item: count for (item,), count in get_itemset_counts(itemsets).items()}


@pytest.fixture(scope="module")
def sales_sources(tmp_path_factory):
    directory = tmp_path_factory.mktemp("sales")
    pq.write_table(SALES, directory / "sales.parquet", row_group_size=2)
    pa.csv.write_csv(SALES, directory / "sales.csv")
    (directory / "sales.json").write_text(json.dumps(SALES.to_pylist(), default=str))
    with duckdb.connect() as connection:
        yield [SALES, connection.read_parquet(str(directory / "sales.parquet")), *directory.iterdir()]


@pytest.mark.parametrize(
    ("where", "expected_items"),
    [
        ("price > 100", "r"),
        ("price IS NULL AND store.lower() = 'b'", "q"),
        ("CASE store WHEN 'a' THEN price.round() > 1 WHEN 'B' THEN true END", "qr"),
        ("CASE WHEN store = 'a' THEN quantity ELSE coalesce(price, 0) END > 2", "r"),
        ("dayofmonth(sold) = 31 AND sold < (SELECT DATE '2026-04-01')", "pq"),
        ("quantity IN (SELECT range FROM range(3))", "ps"),
        ("len(list_filter([1, 2], lambda store: store < quantity)) = 1 AND store = 'a'", "p"),
        ("COLUMNS('^(item|store)$') <> 'B'", "prs"),
    ],
)
def test_every_source_gives_the_same_rows(sales_sources, where, expected_items):
    for source in sales_sources:
        assert count_items(source, where=where, **LONG) == dict.fromkeys(expected_items, 1), source


def test_nan_is_missing_in_a_subquery_and_in_verify_sql(tmp_path):
    pq.write_table(SALES, path := tmp_path / "sales.parquet")
    with duckdb.connect() as connection:
        connection.from_arrow(SALES).create("sales")
        connection.execute("CREATE TABLE limits AS SELECT 100 AS max_price")
        where = "EXISTS (FROM limits WHERE price > max_price)"
        assert count_items("sales", connection=connection, where=where, **LONG) == {"r": 1}
        result = mine(SALES, where="price > 100", min_count=1, **LONG)
        for source in ("sales", path):
            assert connection.sql(result.verify_sql(source)).fetchall() == []


def test_item_named_nan_is_not_missing(write_file):
    path = write_file("a.csv", "basket,item\n1,nan\n")
    assert count_items(path, where="item IS NOT NULL", **LONG) == {"nan": 1}


def test_two_text_columns_are_equal_as_numbers_or_as_text(write_file):
    rows = ["2,2.0", "2.50,2.5", "a,a", "20,2", "007,7", "12345678901234567,12345678901234568"]
    content = "basket,item,x,y\n" + "".join(f"{index},{index},{row}\n" for index, row in enumerate(rows))
    assert set(count_items(write_file("a.csv", content), where="x = y", **LONG)) == {"0", "1", "2"}


def test_time_zone_and_calendar_of_the_machine_are_irrelevant():
    code = """
import pyarrow as pa, toivonen_sql
sold = pa.array(["2026-06-01T02:00:00Z"]).cast(pa.timestamp("s", "America/New_York"))
table = pa.table({"items": [["tea"]], "sold": sold})
query = "SELECT ['tea'] AS items, TIMESTAMPTZ '2026-06-01 02:00:00Z' AS sold"
for options in [
    {"source": table, "where": "dayofmonth(sold) = 31 AND year(sold) = 2026"},
    {"source": table, "where": "sold < (SELECT DATE '2026-06-01')"},
    {"source": table, "where": "hour(to_timestamp(0)) = 0"},
    {"query": query, "where": "hour(sold) = 2 AND year(sold) = 2026"},
]:
    print(toivonen_sql.mine(items="items", min_count=1, **options).report.baskets)
"""
    environment = os.environ | {"TZ": "Asia/Bangkok", "LC_ALL": "th_TH.UTF-8"}
    assert subprocess.check_output([sys.executable, "-c", code], env=environment).split() == [b"1"] * 4


def test_columns_in_different_time_zones_keep_their_local_times():
    times = pa.array([0, 7200], pa.timestamp("s", "+05:30"))
    table = (
        SALES[:2].append_column("t", times).append_column("u", pa.array([60, 60], pa.timestamp("s", "UTC")))
    )
    assert count_items(table, where="t > u + INTERVAL 1 HOUR", **LONG) == {"q": 1}
    assert count_items(table, where="hour(t) = 5 AND minute(t) = 30", **LONG) == {"p": 1}
    assert count_items(table, where="hour(t) = 5 AND hour(u) = 0", **LONG) == {"p": 1}
    where = "hour(t AT TIME ZONE 'Asia/Kolkata') = 5 AND hour(u AT TIME ZONE 'UTC') = 0"
    assert count_items(table, where=where, **LONG) == {"p": 1}


@pytest.mark.parametrize("by", [None, "store"])
def test_basket_number_is_the_row_in_the_source(monkeypatch, by):
    monkeypatch.setattr(layouts, "WIDE_BATCH_ROWS", 3)
    table = pa.table({"cart": [["tea"]] * 8, "n": range(1, 9), "store": list("ab" * 4)})
    result = mine(table, items="cart", where="n % 3 <> 1", by=by, min_count=1)
    for source in (table, duckdb.connect().from_arrow(table)):
        assert result.baskets(["tea"], source)["basket"].to_pylist() == [2, 3, 5, 6, 8]


@pytest.mark.parametrize(
    ("where", "expected_items"),
    [
        ("n > 9", "q"),
        ("n BETWEEN 2 AND 9.5 OR n IS NULL", "pr"),
        ("code = '007' AND item < 'q'", "p"),
        ("day >= '2026/02/01' OR (month(day) = 1 AND code LIKE '0%')", "pq"),
        ("sold >= '2026-06-02T00:00:00Z'", "p"),
        ("hour(sold) = 23", "p"),
        ("local = '10/11/2011'", "q"),
    ],
)
def test_where_compares_text_by_its_usage(write_file, where, expected_items):
    content = (
        "basket,item,n,code,day,sold,local\n1,p,9,007,2026-1-5,2026-06-01T23:30:00-05:00,10/01/2011\n"
        "2,q,10,7,2026-02-01,2026-06-02T00:30:00+02:00,10/11/2011\n3,r,NA,x,,,\n"
    )
    counts = count_items(write_file("a.csv", content), where=where, null_values="NA", **LONG)
    assert counts == dict.fromkeys(expected_items, 1)


@pytest.mark.parametrize(
    ("cell", "where"),
    [
        ("2011-11-10", "day > '09/11/2011'"),
        ("2011-11-10", "day <> '10.11.2011'"),
        ("10/01/2011", "day BETWEEN '09/11/2011' AND '30/11/2011'"),
        ("9 Nov 2011", "day < '10 Nov 2011'"),
    ],
)
def test_dates_are_never_compared_as_text(write_file, cell, where):
    with pytest.raises(InputError, match="year first"):
        count_items(write_file("a.csv", f"basket,item,day\n1,p,{cell}\n"), where=where, **LONG)


def test_where_with_correlated_subquery_keeps_the_matching_rows(tmp_path):
    pq.write_table(pa.table({"sku": range(200_000), "price": range(200_000)}), tmp_path / "prices.parquet")
    table = pa.table({"basket": range(3000), "item": [index * 7 % 10 for index in range(3000)]})
    where = f"(SELECT max(price) FROM '{tmp_path}/prices.parquet' WHERE sku = item) > 7"
    assert count_items(table, where=where, **LONG) == {8: 300, 9: 300}


@pytest.mark.parametrize(
    ("cells", "where"),
    [
        (["2026-06-01 12:26:00 AM", "2026-06-01 2:00 pm"], "hour(t) >= 12"),
        (["2026-06-01 08:26:00 AM", "2026-06-01 12:30:00 PM"], "t > '2026-06-01 12:00'"),
        (["2026-06-01 08:26 AM", "2026-06-01 02:00 PM"], "t::TIMESTAMP::TIME > '12:00'"),
        (["8:26", "14:00"], "t >= '12:00'"),
        (["8:26 AM", "2:00 PM"], "t >= TIME '12:00'"),
        (["12:00:01", "12:00:00"], "t <= '12:00'"),
        (["09:58:11", "13:00:00"], "hour(t) > 12"),
    ],
)
def test_where_compares_times_of_day(write_file, cells, where):
    path = write_file("a.csv", "basket,item,t\n1,p,{}\n2,q,{}\n".format(*cells))
    assert count_items(path, where=where, **LONG) == {"q": 1}


def test_where_refuses_a_12_hour_literal(write_file):
    with pytest.raises(OptionError, match="24 hours"):
        count_items(write_file("a.csv", "basket,item,t\n1,p,9:00\n"), where="t > '2:00 PM'", **LONG)


@pytest.mark.parametrize("zone", ["America/New_York", "-04:00"])
@pytest.mark.parametrize(
    "where",
    [
        "hour(t) > 12",
        "t > '2026-06-01 12:00' AND t::DATE = '2026-06-01'",
        "t + INTERVAL 1 HOUR >= '2026-06-02T03:00:00Z'",
    ],
)
def test_where_uses_the_time_zone_of_the_column(tmp_path, zone, where):
    times = pd.to_datetime(["2026-06-01 09:00", "2026-06-01 22:00"]).tz_localize(zone)
    frame = pd.DataFrame({"basket": [1, 2], "item": ["p", "q"], "t": times})
    frame.to_csv(csv_path := tmp_path / "a.csv")
    frame.to_parquet(parquet_path := tmp_path / "a.parquet")
    for source in (frame, csv_path, parquet_path):
        assert count_items(source, where=where, **LONG) == {"q": 1}
    verification_sql = mine(frame, where=where, min_count=1, **LONG).verify_sql(parquet_path)
    assert duckdb.connect().sql(verification_sql).fetchall() == []

"""The query from verify_sql, run on a connection of its own."""

import duckdb
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
import strategies
from hypothesis import given
from oracle import build_long_table, parse_baskets
from test_verification import SEGMENTS_AS_TEXT, build_store_table, draw_edited_data, mine_with_oracle

from toivonen_sql import InputError, OptionError, mine, read_baskets

pytestmark = pytest.mark.filterwarnings("ignore::toivonen_sql.ToivonenWarning")
LONG_LAYOUT = {"basket": "id", "item": "sku"}


def run_query(sql, **tables):
    with duckdb.connect() as connection:
        for name, table in tables.items():
            connection.register(name, table)
        return connection.sql(sql).fetchall()


@given(draw_edited_data(), strategies.sampling_options)
def test_query_finds_problem_if_mining_gives_other_rows(edited_data, sampling_options):
    rows, edited_rows, by, constraints = edited_data
    result = mine(build_store_table(rows), items="items", by=by, **constraints, **sampling_options)
    is_exact = mine_with_oracle(rows, by, constraints) == mine_with_oracle(edited_rows, by, constraints)

    sql = result.verify_sql("sales")

    assert run_query(sql, sales=build_store_table(rows)) == []
    problems = {problem for problem, *_ in run_query(sql, sales=build_store_table(edited_rows))}
    assert problems <= {"unproven"} if is_exact else problems


@pytest.mark.parametrize(
    ("text", "added_text", "options"),
    [
        ("id;sku;n\n1;p;1\n1;q;1\n2;p;1\n2;q;2\n3;q;0\n", "3;p;1\n", {**LONG_LAYOUT, "where": "n > 0"}),
        ("Sales\n\nid,sku\n1, P\n1,NA\n\n2,p\n", "3,p\n", {**LONG_LAYOUT, "ignore_case": True}),
        ("id,sku\n1,p\n1,NA\n2,NA\n", "3,p\n", {**LONG_LAYOUT, "null_values": ["NA"]}),
        ("id,sku\n1,p\n1,q\n2,p\n2,p\n3,q\n", "3,p\n", {**LONG_LAYOUT, "max_basket_length": 1}),
        ("1,p\n1,q\n2,p\n", "3,p\n", {**LONG_LAYOUT, "header": False, "column_names": ["id", "sku"]}),
        (
            "id;sku;price\n1;p;1,5\n2;p;0,5\n",
            "3;p;2,5\n",
            {**LONG_LAYOUT, "where": "price > 1", "decimal_separator": ","},
        ),
        ("s,x\n1,p|q\n1,p\n1,\n2,q\n", "2,q\n", {"items": "x", "item_separator": "|", "by": "s"}),
        ('id,x\n1,"p;q"\n2,"p;q"\n3,p\n', "4,q\n", {"items": "x"}),
        ("id,x\n1,\"['p', 'q']\"\n2,{'p'}\n3,NULL\n", "4,[]\n", {"items": "x"}),
    ],
)
def test_query_reads_plain_csv_as_mining_does(write_file, text, added_text, options):
    path = write_file("a.csv", text)
    sql = mine(path, min_support=0.3, **options).verify_sql(path)
    assert run_query(sql) == []
    write_file("a.csv", text + added_text)
    assert run_query(sql)


@pytest.mark.parametrize(
    ("name", "content", "options", "cause"),
    [
        ("a.csv", b"id,sku\n1,caf\xe9\n", {**LONG_LAYOUT, "encoding": "cp1252"}, "cp1252"),
        ("a.csv", "id,sku\n1,p\nid,sku\n2,p\n", LONG_LAYOUT, "DuckDB's reader finds"),
        ("a.csv", "age\n1\n2\n3\n4\n", {"layout": "categorical", "bins": 2}, "bins"),
        ("a.csv", "x,y\n1e+10,b\na,\n", {"layout": "categorical", "header": True}, "categorical"),
        ("a.csv", "p,q\nt,?\nt,t\n?,?\n", {"layout": "onehot"}, "onehot"),
        ("a.dat", "1 2\n1 2 3\n", {}, "lines"),
        ("a.jsonl", '{"x": ["p", "q"]}\n{"x": ["p"]}\n', {}, "json"),
    ],
)
def test_other_files_are_refused_and_read_as_saved_baskets(
    write_file, tmp_path, name, content, options, cause
):
    path = write_file(name, content)
    result = mine(path, min_count=1, **options)
    with pytest.raises(OptionError, match=rf"{cause}.*read_baskets\(\.\.\.\)\.save\(path\)"):
        result.verify_sql(path)
    read_baskets(path, **options).save(saved_path := tmp_path / "baskets.duckdb")
    assert run_query(result.verify_sql(saved_path)) == []


@pytest.mark.parametrize(
    ("reading", "selection"),
    [
        ({"attributes": "day"}, {"where": "day >= '2026-02-01'", "by": "quarter(day) AS quarter"}),
        ({"by": "month(day) AS month", "where": "sku <> 'r'"}, {"where": "month < 10"}),
        ({"hierarchy": pa.table({"sku": list("pqr"), "aisle": list("xxy")})}, {"where": "id > 1"}),
        ({"max_basket_length": 2, "attributes": "day AS item_ids"}, {}),
    ],
    ids=["attributes", "expression", "hierarchy", "max_basket_length"],
)
def test_query_selects_from_saved_baskets(write_file, tmp_path, reading, selection):
    rows = ["1,01-01,p", "1,01-01,q", "1,01-01,r", "2,02-01,p", "2,02-01,r", "3,05-01,q", "4,10-01,"]
    text = "id,day,sku\n" + "".join(row.replace(",", ",2026-", 1) + "\n" for row in rows)
    path = tmp_path / "baskets[1].duckdb"
    read_baskets(write_file("a.csv", text), **LONG_LAYOUT, **reading).save(path)

    sql = mine(path, min_count=1, **selection).verify_sql(path)

    assert run_query(sql) == []
    edited_path = write_file("b.csv", text + "3,2026-05-01,p\n")
    read_baskets(edited_path, **LONG_LAYOUT, **reading).save(path, replace=True)
    assert ["p"] in [items for *_, items, _, _ in run_query(sql)]


def test_unsaved_baskets_are_refused():
    baskets = read_baskets(parse_baskets("p"))
    with pytest.raises(OptionError, match=r"not saved.*save\(path\)"):
        mine(baskets, min_count=1).verify_sql(baskets)


@pytest.mark.parametrize(
    ("columns", "options"),
    [
        ({"size": [1.0, 1.0, 2.5], "is_new": [True, True, None]}, {"layout": "categorical"}),
        ({"id": [1, 2, 2], "sku": [7.0, 7.0, None], "day": [1.0] * 3}, {**LONG_LAYOUT, "by": "day"}),
        ({"cart": ["it's;q", "it's;q", "q"]}, {"items": "cart"}),
        ({"__index_level_0__": [5, 5, 9], "p": [1, 1, 0]}, {"layout": "categorical"}),
        ({"size": list("SSL"), "color": list("rrb")}, {"layout": "categorical", "exclude": "color=*"}),
        ({"size": list("SSL"), "color": list("rrb")}, {"layout": "categorical", "include": "color=*"}),
    ],
)
def test_query_reads_typed_columns_of_file_and_table(tmp_path, columns, options):
    pq.write_table(table := pa.table(columns), path := tmp_path / "sales.parquet")
    result = mine(path, min_count=2, **options)
    assert run_query(result.verify_sql(path)) == []
    assert run_query(sql := result.verify_sql("sales"), sales=table) == []
    assert run_query(sql, sales=table[1:])


def test_query_keeps_threshold_that_is_fraction_of_baskets():
    table = build_long_table(parse_baskets("p*5 q*2"))
    assert run_query(mine(table, min_support=5 / 7).verify_sql("sales"), sales=table) == []


def test_query_knows_names_with_several_parents():
    products = pa.table({"item": list("pqrz"), "kind": list("xxyy"), "aisle": list("uvvv")})
    result = mine(table := build_long_table(parse_baskets("pr*2 - -")), min_count=2, hierarchy=products)
    sql = result.verify_sql("sales")

    assert run_query(sql, sales=table) == []
    problems = run_query(sql, sales=build_long_table(parse_baskets("pr*2 z -")))
    assert ("changed", ["kind=y"], 2, 3) in problems
    problems = run_query(sql, sales=build_long_table(parse_baskets("pr*2 q -")))
    assert ("changed", ["aisle=v", "kind=x"], 2, 3) in problems


@pytest.mark.parametrize("name", ["missing.csv", "missing.duckdb"])
def test_missing_file_is_not_taken_for_table_name(name):
    with pytest.raises(InputError, match=name):
        mine(parse_baskets("p"), min_count=1).verify_sql(name)


def test_nan_is_a_missing_segment_or_item():
    nan = float("nan")
    sales = pa.table({"id": [1, 2, 2], "sku": [1.0, 1.0, -nan], "store": [nan, None, None]})
    sql = mine(sales, **LONG_LAYOUT, by="store", min_count=1).verify_sql("sales")
    assert run_query(sql, sales=sales) == []


@pytest.mark.parametrize("options", [{"min_length": 2}, {"include": "p"}])
def test_query_finds_changed_subset_of_rule(options):
    sql = mine(build_long_table(parse_baskets("pq*2 r")), min_count=2, **options).verify_sql("sales")
    assert run_query(sql, sales=build_long_table(parse_baskets("pq*2 q"))) == [("changed", ["q"], 2, 3)]


@pytest.mark.parametrize(("text", "value"), SEGMENTS_AS_TEXT)
def test_query_matches_segment_with_its_text(text, value):
    tables = [build_store_table([(store, ["a"])]) for store in (text, value)]
    for mined, verified in (tables, reversed(tables)):
        assert run_query(mine(mined, by="store", min_count=1).verify_sql("sales"), sales=verified) == []


def test_query_keeps_text_segments_apart():
    sales = build_store_table([("TRUE", ["a"]), ("true", ["b"]), (None, ["c"])])
    sql = mine(sales, by="store", min_count=1).verify_sql("sales")
    assert run_query(sql, sales=sales) == []
    assert run_query(sql, sales=sales.set_column(0, "store", [["true", "TRUE", None]]))


@pytest.mark.parametrize(
    "column",
    [
        pa.array([1_500_000, 10_000_000], pa.timestamp("us")),
        pa.array([1, 0], pa.timestamp("ns")),
        pa.array([1_500, 0], pa.timestamp("ms", "Asia/Kolkata")),
        pa.array([1, 0], pa.timestamp("us", "UTC")),
        pa.array([1_500_000, 0], pa.time64("us")),
        pa.array([12345678901.0, 1e-5]),
        pa.array([1e20, 1e-7]),
    ],
    ids=lambda column: str(column.type),
)
def test_query_matches_categorical_times_and_floats(column):
    sales = pa.table({"value": column})
    sql = mine(sales, layout="categorical", min_count=1).verify_sql("sales")
    assert run_query(sql, sales=sales) == []
    assert len(run_query(sql, sales=sales.take([0, 0]))) == 2

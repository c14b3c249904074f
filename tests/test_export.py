"""Files, workbooks, database tables and printed tables."""

import csv
import datetime
import decimal
import io
import sys
import types

import duckdb
import openpyxl
import pyarrow as pa
import pytest
import rich.console
from oracle import GROCERY

import toivonen_sql
from toivonen_sql import OptionError, OutputError, Result, load, mine
from toivonen_sql.export import FORMATS
from toivonen_sql.export.column_roles import get_role
from toivonen_sql.export.formatting import format_number

SALES_CSV = """order,sku,name,revenue
1,7,mug,2
1,8,mug,3
1,9,"tea, green",5
2,7,mug,4
2,8,mug,3
3,9,"tea, green",5
"""
LAYOUT = {"basket": "order", "item": "sku"}


@pytest.fixture(scope="module")
def result():
    return mine(io.StringIO(SALES_CSV), **LAYOUT, label="name", value="revenue", min_count=1)


@pytest.fixture
def sales_path(write_file):
    return write_file("sales.csv", SALES_CSV)


def mine_view(path):
    connection = duckdb.connect().execute(f"CREATE VIEW sales AS FROM '{path}'")
    return mine("sales", connection=connection, **LAYOUT, min_count=1)


def mine_open_file(path):
    with path.open() as file:
        return mine(file, **LAYOUT, min_count=1)


def mine_and_reload(path):
    mine(path, **LAYOUT, min_count=1).save(saved_path := path.with_name("saved.duckdb"))
    return load(saved_path)


def mine_and_read_later(path):
    result = mine(pa.table({"order": [1], "sku": ["7"]}), **LAYOUT, min_count=1)
    result.baskets("7", path.with_name("*.csv"))
    return result


READ_ROUTES = {
    "path": lambda path: mine(path, **LAYOUT, min_count=1),
    "directory": lambda path: mine(path.parent, **LAYOUT, min_count=1),
    "query": lambda path: mine(query=f"FROM '{path.parent}/*.csv'", **LAYOUT, min_count=1),
    "relation": lambda path: mine(duckdb.connect().read_csv(str(path)), **LAYOUT, min_count=1),
    "hierarchy": lambda path: mine([["1"]], hierarchy=path, min_count=1, max_length=1),
    "view": mine_view,
    "open file": mine_open_file,
    "loaded": mine_and_reload,
    "later source": mine_and_read_later,
}


@pytest.mark.parametrize("route", READ_ROUTES)
def test_no_output_replaces_an_input(route, sales_path):
    result = READ_ROUTES[route](sales_path)
    (link := sales_path.with_name("link.csv")).symlink_to(sales_path)
    for path in (sales_path, link):
        with pytest.raises(OutputError, match="input"):
            result.write(result.itemsets, path)
    with pytest.raises(OutputError, match="input"):
        result.save(sales_path)
    assert sales_path.read_text() == SALES_CSV


@pytest.mark.parametrize("route", ["path", "directory", "hierarchy", "open file", "later source"])
def test_replace_does_not_apply_to_a_known_input(route, sales_path):
    result = READ_ROUTES[route](sales_path)
    with pytest.raises(OutputError, match="is an input"):
        result.write(result.itemsets, sales_path, replace=True)
    assert sales_path.read_text() == SALES_CSV


WRITE_CALLS = {
    "a.csv": lambda result, path, **options: result.write(result.itemsets, path, **options),
    "a.xlsx": lambda result, path, **options: toivonen_sql.write(result.itemsets, path, **options),
    "a.duckdb": Result.save,
    "a.html": Result.to_html,
}


@pytest.mark.parametrize("name", WRITE_CALLS)
def test_with_unknown_inputs_only_replace_replaces_a_file(result, tmp_path, name):
    write, path = WRITE_CALLS[name], tmp_path / name
    path.touch()
    # An empty file, and then this call's own output.
    for _ in range(2):
        inode = path.stat().st_ino
        with pytest.raises(OutputError, match="exists") as error:
            write(result, path)
        assert (error.value.parameters, path.stat().st_ino) == (("replace",), inode)
        write(result, path, replace=True)
        assert path.stat().st_ino != inode
    assert list(tmp_path.iterdir()) == [path]


@pytest.mark.parametrize("name", ["replace", "escape_formulas"])
def test_text_is_not_a_boolean_option(result, tmp_path, name):
    with pytest.raises(OptionError, match="True or False"):
        result.write(result.itemsets, tmp_path / "a.csv", **{name: "no"})


@pytest.mark.parametrize("file_format", FORMATS)
def test_every_format_writes_an_empty_table(result, tmp_path, file_format):
    result.write(result.itemsets[:0], path := tmp_path / f"out.{file_format}")
    assert list(tmp_path.iterdir()) == [path]


def test_with_known_inputs_any_other_file_is_replaced(sales_path, write_file):
    result = mine(sales_path, **LAYOUT, min_count=1)
    result.write(result.itemsets, path := write_file("out.csv", "notes"))
    assert path.read_text().startswith("items,length,count,support\n")


@pytest.mark.parametrize("path", [None, 5, io.StringIO(), "a\0.csv", "~unknown_user/a.csv", "a.docx"])
def test_invalid_path_is_reported(result, path):
    with pytest.raises((OptionError, OutputError), match=r"path|directory|format"):
        result.write(result.itemsets, path)


def test_csv_text_is_never_a_formula(tmp_path):
    result = mine(pa.table({"=shop": ["=1+1"], "items": [["=1+1"]]}), by="=shop", min_count=1)
    result.write(result.itemsets, path := tmp_path / "out.csv")
    assert path.read_text().splitlines() == [
        "'=shop,items,length,count,support",
        """'=1+1,"[""=1+1""]",1,1,1.0""",
    ]
    result.write(result.itemsets, path, flatten=True)
    assert path.read_text().splitlines()[1] == "'=1+1,'=1+1,1,1,1.0"
    result.write(result.itemsets, path, flatten=True, escape_formulas=False)
    assert path.read_text().splitlines() == ["=shop,items,length,count,support", "=1+1,=1+1,1,1,1.0"]


def test_float32_is_written_as_it_prints(tmp_path):
    table = pa.table({"key": pa.array([0.1, None], pa.float32())})
    table = table.append_column("items", pa.array([[0.1], None], pa.list_(pa.float32())))
    toivonen_sql.write(table, path := tmp_path / "out.jsonl")
    assert path.read_text().split() == ['{"key":0.1,"items":[0.1]}', '{"key":null,"items":null}']


def test_flatten_joins_items_and_labels(result, tmp_path):
    result.write(result.itemsets, path := tmp_path / "out.tsv", flatten=True)
    *_, last_row = csv.reader(path.read_text().splitlines(), delimiter="\t")
    assert last_row[:3] == ["7, 8, 9", 'mug, mug, "tea, green"', "3"]


def test_workbook_has_a_frozen_header_filters_and_number_formats(result, tmp_path):
    rules = result.with_labels(result.rules())
    result.write(rules, path := tmp_path / "rules.xlsx")
    sheet = openpyxl.load_workbook(path).worksheets[0]
    header, first_row, *other_rows = sheet.rows
    cells = dict(zip((cell.value for cell in header), first_row, strict=True))
    assert sorted(cells) == sorted(rules.column_names)
    assert len(other_rows) + 1 == len(rules)
    assert (sheet.freeze_panes, sheet.auto_filter.ref) == ("A2", sheet.dimensions)
    assert cells["antecedent"].value == ", ".join(map(str, rules["antecedent"][0].as_py()))
    assert (cells["confidence"].value, cells["confidence"].number_format) == (1, "0.0%")
    assert cells["conviction"].value == "inf"


def read_workbook(result, table, directory):
    """Return the visible columns of the workbook of `table`, and the names of its collapsed columns."""
    result.write(table, path := directory / "out.xlsx", replace=True)
    sheet = openpyxl.load_workbook(path).worksheets[0]
    groups = [group for group in sheet.column_dimensions.values() if group.hidden and group.outline_level]
    columns = {name: values for name, *values in sheet.iter_cols(values_only=True)}
    collapsed = [*list(columns)[group.min - 1 : group.max] for group in groups]
    return {name: columns[name] for name in columns if name not in collapsed}, collapsed


def test_workbook_starts_with_names_and_collapses_minor_measures(result, tmp_path):
    columns, collapsed = read_workbook(result, result.rules(sort_by="jaccard"), tmp_path)
    assert list(columns)[:3] == ["antecedent_labels", "consequent_labels", "count"]
    assert list(columns)[-2:] == ["antecedent", "consequent"]
    assert {"lift", "jaccard", "incremental_value"} <= set(columns)
    assert {"leverage", "conviction", "consequent_value"} <= set(collapsed)
    assert read_workbook(result, result.rules().select(["cosine"]), tmp_path)[1] == []


def test_workbook_adds_ids_where_labels_collide(result, tmp_path):
    assert read_workbook(result, result.itemsets[-1:], tmp_path)[0]["labels"] == [
        'mug (7), mug (8), "tea, green"'
    ]
    assert read_workbook(result, result.item_values[1:], tmp_path)[0]["label"] == ["mug (8)", "tea, green"]


@pytest.mark.parametrize("side", ["antecedent", "consequent"])
def test_workbook_groups_the_rows_of_top_per(side, tmp_path):
    result = mine(GROCERY, basket="order_id", item="product", by="store", min_support=0.03, max_length=2)
    rules = result.rules(sort_by="lift", top=3, top_per=side)
    rows = [(rule["store"], *rule[side], rule["lift"]) for rule in rules.to_pylist()]
    keys = [row[:2] for row in rows]
    columns, _ = read_workbook(result, rules, tmp_path)
    actual_rows = list(zip(columns["store"], columns[side], columns["lift"], strict=True))
    assert actual_rows == sorted(rows, key=lambda row: keys.index(row[:2])) != rows


def test_workbook_keeps_every_value(tmp_path):
    texts = ["=1+1", "007", "1e5", "http://a.example", "<r><t>x</t></r>", " padded ", "{=A1}"]
    day = datetime.datetime(2026, 1, 2)
    table = pa.table({"text": texts, "id": [2**60 + 1] * len(texts), "day": [day.date()] * len(texts)})
    toivonen_sql.write(table, path := tmp_path / "out.xlsx")
    sheet = openpyxl.load_workbook(path).worksheets[0]
    assert list(sheet.values)[1:] == [(text, str(2**60 + 1), day) for text in texts]
    assert {cell.data_type for cell in sheet["A"]} == {"s"}


def test_workbook_cell_is_exact_or_text(tmp_path):
    last_millisecond = datetime.datetime(9999, 12, 31, 23, 59, 59, 999_000)
    cases = [
        ([decimal.Decimal("12345678901234.123456")], "12345678901234.123456"),
        ([decimal.Decimal("1.100000000000000000")], 1.1),
        ([decimal.Decimal("0.00000012345678901234567")], "0.00000012345678901234567"),
        ([10**15 - 1], 10**15 - 1),
        ([-(10**15)], "-1000000000000000"),
        (pa.array([2**64 - 1], pa.uint64()), "18446744073709551615"),
        ([0.1 + 0.2], 0.1 + 0.2),
        ([1e-300], 1e-300),
        (pa.array([0.1], pa.float32()), 0.1),
        ([datetime.date.max], datetime.datetime(9999, 12, 31)),
        ([datetime.datetime.max], "9999-12-31 23:59:59.999999"),
        ([last_millisecond], last_millisecond),
        ([datetime.datetime(1900, 1, 1, 12)], "1900-01-01 12:00:00"),
        (pa.array([2**31 - 1], pa.date32()), "infinity"),
        (pa.array([1], pa.timestamp("ns")), "1970-01-01 00:00:00.000000001"),
        (pa.array([1], pa.time64("ns")), "00:00:00.000000001"),
        (["2026-01-02"], "2026-01-02"),
    ]
    table = pa.table({f"key_{index}": column for index, (column, _) in enumerate(cases)})
    toivonen_sql.write(table, path := tmp_path / "out.xlsx")
    _, row = openpyxl.load_workbook(path).worksheets[0].values
    assert list(row) == [expected for _, expected in cases]


@pytest.mark.parametrize("column", [pa.arange(0, 2**20), ["x" * 32_768]], ids=["rows", "characters"])
def test_workbook_is_never_truncated(tmp_path, column):
    with pytest.raises(OutputError, match="has at most"):
        toivonen_sql.write(pa.table({"a": column}), tmp_path / "out.xlsx")
    assert not list(tmp_path.iterdir())


@pytest.mark.parametrize(
    ("prefix", "expected_table"),
    [
        ("x", "memory.main.x_rules"),
        ("Marts.x", "memory.marts.x_rules"),
        ("other.x", "other.main.x_rules"),
        ("other.main.x", "other.main.x_rules"),
        ('marts."a.b"', 'memory.marts."a.b_rules"'),
    ],
)
def test_to_tables_writes_labelled_tables_into_the_named_schema(result, prefix, expected_table):
    connection = duckdb.connect().execute("CREATE SCHEMA marts; ATTACH ':memory:' AS other")
    result.to_tables(connection, prefix, top=1)
    assert connection.sql(f"FROM {expected_table}").fetchall() == [
        tuple(row.values()) for row in result.with_labels(result.rules(top=1)).to_pylist()
    ]
    with pytest.raises(OutputError, match="exists"):
        result.to_tables(connection, prefix)


def test_to_tables_refuses_a_missing_schema_without_aborting_the_transaction(result):
    connection = duckdb.connect().begin()
    with pytest.raises(OutputError, match="schema marts does not exist"):
        result.to_tables(connection, "marts.x")
    assert connection.sql("SHOW ALL TABLES").fetchall() == []


def test_problems_are_labelled_when_the_item_type_changed(write_file):
    result = mine(pa.table({"order": [1], "sku": [7], "name": ["mug"]}), **LAYOUT, label="name", min_count=1)
    problems = result.verify(write_file("new.csv", "order,sku\n1,7\n2,7\n2,x\n")).problems
    assert result.with_labels(problems)["labels"].to_pylist()[:3] == [["mug"], ["x"], ["mug", "x"]]


def test_item_values(result):
    assert result.item_values.to_pydict() == {
        "item": ["7", "8", "9"],
        "total_value": [6, 6, 10],
        "mean_value": [3, 3, 5],
    }
    assert mine([["p"]], min_count=1).item_values is None


def test_show_adds_ids_where_labels_collide(result, capsys):
    result.show(result.itemsets[-1:])
    printed = capsys.readouterr().out
    assert printed.splitlines()[2].startswith('mug (7), mug (8), "tea, green" ')
    toivonen_sql.show(result.with_labels(result.itemsets[-1:]))
    assert capsys.readouterr().out == printed


def test_show_prints_the_main_and_the_requested_measures(result, capsys):
    result.show(result.rules(), 1, measures="jaccard")
    header, _, _, footer = capsys.readouterr().out.splitlines()
    assert header.split()[2:7] == ["count", "support", "confidence", "lift", "jaccard"]
    assert footer == f"... and {len(result.rules()) - 1} more"
    result.show(result.rules().select(["cosine"]))
    assert "cosine" in capsys.readouterr().out
    result.show(result.compare(result.score(io.StringIO(SALES_CSV))))
    assert "consequent_value" not in capsys.readouterr().out


@pytest.mark.parametrize(
    ("name", "column", "expected"),
    [
        ("account", [123456], "123456"),
        ("discount", [1.2345], "1.2345"),
        ("coverage", [0.12345], "0.12345"),
        ("rate", pa.array([0.1], pa.float32()), "0.1"),
        ("time", pa.array([1], pa.time64("ns")), "00:00:00.000000001"),
        ("time", pa.array([1000], pa.time64("ns")), "00:00:00.000001"),
    ],
)
def test_keys_and_items_are_printed_unrounded(capsys, name, column, expected):
    toivonen_sql.show(pa.table({name: column, "item": column, "lift": [1.2345]}))
    assert capsys.readouterr().out.splitlines()[2].split() == [expected, expected, "1.23"]


def test_every_measure_has_a_role(result):
    scored = result.score(io.StringIO(SALES_CSV))
    tables = [result.rules(correction="bh", min_improvement=0), result.compare(scored, correction="bh")]
    fields = [*table.schema for table in (*tables, result.item_values)]
    assert not [
        field for field in fields if pa.types.is_floating(field.type) and get_role(field.name) == "key"
    ]


def test_show_gives_a_notebook_escaped_html(monkeypatch):
    displayed = []
    display = types.SimpleNamespace(display_html=lambda html, raw: displayed.append(html))
    monkeypatch.setitem(sys.modules, "IPython.display", display)
    monkeypatch.setattr(rich.console, "_is_jupyter", lambda: True)
    toivonen_sql.show(pa.table({"items": [["<b>"]], "support": [0.5]}))
    [html] = displayed
    assert "<td>&lt;b&gt;</td><td>50.0%</td>" in html


@pytest.mark.parametrize(
    ("column_name", "value", "expected"),
    [
        ("support", 0.000123456, "0.0123%"),
        ("confidence_change", -0.25, "-25.0%"),
        ("lift", 1234.567, "1,234.57"),
        ("p_value", 1.234e-30, "1.23e-30"),
        ("incremental_value", 0.5, "0.50"),
        ("count_a", 1234, "1,234"),
        ("order_id", 1234, "1234"),
        ("support_ratio", float("inf"), "inf"),
    ],
)
def test_format_number(column_name, value, expected):
    assert format_number(column_name, value) == expected

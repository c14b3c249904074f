"""Text files, workbooks and layouts give the right baskets, or an error that names the resolving option."""

import csv
import io
import random
import re
import zipfile
from dataclasses import replace
from itertools import groupby
from types import SimpleNamespace

import openpyxl
import pandas as pd
import pyarrow as pa
import pytest
from click.testing import CliRunner
from oracle import find_frequent_itemsets, get_itemset_counts, parse_baskets, parse_itemsets

from toivonen_sql import InputError, OptionError, ToivonenError, ToivonenWarning, load, mine
from toivonen_sql.cli.commands import main
from toivonen_sql.options import ResourceOptions
from toivonen_sql.sources.files.input_file import InputFile
from toivonen_sql.sources.input_options import InputOptions, describe_inference
from toivonen_sql.sources.layouts.basket_rows import merge_resolved_options
from toivonen_sql.sources.text import csv_parser
from toivonen_sql.spark import tasks

EXPECTED = (3, find_frequent_itemsets(parse_baskets("pq pqr q"), 1))
CSV = "basket,item\n0,p\n0,q\n1,p\n1,q\n1,r\n2,q\n"
LONG = {"basket": "basket", "item": "item"}
LINES = {"layout": "lines"}
ONEHOT = {"layout": "onehot"}
CATEGORICAL = {"layout": "categorical"}


def mine_counts(source, **options):
    result = mine(source, min_count=1, **options)
    return result.report.baskets, get_itemset_counts(result.itemsets)


def count_items(source, **options):
    return {item: count for (item,), count in mine_counts(source, max_length=1, **options)[1].items()}


@pytest.fixture
def write_workbook(tmp_path):
    def write_workbook(*, merged=(), hidden=(), **rows_by_sheet):
        workbook = openpyxl.Workbook()
        workbook.remove(workbook.active)
        for name, rows in rows_by_sheet.items():
            sheet = workbook.create_sheet(name)
            sheet.sheet_state = "hidden" if name in hidden else "visible"
            for row in rows:
                sheet.append(row)
            for cell_range in merged:
                sheet.merge_cells(cell_range)
        workbook.save(tmp_path / "a.xlsx")
        return tmp_path / "a.xlsx"

    return write_workbook


@pytest.mark.parametrize(
    ("content", "options"),
    [
        (CSV, {}),
        (CSV.replace(",", "\t"), LONG),
        (CSV.replace(",", " "), LONG),
        ("sep=|\n" + CSV.replace(",", "|"), LONG),
        ("\ufeff" + CSV.replace(",", ";").replace("\n", "\r\n", 3).replace("q\n", "q\r").rstrip(), LONG),
        (CSV.replace(",", " ,\u00a0").replace("basket", " BASKET"), LONG),
        (CSV.replace(",p", ', "p" '), LONG),
        (CSV.replace("1,p", ",\n\n  \n1,p"), LONG),
        (CSV.replace("1,p", "\ufeffbasket,item\n1,p"), LONG),
        (CSV.replace("\n", ",\n").replace("item,", "item"), LONG),
        ("Sales, 2026\n\n" + CSV, LONG),
        ("Sales,\n" + CSV, LONG),
        (CSV.replace("1,p", ' "BASKET" , Item\n1,p'), LONG),
        ("a,p\na,q\nb,p\nb,q\nb,r\nbasket,item\nc,q\n", LONG | {"column_names": ["basket", "item"]}),
        ("V1,V2,V3\np,q,\nv1, v2, v3,\np,q,r\nq,,\n", LINES),
        ("p,q,r\n1.00,1.00,0.00\n,,\n1.00,1.00,1.00\n0.00,1.00,0.00\n", ONEHOT),
        ('"basket" "item"\n"1" 0 p\n"2" 0 q\n"3" 1 p\n"4" 1 q\n"5" 1 r\n"6" 2 q\n', LONG),
        (CSV[12:], {"header": False, "basket": "column0", "item": "column1"}),
        (CSV[12:], LONG | {"column_names": ["basket", "item"]}),
        ("p,q\n\np, q,r\n,,\nq\n", {}),
        ("p;q\np;q;r\nq\n", LINES),
        ("Item 1,Item 2,Item 3\np,q,\nItem 1,Item 2,Item 3\np,q,r\nq\n", LINES),
        ("Item(s),Item 1,Item 2,Item 3\n2,p,q,\n3,p,q,r\n1,q,,\n", {}),
        ("Report\nReceipt,Item1,Item2,Item3\n7,p,q,\n8,p,q,r\n9,q,,\n", LINES),
        (",0,1,2\n0,p,q,\n0,p,q,r\n1,q,,\n", LINES),
        ("2,p,q\n3,p,q,r\n1,q\n", LINES),
        ("a,p,q\nb,p,q\nc,q\nb,r\n", LINES | {"header": False, "basket": "column0"}),
        ("@CONVERTED_FROM_TEXT\np q \np  q\tr\nq", {}),
        (",p,q,r\n0,TRUE,1,\n0,yes,2,x\n1,0,1,false\n", ONEHOT),
        ("p,q,r\nt,t,?\nt,t,t\n?,t,?\n", {}),
        ("p,q,r,\n1,1,0,\n,,,\n1,1,1,\n0,1,0,\n", ONEHOT),
        (" p,q,r,p\n1,1,0,0\n0,1,1,1\n0,1,0,0\n", ONEHOT),
        ("id,x\n1,\"['p', 'q']\"\n2,\"['p', 'q', 'r']\"\n3,['q']\n", {}),
    ],
)
def test_text_file_is_read_as_saved(write_file, content, options):
    assert mine_counts(write_file("a.csv", content), **options) == EXPECTED


@pytest.mark.parametrize(
    ("content", "options", "resolution"),
    [
        ("Baskets of May\n\np,q\np,q,r\nq\n", LINES, {"skip_rows": 2}),
        ("# Exported: today\nSource: till\np,q\np,q,r\nq\n", LINES, {"skip_rows": 2}),
        ("Items,\np,q\np,q,r\nq\n", LINES, {"skip_rows": 1}),
        ("one,two,three\np,q,\np,q,r\nq,,\n", LINES, {"header": True}),
        ("p,q,r\n1,1,0\n1,1,1\n0,1,0\nTotal,3,2\n", ONEHOT, {"skip_footer": 1}),
        (CSV + "Total,7\n", LONG, {"skip_footer": 1}),
        (CSV + "(6 rows)\n", LONG, {"skip_footer": 1}),
        ("a,p\na,q\nbasket,item\nc,p\nc,q\nc,r\nd,q\n", LONG, {"skip_rows": 0}),
        ("q\nItem 1,Item 2,Item 3\np,q,\np,q,r\n", LINES, {"skip_rows": 0}),
        (CSV.replace("item\n", "item\nint64,string\n-,\n") + CSV[12:], LONG, {"skip_rows": 3}),
        (
            "basket item\n1 0 p\n2 0 q\n3 1 p\n4 1 q\n5 1 r\n6 2 q\n",
            LONG,
            {"column_names": ["Unnamed: 0", "basket", "item"]},
        ),
        (",list\n1,p,q\n2,p,q,r\n3,q\n", LINES, {"skip_rows": 1, "basket": "column0"}),
        ("Receipt,Item1,Item2,Item3\nR7,p,q,\nR9,p,q,r\nR4,q,,\n", LINES, {"basket": ["Receipt"]}),
        ("Item,Item.1,Item.2\np,q,\np,q,r\nq,,\n", LINES, {"columns": ["Item", "Item.1", "Item.2"]}),
        ("id,x\n1,p、q\n2,p、q、r\n3,q\n", {"items": "x"}, {"item_separator": "、"}),
        (
            "x,y,z\np,q,\np,q,r\n,q,\n",
            ONEHOT | {"header": True, "columns": ["y", "x", "z"]},
            {"layout": "lines"},
        ),
        ("v1,p,q\nv2,p,q,r\nv3,q\n", LINES, {"header": False, "basket": "column0"}),
        ('"p","q",NA\n"p","q","r"\n"q",NA,NA\n', LINES, {"null_values": "NA"}),
        ('"p,q"\n"p,q,r"\n"q"\n', LINES, {"item_separator": ","}),
        ("cart\n\"['p','q']\"\n\"['p','q','r']\"\n['q']\n", LINES, {"items": "cart"}),
        ("p q\np q r\nq\n", LINES, {"item_separator": " "}),
        ("id,x\n1,p;q\n2,p;q;r\n3,q\n", LINES | {"basket": "id"}, {"item_separator": ";"}),
        ('id,x\n1,"p,q"\n2,"p,q,r"\n3,q\n', {"basket": "id", "item": "x"}, {"item": None, "items": "x"}),
        ("p,q\np,q,r\nq\nTotal,6\n", LINES, {"skip_footer": 1}),
        ("id,p,q,r\n7,1,1,0\n8,1,1,1\n9,0,1,0\n", ONEHOT, {"basket": ["id"]}),
        ("p,q,r,\n1,1,0,\n1,1,1,\n0,1,0,note\n", ONEHOT, {"columns": ["p", "q", "r"]}),
        ("p,q,r\n1,1,NA\n1,1,1\n0,1,0\n", ONEHOT, {"null_values": ["NA"]}),
        (
            "Item 1,Item 2,Item 3,gift\np,q,,s\np,q,r,\nq,,,\n",
            LINES,
            {"columns": ["Item 1", "Item 2", "Item 3"]},
        ),
        (
            "x\n\"['p','q']\"\n\"['p','q','r']\"\n['q']\n",
            {"items": "x", "item_separator": ","},
            {"item_separator": None},
        ),
        (
            "basket;item;n\n0;p;1.000,5\n0;q;2,5\n1;p;3\n1;q;3\n1;r;3\n2;q;2,1\n2;r;1,9\n",
            LONG | {"where": "n > 2"},
            {"decimal_separator": ","},
        ),
    ],
)
def test_ambiguous_file_is_refused_with_a_remedy_that_resolves_it(write_file, content, options, resolution):
    path = write_file("a.csv", content)
    with pytest.raises(InputError) as caught:
        mine_counts(path, **options)
    remedy = next(remedy for remedy in caught.value.remedies if resolution.items() <= remedy.options.items())
    assert all(f"{name}={value!r}" in str(caught.value) for name, value in remedy.options.items())
    assert mine_counts(path, **options | remedy.options) == EXPECTED


@pytest.mark.parametrize(
    ("name", "content", "options", "expected_counts"),
    [
        (
            "a.csv",
            "Q1: drink,,size\n" + "cola,x,s\ntea,y,m\n" * 2,
            CATEGORICAL | {"header": True, "null_values": ["x", "y"]},
            [2, 4],
        ),
        ("a.csv", "f,north\nm,south\nm,east\n", CATEGORICAL, [2, 3]),
        ("a.csv", "p,q\nr\nTotal\n", LINES, [2, 3]),
        ("a.csv", "p,q\nr,NA\n", LINES, [2, 2]),
        ("a.csv", "a,b;c\nd;e,f\n", LINES, [2, 2, 2]),
        ("a.csv", "x\n[p]\nq\n", {"items": "x"}, [2, 2]),
        ("a.dat", "whole milk,tea\nwhole milk\ntea\n", {}, [3, 3, 3]),
        ("a.dat", "v1;p\nv1;q\nv2;p\nv3;q\n", {"header": False}, [3, 4]),
    ],
)
def test_every_remedy_resolves_its_error_in_one_step(write_file, name, content, options, expected_counts):
    path = write_file(name, content)
    with pytest.raises(InputError) as caught:
        mine_counts(path, **options)
    basket_counts = [mine_counts(path, **options | remedy.options)[0] for remedy in caught.value.remedies]
    assert basket_counts == expected_counts


def test_command_writes_remedies_as_flags(write_file):
    path = write_file("a.csv", "v1,p,q\nv2,p,q,r\nv3,q\n")
    result = CliRunner().invoke(main, ["mine", str(path), "--min-count", "1"])
    assert "If they are ids: --layout lines --no-header --basket column0\n" in result.stderr


def test_files_of_one_source_share_their_line_separator(write_file):
    paths = [write_file("a.txt", "whole milk,tea\ntea\n"), write_file("b.txt", "whole milk\n")]
    with pytest.raises(InputError) as caught:
        mine_counts(paths, **LINES)
    assert count_items(paths, **caught.value.remedies[0].options) == {"whole milk": 2, "tea": 2}


@pytest.mark.parametrize("cell", ["[Salsa, [Rice, Beans]]", 'c("p", "q")'])
def test_list_that_no_separator_splits_has_no_such_remedy(cell):
    with pytest.raises(InputError) as caught:
        mine_counts(pa.table({"x": [cell]}), items="x")
    assert "item_separator" not in caught.value.parameters


def test_count_column_is_confirmed_on_every_row(write_file):
    path = write_file("a.csv", "n,Item 1,Item 2\n" + "2,p,q\n1,p,\n" * 150 + "r,p,q\n")
    with pytest.raises(InputError, match=r"'n' .* may hold items"):
        mine_counts(path, **LINES)


def test_lazy_baskets_are_consumed_in_order():
    rows = csv.reader(CSV.splitlines()[1:])
    assert (
        mine_counts((row[1] for row in group) for _, group in groupby(rows, lambda row: row[0])) == EXPECTED
    )


def test_continuous_column_without_bins_causes_a_warning():
    table = pa.table({"latency": [index / 7 for index in range(100)], "retries": [0, 1] * 50})
    with pytest.warns(ToivonenWarning, match="number in 'latency' is .*`bins`"):
        mine_counts(table, **CATEGORICAL)


@pytest.mark.parametrize(
    ("cell", "formats"),
    [
        ("12/31/2026 9:05", ["%m/%d/%Y %H:%M"]),
        ("01.02.26", ["%d.%m.%y", "%m.%d.%y"]),
        ("3-Feb-2026", ["%d-%b-%Y"]),
    ],
)
def test_date_error_suggests_the_formats_that_fit(write_file, cell, formats):
    path = write_file("a.csv", f"basket,item,day\n1,p,{cell}\n")
    with pytest.raises(InputError) as caught:
        mine_counts(path, where="day > '2026-01-01'", **LONG)
    calls = re.findall(r"strptime\(.*?\)", str(caught.value))
    assert calls == [f"strptime(\"day\", '{text}')" for text in formats]
    assert all(count_items(path, where=f"{call} > '2026-01-01'", **LONG) == {"p": 1} for call in calls)


@pytest.mark.parametrize(
    ("content", "options", "message"),
    [
        (CSV, {"basket": "order", "item": "item"}, "no column 'order'.*'basket', 'item'"),
        (CSV[12:], LONG, "no column 'basket'.*`header`"),
        (CSV, {"column_names": ["a", "b"], "basket": "a", "item": "b"}, "header or data"),
        (CSV, LONG | {"column_names": ["basket", "item", "n"], "header": True}, "3 names"),
        (CSV + "3,p,q\n4,p\n", LONG, r"a\.csv, line 8: expected 2 cells, got 3"),
        (CSV + '3,"p\n4,p\n', LONG, r"a\.csv, line 8: a quoted cell"),
        (CSV + '3,"p\n4,"p"\n', LONG, r"a\.csv, line 8: a quoted cell"),
        (CSV.replace("item\n", "item\n-,\n") + CSV[12:] * 2, LONG, "second header row"),
        (CSV + "item,basket\np,3\n", LONG, "second header, with its columns reordered"),
        ("1,1,0\n1,1,1\n0,1,0\n", ONEHOT, "header or data"),
        ("x,y,z\nstr,str,str\n" + "a,b,c\nd,e,g\n" * 20, CATEGORICAL, "second header row"),
        ("sep=;\n", LONG, "empty"),
        (CSV, LONG | {"skip_rows": 9}, "no rows after `skip_rows`"),
        ("% A comment\n@relation shop\n@data\nt,?\n", {}, "ARFF"),
        ("1 2 -1 3 -1 -2\n", LINES, "sequences"),
        ("x,y,z\na,b,c\nd,e,f\n", {}, r"(?s)'x', 'y', 'z'.*`basket` and `item`.*categorical"),
        ("a,b;c\nd;e,f\n", LINES, "separator=';'"),
        ("0,1,2\n5,1,7\n", LINES, "header or data"),
        ("31,north\n45,south\n", CATEGORICAL, "header or data"),
        ("f,north\n" + "m,south\n" * 300 + "f,east\n", CATEGORICAL, "header or data"),
        ("Sales,May\n\nsex,drink\nf,tea\nm,tea\n", CATEGORICAL, "skip_rows=2"),
        ("sex,drink,\nf,tea,\nf,cola,note\nm,tea,\n", CATEGORICAL | {"header": True}, "no name"),
        ("age\n20\nNA\n40\n50\n", CATEGORICAL | {"bins": 2}, "(?s)'NA'.*null_values="),
        ("age;x\n2,5;a\n3,5;b\n4,5;b\n", CATEGORICAL | {"bins": 2}, "(?s)'2,5'.*decimal_separator=','"),
        ("x\np;q\np|q\n", {"items": "x"}, "item_separator=';'"),
        ("x\n['p']\nq\n", {"items": "x"}, "both the list"),
        ("x\n[1 2 ... 9]\n", {"items": "x"}, "malformed list"),
        ("x\n['p' 'q\n", {"items": "x"}, "malformed list"),
        (CSV, LONG | {"value": "item"}, "'p', which is not a number"),
        (CSV, LONG | {"where": "item > 3"}, "not a number"),
        (CSV, LONG | {"where": "price > 3"}, "price"),
        (CSV, LONG | {"where": "true; DROP TABLE x"}, "one SQL condition"),
        (CSV, LONG | {"where": "count(*) > 1"}, "aggregate"),
        (CSV, LONG | {"where": "count(*) OVER (PARTITION BY basket) > 1"}, "window function"),
    ],
)
def test_malformed_input_is_refused(write_file, content, options, message):
    with pytest.raises(ToivonenError, match=message):
        mine_counts(write_file("a.csv", content), **options)


@pytest.mark.parametrize(
    "options",
    [
        {"separator": '"'},
        {"separator": "\n"},
        {"encoding": "hex"},
        {"encoding": 1252},
        {"header": 0},
        {"where": "caf\udce9"},
        {"decimal_separator": ";"},
        {"skip_footer": 2},
        {"bins": [1, 2], "layout": "categorical"},
        {"bins": {"age": "12"}, "layout": "categorical"},
        {"value": "price", "layout": "lines"},
    ],
)
def test_invalid_option_is_named(options):
    with pytest.raises(OptionError) as caught:
        InputOptions(**options)
    assert caught.value.parameters[0] == next(iter(options))


def test_line_over_the_limit_is_refused(write_file):
    with pytest.raises(InputError, match="limit of 16,000,000"):
        mine_counts(write_file("a.csv", "x" * 16_000_001), **LINES)


@pytest.mark.parametrize(
    ("content", "options"),
    [
        (CSV + "Total,6\n,\n", LONG),
        (CSV + "Sum:\n", LONG),
        ("p,q,r\n1,1,0\n1,1,1\n0,1,0\nTotal,3,1\n", ONEHOT),
        (
            ";p;q;r;All\na;0,5;1;0;1,5\nb;1;1,5;1;3,5\nc;0;1;0;1\nAll;1,5;3,5;1;6\n",
            ONEHOT | {"decimal_separator": ","},
        ),
    ],
)
def test_totals_row_is_skipped_with_a_warning(write_file, content, options):
    with pytest.warns(ToivonenWarning, match="totals row"):
        assert mine_counts(write_file("a.csv", content), **options) == EXPECTED


@pytest.mark.parametrize(
    ("content", "options", "expected_count"),
    [
        (CSV + "3,Total\n", LONG, 4),
        ("Total,p\nq\nTotal\n", LINES, 3),
        ("0,1\n0,1\n1,1\n", ONEHOT | {"header": True}, 2),
        ("p,q\nx,x\n,\n\nx,\n,\n", ONEHOT, 4),
        ('x\np\n""\n\nq\n', {"items": "x"}, 3),
        ('x,y\np,1\n"",\n,\n', {"items": "x"}, 2),
    ],
)
def test_valid_row_counts_as_a_basket(write_file, content, options, expected_count):
    assert mine_counts(write_file("a.csv", content), **options)[0] == expected_count


def test_cells_stay_text(write_file):
    items = ["NA", "null", "007", "7", "1.10", "#1", "it's", '5" nail', "NaN", "x" * 200_000]
    limit = csv.field_size_limit()
    content = "basket,item\n" + "".join(f"{index},{item}\n" for index, item in enumerate(items))
    assert count_items(write_file("a.csv", content)) == dict.fromkeys(items, 1)
    assert csv.field_size_limit() == limit


def test_separator_is_resolved_from_the_whole_file(write_file):
    assert count_items(write_file("a.csv", "p\n" * 300 + "p;q\n"), **LINES) == {"p": 301, "q": 1}


def test_spmf_item_names_are_labels(write_file):
    result = mine(write_file("a.txt", "@ITEM=7=green tea\n@ITEM=8=jam\n7 8 9\n7\n"), min_count=1)
    assert (result.report.baskets, result.labels) == (2, {"7": "green tea", "8": "jam"})


@pytest.mark.parametrize("seed", range(20))
def test_both_parsers_recover_the_written_rows_at_any_block_size(write_file, monkeypatch, seed):
    rng = random.Random(seed)
    monkeypatch.setattr(csv_parser, "BLOCK_BYTES", rng.choice([1, 7, 60, 10_000]))
    separator, stream = rng.choice(",;\t|"), io.StringIO()
    rows = [
        ["é" + "".join(rng.choices('a ,;\t"\n\\', k=rng.randrange(5))) for _ in range(3)] for _ in range(20)
    ]
    csv.writer(stream, delimiter=separator, quoting=rng.choice([csv.QUOTE_ALL, csv.QUOTE_MINIMAL])).writerows(
        rows
    )
    file = InputFile(write_file("a.csv", f'32" wide{separator * 2}\n{stream.getvalue()}'), "a.csv")
    parser = csv_parser.CsvParser(file, separator)
    chunks = list(parser.split_chunks(csv_parser.read_blocks(file), line_count=0))

    for uses_csv_module in (False, True):
        actual = []
        for chunk in chunks:
            columns = parser.parse_table(
                replace(chunk, has_padded_quotes=uses_csv_module), 3, range(3), pad=False
            )
            actual += map(list, zip(*(column.to_pylist() for column in columns), strict=True))
        assert actual == [['32" wide', "", ""], *rows]


def test_input_options_are_resolved_and_reproduce_the_result(write_file):
    path = write_file("a.csv", "Sales\n\nSize;Item 1;Item 2;Item 3\n2;p;q\n3;p;q;r\n1;q\n")
    result = mine(path, min_count=1, **LINES)
    resolved = result.input_options
    assert result.summary.endswith(
        " Read with separator ';', 2 lines skipped at the top, first row as the header, no items from 'Size'."
    )
    assert resolved.drop_inferred() == InputOptions(**LINES)
    assert (
        mine_counts(path, **{name: getattr(resolved, name) for name in ("layout", *resolved.inferred)})
        == EXPECTED
    )
    plain = mine(write_file("b.csv", CSV), min_count=1, **LONG).input_options
    assert describe_inference(InputOptions(**LONG), plain) is None


def test_partitions_must_agree_on_the_item_separator():
    single, semicolon, comma = (
        mine(pa.table({"x": [cell]}), items="x", min_count=1).input_options for cell in ("p", "p;q", "p,q")
    )
    assert merge_resolved_options([single, semicolon]).item_separator == ";"
    with pytest.raises(InputError, match="item_separator="):
        merge_resolved_options([comma, semicolon])


def test_list_literals_of_every_writer():
    expected_by_cell = {
        r'["a,\"1\"", "\u00e9", null, 1.10]': ['a,"1"', "é", "1.10"],
        r"""['b\'s', "c's", 'd\\n', 'e\x41', None]""": ["b's", "c's", "d\\n", "eA"],
        "['f' 'g h'\n 'i']": ["f", "g h", "i"],
        "[ 1 20]": ["1", "20"],
        "[np.str_('j'), np.int64(3)]": ["j", "3"],
        '{k l,"m,n",NULL}': ["k l", "m,n"],
        "[o p, q]": ["o p", "q"],
        "('r',)": ["r"],
        "frozenset({'s', 't'})": ["s", "t"],
        '["NULL",20260107000000000001]': ["NULL", "20260107000000000001"],
    } | dict.fromkeys(["set()", "[]", "{}", "()", "NULL", "nan", "", None], ())
    basket_count, counts = mine_counts(pa.table({"x": list(expected_by_cell)}), items="x")
    assert basket_count == len(expected_by_cell)
    assert counts == find_frequent_itemsets(expected_by_cell.values(), 1)


@pytest.mark.parametrize(
    ("columns", "options"),
    [
        ({"x": ["p; q", "p;q;r", "q;?"]}, {"items": "x", "null_values": "?"}),
        ({"x": [["p", "q"], ["p", "q", "r"], ["q", "?"]]}, {"null_values": "?"}),
        ({"x": ["p q", "p q r", "q"]}, {"items": "x", "item_separator": " "}),
        ({"a": ["p", "p", "q"], "b": ["q", "q/r", None]}, LINES | {"item_separator": "/"}),
        (
            {"p": [2, 1, -1], "q": [0.5, 1, 1], "r": [None, True, False], "n": [7, 8, 9]},
            ONEHOT | {"columns": [*"Pqr"]},
        ),
    ],
)
def test_layout_of_typed_table(columns, options):
    assert mine_counts(pa.table(columns), **options) == EXPECTED


def test_column_beside_a_list_is_not_ignored():
    with pytest.raises(InputError, match="`items`"):
        mine_counts(pa.table({"cart": [["p"]], "gift": ["q"]}), **LINES)


def test_onehot_item_may_be_named_like_an_id():
    frame = pd.DataFrame({"squid": [2, 0, 1, 3], "photo id": [0, 2, 0, 1]})
    assert count_items(frame, **ONEHOT) == {"squid": 3, "photo id": 2}


@pytest.mark.parametrize(
    ("options", "expected"),
    [
        ({"columns": "sex"}, {"sex=f": 2, "sex=m": 1, "sex=?": 1}),
        ({"bins": 2}, {"age=under 30.5": 2, "age=30.5 and over": 2, "sex=f": 2, "sex=m": 1}),
        (
            {"bins": {"Age": [20, 35]}, "columns": "age"},
            {"age=under 20": 1, "age=20 to under 35": 2, "age=35 and over": 1},
        ),
    ],
)
def test_categorical_columns_and_bins(write_file, options, expected):
    path = write_file("a.csv", "age;sex\n10;f\n20;f\n30,5;\n1.040;m\n?;?\n")
    number_options = {"null_values": "?", "decimal_separator": ","} if "bins" in options else {}
    assert count_items(path, **CATEGORICAL, **options, **number_options) == expected


def test_value_is_read_from_text(write_file):
    path = write_file("a.csv", "basket;item;price\n1;p;1.000,5\n2;p; 2\n2;q;NA\n3;q;\n3;q;0,25\n")
    result = mine(path, value="price", null_values="NA", decimal_separator=",", min_count=1, **LONG)
    assert sorted(result.item_values["total_value"].to_pylist()) == [0.25, 1002.5]


def test_workbook_sheet_is_the_visible_one_with_the_columns(write_workbook):
    rows = [["Sales of 2026"], [], *csv.reader(CSV.splitlines())]
    path = write_workbook(
        Notes=[["Notes"]], Sales=rows, Cache=[["basket", "item"], [9, "s"]], hidden=["Cache"]
    )
    assert mine_counts(path, **LONG) == EXPECTED
    assert count_items(path, sheet="cache", **LONG) == {"s": 1}
    with pytest.raises(InputError, match="`sheet`"):
        mine_counts(path, **LINES)


@pytest.mark.parametrize(
    ("cell", "message"), [("#N/A", "error #N/A"), ("=1+1", "no saved value"), (10**17 + 1, "digits are lost")]
)
def test_invalid_workbook_cell_is_an_error_only_if_it_is_read(write_workbook, cell, message):
    path = write_workbook(Sales=[["basket", "item", "n"], [1, "p", 1], [2, "q", cell]])
    assert count_items(path, **LONG) == {"p": 1, "q": 1}
    with pytest.raises(InputError, match=f"row 3, column 3 .*{message}"):
        mine_counts(path, where="n > 0", **LONG)


def test_merged_cell_belongs_to_each_of_its_rows(write_workbook):
    rows = [["basket", "item"], [], [1, "p"], [None, "q"], [2, "p"]]
    path = write_workbook(Sales=rows, merged=["A1:A2", "B1:B2", "A3:A4"])
    assert mine_counts(path, **LONG) == (2, parse_itemsets("p:2 q:1 pq:1"))


def test_merged_cell_in_opendocument(tmp_path):
    cell = '<table:table-cell office:value-type="string" {}><text:p>{}</text:p></table:table-cell>'.format
    rows = [
        cell("", "basket") + cell("", "item"),
        cell('table:number-rows-spanned="2"', 1) + cell("", "p"),
        "<table:covered-table-cell/>" + cell("", "q"),
    ]
    prefixes = ("office", "table", "text", "manifest")
    namespaces = " ".join(
        f'xmlns:{name}="urn:oasis:names:tc:opendocument:xmlns:{name}:1.0"' for name in prefixes
    )
    table = "".join(f"<table:table-row>{row}</table:table-row>" for row in rows)
    with zipfile.ZipFile(tmp_path / "a.ods", "w") as archive:
        archive.writestr("mimetype", "application/vnd.oasis.opendocument.spreadsheet")
        archive.writestr("META-INF/manifest.xml", f"<manifest:manifest {namespaces}/>")
        content = f'<table:table table:name="Sales">{table}</table:table>'
        archive.writestr(
            "content.xml", f"<office:document-content {namespaces}>{content}</office:document-content>"
        )
    assert mine_counts(tmp_path / "a.ods", **LONG) == (1, parse_itemsets("p:1 q:1 pq:1"))


@pytest.mark.parametrize("label", ["All", "Grand Total"])
def test_totals_of_a_pivot_table_are_not_mined(tmp_path, label):
    rows = pd.read_csv(io.StringIO(CSV))
    table = pd.crosstab(rows["basket"], rows["item"], margins=True, margins_name=label)
    table.to_csv(path := tmp_path / "a.csv")
    with pytest.warns(ToivonenWarning, match="totals row"):
        assert mine_counts(path, basket="basket", **ONEHOT) == EXPECTED
    with pytest.raises(InputError, match="totals of its rows"):
        mine_counts(table, **ONEHOT)


def test_item_named_total_is_mined(write_file):
    path = write_file("a.csv", "p,q,Total\n1,1,1\n1,0,0\n")
    assert count_items(path, **ONEHOT) == {"p": 2, "q": 1, "Total": 1}


@pytest.mark.parametrize("aggregate", ["unique", "\n".join, ",\n".join])
def test_baskets_that_pandas_aggregates_are_read(tmp_path, aggregate):
    pd.read_csv(io.StringIO(CSV)).groupby("basket")["item"].agg(aggregate).to_csv(path := tmp_path / "a.csv")
    assert mine_counts(path, items="item") == EXPECTED


def test_abbreviated_pandas_array_is_refused():
    cell = str(pd.array([f"p{index}" for index in range(200)], dtype="str"))
    with pytest.raises(InputError, match="not a complete list"):
        mine_counts(pa.table({"cart": [cell]}), items="cart")


def test_float32_on_a_bin_edge_is_in_the_bin_above():
    prices = pa.table({"price": pa.array([4.99], pa.float32())})
    assert count_items(prices, bins={"price": [4.99]}, **CATEGORICAL) == {"price=4.99 and over": 1}


def test_integer_beside_its_float_text_causes_a_warning(write_file):
    with pytest.warns(ToivonenWarning, match=r"'12' and '12\.0'"):
        mine_counts(write_file("a.csv", "basket,item\n1,12\n2,12.0\n"), **LONG)


@pytest.mark.parametrize("scale", [1e-9, 1, -1])
def test_bin_edges_are_short_and_keep_the_bins_equal(scale):
    generator = random.Random(0)
    table = pa.table({"x": [scale * generator.lognormvariate(4, 1) for _ in range(20_000)]})
    result = mine(table, bins=4, min_count=1, **CATEGORICAL)
    assert all(float(f"{edge:.4g}") == edge for edge in result.input_options.bins["x"])
    assert result.itemsets["count"].to_pylist() == pytest.approx([5000] * 4, abs=51)


@pytest.mark.parametrize(
    ("values", "edge"), [([1, 2, 123456, 200000], "123456"), ([1.00001, 1.00002, 1.000035, 2], "1.00003")]
)
def test_bin_edge_keeps_its_integer_part_and_separates_close_values(values, edge):
    expected = {f"x=under {edge}": 2, f"x={edge} and over": 2}
    assert count_items(pa.table({"x": values}), bins=2, **CATEGORICAL) == expected


def test_long_bin_edges_of_a_saved_result_are_kept(tmp_path):
    table = pa.table({"x": [27.123, 27.2, 30]})
    result = mine(table, bins={"x": [27.123456789012]}, min_count=1, **CATEGORICAL)
    result.save(tmp_path / "saved.duckdb")
    scored = load(tmp_path / "saved.duckdb").score(table)
    expected = {("x=under 27.123456789012",): 1, ("x=27.123456789012 and over",): 2}
    assert get_itemset_counts(scored.itemsets) == expected


def test_remedies_survive_a_spark_task(write_file, monkeypatch):
    def read_file(*_):
        yield mine_counts(write_file("a.csv", "v1,p\nv2,p,q\nv3,q\n"), **LINES)

    monkeypatch.setattr(tasks, "_get_task_context", lambda: SimpleNamespace(cpus=lambda: 1))
    with pytest.raises(tasks.TaskError) as caught:
        list(tasks._run_task(read_file, ResourceOptions(), iter(())))
    error = tasks._translate_error(Exception(f"TaskError: {caught.value}"))
    original = caught.value.__context__
    assert (type(error), str(error), error.remedies) == (InputError, str(original), original.remedies)
    assert len(error.remedies) == 2

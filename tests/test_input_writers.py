"""Random baskets, in every layout and from real writers, give the oracle's answer, at once or by a remedy."""

import csv
import json
import os
import random
import sys

import duckdb
import numpy as np
import openpyxl
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
from oracle import find_frequent_itemsets, get_itemset_counts

from toivonen_sql import InputError, mine
from toivonen_sql.sources.text import csv_parser

pytestmark = pytest.mark.filterwarnings("ignore::toivonen_sql.ToivonenWarning")

ROUND_COUNT = int(os.environ.get("TOIVONEN_EXAMPLES", 3))
ITEMS = [
    *("tea", "whole milk", "café", "茶", "007", "7", "1.10", "-1", "NA", "null", "Total", "item", "x"),
    *("Sales report", "Note: new", "All", "Sum", "T100", "order", "id"),
    *(
        "a,b",
        "a;b",
        "a|b",
        "a\tb",
        "a\nb",
        '32" wide',
        '"quoted"',
        "it's",
        "back\\slash",
        "[new]",
        "#1",
        "@home",
    ),
]
LIST_FORMATS = [
    json.dumps,
    repr,
    lambda items: repr(tuple(items)),
    lambda items: repr(set(items)),
    lambda items: np.array2string(np.array(items, dtype=str), threshold=sys.maxsize, max_line_width=30),
    lambda items: duckdb.execute("SELECT ?::VARCHAR[]::VARCHAR", [items]).fetchall()[0][0],
]


# Each layout returns its rows, the options that select it, and the baskets that the rows mean.
def build_long_rows(rng, baskets):
    rows = [[index, item] for index, basket in enumerate(baskets) for item in basket or [None]]
    rows = [{"note": rng.choice(ITEMS), "order": f"A{index}", "product": item} for index, item in rows]
    return rows, {"basket": "order", "item": "product"}, baskets


def build_line_rows(rng, baskets):
    baskets, prefix = list(filter(None, baskets)), rng.choice(["Item ", "V", ""])
    width = max(map(len, baskets)) + 1
    rows = [
        {f"{prefix}{index + 1}": [*basket, *[None] * width][index] for index in range(width)}
        for basket in baskets
    ]
    return rows, {"layout": "lines"}, baskets


def build_delimited_rows(rng, baskets):
    separator = rng.choice(",;|")
    baskets = [[item for item in basket if not set(item) & set(",;|")] for basket in baskets]
    return (
        [{"id": index, "cart": separator.join(basket)} for index, basket in enumerate(baskets)],
        {"items": "cart"},
        baskets,
    )


def build_literal_rows(rng, baskets):
    format_list, missing = rng.choice(LIST_FORMATS), rng.choice([None, "NULL"])
    cells = [format_list(basket) if basket or rng.random() < 0.5 else missing for basket in baskets]
    return [{"id": index, "cart": cell} for index, cell in enumerate(cells)], {"items": "cart"}, baskets


def build_onehot_rows(rng, baskets):
    absent, present = rng.choice([(0, 1), (False, True), ("?", "t"), (None, "x"), (0.0, 2.5)])
    items = sorted({*"yz", *(item for basket in baskets for item in basket)})
    # A sheet does not store blank rows at its end.
    baskets = [basket or ["y"] * (absent is None) for basket in baskets]
    return (
        [{item: present if item in basket else absent for item in items} for basket in baskets],
        {"layout": "onehot"},
        baskets,
    )


def build_categorical_rows(rng, baskets):
    rows = [
        dict(zip(["first", "second", "third"], [*basket, None, None], strict=False))
        for basket in baskets
        if basket
    ]
    baskets = [[f"{name}={cell}" for name, cell in row.items() if cell] for row in rows]
    return rows, {"layout": "categorical"}, baskets


# Each writer saves the rows in a random dialect.
def write_with_csv(rng, rows, path):
    separator, quoting = rng.choice(",;\t|"), rng.choice([csv.QUOTE_MINIMAL, csv.QUOTE_ALL])
    with path.open("w", newline="", encoding=rng.choice(["utf-8", "utf-8-sig"])) as stream:
        writer = csv.DictWriter(stream, rows[0], delimiter=separator, quoting=quoting)
        writer.writeheader()
        writer.writerows(rows)


def write_with_pandas(rng, rows, path):
    pd.DataFrame(rows).to_csv(path, sep=rng.choice(",;\t"), index=rng.random() < 0.5)


def write_with_polars(rng, rows, path):
    pl.from_arrow(pa.Table.from_pylist(rows)).write_csv(
        path, quote_style=rng.choice(["necessary", "non_numeric"])
    )


def write_with_duckdb(rng, rows, path):
    duckdb.from_arrow(pa.Table.from_pylist(rows)).write_csv(str(path), sep=rng.choice(",|"))


def write_with_openpyxl(rng, rows, path):
    workbook = openpyxl.Workbook()
    for row in [
        *[["Sales report"], []] * rng.randrange(2),
        list(rows[0]),
        *(list(row.values()) for row in rows),
    ]:
        workbook.active.append(row)
    workbook.save(path)


@pytest.mark.parametrize("round_index", range(ROUND_COUNT))
@pytest.mark.parametrize(
    "write_rows",
    [write_with_csv, write_with_pandas, write_with_polars, write_with_duckdb, write_with_openpyxl],
)
@pytest.mark.parametrize(
    "build_rows",
    [
        build_long_rows,
        build_line_rows,
        build_delimited_rows,
        build_literal_rows,
        build_onehot_rows,
        build_categorical_rows,
    ],
)
def test_saved_baskets_match_the_oracle(tmp_path, monkeypatch, build_rows, write_rows, round_index):
    rng = random.Random(f"{build_rows.__name__} {write_rows.__name__} {round_index}")
    monkeypatch.setattr(csv_parser, "BLOCK_BYTES", rng.choice([64, 256, 1 << 20]))
    items = rng.sample(ITEMS, 6)
    baskets = [items[:2], *(rng.sample(items, rng.randrange(5)) for _ in range(rng.randint(4, 20)))]
    rows, options, baskets = build_rows(rng, baskets)
    rng.shuffle(rows)
    path = tmp_path / ("a.xlsx" if write_rows is write_with_openpyxl else "a.csv")
    write_rows(rng, rows, path)
    assert_baskets_or_remedy(path, options, baskets)


# Each edit returns the lines of a file as a shell or a spreadsheet leaves them.
def sort_lines(rng, header, rows):
    return sorted([header, *rows], key=lambda row: ",".join(row).lower())


def concatenate_parts(rng, header, rows):
    index = rng.randrange(len(rows))
    return [header, *rows[:index], list(map(rng.choice([str, str.upper]), header)), *rows[index:]]


def remove_header(rng, header, rows):
    return rows


def pad_cells(rng, header, rows):
    titles = [["Sales of May", *[""] * (len(header) - 1)], [""] * len(header)][: rng.randrange(3)]
    return [[*(f" {cell} " for cell in row), ""] for row in [*titles, header, *rows]]


@pytest.mark.parametrize("round_index", range(ROUND_COUNT))
@pytest.mark.parametrize("edit_rows", [sort_lines, concatenate_parts, remove_header, pad_cells])
@pytest.mark.parametrize("build_rows", [build_long_rows, build_line_rows, build_categorical_rows])
def test_edited_file_matches_the_oracle(tmp_path, build_rows, edit_rows, round_index):
    rng = random.Random(f"{build_rows.__name__} {edit_rows.__name__} {round_index}")
    items = rng.sample(ITEMS, 6)
    rows, options, baskets = build_rows(rng, [rng.sample(items, rng.randint(1, 4)) for _ in range(20)])
    header = list(rows[0])
    if edit_rows is sort_lines and header[0] == "1" and any(map(str.isdigit, items)):
        # Among numeric items, nothing tells a header of numbers from a basket.
        header = [f"Item {name}" for name in header]
    with (path := tmp_path / "a.csv").open("w", newline="", encoding="utf-8") as stream:
        cells = [[cell or "" for cell in row.values()] for row in rows]
        csv.writer(stream).writerows(edit_rows(rng, header, cells))
    if build_rows is not build_line_rows and (
        edit_rows is remove_header or (edit_rows is sort_lines and build_rows is build_categorical_rows)
    ):
        # No remedy can know the names, so the error has to ask for them.
        with pytest.raises(InputError, match=r"header|title"):
            mine(path, min_count=1, **options)
        options |= {"column_names": header}
    assert_baskets_or_remedy(path, options, baskets)


def assert_baskets_or_remedy(path, options, baskets):
    assert (len(baskets), find_frequent_itemsets(baskets, 1)) in mine_with_remedies(path, options)


def mine_with_remedies(path, options, max_depth=3):
    """Yield the answer or, after a refusal, that of each remedy. A file may have several ambiguities."""
    try:
        result = mine(path, min_count=1, **options)
    except InputError as error:
        for remedy in error.remedies if max_depth else ():
            yield from mine_with_remedies(path, options | remedy.options, max_depth - 1)
    else:
        yield result.report.baskets, get_itemset_counts(result.itemsets)

"""Random baskets, in every layout and saved by real writers, give the oracle's answer or a refusal."""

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


# Each writer saves the rows, and returns the options that state its dialect.
def write_with_csv(rng, rows, path):
    separator, quoting = rng.choice(",;\t|"), rng.choice([csv.QUOTE_MINIMAL, csv.QUOTE_ALL])
    with path.open("w", newline="", encoding=rng.choice(["utf-8", "utf-8-sig"])) as stream:
        writer = csv.DictWriter(stream, rows[0], delimiter=separator, quoting=quoting)
        writer.writeheader()
        writer.writerows(rows)
    return {"separator": separator}


def write_with_pandas(rng, rows, path):
    pd.DataFrame(rows).to_csv(path, sep=(separator := rng.choice(",;\t")), index=rng.random() < 0.5)
    return {"separator": separator}


def write_with_polars(rng, rows, path):
    pl.from_arrow(pa.Table.from_pylist(rows)).write_csv(
        path, quote_style=rng.choice(["necessary", "non_numeric"])
    )
    return {"separator": ","}


def write_with_duckdb(rng, rows, path):
    duckdb.from_arrow(pa.Table.from_pylist(rows)).write_csv(str(path), sep=(separator := rng.choice(",|")))
    return {"separator": separator}


def write_with_openpyxl(rng, rows, path):
    workbook = openpyxl.Workbook()
    for row in [
        *[["Sales report"], []] * rng.randrange(2),
        list(rows[0]),
        *(list(row.values()) for row in rows),
    ]:
        workbook.active.append(row)
    workbook.save(path)
    return {}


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
    dialect = write_rows(rng, rows, path)

    try:
        result = mine(path, min_count=1, **options)
    except InputError as error:
        # A refusal must name an option that states how the file was written, and those must resolve it.
        known = dialect | {"header": True, "skip_footer": 0, "null_values": "NULL"}
        if build_rows is build_delimited_rows:
            known["item_separator"] = next(
                (mark for mark in ",;|" if any(mark in row["cart"] for row in rows)), ","
            )
        assert known.keys() & error.parameters
        result = mine(path, min_count=1, **options, **known)

    assert result.report.baskets == len(baskets)
    assert get_itemset_counts(result.itemsets) == find_frequent_itemsets(baskets, 1)

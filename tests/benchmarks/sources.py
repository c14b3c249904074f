"""Times the same baskets from each kind of source, beside long Parquet plus a bare read of that source."""

import tempfile
from collections import deque
from functools import partial
from pathlib import Path

import duckdb
import openpyxl
import polars as pl
import pyarrow as pa
import pyarrow.csv
import pyarrow.json
import pyarrow.parquet as pq
from inputs import LONG_LAYOUT, generate_input
from measurement import check_equal, measure_calls, print_header, print_row, report_failure
from python_calamine import CalamineWorkbook

from toivonen_sql import mine

INPUTS = {"10,000 baskets": "quest10k/long.parquet", "2 million baskets": "quest2m/long.parquet"}
MAX_SHEET_ROWS = 1 << 20
DELIMITED_QUERY = "SELECT array_to_string(items, ' ') AS items FROM lists"
ONEHOT_QUERY = f"SELECT {', '.join(f'list_contains(items, {n}) AS i{n}' for n in range(1000))} FROM lists"
CATEGORICAL_QUERY = f"SELECT {', '.join(f'items[{n}] AS c{n}' for n in range(1, 21))} FROM lists"


def run_suite(settings):
    print_header("Source", "Mining, s", "Long Parquet, s", "Bare read, s", "Ratio to their sum")
    for size, input_name in INPUTS.items():
        base_path = generate_input(input_name, settings.seed)
        with (
            tempfile.TemporaryDirectory() as directory,
            duckdb.connect(f"{directory}/shop.duckdb") as connection,
        ):
            for kind, build_source in get_source_builders(connection, base_path, Path(directory)).items():
                if settings.is_selected(name := f"{kind}, {size}"):
                    with report_failure(name):
                        measure_source(name, *build_source(), base_path, settings.rounds)


def measure_source(name, source, options, read_source, base_path, rounds):
    (seconds, parquet_seconds, read_seconds), (*results, _) = measure_calls(
        rounds,
        partial(mine, source, **options, min_support=0.01),
        partial(mine, base_path, **LONG_LAYOUT, min_support=0.01),
        read_source,
    )
    # The categorical layout qualifies each item by its column, so its itemsets differ.
    if options.get("layout") != "categorical":
        check_equal(*(sorted(result.itemsets["count"].to_pylist()) for result in results))
    print_row(name, seconds, parquet_seconds, read_seconds, seconds / (parquet_seconds + read_seconds))


def get_source_builders(connection, base_path, directory):
    """Return functions by name. Each builds a source, and returns it with its options and a bare read."""
    connection.execute("SET enable_progress_bar = false")
    connection.execute(f"CREATE TABLE sales AS FROM '{base_path}'")
    connection.execute("CREATE TABLE lists AS SELECT list(item) AS items FROM sales GROUP BY basket")
    table = pq.read_table(base_path)

    def write_file(name, query, options, read_file=pq.read_table, copy_options=""):
        connection.execute(f"COPY ({query}) TO '{directory / name}' {copy_options}")
        return directory / name, options, partial(read_file, directory / name)

    def wrap_frame(frame):
        return frame, LONG_LAYOUT, partial(pa.table, frame)

    def write_workbook():
        workbook = openpyxl.Workbook()
        for cells in [("basket", "item"), *zip(*table.to_pydict().values(), strict=True)]:
            workbook.active.append(cells)
        workbook.save(path := directory / "sales.xlsx")
        return path, LONG_LAYOUT, partial(read_workbook, path)

    def build_lists():
        baskets = connection.table("lists").to_arrow_table()["items"].to_pylist()
        return baskets, {}, partial(pa.array, baskets)

    write_long_file = partial(write_file, query="FROM sales", options=LONG_LAYOUT)
    return {
        "CSV": partial(write_long_file, "sales.csv", read_file=pyarrow.csv.read_csv),
        "Gzipped CSV": partial(write_long_file, "sales.csv.gz", read_file=pyarrow.csv.read_csv),
        "JSON Lines": partial(write_long_file, "sales.jsonl", read_file=pyarrow.json.read_json),
        "FIMI .dat": partial(
            write_file, "sales.dat", DELIMITED_QUERY, {}, read_lines, "(FORMAT csv, HEADER false)"
        ),
        "Hive partitions": partial(
            write_long_file,
            "partitions",
            query="SELECT *, basket % 12 AS month FROM sales",
            copy_options="(FORMAT parquet, PARTITION_BY (month))",
        ),
        "List column": partial(write_file, "lists.parquet", "FROM lists", {}),
        "Delimited column": partial(
            write_file, "delimited.parquet", DELIMITED_QUERY, {"items": "items", "item_separator": " "}
        ),
        "One-hot": partial(write_file, "onehot.parquet", ONEHOT_QUERY, {"layout": "onehot"}),
        "Categorical": partial(write_file, "wide.parquet", CATEGORICAL_QUERY, {"layout": "categorical"}),
        "DuckDB table": lambda: (
            "sales",
            LONG_LAYOUT | {"connection": connection},
            lambda: connection.table("sales").to_arrow_table(),
        ),
        "Arrow": partial(wrap_frame, table),
        "pandas": lambda: wrap_frame(table.to_pandas()),
        "Polars": lambda: wrap_frame(pl.from_arrow(table)),
        "Python lists": build_lists,
    } | ({"Excel": write_workbook} if len(table) < MAX_SHEET_ROWS else {})


def read_lines(path):
    deque((line.split() for line in path.read_text().splitlines()), maxlen=0)


def read_workbook(path):
    return CalamineWorkbook.from_path(path).get_sheet_by_index(0, load_merged_cells=False).to_python()

"""Runs one job and prints its measurements as JSON: python jobs.py '{"function": NAME, ARGUMENT: VALUE}'.

A job is timed after its imports, from the file on disk to the answer in memory. It returns a function that
summarizes the answer afterwards, as [row count, checksum]. The baselines read their input with Arrow,
which is faster than the pandas route in their own documentation.

This file also runs in fastapriori's environment, so it must be valid Python 3.13.
"""

import gc
import importlib
import json
import math
import resource
import sys
import tempfile
import time
from contextlib import contextmanager
from fractions import Fraction
from functools import partial
from itertools import pairwise
from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.csv
import pyarrow.parquet as pq

# The reference files with one basket per line, and their item separators.
LINE_SEPARATORS = {"groceries.csv": ","} | dict.fromkeys(
    ["retail.dat", "mushroom.dat", "chess.dat", "connect.dat.gz", "T10I4D100K.dat.gz"]
)
INVOICE_COLUMNS = {"basket": "InvoiceNo", "item": "StockCode"}
PYFIM_TARGETS = {None: "s", "closed": "c", "maximal": "m", "generators": "g"}
STEP_SECONDS = {}

SELF_JOIN_QUERY = """
WITH sales AS MATERIALIZED (SELECT DISTINCT {basket} AS basket, {item} AS item FROM '{path}'),
items AS MATERIALIZED (SELECT item, count(*) AS count FROM sales GROUP BY item HAVING count(*) >= $min_count),
frequent_sales AS MATERIALIZED (FROM sales SEMI JOIN items USING (item)),
pairs AS MATERIALIZED (
    SELECT a.item AS a, b.item AS b, count(*) AS count
    FROM frequent_sales AS a JOIN frequent_sales AS b ON a.basket = b.basket AND a.item < b.item
    GROUP BY ALL HAVING count(*) >= $min_count
)
SELECT a AS antecedent, b AS consequent, rules.count, rules.count / antecedents.count AS confidence,
       confidence * (SELECT count(DISTINCT basket) FROM sales) / consequents.count AS lift
FROM (FROM pairs UNION ALL SELECT b, a, count FROM pairs) AS rules
JOIN items AS antecedents ON antecedents.item = a
JOIN items AS consequents ON consequents.item = b
"""


# Frequent itemsets


def mine_with_toivonen(path, min_support, options):
    itemsets = _mine_file(path, min_support=float(min_support), **options).itemsets
    return lambda: _summarize_itemsets(
        zip(itemsets["items"].to_pylist(), itemsets["count"].to_pylist(), strict=True)
    )


def time_steps_with_toivonen(path, min_support, options):
    """Like mine_with_toivonen, but record the wall and CPU seconds of each step in STEP_SECONDS."""
    from toivonen_sql.utilities import progress

    time_step = progress.time_step

    @contextmanager
    def record_step(name, description):
        start = np.array([time.perf_counter(), time.process_time()])
        with time_step(name, description):
            yield
        STEP_SECONDS[name] = (
            [time.perf_counter(), time.process_time()] - start + STEP_SECONDS.get(name, 0)
        ).tolist()

    progress.time_step = record_step
    return mine_with_toivonen(path, min_support, options)


def mine_with_rusket(path, min_support, method):
    import rusket

    matrix, names, min_count = _load_matrix(path, min_support)
    basket_count = matrix.shape[0]
    frame = rusket.mine(
        matrix, min_support=(min_count - 0.5) / basket_count, method=method, use_colnames=False
    )
    return partial(_summarize_frame, frame, names, basket_count)


def mine_with_mlxtend(path, min_support, method):
    import mlxtend.frequent_patterns
    import pandas

    matrix, names, min_count = _load_matrix(path, min_support)
    basket_count, mine_frame = matrix.shape[0], getattr(mlxtend.frequent_patterns, method)
    frame = mine_frame(pandas.DataFrame(matrix.toarray()), min_support=(min_count - 0.5) / basket_count)
    return partial(_summarize_frame, frame, names, basket_count)


def mine_with_pyfim(path, min_support, method, only=None):
    import fim

    gc.disable()
    matrix, names, min_count = _load_matrix(path, min_support)
    item_ids = matrix.indices.tolist()
    baskets = [item_ids[start:stop] for start, stop in pairwise(matrix.indptr.tolist())]
    # pyfim omits an item that is in every basket, which is right only for generators.
    if only != "generators":
        baskets.append([])
    itemsets = getattr(fim, method)(baskets, target=PYFIM_TARGETS[only], supp=-min_count, report="a")
    return lambda: _summarize_itemsets(([names[i] for i in ids], count) for ids, count in itemsets)


# Every rule between two items


def find_pair_rules_with_toivonen(path, min_count):
    rules = _mine_file(path, min_count=min_count, max_length=2).rules()
    return lambda: _summarize_pair_rules(
        pc.list_flatten(rules["antecedent"]), pc.list_flatten(rules["consequent"]), rules["count"]
    )


def find_pair_rules_with_duckdb(path, min_count):
    import duckdb

    query = SELF_JOIN_QUERY.format(path=path, **_get_input_options(path))
    with tempfile.TemporaryDirectory() as spill_directory:
        connection = duckdb.connect(config={"temp_directory": spill_directory})
        rules = connection.sql(query, params={"min_count": min_count}).to_arrow_table()
    return partial(_summarize_pair_rules, rules["antecedent"], rules["consequent"], rules["count"])


def find_pair_rules_with_fastapriori(path, min_count):
    import fastapriori

    frame = _read_table(path).to_pandas()
    min_support = (min_count - 0.5) / frame["basket"].nunique()
    rules = fastapriori.find_associations(frame, "basket", "item", min_support=min_support, sorted_by=None)
    return lambda: _summarize_pair_rules(*pa.table(rules[["item_A", "item_B", "instances"]]).columns[:3])


# Scaling and limits. These summaries are [row count, sum of counts, bytes].


def mine_totals_with_toivonen(path, options):
    return partial(_summarize_totals, _mine_file(path, **options).itemsets)


def load_rules_with_toivonen(path):
    import toivonen_sql

    return partial(_summarize_totals, toivonen_sql.load(path).rules())


def check_limits_with_toivonen(path, options, rule_options):
    import toivonen_sql

    try:
        result = _mine_file(path, **options)
    except toivonen_sql.ExplosionError:
        return lambda: "refused by `mine`"
    try:
        rule_count = len(result.rules(**rule_options))
    except toivonen_sql.ExplosionError:
        return lambda: f"refused by `rules`, from {len(result):,} itemsets"
    return lambda: f"{rule_count:,} rules, from {len(result):,} itemsets"


def _mine_file(path, **options):
    import toivonen_sql

    return toivonen_sql.mine(path, **_get_input_options(path), **options)


def _get_input_options(path):
    if path.name in LINE_SEPARATORS or path.suffix == ".dat":
        return {"layout": "lines"}
    if path.name == "lists.parquet":
        return {"items": "items"}
    return INVOICE_COLUMNS if path.name == "online_retail.csv.gz" else {"basket": "basket", "item": "item"}


def _read_table(path):
    """Return a table with either the columns basket and item, or the list column items."""
    if path.name in LINE_SEPARATORS:
        lines, separator = pa.input_stream(path).read().decode().splitlines(), LINE_SEPARATORS[path.name]
        return pa.table({"items": [[item.strip() for item in line.split(separator)] for line in lines]})
    if path.name == "online_retail.csv.gz":
        types = dict.fromkeys(INVOICE_COLUMNS.values(), pa.string())
        options = pyarrow.csv.ConvertOptions(include_columns=list(types), column_types=types)
        return pyarrow.csv.read_csv(path, convert_options=options).rename_columns(list(INVOICE_COLUMNS))
    return pyarrow.csv.read_csv(path) if path.suffix == ".csv" else pq.read_table(path)


def _load_matrix(path, min_support):
    """Return a sparse matrix of baskets by frequent items, its column names, and the minimum count."""
    import scipy.sparse

    table = _read_table(path)
    if "items" in table.column_names:
        basket_ids, items = pc.list_parent_indices(table["items"]), pc.list_flatten(table["items"])
        basket_count = len(table)
    else:
        basket_ids, items = table["basket"], table["item"]
        if not pa.types.is_integer(basket_ids.type):
            basket_ids = basket_ids.dictionary_encode().combine_chunks().indices
        basket_count = pc.max(basket_ids).as_py() + 1
    encoded_items = items.dictionary_encode().combine_chunks()
    item_ids = encoded_items.indices.to_numpy()
    min_count = math.ceil(Fraction(min_support) * basket_count)
    is_frequent = np.bincount(item_ids) >= min_count
    is_kept = is_frequent[item_ids]
    column_indexes = (np.cumsum(is_frequent, dtype=np.int32) - 1)[item_ids[is_kept]]
    matrix = scipy.sparse.csr_matrix(
        (np.ones(len(column_indexes), bool), (basket_ids.to_numpy()[is_kept], column_indexes)),
        shape=(basket_count, is_frequent.sum()),
    )
    return matrix, encoded_items.dictionary.filter(is_frequent).to_pylist(), min_count


def _summarize_frame(frame, names, basket_count):
    rows = zip(frame["itemsets"].tolist(), frame["support"].tolist(), strict=True)
    return _summarize_itemsets(
        ([names[int(i)] for i in ids], round(support * basket_count)) for ids, support in rows
    )


def _summarize_itemsets(itemsets):
    hashes = [hash((frozenset(map(str, items)), count)) for items, count in itemsets]
    return len(hashes), sum(hashes)


def _summarize_pair_rules(antecedents, consequents, counts):
    def hash_items(items):
        encoded = items.dictionary_encode().combine_chunks()
        return np.array([hash(str(item)) for item in encoded.dictionary.to_pylist()])[encoded.indices]

    hashes = hash_items(antecedents) * (hash_items(consequents) >> 1) * counts.cast(pa.int64()).to_numpy()
    return len(hashes), int(hashes.sum())


def _summarize_totals(table):
    return len(table), pc.sum(table["count"]).as_py(), table.nbytes


# What each library imports before the timer starts, by the last word of the job's function.
MODULES = {
    "toivonen": ["toivonen_sql", "duckdb"],
    "duckdb": ["duckdb"],
    "fastapriori": ["pandas", "fastapriori"],
    "rusket": ["scipy.sparse", "pandas", "rusket"],
    "pyfim": ["scipy.sparse", "fim"],
    "mlxtend": ["scipy.sparse", "pandas", "mlxtend.frequent_patterns"],
}


def run_job(function, path, **arguments):
    for module in MODULES[function.rpartition("_")[2]]:
        importlib.import_module(module)
    start, cpu_start = time.perf_counter(), time.process_time()
    summarize_answer = globals()[function](Path(path), **arguments)
    seconds, cpu_seconds = time.perf_counter() - start, time.process_time() - cpu_start
    # VmHWM, unlike ru_maxrss, does not inherit the peak of the parent process.
    status = dict(line.split(":", 1) for line in Path("/proc/self/status").read_text().splitlines())
    kilobytes = int(status["VmHWM"].split()[0]) + resource.getrusage(resource.RUSAGE_CHILDREN).ru_maxrss
    measurements = {"seconds": seconds, "cpu_seconds": cpu_seconds, "megabytes": kilobytes // 1024}
    return measurements | {"answer": summarize_answer(), "steps": STEP_SECONDS}


if __name__ == "__main__":
    print(json.dumps(run_job(**json.loads(sys.argv[1]))))

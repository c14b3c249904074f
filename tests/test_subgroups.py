"""find_subgroups: its measures against a recount, planted causes, noise, sources and errors."""

import csv
import datetime
import itertools
import operator
import os
import re
from pathlib import Path

import duckdb
import numpy as np
import pyarrow as pa
import pytest
from click.testing import CliRunner
from oracle import ROOT
from scipy.stats import hypergeom

from toivonen_sql import InputError, OptionError, ToivonenWarning, find_subgroups, read_baskets
from toivonen_sql.cli import main

REQUESTS = ROOT / "datasets" / "requests.csv"
SALES = {"source": ROOT / "datasets" / "sales.csv", "basket": "order_id", "item": "product"}
CAUSES = [["method=POST", "coupon=NULL"], ["payload_kb>=250"], ["region=eu", "version=v3"]]
OPERATORS = {">=": operator.ge, "<": operator.lt, "=": operator.eq}
ROW_COUNT = 6000


def list_items(table):
    return sorted(table["items"].to_pylist())


def read_rows(path):
    with path.open(encoding="utf-8") as file:
        return list(csv.DictReader(file))


def check_item(row, item):
    column, symbol, value = re.fullmatch(r"(\w+)(>=|<|=)(.*)", item).groups()
    if symbol == "=":
        return (row[column] or "NULL") == value
    return bool(row[column]) and OPERATORS[symbol](float(row[column]), float(value))


def check_measures(table, list_matches, targets, row_count):
    """Recount every column but p_adjusted. Return p_adjusted over Fisher's p-value, by length."""
    covered, multipliers = set(), []
    for row in table.to_pylist():
        matches = list_matches(items := row.pop("items"))
        hits, new_matches = matches & targets, matches - covered
        new_p_value = hypergeom.sf(
            len(new_matches & targets) - 1, row_count - len(covered), len(targets - covered), len(new_matches)
        )
        covered |= matches
        p_value = hypergeom.sf(len(hits) - 1, row_count, len(targets), len(matches))
        multipliers.append((len(items), row.pop("p_adjusted") / p_value))
        assert max(p_value, new_p_value) * multipliers[-1][1] <= 0.05
        assert row == pytest.approx(
            {
                "count": len(matches),
                "target_count": len(hits),
                "confidence": len(hits) / len(matches),
                "lift": len(hits) / len(matches) * row_count / len(targets),
                "new_target_count": len(new_matches & targets),
                "cumulative_coverage": len(covered & targets) / len(targets),
            }
        )
    return multipliers


def generate_table(seed, compute_probability):
    rng = np.random.default_rng(seed)
    columns = {
        "id": np.arange(ROW_COUNT),
        "token": np.char.add("t", rng.permutation(ROW_COUNT).astype(str)),
        "host": np.char.add("h", rng.zipf(1.5, ROW_COUNT).clip(max=500).astype(str)),
        "age": rng.integers(18, 80, ROW_COUNT),
        "store": rng.integers(1, 20, ROW_COUNT),
        "amount": rng.lognormal(3, 1.5, ROW_COUNT),
        "change": rng.normal(0, 1, ROW_COUNT).astype(np.float32),
        "day": np.datetime64("2026-01-01") + rng.integers(0, 60, ROW_COUNT).astype("timedelta64[D]"),
        **{name: rng.random(ROW_COUNT) < 0.5 for name in ("is_new", "is_mobile")},
    }
    return pa.table(columns | {"failed": rng.random(ROW_COUNT) < compute_probability(columns)})


def test_planted_causes_are_listed_with_their_recounted_measures():
    table, rows = find_subgroups(REQUESTS, target="status >= 500"), read_rows(REQUESTS)
    assert list_items(table) == CAUSES
    multipliers = check_measures(
        table,
        lambda items: {i for i, row in enumerate(rows) if all(check_item(row, item) for item in items)},
        {index for index, row in enumerate(rows) if row["status"] != "200"},
        len(rows),
    )
    # The cut points of three numeric columns are among the tests.
    assert all(multiplier > 1000**length for length, multiplier in multipliers)


def test_basket_subgroups_are_recounted_and_corrected_for_all_itemsets(tmp_path):
    table, rows = find_subgroups(**SALES, target="quarter = 'Q1'"), read_rows(SALES["source"])
    orders = {
        key: {row["product"] for row in group}
        for key, group in itertools.groupby(rows, lambda row: row["order_id"])
    }
    assert ["bread roll", "soup"] in list_items(table)
    multipliers = check_measures(
        table,
        lambda items: {key for key, products in orders.items() if products >= set(items)},
        {row["order_id"] for row in rows if row["quarter"] == "Q1"},
        len(orders),
    )
    products = {row["product"] for row in rows}
    for length, multiplier in multipliers:
        itemset_count = len(list(itertools.combinations(products, length)))
        assert multiplier == pytest.approx(itemset_count * 0.875 * 2**length)
    with read_baskets(**SALES, attributes="quarter") as baskets:
        baskets.save(path := tmp_path / "baskets.duckdb")
        assert find_subgroups(baskets, target="quarter = 'Q1'") == table
    assert find_subgroups(path, target="quarter = 'Q1'") == table


@pytest.mark.parametrize(
    ("is_cause", "expected"),
    [
        (lambda c: c["age"] < 30, [["age<30"]]),
        (lambda c: (c["age"] >= 40) & (c["age"] < 50), [["age>=40", "age<50"]]),
        (lambda c: c["store"] == 7, [["store=7"]]),
        (lambda c: c["change"] < -1.5, [["change<-1.5"]]),
        (lambda c: (c["amount"] > 50) & (c["age"] < 35), [["age<35", "amount>=50"]]),
        (lambda c: c["day"] >= datetime.date(2026, 2, 20), [["day>=2026-02-20"]]),
        (
            lambda c: c["is_new"] ^ c["is_mobile"],
            [["is_new=false", "is_mobile=true"], ["is_new=true", "is_mobile=false"]],
        ),
    ],
)
def test_each_kind_of_cause_is_found_alone(is_cause, expected):
    table = generate_table(0, lambda columns: np.where(is_cause(columns), 0.7, 0.03))
    assert list_items(find_subgroups(table, target="failed")) == expected


@pytest.mark.parametrize("probability", [0.5, 0.1, 0.005])
def test_noise_has_no_subgroup(probability):
    table = find_subgroups(generate_table(1, lambda _: probability), target="failed")
    assert (len(table), table.schema.field("items").type) == (0, pa.list_(pa.string()))


def test_values_are_sampled_from_all_of_a_large_table():
    rng = np.random.default_rng(0)
    is_post = rng.random(250_000) > 0.9
    columns = {"method": np.where(is_post, "POST", "GET"), "failed": rng.random(250_000) < 0.01 + is_post / 2}
    table = find_subgroups(pa.table(columns), target="failed")
    assert (list_items(table), table["count"].to_pylist()) == ([["method=POST"]], [is_post.sum()])


def test_typed_and_text_sources_agree():
    rows = duckdb.sql(f"FROM '{REQUESTS}'").to_arrow_table()
    options = {"target": "status >= 500", "where": "region <> 'us'", "top": 2}
    table = find_subgroups(REQUESTS, **options)
    assert len(table) == 2
    assert find_subgroups(rows, **options) == table


def test_text_among_numbers_is_a_category(tmp_path):
    ages = ["unknown", "", *map(str, range(20, 40))] * 30
    lines = [f"{age},{age in ('unknown', '') or int(age) < 25}\n" for age in ages]
    (path := tmp_path / "ages.csv").write_text("".join(["age,churned\n", *lines]))
    assert list_items(find_subgroups(path, target="churned")) == [["age<25"], ["age=NULL"], ["age=unknown"]]


def test_a_present_value_is_not_described_by_a_cut():
    rng = np.random.default_rng(2)
    is_guest = rng.random(2000) < 0.6
    customers = pa.array(rng.integers(10_000, 20_000, 2000), mask=is_guest)
    table = pa.table({"customer": customers, "returned": rng.random(2000) < np.where(is_guest, 0.02, 0.4)})
    assert list_items(find_subgroups(table, target="returned")) == [["customer!=NULL"]]


def test_a_subgroup_below_the_overall_rate_is_not_listed():
    # Once "eu" is covered, "us" stands out. Its lift in all the rows is below 1.
    target_counts = {"eu": 900, "us": 200, "asia": 10}
    regions = [region for region in target_counts for _ in range(1000)]
    failures = [index < count for count in target_counts.values() for index in range(1000)]
    table = pa.table({"region": regions, "failed": failures})
    assert list_items(find_subgroups(table, target="failed")) == [["region=eu"]]


def test_the_command_limits_the_columns_and_the_length():
    options = ["--target=status >= 500", "--columns=method", "--columns=coupon", "--max-length=1"]
    result = CliRunner().invoke(main, ["find-subgroups", str(REQUESTS), *options, "--top=1", "--format=csv"])
    [row] = csv.DictReader(result.stdout.splitlines())
    assert re.fullmatch(r"\W*(method=POST|coupon=NULL)\W*", row["items"])


@pytest.mark.parametrize(
    ("options", "error", "message"),
    [
        ({"target": ""}, OptionError, "`target` must be a SQL condition"),
        ({"target": "state > 1"}, OptionError, "`target` is not valid"),
        ({"columns": "status"}, InputError, "no column to explain"),
        ({"by": "region"}, OptionError, "no option `by`"),
        ({"label": "region"}, OptionError, "`label` applies to baskets"),
        ({"source": pa.table({"status": [500], "tags": [["a"]]})}, InputError, "name it in `items`"),
        (SALES | {"target": "revenue > 5"}, InputError, "^`target` must have one value for each basket"),
        (SALES | {"target": "state > 1"}, InputError, "^`target` is not valid"),
    ],
)
def test_invalid_input_is_refused(options, error, message):
    with pytest.raises(error, match=message):
        find_subgroups(**{"source": REQUESTS, "target": "status >= 500"} | options)


@pytest.mark.parametrize("options", [{"target": "status > 600"}, {"target": "status > 0", "where": "false"}])
def test_a_constant_target_causes_a_warning(options):
    with pytest.warns(ToivonenWarning, match="0 of .* rows meet `target`"):
        assert len(find_subgroups(REQUESTS, **options)) == 0


@pytest.mark.skipif("TOIVONEN_REFERENCE_DATA" not in os.environ, reason="needs TOIVONEN_REFERENCE_DATA")
def test_few_subgroups_cover_the_poisonous_mushrooms():
    path = Path(os.environ["TOIVONEN_REFERENCE_DATA"], "mushrooms_categorical.csv")
    table = find_subgroups(path, target="type = 'p'")
    assert len(table) < 10
    assert table["cumulative_coverage"][-1].as_py() > 0.98

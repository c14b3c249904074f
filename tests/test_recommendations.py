"""Recommendations for one basket and for many, and their evaluation."""

import datetime
import pickle
import random
import subprocess
import sys
import warnings
from itertools import product

import numpy as np
import oracle
import pyarrow as pa
import pytest
import strategies
from hypothesis import given, settings
from hypothesis import strategies as st
from oracle import build_long_table, generate_baskets, parse_baskets

from toivonen_sql import InputError, OptionError, ToivonenWarning, load, mine
from toivonen_sql.analysis.recommending import batch_recommender

LONG_LAYOUT = {"basket": "basket", "item": "item"}


def list_items(table):
    return table["item"].to_pylist()


def find_expected_recommendations(rules, item_counts, basket, n, exclude=(), fallback=None):
    """Return (item, antecedent, count) for the first matching rule of each item."""
    matches = [(rule["consequent"][0], rule["antecedent"], rule["count"]) for rule in rules]
    if fallback:
        matches += [
            (item, [], item_counts[item]) for item in sorted(item_counts, key=lambda i: (-item_counts[i], i))
        ]
    best = {}
    for item, antecedent, count in matches:
        if set(antecedent) <= set(basket) and item not in (*basket, *exclude):
            best.setdefault(item, (item, antecedent, count))
    return list(best.values())[:n]


@pytest.fixture(scope="module")
def result():
    return mine(parse_baskets("pq*3 pr*2 s*6 t*2 u"), min_count=2)


@pytest.fixture(scope="module")
def hierarchy_result():
    products = pa.table({"product": ["p", "q", "r"], "aisle": ["A", "A", "B"]})
    return mine(parse_baskets("pr*2 q"), hierarchy=products, min_count=2)


@settings(max_examples=10)
@given(st.data())
def test_one_basket_and_many_get_best_matching_rules(data):
    baskets = data.draw(strategies.baskets)
    item_counts = {item: count for item, count in oracle.count_items(baskets).items() if count >= 2}
    n = data.draw(st.integers(1, 5))
    options = {
        "exclude": data.draw(st.lists(st.sampled_from(sorted(oracle.count_items(baskets))), max_size=2)),
        "fallback": data.draw(st.sampled_from([None, "popular"])),
    }
    filters = data.draw(
        st.sampled_from(
            [{}, {"sort_by": "lift"}, {"min_confidence": 0.6}, {"top": 1, "top_per": "antecedent"}]
        )
    )
    new_baskets = [
        list("z"),
        *data.draw(st.lists(st.lists(strategies.items, max_size=5), min_size=5, max_size=9)),
    ]
    result = mine(baskets, min_count=2)
    rules = result.rules(**filters, max_consequent=1).to_pylist()
    all_rows = result.recommend_all(new_baskets, n, **options, **filters).to_pylist()

    for basket_number, basket in enumerate(new_baskets, 1):
        rows = result.recommend(basket, n, **options, **filters).to_pylist()
        expected = find_expected_recommendations(rules, item_counts, basket, n, **options)
        assert [(row["item"], row["antecedent"], row["count"]) for row in rows] == expected
        assert [row for row in all_rows if row["basket"] == basket_number] == [
            {"basket": basket_number, "rank": rank, **row} for rank, row in enumerate(rows, 1)
        ]


def test_baskets_keep_their_ids_across_queries(result, monkeypatch):
    monkeypatch.setattr(batch_recommender, "_BYTES_PER_OCCURRENCE", batch_recommender._RESERVED_BYTES // 4)
    orders = pa.table({"rank": [30, 10, 20], "item": ["q", "s", "p"]})
    rows = result.recommend_all(orders, 1, basket="rank", item="item").to_pylist()
    assert {row["basket_rank"]: row["item"] for row in rows} == {30: "p", 20: "q"}


def test_later_calls_run_no_sql():
    statements = []
    sales = build_long_table(parse_baskets("pq pr"), store=[1, 2])
    result = mine(sales, **LONG_LAYOUT, by="store", min_count=1, trace=statements.append)
    assert list_items(result.recommend(["p"], segment=1)) == ["q"]
    statements.clear()
    assert list_items(result.recommend(["p", "new product"], 3, segment=2, exclude=["q"])) == ["r"]
    assert statements == []
    assert list_items(result.recommend(["p"], segment=2, min_lift=2)) == []
    assert statements


def test_items_match_by_label_and_in_any_spelling():
    sales = pa.table({"basket": [1, 1], "item": [7, 8], "name": ["Café", "Tea"]})
    result = mine(sales, **LONG_LAYOUT, label="name", ignore_case=True, min_count=1)
    for name in (7, 7.0, "7", " 7 ", "Café", "CAFE\u0301"):
        assert list_items(result.recommend([name])) == [8], name
    assert list_items(result.recommend([70, "Cafe", None])) == []


@pytest.mark.parametrize(
    "items", [[b"a\xff", b"b"], [datetime.time(1, 1, 1, 500_000), datetime.time(2)]], ids=str
)
def test_item_matches_although_python_and_duckdb_format_it_differently(items):
    assert list_items(mine([items], min_count=1).recommend(items[:1])) == items[1:]


def test_only_unknown_excluded_item_warns(result):
    with warnings.catch_warnings(action="error"):
        assert list_items(result.recommend(["p", "qq"])) == ["q", "r"]
    with pytest.warns(ToivonenWarning, match="`exclude` names 'qq'"):
        assert list_items(result.recommend(["p"], exclude=["qq", "r"])) == ["q"]


def test_fallback_recommends_only_allowed_consequents(result):
    assert list_items(result.recommend(["p"], sys.maxsize, fallback="popular")) == ["q", "r", "s", "t"]
    assert list_items(result.recommend(["p"], fallback="popular", consequent=["r", "t"])) == ["r", "t"]
    assert list_items(result.recommend_all([["p"]], sys.maxsize, fallback="popular")) == ["q", "r", "s", "t"]


@pytest.mark.parametrize(
    ("options", "expected"),
    [
        ({}, ["r"]),
        ({"fallback": "popular"}, ["r", "p"]),
        ({"top": 1, "top_per": "antecedent"}, ["r"]),
        ({"level": "aisle"}, ["aisle=B"]),
        ({"exclude": "aisle=B", "fallback": "popular"}, ["p"]),
        ({"exclude": "aisle=*"}, ["r"]),
        ({"consequent": ["aisle=*", "r"]}, ["aisle=B", "r"]),
    ],
    ids=str,
)
def test_ancestors_match_antecedents_and_are_recommended_on_request(hierarchy_result, options, expected):
    assert list_items(hierarchy_result.recommend(["q"], **options)) == expected
    assert list_items(hierarchy_result.recommend_all([["q"]], **options)) == expected


def test_ancestor_of_the_hidden_product_is_a_hit(hierarchy_result):
    evaluation = hierarchy_result.evaluate_recommendations(parse_baskets("qr*4 p"), 1, level="aisle")
    assert (evaluation.basket_count, evaluation.hit_rate) == (4, 1)


@pytest.mark.parametrize("fallback", [None, "popular"])
def test_categorical_column_of_the_basket_gets_no_other_value(fallback):
    generator, names = random.Random(0), ["a", "a=b", "c"]
    rows = [{name: generator.choice(["x", "y", "z=1"]) for name in names} for _ in range(40)]
    result = mine(pa.Table.from_pylist(rows), layout="categorical", min_count=2)
    rules = result.rules(max_consequent=1).to_pylist()
    item_counts = oracle.count_items([[f"{name}={row[name]}" for name in names] for row in rows])
    new_rows = [dict(zip(names, row, strict=True)) for row in product(["x", "new", None], repeat=3)]
    all_rows = result.recommend_all(pa.Table.from_pylist(new_rows), 2, fallback=fallback).to_pylist()

    for basket_number, row in enumerate(new_rows, 1):
        basket = [f"{name}={value}" for name, value in row.items() if value]
        exclude = [f"{name}={value}" for name in names if row[name] for value in ["x", "y", "z=1"]]
        matches = find_expected_recommendations(rules, item_counts, basket, 2, exclude, fallback)
        expected = [item for item, _, _ in matches]
        assert list_items(result.recommend(basket, 2, fallback=fallback)) == expected
        assert [row["item"] for row in all_rows if row["basket"] == basket_number] == expected


def test_evaluation_recommends_only_values_of_the_hidden_column():
    result = mine(pa.table({"a": list("xxxy"), "b": list("pppq")}), layout="categorical", min_count=1)
    evaluation = result.evaluate_recommendations(pa.table({"a": ["y"] * 9, "b": ["q"] * 9}), 2)
    assert evaluation.baseline_hit_rate == 1


def test_name_of_several_items_is_refused_in_a_basket():
    sales = pa.table({"basket": [1] * 4, "item": [1, 2, 3, 4], "name": ["milk", "milk", "tea", "jam"]})
    result = mine(sales, **LONG_LAYOUT, label="name", min_count=1)
    for name in ("milk", " milk "):
        with pytest.raises(OptionError, match=f"{name!r} in the basket matches 2 items: 1, 2"):
            result.recommend([name])
    assert list_items(result.recommend(["tea"], exclude="milk")) == [4]


def test_batches_fit_the_memory_limit():
    items = np.random.default_rng(0).integers(0, 2000, 200_000)
    sales = pa.table({"basket": np.arange(len(items)) // 10, "item": items})
    result = mine(sales, **LONG_LAYOUT, min_count=4, memory_limit="60MB", threads=2)
    assert result.recommend_all(sales) == result.recommend_all(sales, memory_limit=None)


@pytest.mark.skipif(sys.platform == "win32", reason="needs POSIX signals")
def test_interrupt_stops_the_trie_traversal():
    # DuckDB deadlocks on only some interrupts of a recursive CTE, so the statements are checked too.
    code = """
import signal, threading, numpy as np, pyarrow as pa, toivonen_sql
signal.signal(signal.SIGINT, signal.default_int_handler)
items = np.random.default_rng(0).integers(0, 30, 100_000)
sales = pa.table({"basket": np.arange(len(items)) // 10, "item": items})
result = toivonen_sql.mine(sales, basket="basket", item="item", min_support=0.01, threads=2)

def schedule_interrupt(sql):
    assert "RECURSIVE" not in sql
    if "$depth = 1" in sql and timer.ident is None:
        timer.start()

for delay in (0.002, 0.01, 0.03):
    timer = threading.Timer(delay, signal.pthread_kill, [threading.get_ident(), signal.SIGINT])
    try:
        while True:
            result.recommend_all(sales, trace=schedule_interrupt)
    except KeyboardInterrupt:
        print("interrupted")
"""
    output = subprocess.check_output([sys.executable, "-c", code], text=True, timeout=60)
    assert output.split() == ["interrupted"] * 3


def test_each_segment_has_its_own_rules():
    result = mine(pa.table({"store": [1, 2], "items": parse_baskets("pq pr")}), by="store", min_count=1)
    for segment in (2, "2", {"store": 2}):
        assert list_items(result.recommend(["p"], segment=segment, fallback="popular")) == ["r"]
    new_baskets = pa.table({"store": [2, 1, 3], "items": parse_baskets("p*3")})
    with pytest.warns(ToivonenWarning, match="1 basket "):
        rows = result.recommend_all(new_baskets)
    assert rows.select(["store", "basket", "item"]).to_pylist() == [
        {"store": 2, "basket": 1, "item": "r"},
        {"store": 1, "basket": 2, "item": "q"},
    ]
    for segment in (None, 3):
        with pytest.raises(OptionError, match=f"`segment`.*{segment}"):
            result.recommend(["p"], segment=segment)


def test_result_can_be_pickled_after_recommending(result):
    expected = result.recommend(["p"])
    assert pickle.loads(pickle.dumps(result)).recommend(["p"]) == expected


@pytest.mark.parametrize("options", [{"n": 0}, {"n": 1.5}, {"fallback": True}], ids=str)
def test_invalid_option_is_named(result, options):
    with pytest.raises(OptionError, match=f"`{next(iter(options))}`"):
        result.recommend(["p"], **options)


@pytest.mark.parametrize("method", ["recommend", "recommend_all", "evaluate_recommendations"])
def test_max_consequent_is_rejected(result, method):
    with pytest.raises(OptionError, match="no option `max_consequent`"):
        getattr(result, method)(["p"], max_consequent=2)


@pytest.mark.parametrize("options", [{}, {"exclude": [1], "fallback": "popular"}], ids=str)
def test_evaluation_matches_oracle_over_all_hidden_items(options):
    baskets = generate_baskets(4, 200, 12, 2)
    result, item_counts = mine(baskets, min_count=12), oracle.count_items(baskets)
    rules = result.rules(0.5, max_consequent=1).to_pylist()
    holdout = [sorted(set(basket)) for basket in generate_baskets(4, 210, 12, 2)[200:]] + [[0, 99], [98, 99]]

    def compute_means(rules, options):
        hit_rate = reciprocal_rank = coverage = 0
        for basket in holdout:
            weight = 1 / len(basket) / len(holdout)
            for hidden_item in basket:
                visible_items = set(basket) - {hidden_item}
                matches = find_expected_recommendations(rules, item_counts, visible_items, 3, **options)
                ranks = [rank for rank, match in enumerate(matches, 1) if match[0] == hidden_item]
                hit_rate += weight * len(ranks)
                reciprocal_rank += weight * sum(1 / rank for rank in ranks)
                coverage += weight * bool(matches)
        return hit_rate, reciprocal_rank, coverage

    actual = result.evaluate_recommendations([*holdout, [0], [5, 5]] * 1500, 3, min_confidence=0.5, **options)

    assert actual.basket_count == 1500 * len(holdout)
    # The standard error of each rate is below 0.004.
    expected = (*compute_means(rules, options), compute_means([], options | {"fallback": "popular"})[0])
    rates = (actual.hit_rate, actual.mean_reciprocal_rank, actual.coverage, actual.baseline_hit_rate)
    assert rates == pytest.approx(expected, abs=0.012)


def test_hidden_items_depend_only_on_seed_and_basket(result):
    sales = build_long_table(parse_baskets("pqs*200"))
    reversed_sales = sales.take(list(range(len(sales)))[::-1])
    first, reordered, reseeded = (
        result.evaluate_recommendations(source, 1, seed=seed, **LONG_LAYOUT)
        for source, seed in [(sales, 0), (reversed_sales, 0), (sales, 1)]
    )
    assert first == reordered != reseeded


@pytest.mark.parametrize(
    ("mining_options", "options", "parameters"),
    [
        ({}, {}, ()),
        ({"where": "store = 1"}, {}, ("where",)),
        ({"where": "store = 1"}, {"where": "store < 2"}, ()),
        ({"by": "store", "include": "q", "exclude": "r"}, {"where": "store = 2"}, ()),
    ],
    ids=str,
)
def test_evaluation_refuses_the_mined_baskets(tmp_path, mining_options, options, parameters):
    sales = build_long_table(parse_baskets("pq pqr pq qs"), store=[1, 1, 2, 2])
    mine(sales, **LONG_LAYOUT, min_count=1, **mining_options).save(path := tmp_path / "saved.duckdb")
    with pytest.raises(InputError, match="baskets that were mined") as exception:
        load(path).evaluate_recommendations(sales, **options)
    assert exception.value.parameters == parameters


@pytest.mark.parametrize("baskets", ["pr qs", "pq rst", "pq pq"])
def test_evaluation_accepts_as_many_other_baskets(baskets):
    result = mine(parse_baskets("pq rs"), min_count=1)
    assert result.evaluate_recommendations(parse_baskets(baskets)).basket_count == 2


def test_evaluation_requires_basket_of_two_items(result):
    with pytest.raises(InputError, match="two or more"):
        result.evaluate_recommendations(parse_baskets("p q"))


@pytest.mark.parametrize("name", ["new", " NEW "])
def test_product_that_only_the_hierarchy_has_counts_as_its_ancestors(name):
    products = pa.table({"sku": ["p", "new", "q", "r"], "kind": ["x", "x", "y", "y"]})
    result = mine(parse_baskets("pq*3 r"), hierarchy=products, ignore_case=True, min_count=2)
    expected = list_items(result.recommend_all([[name]]))
    assert list_items(result.recommend([name])) == expected
    assert "q" in expected


@pytest.mark.parametrize("method", ["score", "recommend_all", "evaluate_recommendations"])
def test_baskets_of_an_unknown_segment_cause_a_warning(method):
    baskets = parse_baskets("pq pq pq")
    result = mine(build_long_table(baskets, store="xxx"), **LONG_LAYOUT, by="store", min_count=1)
    with pytest.warns(ToivonenWarning, match="2 baskets.*'y'"):
        getattr(result, method)(build_long_table(baskets, store="xyy"))

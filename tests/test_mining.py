"""Mining against the oracle, and what the report says of it."""

import random

import oracle
import pyarrow as pa
import pytest
import strategies
from hypothesis import given
from hypothesis import strategies as st
from oracle import generate_baskets, get_itemset_counts

from toivonen_sql import ExplosionError, InputError, OptionError, ToivonenWarning, mine
from toivonen_sql.mining.candidates import CandidateTable

HIERARCHY = pa.table({"item": list("abcdefg"), "kind": list("xxxyyzz"), "group": [*"11111", None, None]})
ANCESTORS = {
    row["item"]: [f"{level}={row[level]}" for level in ("kind", "group") if row[level]]
    for row in HIERARCHY.to_pylist()
}
ANCESTOR_PAIRS = [
    pair for item, ancestor in ANCESTORS.items() for pair in oracle.combinations([item, *ancestor], 2)
]


@given(strategies.baskets, strategies.supports, strategies.sampling_options)
def test_any_sampling_gives_the_exact_answer_in_order(baskets, support, sampling):
    result = mine(baskets, min_support=support, **sampling)
    expected = oracle.mine(baskets, min_support=support)
    ordered = sorted(expected.items(), key=lambda entry: (-entry[1], len(entry[0]), entry[0]))
    assert list(get_itemset_counts(result.itemsets).items()) == ordered
    assert result.itemsets["support"].to_pylist() == [count / len(baskets) for _, count in ordered]


@pytest.mark.parametrize("segments", [1, 3])
@pytest.mark.parametrize("hierarchy", [None, HIERARCHY], ids=["flat", "hierarchy"])
@given(data=st.data())
def test_options_combine(data, hierarchy, segments):
    baskets = data.draw(strategies.baskets)
    constraints, sampling = data.draw(strategies.constraints(baskets)), data.draw(strategies.sampling_options)
    stores = [data.draw(st.integers(0, segments - 1)) for _ in baskets]
    table = pa.table({"store": stores, "items": pa.array(baskets, pa.list_(pa.string()))})
    result = mine(table, items="items", by="store", hierarchy=hierarchy, **constraints, **sampling)
    rules = result.rules()

    if hierarchy:
        baskets = [
            basket + [ancestor for item in basket for ancestor in ANCESTORS[item]] for basket in baskets
        ]
    for store in set(stores):
        store_baskets = [basket for basket, at in zip(baskets, stores, strict=True) if at == store]
        expected = oracle.mine(
            store_baskets, ancestor_pairs=ANCESTOR_PAIRS if hierarchy else (), **constraints
        )
        assert get_itemset_counts(result.itemsets.filter(pa.compute.field("store") == store)) == expected
        actual = {
            (tuple(rule["antecedent"]), tuple(rule["consequent"])): rule["lift"]
            for rule in rules.to_pylist()
            if rule["store"] == store
        }
        lifts = {
            sides: xy * len(store_baskets) / (x * y)
            for sides, (xy, x, y) in oracle.find_rules(store_baskets, expected).items()
        }
        assert actual == pytest.approx(lifts)


@pytest.mark.parametrize("on_miss", ["extend", "resample"])
@pytest.mark.parametrize(("items", "length"), [(20, 6), (70, 12), (140, 20)])
def test_forced_misses_end_exactly(items, length, on_miss):
    baskets = generate_baskets(items, 1500, items, length)
    result = mine(baskets, min_count=14, sample_fraction=0.3, lowering=1, on_miss=on_miss)
    expected = oracle.find_frequent_itemsets(baskets, 14)
    assert get_itemset_counts(result.itemsets) == expected
    assert sum(len(itemset) == 1 for itemset in expected) == items
    assert result.report.misses > 0
    assert (result.report.rounds > 1) == (on_miss == "resample")


@pytest.mark.parametrize(("items", "length"), [(8, 7), (20, 14), (64, 30)])
def test_dense_baskets(items, length):
    rng = random.Random(items)
    distinct_baskets = [rng.choices(range(items), k=length) for _ in range(60)]
    table = pa.table({"items": distinct_baskets}).take(list(range(60)) * 4000)
    expected = oracle.mine(distinct_baskets, min_support=0.2)
    assert get_itemset_counts(mine(table, min_support=0.2).itemsets) == {
        k: v * 4000 for k, v in expected.items()
    }


@given(strategies.baskets, strategies.supports, strategies.sampling_options)
def test_candidates_are_a_collection_and_its_negative_border(baskets, support, sampling):
    result = mine(baskets, min_support=support, **sampling)
    rows = result.candidates().to_pylist()
    non_border = {tuple(row["items"]) for row in rows if not row["is_border"]}
    border = {tuple(row["items"]) for row in rows if row["is_border"]}
    assert len(non_border) + len(border) == len(rows)
    assert non_border >= get_itemset_counts(result.itemsets).keys()
    assert border == oracle.find_negative_border(non_border, oracle.count_items(baskets))
    for row in rows:
        count = oracle.count_baskets(baskets, row["items"])
        assert row["count"] == count or (row["count"] is None and count < result.report.min_count)


@pytest.mark.parametrize(
    "options", [{}, {"hierarchy": HIERARCHY}, {"max_length": 1}, {"max_length": 3}, {"exclude": "a"}]
)
def test_the_border_of_the_search_equals_the_one_that_is_rebuilt(options):
    rng = random.Random(0)
    baskets = [rng.sample("abcdefg", rng.randint(1, 6)) for _ in range(2000)]
    table = pa.table({"store": [0, 1] * 1000, "items": baskets})
    result = mine(table, by="store", min_support=0.14, sample_fraction=0.8, **options)
    assert result.report.misses == 0
    assert result.report.border_sets == sum(result.candidates()["is_border"].to_pylist())


@pytest.fixture(scope="module")
def million_baskets():
    import numpy as np

    rng = np.random.default_rng(0)
    patterns = rng.integers(0, 400, (300, 3))
    chosen = patterns[(300 * rng.random((1_000_000, 2)) ** 2).astype(int)].ravel()
    return pa.table({"basket": np.arange(len(chosen)) // 6, "item": chosen})


def test_defaults_sample_little_and_need_one_pass(million_baskets):
    results = [mine(million_baskets, min_support=0.005, seed=seed) for seed in range(10)]
    assert all(result.report.sample_baskets <= 250_000 for result in results)
    assert sum(result.report.verify_passes == 1 for result in results) >= 9
    assert all(result.itemsets == results[0].itemsets for result in results)
    assert len({result.report.sample_baskets for result in results}) > 1


def test_top_k_on_sampled_data(million_baskets):
    top = mine(million_baskets, top_k=500, min_length=2)
    assert top.itemsets == mine(million_baskets, min_count=top.report.min_count, min_length=2).itemsets
    assert len(top) >= 500 > sum(count > top.report.min_count for count in top.itemsets["count"].to_pylist())
    assert not top.report.is_own_sample


def test_a_tiny_segment_beside_sampled_ones(million_baskets):
    stores = pa.compute.less(million_baskets["basket"], 50)
    both = mine(million_baskets.append_column("tiny", stores), by="tiny", min_support=0.05)
    tiny = both.itemsets.filter(both.itemsets["tiny"]).drop_columns("tiny")
    assert get_itemset_counts(tiny) == get_itemset_counts(
        mine(million_baskets.filter(stores), min_support=0.05).itemsets
    )
    assert not both.report.is_own_sample


def test_a_seed_repeats_on_any_number_of_threads(million_baskets):
    shuffled = million_baskets[:900_000].take(pa.compute.sort_indices(million_baskets["item"][:900_000]))
    one, four = (mine(shuffled, min_support=0.01, seed=3, threads=threads) for threads in (1, 4))
    assert one.report == four.report
    assert one.candidates() == four.candidates()
    assert one.itemsets == mine(million_baskets[:900_000], min_support=0.01).itemsets


def test_only_the_lowered_threshold_exceeds_the_limit():
    baskets = [list(range(30))] * 90 + [[item] for item in range(30)] * 10 + [[100]] * 610
    result = mine(baskets, min_support=0.1, sample_fraction=0.1, max_itemsets=1000)
    assert get_itemset_counts(result.itemsets) == {(100,): 610} | {(item,): 100 for item in range(30)}
    assert result.report.rounds > 1


def test_one_long_itemset_proves_the_limit_exceeded_before_the_self_join():
    statements = []
    with pytest.raises(ExplosionError, match="More than 5,000,000 itemsets are frequent"):
        mine([list(range(1000))] * 2, min_count=2, trace=statements.append)
    assert not any("JOIN frequent_itemsets" in statement for statement in statements)


@pytest.mark.parametrize(
    "baskets",
    [[list(range(1500))], [[item for item in range(200) if item != omitted] for omitted in range(200)]],
    ids=["pairs", "triples"],
)
def test_too_many_candidates_are_refused(baskets):
    with pytest.raises(ExplosionError, match="More than 1,000,000 candidate itemsets"):
        mine(baskets, min_count=1, only="generators", max_itemsets=30_000)


def test_the_limit_can_be_raised():
    with pytest.raises(ExplosionError, match="More than 1,000 itemsets"):
        mine([list(range(10))], min_count=1, max_itemsets=1000)
    assert len(mine([list(range(10))], min_count=1, max_itemsets=1023)) == 1023


def test_a_tiny_segment_that_exceeds_the_limit_is_named():
    table = pa.table({"store": ["kiosk"] + ["big"] * 500, "items": [list(range(40))] + [[1, 2]] * 500})
    with pytest.raises(ExplosionError, match=r"'kiosk'.*min_count"):
        mine(table, by="store", min_support=0.1)
    assert len(mine(table, by="store", min_support=0.1, min_count=2)) == 3


def test_include_is_cheap_where_all_itemsets_exceed_the_limit():
    baskets = [list(range(40))] * 2 + [[1, 2, 99]] * 2
    assert len(mine(baskets, min_count=1, include=[99])) == 4


def test_top_k_beside_a_huge_basket():
    baskets = [list(range(60))] + [[1, 2, 3]] * 5 + [[1, 2]] * 2
    assert get_itemset_counts(mine(baskets, top_k=1, min_length=3).itemsets) == {(1, 2, 3): 6}


def test_a_basket_past_the_limit_is_refused():
    with pytest.raises(InputError, match="limit is 20,000"):
        mine([list(range(20_001))], min_count=1, max_length=2)


def test_an_unknown_item_causes_a_warning():
    with pytest.warns(ToivonenWarning, match="'mlik'"):
        assert len(mine([["milk"]], min_count=1, include="mlik")) == 0


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({}, "min_support.*min_count.*top_k"),
        ({"min_suport": 0.1}, "Did you mean min_support"),
        ({"min_count": 0}, "min_count"),
        ({"min_count": 1.5}, "integer"),
        ({"top_k": 1, "min_length": 3, "max_length": 2}, "must not exceed `max_length`"),
        ({"top_k": 1, "on_miss": "ignore"}, "extend, resample"),
        ({"top_k": 1, "lowering": 2}, "lowering"),
        ({"top_k": 1, "memory_limit": "lots"}, "2GB"),
        ({"top_k": 1, "item": "x"}, "basket"),
    ],
)
def test_bad_options(options, message):
    with pytest.raises(OptionError, match=message):
        mine([["p"]], **options)


def test_top_k_when_the_estimated_threshold_admits_too_many_itemsets():
    baskets = [[0]] * 3000 + [list(range(1, 41))] * 2990
    assert get_itemset_counts(mine(baskets, top_k=1, sample_fraction=0.3, max_itemsets=1000).itemsets) == {
        (0,): 3000
    }


@pytest.mark.parametrize("option", ["include", "exclude"])
def test_the_number_of_statements_does_not_depend_on_the_number_of_names(option):
    def count_statements(name_count):
        statements = []
        mine(
            [[item] for item in range(300)],
            min_count=1,
            trace=statements.append,
            **{option: range(name_count)},
        )
        return len(statements)

    assert count_statements(200) == count_statements(2)


@pytest.mark.parametrize("only", [None, "generators"])
def test_the_candidate_table_has_the_sample_count_of_each_candidate(monkeypatch, only):
    tables = []
    count_border = CandidateTable.count_border

    def record_table(candidates):
        tables.append(candidates._encoding.decode_itemsets(candidates._session.export_table("candidates")))
        return count_border(candidates)

    monkeypatch.setattr(CandidateTable, "count_border", record_table)
    baskets = generate_baskets(4, 200, 12, 5)
    # The sample has every basket, but does not count as the full data.
    result = mine(baskets, min_count=8, only=only, sample_fraction=0.999999)
    assert result.report.sample_baskets == len(baskets)
    item_values = sorted({*basket for basket in baskets})
    rows = tables[0].to_pylist()
    assert any(row["is_border"] for row in rows)
    assert [row["sample_count"] for row in rows] == [
        oracle.count_baskets(baskets, [item_values[item_id] for item_id in row["items"]]) for row in rows
    ]

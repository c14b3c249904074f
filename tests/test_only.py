"""Mining the closed, maximal or generator itemsets directly."""

import random

import oracle
import pyarrow as pa
import pytest
import strategies
from hypothesis import given
from hypothesis import strategies as st
from oracle import GROCERY, generate_baskets, get_itemset_counts, parse_baskets, parse_itemsets

from toivonen_sql import ExplosionError, OptionError, load, mine

KINDS = ["closed", "maximal", "generators"]


def find_condensed_itemsets(baskets, kind, **constraints):
    requested = oracle.mine(baskets, **constraints)
    threshold = {
        name: constraints[name] for name in ("min_support", "min_count", "exclude") if name in constraints
    }
    if len(requested) >= constraints.get("top_k", len(requested) + 1):
        threshold["min_count"] = min(requested.values())
    frequent = oracle.mine(baskets, **threshold) | {(): len(baskets)}
    steps = [(items[:index] + items[index + 1 :], items) for items in frequent for index in range(len(items))]
    ties = [(subset, superset) for subset, superset in steps if frequent[subset] == frequent[superset]]
    rejected = {
        "closed": {subset for subset, _ in ties},
        "maximal": {subset for subset, _ in steps},
        "generators": {superset for _, superset in ties},
    }[kind]
    return {items: count for items, count in requested.items() if items not in rejected}


@pytest.mark.parametrize("kind", KINDS)
@given(data=st.data())
def test_only_matches_the_oracle_under_any_options(kind, data):
    baskets = data.draw(strategies.baskets)
    constraints, sampling = data.draw(strategies.constraints(baskets)), data.draw(strategies.sampling_options)
    if "top_k" in constraints:
        constraints.pop("max_length", None)
    segment_count = data.draw(st.integers(1, 2))
    segments = [index % segment_count for index in range(len(baskets))]
    table = pa.table({"store": segments, "items": pa.array(baskets, pa.list_(pa.string()))})

    itemsets = mine(table, by="store", only=kind, **constraints, **sampling).itemsets

    for segment in set(segments):
        actual = get_itemset_counts(itemsets.filter(pa.compute.field("store") == segment))
        assert actual == find_condensed_itemsets(baskets[segment::segment_count], kind, **constraints)


@pytest.mark.parametrize(("kind", "on_miss"), [*((kind, "extend") for kind in KINDS), ("closed", "resample")])
def test_forced_misses_end_exactly(kind, on_miss):
    baskets = generate_baskets(4, 400, 24, 5)
    result = mine(baskets, min_count=4, only=kind, sample_fraction=0.2, lowering=1, on_miss=on_miss)
    assert result.report.misses > 0
    assert get_itemset_counts(result.itemsets) == find_condensed_itemsets(baskets, kind, min_count=4)


@pytest.mark.parametrize("kind", ["closed", "maximal"])
@pytest.mark.parametrize(("min_count", "max_length"), [(1, 11), (2, 6), (3, 11), (6, 4)])
def test_generators_of_different_lengths_are_closed_exactly(kind, min_count, max_length):
    rng = random.Random(2)
    baskets = [rng.sample(range(9), 6) for _ in range(40)]
    # Item 9 is in the closure of item 0, and item 10 has the baskets of a generator of three items.
    baskets = [basket + [9] * (0 in basket) + [10] * ({1, 2, 3} <= set(basket)) for basket in baskets]
    # With these items, the ranks of the others span two words of a closure's bitmap.
    baskets += [[item] for item in range(100, 160) for _ in range(30)]
    constraints = {"min_count": min_count, "max_length": max_length}
    actual = get_itemset_counts(mine(baskets, only=kind, **constraints).itemsets)
    assert actual == find_condensed_itemsets(baskets, kind, **constraints)


@pytest.mark.parametrize("other_baskets", [[], [[999]]])
def test_one_long_maximal_itemset_is_not_enumerated(other_baskets):
    result = mine([list(range(300))] * 3 + other_baskets, min_count=3, only="maximal", max_itemsets=1000)
    assert get_itemset_counts(result.itemsets) == {tuple(range(300)): 3}


@pytest.mark.parametrize("kind", KINDS)
def test_only_under_a_hierarchy_selects_from_all_itemsets(kind):
    options = {
        "basket": "order_id",
        "item": "product",
        "hierarchy": GROCERY.with_name("products.csv"),
        "min_support": 0.1,
    }
    expected = getattr(mine(GROCERY, **options), kind)()
    assert mine(GROCERY, only=kind, **options).itemsets.to_pylist() == expected.to_pylist()


def test_result_saves_and_refuses_what_needs_all_itemsets(tmp_path):
    mine(parse_baskets("pq*2 p r"), min_count=1, only="closed").save(tmp_path / "saved.duckdb")
    result = load(tmp_path / "saved.duckdb")
    assert get_itemset_counts(result.closed()) == parse_itemsets("p:3 pq:2 r:1")
    for method in (result.rules, result.generators, result.candidates, result.to_mlxtend):
        with pytest.raises(OptionError, match="only='closed'"):
            method()


def test_max_itemsets_limits_the_generators():
    baskets = [[item for item in range(12) if item != omitted] for omitted in range(12)]
    with pytest.raises(ExplosionError, match="More than 1,000 generators"):
        mine(baskets, min_count=1, only="closed", max_itemsets=1000)


def test_advice_after_max_length_leads_to_the_closed_itemsets():
    baskets = parse_baskets("pqr pq")
    with pytest.raises(OptionError, match="Mine again with only='closed'"):
        mine(baskets, min_count=1, max_length=2).closed()
    assert get_itemset_counts(
        mine(baskets, min_count=1, max_length=2, only="closed").itemsets
    ) == parse_itemsets("pq:2")

"""Small inputs on which other miners have given wrong results."""

import math

import pandas as pd
import pyarrow as pa
import pytest
from oracle import format_rules, get_itemset_counts, parse_baskets, parse_itemsets

from toivonen_sql import ExplosionError, OptionError, mine


@pytest.mark.parametrize(
    ("baskets", "support", "expected"),
    [
        ("pq*7 r*93", 0.07, "p:7 q:7 r:93 pq:7"),
        ("ppq pqqq q r", 0.5, "p:2 q:3 pq:2"),
        ("up*2 uq u", 0.5, "p:2 u:4 pu:2"),
    ],
)
def test_itemsets_have_exact_counts(baskets, support, expected):
    assert get_itemset_counts(mine(parse_baskets(baskets), min_support=support).itemsets) == parse_itemsets(
        expected
    )


@pytest.mark.parametrize("count", [14, 28, 29, 55, 56, 57, 58])
def test_support_on_the_threshold_passes(count):
    assert len(mine(parse_baskets(f"p*{count} q*{100 - count}"), min_support=count / 100, include="p")) == 1


@pytest.mark.parametrize(
    ("baskets", "constraints", "filters", "expected"),
    [
        ("pq*4 p r*2", {"min_support": 0.5}, {"min_confidence": 0.8}, "p>q q>p"),
        ("pq*7 p*93", {"min_count": 1}, {"min_confidence": 0.07}, "p>q q>p"),
        ("pq*11 p*9 q*9 r*11", {"min_count": 1}, {"min_lift": 1.1}, "p>q q>p"),
        (
            "pqr*2 pq pr*2 p s*2",
            {"min_support": 0.25},
            {"min_confidence": 0.6, "non_redundant": True},
            "p>r q>p q>pr q>r r>p",
        ),
    ],
)
def test_rules_on_a_threshold_pass(baskets, constraints, filters, expected):
    assert format_rules(mine(parse_baskets(baskets), **constraints).rules(**filters)) == expected.split()


@pytest.mark.parametrize("baskets", [parse_baskets("p q r s"), [[], []], []])
def test_an_empty_result_has_the_same_schema(baskets):
    non_empty, empty = mine(parse_baskets("pq"), min_support=0.5), mine(baskets, min_support=0.5)
    assert empty.itemsets.schema == non_empty.itemsets.schema
    assert empty.rules().schema == non_empty.rules().schema
    assert len(empty.itemsets) == len(empty.rules()) == len(empty.closed()) == len(empty.maximal()) == 0


def test_no_segments_give_an_empty_result():
    table = pa.table({"store": pa.nulls(0, pa.int32()), "items": pa.nulls(0, pa.list_(pa.string()))})
    assert len(mine(table, by="store", min_count=1)) == len(mine(table, by="store", top_k=1)) == 0


@pytest.mark.parametrize("support", [0, -1, 5, math.nan, math.inf, "1%", True])
def test_support_out_of_range_is_refused(support):
    with pytest.raises(OptionError, match=r"0\.05.*min_count" if support == 5 else "min_support"):
        mine([["p"]], min_support=support)


def test_itemset_length_has_no_default_limit():
    assert len(mine([list(range(12))] * 2, min_support=1)) == 4095


@pytest.mark.parametrize(("count", "basket_count"), [(5, 7), (2, 3), (1, 49), (29, 100)])
def test_min_support_of_the_form_k_over_n_keeps_k_baskets(count, basket_count):
    baskets = parse_baskets(f"p*{count} q*{basket_count - count}")
    support = count / basket_count
    assert mine(baskets, min_support=support).report.min_count == count
    assert mine(baskets, min_support=math.nextafter(support, 1)).report.min_count == count + 1


def test_max_length_avoids_exceeding_max_itemsets():
    with pytest.raises(ExplosionError, match=r"min_support.*max_length.*max_itemsets"):
        mine([list(range(40))], min_count=1)
    assert len(mine([list(range(40))], min_count=1, max_length=2)) == 820


def test_items_may_exceed_32_bits():
    assert get_itemset_counts(mine([[3000000000, -5]], min_count=1, min_length=2).itemsets) == {
        (-5, 3000000000): 1
    }


def test_candidates_lists_the_negative_border():
    rows = (
        mine(parse_baskets("bc*2 a*2 d*2 e"), min_count=2, sample_fraction=1, lowering=1)
        .candidates()
        .to_pylist()
    )
    assert {"".join(row["items"]) for row in rows if not row["is_border"]} == {"a", "b", "c", "d", "bc"}
    assert {"".join(row["items"]) for row in rows if row["is_border"]} == {"e", "ab", "ac", "ad", "bd", "cd"}


def test_null_padding_is_not_an_item():
    frame = pd.DataFrame([["p", "q"], ["p", math.nan]])
    assert get_itemset_counts(mine(frame, layout="lines", min_count=1).itemsets) == parse_itemsets(
        "p:2 q:1 pq:1"
    )
    assert get_itemset_counts(
        mine(pd.DataFrame([[1, 2], [1, None]]), layout="lines", min_count=2).itemsets
    ) == {(1,): 2}


def test_positive_onehot_quantities_are_present():
    result = mine(
        pa.table({"p": [0, 1, 3, None], "q": [1.0, 0.5, -1.0, math.nan]}), layout="onehot", min_count=1
    )
    assert get_itemset_counts(result.itemsets) == parse_itemsets("p:2 q:2 pq:1")
    assert result.report.baskets == 4


def test_maximal_itemsets_have_no_frequent_superset():
    assert get_itemset_counts(
        mine(parse_baskets("pq*2 pr*3 r*2 p"), min_support=0.25).maximal()
    ) == parse_itemsets("pq:2 pr:3")


def test_closed_itemsets_have_no_superset_of_equal_count():
    assert get_itemset_counts(mine(parse_baskets("pq p r*47"), min_count=1).closed()) == parse_itemsets(
        "p:2 r:47 pq:1"
    )


def test_consequents_may_have_several_items():
    result = mine(parse_baskets("pqrs*2 t"), min_support=0.5)
    assert len(result.rules(min_confidence=1)) == 50
    assert len(result.rules(min_confidence=1, max_consequent=1)) == 28


def test_min_length_keeps_the_subsets_that_rules_need():
    rules = mine(parse_baskets("pq*3 p q*2"), min_support=0.5, min_length=2).rules()
    assert rules["antecedent"].to_pylist() == [["p"], ["q"]]
    assert rules["confidence"].to_pylist() == [3 / 4, 3 / 5]


def test_measures_match_their_definitions():
    [rule] = mine(parse_baskets("pq*2 q r"), min_count=1).rules(consequent="q").to_pylist()
    expected = {"lift": 4 / 3, "leverage": 1 / 8, "conviction": math.inf, "zhangs_metric": 1 / 2}
    expected |= {"jaccard": 2 / 3, "certainty": 1, "kulczynski": 5 / 6}
    assert {name: rule[name] for name in expected} == pytest.approx(expected)

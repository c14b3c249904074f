"""Rules, their measures and limits, and the condensed itemsets."""

import math
import re
from collections import Counter
from decimal import Decimal
from fractions import Fraction

import numpy as np
import oracle
import pyarrow as pa
import pytest
import strategies
from hypothesis import given, settings
from hypothesis import strategies as st
from mlxtend.frequent_patterns import association_rules
from oracle import build_long_table, format_rules, generate_baskets, get_itemset_counts, parse_baskets
from scipy import stats

from toivonen_sql import ExplosionError, OptionError, mine
from toivonen_sql.analysis.association_rules import improvement as rule_improvement
from toivonen_sql.analysis.association_rules import limits as rule_limits
from toivonen_sql.analysis.association_rules import rules as rule_listing

LONG_LAYOUT = {"basket": "basket", "item": "item"}


def index_rules(table):
    rules = {(tuple(rule["antecedent"]), tuple(rule["consequent"])): rule for rule in table.to_pylist()}
    assert len(rules) == len(table)
    return rules


def get_partition_key(rule, top_per):
    return frozenset(rule["antecedent"] + rule["consequent"] if top_per == "itemset" else rule[top_per])


def find_expected_rules(baskets, itemsets, filters):
    """Map the sides of each rule that passes `filters` to its confidence and improvement."""

    def compute_confidence(antecedent, consequent):
        counts = [oracle.count_baskets(baskets, items) for items in (antecedent + consequent, antecedent)]
        return Fraction(*counts)

    passing = {
        (antecedent, consequent): Fraction(count, antecedent_count)
        for (antecedent, consequent), (count, antecedent_count, consequent_count) in oracle.find_rules(
            baskets, itemsets, filters.get("min_confidence", 0)
        ).items()
        if count * len(baskets) / (antecedent_count * consequent_count) >= filters.get("min_lift", 0)
        and len(antecedent) <= filters.get("max_antecedent", 99)
        and len(consequent) <= filters.get("max_consequent", 99)
        and set(antecedent) & set(filters.get("antecedent", antecedent))
        and set(consequent) <= set(filters.get("consequent", consequent))
    }
    expected = {}
    for (antecedent, consequent), confidence in passing.items():
        subsets = oracle.list_subsets(antecedent)
        if filters.get("non_redundant") and any(
            passing.get((s, consequent), 0) >= confidence for s in subsets
        ):
            continue
        if "min_improvement" not in filters:
            expected[antecedent, consequent] = float(confidence), None
            continue
        improvement = float(confidence - max(compute_confidence(s, consequent) for s in [(), *subsets]))
        if improvement >= filters["min_improvement"]:
            expected[antecedent, consequent] = float(confidence), improvement
    return expected


def get_rule_measures(rules):
    return {
        sides: (rule["confidence"], rule.get("improvement")) for sides, rule in index_rules(rules).items()
    }


@pytest.fixture(scope="module")
def result():
    return mine(generate_baskets(5, 3000, 20, 6), min_support=0.04)


def test_batches_keep_the_rules_and_their_order(result, monkeypatch):
    expected = result.rules(sort_by="lift")
    monkeypatch.setattr(rule_listing, "_RULES_PER_BATCH", len(expected) // 5)
    rules = result.rules(sort_by="lift")
    assert rules["count"].num_chunks >= 5
    assert rules == expected


@pytest.fixture(scope="module")
def dense_baskets():
    return generate_baskets(3, 30, 7, 7)


@pytest.fixture(scope="module")
def dense_result(dense_baskets):
    return mine(dense_baskets, min_count=2)


@given(st.data())
def test_filters_match_oracle(data):
    baskets = data.draw(strategies.baskets)
    constraints = data.draw(strategies.constraints(baskets))
    items = st.lists(st.sampled_from(sorted(oracle.count_items(baskets))), min_size=1, max_size=3)
    options = {
        "min_confidence": st.sampled_from([0.3, 0.5, 2 / 3, 5 / 7, 1]),
        "min_lift": st.sampled_from([1, 1.2, 4 / 3]),
        "max_antecedent": st.integers(1, 3),
        "max_consequent": st.integers(1, 3),
        "antecedent": items,
        "consequent": items,
        "non_redundant": st.booleans(),
        "min_improvement": st.sampled_from([-1, 0, 0.1, 1 / 6]),
    }
    result, itemsets = mine(baskets, **constraints), oracle.mine(baskets, **constraints)
    for names in data.draw(
        st.lists(st.sets(st.sampled_from(sorted(options)), max_size=3), min_size=2, max_size=2)
    ):
        filters = {name: data.draw(options[name]) for name in sorted(names)}
        assert get_rule_measures(result.rules(**filters)) == find_expected_rules(baskets, itemsets, filters)


@pytest.mark.parametrize(
    "filters",
    [
        {"min_improvement": -1, "min_confidence": 0.8},
        {"min_improvement": 0.05},
        {"non_redundant": True, "antecedent": [1, 4]},
        {"non_redundant": True, "min_improvement": -0.1, "min_lift": 1.1},
        {"max_antecedent": 2, "min_confidence": 0.5, "antecedent": [0]},
        {"max_antecedent": 2, "consequent": [0, 1, 2]},
    ],
    ids=str,
)
def test_long_rules_match_oracle(dense_baskets, dense_result, filters, monkeypatch):
    monkeypatch.setattr(rule_improvement, "_MAX_MEAN_LENGTH_WITHOUT_PREFILTER", 1)
    expected = find_expected_rules(dense_baskets, oracle.mine(dense_baskets, min_count=2), filters)
    assert get_rule_measures(dense_result.rules(**filters)) == expected != {}


@pytest.mark.parametrize("measure", ["confidence", "lift", "improvement"])
def test_reported_value_passes_as_threshold(dense_result, measure):
    values = sorted(dense_result.rules(min_improvement=-1, max_antecedent=2)[measure].to_pylist())
    for threshold in (values[len(values) // 3], values[-20]):
        rules = dense_result.rules(**{f"min_{measure}": threshold}, max_antecedent=2)
        assert len(rules) == sum(value >= threshold for value in values)


@settings(max_examples=12)
@given(data=st.data(), side=st.sampled_from(["antecedent", "consequent", "itemset"]), top=st.integers(1, 4))
def test_value_having_and_top_per_match_oracle(data, side, top):
    baskets = data.draw(st.lists(st.lists(strategies.items, min_size=1, max_size=4), min_size=8, max_size=30))
    sales = build_long_table(baskets, store=[index % 2 for index in range(len(baskets))])
    amounts = st.lists(st.none() | st.integers(0, 9), min_size=len(sales), max_size=len(sales))
    sales = sales.append_column("amount", pa.array(data.draw(amounts), pa.float64()))
    rows, totals, expected_values = sales.to_pylist(), Counter(), {}
    for row in rows:
        totals[row["store"], row["item"]] += row["amount"] or 0
    for store in (0, 1):
        store_baskets = baskets[store::2]
        item_counts = oracle.count_items(store_baskets)
        rules = oracle.find_rules(store_baskets, oracle.find_frequent_itemsets(store_baskets, 1))
        for (antecedent, consequent), (count, *side_counts) in rules.items():
            if 2 * count >= side_counts[0]:
                value = sum(totals[store, item] / item_counts[item] for item in consequent)
                matched_value = sum(
                    row["amount"] or 0
                    for row in rows
                    if row["store"] == store
                    and row["item"] in consequent
                    and {*antecedent, *consequent} <= set(baskets[row["basket"]])
                )
                lift = count * len(store_baskets) / math.prod(side_counts)
                expected_values[store, antecedent, consequent] = (
                    value,
                    matched_value,
                    matched_value * (1 - 1 / lift),
                )

    result = mine(sales, **LONG_LAYOUT, by="store", value="amount", min_count=1)
    options = {"having": "confidence >= 0.5", "sort_by": "incremental_value"}
    rules = result.rules(**options).to_pylist()

    keys = [(rule["store"], tuple(rule["antecedent"]), tuple(rule["consequent"])) for rule in rules]
    assert sorted(keys) == sorted(expected_values)
    for key, rule in zip(keys, rules, strict=True):
        values = (rule["consequent_value"], rule["matched_value"], rule["incremental_value"])
        assert values == pytest.approx(expected_values[key])
    assert rules == sorted(rules, key=lambda rule: (rule["store"], -rule["incremental_value"]))
    ranks, best_rules = Counter(), []
    for rule in rules:
        ranks[key := (rule["store"], get_partition_key(rule, side))] += 1
        best_rules += [rule] * (ranks[key] <= top)
    assert result.rules(**options, top=top, top_per=side).to_pylist() == best_rules


def test_value_of_a_consequent_never_contains_a_product_twice():
    sales = pa.table({"basket": [1, 1, 1, 1, 2], "item": list("pqrsp"), "price": [1, 2, 4, 8, 16]})
    products = pa.table({"item": list("pqrs"), "kind": list("aabb"), "brand": list("xyxz")})
    result = mine(sales, **LONG_LAYOUT, value="price", hierarchy=products, min_count=1, max_length=3)
    rules = index_rules(result.rules(antecedent="s"))
    for consequent, expected in [
        (("brand=x", "kind=a"), None),
        (("brand=x", "brand=y"), 7),
        (("kind=a", "r"), 7),
    ]:
        rule = rules[("s",), consequent]
        assert (rule["matched_value"], rule["incremental_value"]) == (expected, expected and expected / 2)
        assert (rule["consequent_value"] is None) == (expected is None)


@settings(max_examples=6)
@given(strategies.baskets, st.lists(st.tuples(st.integers(0, 2), st.integers(0, 1)), min_size=7, max_size=7))
def test_level_and_across_match_oracle(baskets, parents):
    baskets = [basket[:3] for basket in baskets]
    products = [
        {"product": item, "aisle": f"A{aisle}", "department": f"D{department}"}
        for item, (aisle, department) in zip(strategies.ITEMS, parents, strict=True)
    ]
    # An aisle may lie in both departments.
    departments = {}
    for product in products:
        for item in (product["product"], f"aisle={product['aisle']}", f"department={product['department']}"):
            departments.setdefault(item, set()).add(product["department"])
    result = mine(baskets, hierarchy=pa.Table.from_pylist(products), min_count=2, max_length=3)
    all_rules = list(index_rules(result.rules()))

    def is_across(sides):
        return not set.intersection(*({*departments[item] for item in side} for side in sides))

    def is_of_level(sides, prefix):
        return all(item.rpartition("=")[0] == prefix for side in sides for item in side)

    assert list(index_rules(result.rules(across="department"))) == list(filter(is_across, all_rules))
    assert list(index_rules(result.rules(level="product"))) == [r for r in all_rules if is_of_level(r, "")]
    assert list(index_rules(result.rules(level="aisle", across="department"))) == [
        sides for sides in all_rules if is_of_level(sides, "aisle") and is_across(sides)
    ]


def test_wildcard_names_every_item_of_column():
    people = pa.table({"job": ["clerk", "pilot"], "income": ["low", "high"]})
    rules = mine(people, layout="categorical", min_count=1).rules(consequent="income=*")
    assert format_rules(rules) == ["job=clerk>income=low", "job=pilot>income=high"]


@pytest.mark.parametrize(
    ("having", "predicate"),
    [
        (
            "lift < 1 AND kulczynski > 0.2 -- comment",
            lambda rule: rule["lift"] < 1 and rule["kulczynski"] > 0.2,
        ),
        (
            "3 IN consequent AND len(antecedent) = 2",
            lambda r: 3 in r["consequent"] and len(r["antecedent"]) == 2,
        ),
    ],
)
def test_having_filters_before_top(result, having, predicate):
    expected = list(filter(predicate, result.rules().to_pylist()))
    assert len(expected) > 2
    assert result.rules(having=having).to_pylist() == expected
    assert result.rules(having=having, top=2).to_pylist() == expected[:2]


@pytest.mark.parametrize(("column", "output_column"), [("segment", "segment"), ("Lift", "by_Lift")])
def test_having_sees_by_columns(column, output_column):
    result = mine(pa.table({column: ["x", "y"], "items": parse_baskets("pq pr")}), by=column, min_count=1)
    assert format_rules(result.rules(having=f"{output_column} = 'y' AND lift = 1")) == ["p>r", "r>p"]


@pytest.mark.parametrize("measure", ["confidence", "lift", "count", "conviction", "p_value"])
def test_rules_are_sorted_with_fixed_tie_breakers(result, measure):
    rules = result.rules(sort_by=measure).to_pylist()
    sign = 1 if measure == "p_value" else -1
    assert rules == sorted(
        rules, key=lambda r: (sign * r[measure], -r["confidence"], -r["lift"], -r["count"])
    )
    assert result.rules(sort_by=measure, top=7).to_pylist() == rules[:7]


@pytest.mark.parametrize("side", ["antecedent", "consequent", "itemset"])
def test_top_per_keeps_best_rules_of_each_partition(result, side):
    ranks, expected = Counter(), []
    for rule in result.rules(sort_by="lift").to_pylist():
        ranks[key := get_partition_key(rule, side)] += 1
        expected += [rule] * (ranks[key] <= 2)
    assert len(expected) < ranks.total()
    assert result.rules(sort_by="lift", top=2, top_per=side).to_pylist() == expected


def test_measures_match_mlxtend(result):
    actual = index_rules(result.rules())
    expected = association_rules(result.to_mlxtend(), metric="confidence", min_threshold=0).to_dict("records")
    assert len(actual) == len(expected) > 500
    for rule in expected:
        sides = tuple(sorted(rule.pop("antecedents"))), tuple(sorted(rule.pop("consequents")))
        measures = {name.replace(" ", "_"): rule[name] for name in rule if name != "representativity"}
        assert {name: actual[sides][name] for name in measures} == pytest.approx(measures, abs=1e-9)


@pytest.mark.parametrize("copy_count", [1, 300])
def test_p_values_match_scipy(copy_count):
    baskets = pa.table({"items": generate_baskets(6, 200, 10, 4)}).take(list(range(200)) * copy_count)
    rules = mine(baskets, min_support=0.02, max_length=3).rules(p_values=True).to_pylist()
    assert len(rules) > 100
    for rule in rules[::4]:
        n, xy = len(baskets), rule["count"]
        x, y = round(rule["antecedent_support"] * n), round(rule["consequent_support"] * n)
        odds_ratio, p_value = stats.fisher_exact([[xy, x - xy], [y - xy, n - x - y + xy]], "greater")
        assert rule["p_value"] == pytest.approx(p_value, rel=1e-6, abs=1e-300)
        assert rule["odds_ratio"] == pytest.approx(odds_ratio)
        assert rule["cosine"] == pytest.approx(xy / math.sqrt(x * y))


@pytest.mark.parametrize("correction", ["bonferroni", "bh"])
def test_max_p_value_applies_to_adjusted_p_values(result, correction):
    tested = index_rules(result.rules(correction=correction))
    actual = index_rules(result.rules(max_p_value=0.05, correction=correction))
    assert actual == {sides: rule for sides, rule in tested.items() if rule["p_adjusted"] <= 0.05}
    assert 0 < len(actual) < sum(rule["p_value"] <= 0.05 for rule in tested.values())


@pytest.mark.parametrize(
    "filters",
    [{}, {"max_antecedent": 2}, {"antecedent": [0, 1], "consequent": [1, 2, 3], "max_consequent": 2}],
    ids=str,
)
def test_arithmetic_refuses_exactly_past_max_rules(dense_baskets, filters):
    statements = []
    result = mine(dense_baskets, min_count=2, trace=statements.append)
    rule_count = len(find_expected_rules(dense_baskets, oracle.mine(dense_baskets, min_count=2), filters))
    statements.clear()
    with pytest.raises(ExplosionError, match=f"at least {rule_count:,} rules"):
        result.rules(**filters, max_rules=rule_count - 1)
    assert statements
    assert not any("TABLE splits" in statement for statement in statements)
    assert len(result.rules(**filters, max_rules=rule_count)) == rule_count


@pytest.mark.parametrize(
    ("filters", "problem"),
    [
        ({}, "at least .* rules"),
        ({"min_confidence": 0.9}, "more than 150 rules"),
        ({"min_confidence": 0.9, "non_redundant": True}, "more than 150 rules"),
        ({"min_confidence": 0.9, "min_lift": 1}, "There are 346 rules"),
        (
            {"min_confidence": 1, "min_improvement": -1, "max_consequent": 1, "antecedent": [0, 1]},
            "comparisons",
        ),
    ],
    ids=str,
)
def test_advice_for_explosion_works(dense_result, filters, problem, monkeypatch):
    monkeypatch.setattr(rule_limits, "MAX_RULES", 0)
    with pytest.raises(ExplosionError, match=problem) as error:
        dense_result.rules(**filters, max_rules=150)
    advice = {name: int(value) for name, value in re.findall(r"`(\w+)`=(\d+)", str(error.value))}
    assert advice.keys() == {"max_rules", "max_consequent", "max_antecedent"} - filters.keys()
    assert len(dense_result.rules(**filters | advice)) <= 150


def test_max_rules_limits_output_after_top(dense_result):
    assert len(dense_result.rules(top=3, max_rules=3)) == 3
    with pytest.raises(ExplosionError, match="There are 4 rules"):
        dense_result.rules(top=4, max_rules=3)


def test_short_antecedents_of_long_itemsets_are_enumerated_directly(monkeypatch):
    monkeypatch.setattr(rule_limits, "MAX_RULES", 0)
    rule_count = 12 * (2**11 - 1)
    assert len(mine([range(12)], min_count=1).rules(max_antecedent=1, max_rules=rule_count)) == rule_count


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"min_lift": True}, "`min_lift`.*True"),
        ({"min_lift": math.nan}, "`min_lift`.*nan"),
        ({"min_lift": 10**400}, "`min_lift`"),
        ({"min_improvement": 5}, "`min_improvement`.*5"),
        ({"non_redundant": "no"}, "`non_redundant`.*'no'"),
        ({"top_per": "antecedent"}, "requires `top`"),
        ({"top": 1, "top_per": "item"}, "`top_per`.*'item'"),
        ({"sort_by": "lfit"}, "`sort_by`.*'lfit'.*lift"),
        ({"sort_by": "incremental_value"}, "requires `value`"),
        ({"having": 1}, "`having`.*1"),
        ({"having": "lfit > 1"}, "`having`.*lfit.*lift"),
        ({"having": "p_value < 0.1"}, "requires `p_values`"),
        ({"having": "true; SELECT 1"}, "`having`"),
        ({"having": "count(*) > 1"}, "`having`"),
        ({"having": "lift > $threshold"}, "`having`"),
        ({"having": "antecedent::VARCHAR::INTEGER > 1"}, "`having`"),
        ({"having": "'\udce9' = ''"}, "`having`"),
        ({"level": "aisle"}, "requires `hierarchy`"),
        ({"across": "aisle"}, "requires `hierarchy`"),
    ],
    ids=lambda value: ascii(value)[:40],
)
def test_invalid_option_is_named(dense_result, options, message):
    with pytest.raises(OptionError, match=message):
        dense_result.rules(**options, max_consequent=1)


def test_options_accept_any_numeric_type(dense_result):
    actual = dense_result.rules(
        np.float32(0.6), min_lift=Decimal("1.1"), top=np.int8(50), max_rules=2**63 - 1
    )
    assert actual == dense_result.rules(Fraction(3, 5), min_lift=1.1, top=50, max_consequent=2**63 - 1)


def test_rules_use_resources_of_result():
    statements = []
    result = mine(parse_baskets("pq"), min_count=1, threads=1, trace=statements.append)
    assert len(result.rules(having="current_setting('threads') = 1")) == 2
    assert any("current_setting('threads') = 1" in statement for statement in statements)


@settings(max_examples=10)
@given(st.data())
def test_condensed_itemsets_match_oracle(data):
    baskets = data.draw(strategies.baskets)
    constraints = data.draw(strategies.constraints(baskets))
    constraints.pop("max_length", None)
    result, itemsets = mine(baskets, **constraints), oracle.mine(baskets, **constraints)
    frequent = oracle.mine(baskets, min_count=result.report.min_count, exclude=constraints.get("exclude", ()))
    superset_counts = {
        items: [count for other, count in frequent.items() if set(items) < set(other)] for items in itemsets
    }
    assert get_itemset_counts(result.closed()) == {
        items: count for items, count in itemsets.items() if count not in superset_counts[items]
    }
    assert get_itemset_counts(result.maximal()) == {
        items: count for items, count in itemsets.items() if not superset_counts[items]
    }
    assert get_itemset_counts(result.generators()) == {
        items: count
        for items, count in itemsets.items()
        if all(oracle.count_baskets(baskets, subset) > count for subset in [(), *oracle.list_subsets(items)])
    }


def test_closed_is_refused_only_if_max_length_may_hide_superset():
    assert get_itemset_counts(mine(parse_baskets("pq"), min_count=1, max_length=2).closed()) == {
        ("p", "q"): 1
    }
    with pytest.raises(OptionError, match="max_length"):
        mine(parse_baskets("pqr"), min_count=1, max_length=2).closed()


def test_result_converts_and_prints_text_as_text():
    result = mine([["<b>", "[red]x"]] * 2, min_count=1)
    assert result.to_pandas()["count"].tolist() == result.to_polars()["count"].to_list() == [2, 2, 2]
    assert "<b>, [red]x" in repr(result)
    assert "&lt;b&gt;" in result._repr_html_()


def test_having_sees_labels_only_in_their_columns():
    sales = pa.table({"basket": [1, 1], "item": ["1", "2"], "name": ["tea", "baker's jam"]})
    result = mine(sales, **LONG_LAYOUT, label="name", min_count=1)
    assert format_rules(result.rules(having="'tea' IN consequent_labels")) == ["2>1"]
    assert format_rules(result.rules(having="'1' IN consequent")) == ["2>1"]
    with pytest.raises(OptionError, match=r"baker's jam.*consequent_labels"):
        result.rules(having="'baker''s jam' NOT IN consequent")

"""Comparisons of rules and groups, and substitutes, against the oracle and SciPy."""

import json
import math
import random
from collections import Counter
from itertools import combinations, product

import oracle
import pyarrow as pa
import pytest
import strategies
from click.testing import CliRunner
from hypothesis import given
from hypothesis import strategies as st
from oracle import build_long_table, count_baskets, parse_baskets
from p_value_oracle import adjust_p_values
from scipy import stats

from toivonen_sql import ExplosionError, OptionError, compare_groups, find_substitutes, mine, show
from toivonen_sql.cli import main
from toivonen_sql.counting.cost_model import CostModel
from toivonen_sql.export.formatting import format_html
from toivonen_sql.options import ItemsetConstraints

pytestmark = pytest.mark.filterwarnings("ignore::toivonen_sql.ToivonenWarning")

# Product g is in no category, and e is in two.
PRODUCTS = pa.table({"product": list("abcdeef"), "kind": list("uuvvvww"), "aisle": list("xxxxxyy")})


def build_group_table(**groups):
    rows = [(group, basket) for group, baskets in groups.items() for basket in baskets]
    names, baskets = zip(*rows, strict=True)
    return pa.table({"group": names, "items": pa.array(baskets, pa.list_(pa.string()))})


def compute_difference_p_value(count, total, other_count, other_total):
    return stats.fisher_exact([[count, total - count], [other_count, other_total - other_count]]).pvalue


@given(st.data(), strategies.baskets, strategies.baskets)
def test_compare_matches_oracle(data, baskets, other_baskets):
    result = mine(baskets, **data.draw(strategies.constraints(baskets)))

    comparison = result.compare(result.score(other_baskets), min_confidence=0.7, max_consequent=1)

    columns = ["antecedent", "consequent", "count", "support", "confidence", "lift"]
    assert comparison.select(columns) == result.rules(min_confidence=0.7, max_consequent=1).select(columns)
    for rule in comparison.to_pylist()[:50]:
        count = count_baskets(other_baskets, rule["antecedent"] + rule["consequent"])
        total = count_baskets(other_baskets, rule["antecedent"])
        old_total = count_baskets(baskets, rule["antecedent"])
        assert (rule["new_count"], rule["new_support"]) == (count, count / len(other_baskets))
        assert rule["new_confidence"] == (count / total if total else None)
        assert rule["confidence_change"] == (count / total - rule["confidence"] if total else None)
        expected_p_value = compute_difference_p_value(rule["count"], old_total, count, total)
        assert rule["change_p_value"] == pytest.approx(expected_p_value)


@pytest.fixture(scope="module")
def results():
    """The confidence of p > q falls from 1 to 0.25, and that of r > s rises from 0.8 to 1."""
    result = mine(parse_baskets("pq*20 rs*16 r*4"), min_count=10)
    return result, result.score(parse_baskets("pq*5 p*15 rs*20"))


@pytest.mark.parametrize(
    ("options", "expected_rules"),
    [
        ({"sort_by": "confidence_change", "top": 1}, ["r>s"]),
        ({"sort_by": "change_p_value", "top": 1}, ["p>q"]),
        ({"sort_by": "new_count", "top": 2}, ["r>s", "s>r"]),
        ({"sort_by": "leverage", "top": 2}, ["p>q", "q>p"]),
        ({"having": "new_confidence < confidence AND leverage > 0"}, ["p>q"]),
        ({"max_p_value": 0.2}, ["p>q", "r>s"]),
        ({"max_p_value": 0.2, "correction": "bonferroni"}, ["p>q"]),
    ],
)
def test_compare_selects_by_change(results, options, expected_rules):
    result, scored = results
    assert oracle.format_rules(result.compare(scored, **options)) == expected_rules


def test_compare_adjusts_change_p_values(results):
    result, scored = results
    comparison = result.compare(scored, correction="bh").to_pydict()
    # Four items allow 12 rules of two items, 24 of three and 14 of four.
    expected = adjust_p_values(comparison["change_p_value"], [2] * 4, {2: 12, 3: 24, 4: 14}, "bh")
    assert comparison["change_p_adjusted"] == pytest.approx(expected)


def test_compare_rejects_incomparable_results_and_ambiguous_p_value(results):
    result, scored = results
    for other, message in [
        ("sales.csv", "`new`"),
        (mine(build_group_table(x=[["p"]]), by="group", min_count=1), "`by`"),
        (mine([["p"]], min_count=1, only="closed"), "`only`"),
    ]:
        with pytest.raises(OptionError, match=message):
            result.compare(other)
    with pytest.raises(OptionError, match="change_p_value"):
        result.compare(scored, sort_by="p_value")


def list_statuses(rows):
    return [f"{row['status']} {''.join(row['antecedent'])}>{''.join(row['consequent'])}" for row in rows]


@given(st.data(), strategies.baskets, strategies.baskets, strategies.sampling_options)
def test_compare_of_two_mined_results_matches_oracle(data, old_baskets, new_baskets, sampling_options):
    sources, results, itemsets, rules = {"": old_baskets, "new_": new_baskets}, {}, {}, {}
    for prefix, baskets in sources.items():
        constraints = data.draw(strategies.constraints(baskets))
        results[prefix] = mine(baskets, **constraints, **sampling_options)
        itemsets[prefix] = oracle.mine(baskets, **constraints)
        rules[prefix] = {
            (tuple(item for item in items if item != consequent), (consequent,))
            for items, count in itemsets[prefix].items()
            for consequent in items
            if len(items) > 1 and 2 * count >= count_baskets(baskets, set(items) - {consequent})
        }

    rows = results[""].compare(results["new_"], min_confidence=0.5, max_consequent=1).to_pylist()

    statuses = {(True, True): "kept", (True, False): "removed", (False, True): "added"}
    assert sorted((tuple(row["antecedent"]), tuple(row["consequent"]), row["status"]) for row in rows) == [
        (*rule, statuses[rule in rules[""], rule in rules["new_"]])
        for rule in sorted(rules[""] | rules["new_"])
    ]
    assert rows == sorted(rows, key=lambda row: row["status"] == "kept")
    for row, (prefix, baskets) in product(rows, sources.items()):
        items = tuple(sorted(row["antecedent"] + row["consequent"]))
        count, total = count_baskets(baskets, items), count_baskets(baskets, row["antecedent"])
        unknown = [] if items in itemsets[prefix] else [None]
        assert row[f"{prefix}count"] in [count, *unknown]
        if row[f"{prefix}count"] is None and row["max_unknown_count"] is not None:
            assert count <= row["max_unknown_count"] < results[prefix].report.min_count
        assert row[f"{prefix}support"] in [count / len(baskets), *unknown]
        assert row[f"{prefix}confidence"] in [count / total if total else None, *unknown]


@pytest.mark.parametrize(
    ("options", "expected_statuses"),
    [
        ({"min_confidence": 0.9}, ["removed p>q", "removed q>p", "added r>s", "kept s>r"]),
        ({"having": "confidence >= 0.9"}, ["removed p>q", "removed q>p", "added r>s", "kept s>r"]),
        ({"min_confidence": 0.9, "having": "status = 'added' AND confidence = 0.8"}, ["added r>s"]),
        ({"sort_by": "confidence_change", "top": 1}, ["kept r>s"]),
        ({"consequent": "q"}, ["removed p>q"]),
    ],
)
@pytest.mark.filterwarnings("error")
def test_compare_filters_each_result(results, options, expected_statuses):
    new = mine(parse_baskets("a*20 rs*20"), min_count=10)
    assert list_statuses(results[0].compare(new, **options).to_pylist()) == expected_statuses


@pytest.mark.parametrize("is_reversed", [False, True])
def test_compare_bounds_an_unknown_count_and_tests_the_least_possible_change(is_reversed):
    """The count of r > s falls from 10 to 9, and that of p > q from 40 to 0."""
    old, new = (mine(parse_baskets(text), min_count=10) for text in ("pq*40 rs*10 r*30", "p*40 rs*9 r*31"))
    old, new = (new, old) if is_reversed else (old, new)
    status = "added" if is_reversed else "removed"

    rows = old.compare(new, antecedent=["p", "r"]).to_pylist()

    assert list_statuses(rows) == [f"{status} p>q", f"{status} r>s"]
    assert [(row["max_unknown_count"], row["change_p_value"]) for row in rows] == [(9, None)] * 2
    assert oracle.format_rules(old.compare(new, max_p_value=0.05, correction="bh")) == ["p>q"]


def test_compare_has_the_customers_and_the_value_of_an_added_rule():
    table = build_long_table(parse_baskets("pq*3 r"), customer=list("xxyz"), price=[2] * 4)
    options = {"basket": "basket", "item": "item", "customer": "customer", "value": "price"}
    old, new = (mine(table, min_count=min_count, **options) for min_count in (4, 3))
    [row] = old.compare(new, consequent="q").to_pylist()
    assert (row["customer_count"], row["new_customer_count"], row["new_incremental_value"]) == (None, 2, 1.5)


def test_compare_with_a_score_lists_only_the_mined_rules(results):
    result, scored = results
    rows = result.compare(scored, min_confidence=0.9).to_pylist()
    assert sorted(list_statuses(rows)) == ["kept q>p", "kept s>r", "removed p>q"]


def test_compare_matches_items_and_segments_by_value():
    options = {"basket": "basket", "item": "item", "label": "name", "min_count": 1}
    old_table = build_long_table([[9, 10], [9, 10]], year=[2025, 2026], store=["x", "x"])
    new_table = build_long_table([["9", "10"], ["9", "0a"]], year=["2026", "2024"], store=["x", "x"])
    old, new = (
        mine(table.append_column("name", pa.array([f"#{item}" for item in table["item"]])), by=by, **options)
        for table, by in [(old_table, ["year", "store"]), (new_table, ["store", "year"])]
    )

    table = old.compare(new, antecedent=9)

    columns = ["year", "consequent", "consequent_labels", "count", "new_count", "status"]
    assert [tuple(row.values()) for row in table.select(columns).to_pylist()] == [
        ("2024", ["0a"], ["#0a"], None, 1, "added"),
        ("2025", ["10"], ["#10"], 1, None, "removed"),
        ("2026", ["10"], ["#10"], 1, 1, "kept"),
    ]


@pytest.mark.parametrize("is_reversed", [False, True])
def test_compare_matches_an_item_once_if_one_result_ignores_case(is_reversed):
    old = mine(parse_baskets("pq*2 Pr"), min_count=1)
    new = mine(parse_baskets("pQ*2"), min_count=1, ignore_case=True)
    table = new.compare(old) if is_reversed else old.compare(new)
    assert Counter(table["status"].to_pylist()) == {"kept": 2, "added" if is_reversed else "removed": 2}


def test_compare_command_prints_changes_first_and_has_the_exit_statuses_of_diff(results, tmp_path):
    def run_compare(*arguments):
        return CliRunner().invoke(main, ["compare", str(old), *map(str, arguments)])

    old, new = tmp_path / "old.duckdb", tmp_path / "new.duckdb"
    results[0].save(old)
    mine(parse_baskets("pq*20 rs*20 tu*10"), min_count=10).save(new)

    outcome = run_compare(new, "--min-confidence", 0.9, "--sort-by", "count", "--format", "json")
    assert list_statuses(json.loads(outcome.stdout)) == [
        *("added r>s", "added t>u", "added u>t", "kept p>q", "kept q>p", "kept s>r")
    ]
    assert outcome.stderr == "3 rules added, 0 removed and 3 kept, from 40 to 50 baskets.\n"
    assert outcome.exit_code == run_compare(new, "--sort-by", "count", "--top", 1).exit_code == 1
    assert run_compare(new).stdout.splitlines()[2].split()[:6] == ["added", "t", "u", "<=9", "->", "10"]
    assert run_compare(old).exit_code == 0
    assert run_compare(tmp_path / "missing.duckdb").exit_code == 2
    assert run_compare(new, "--output", new, "--format", "csv", "--replace").exit_code == 2


@given(st.data(), strategies.baskets, strategies.baskets, strategies.sampling_options)
def test_compare_groups_matches_oracle(data, baskets_a, baskets_b, sampling_options):
    constraints = {"min_support": 0.2} | data.draw(strategies.constraints(baskets_a))
    constraints.pop("top_k", None)
    # Mining the third group would exceed `max_itemsets`.
    source = build_group_table(z=baskets_a, m=[list(map(str, range(40)))] * 6, b=baskets_b)

    rows = compare_groups(
        source, by="group", groups=("z", "b"), **constraints, **sampling_options
    ).to_pylist()

    expected = oracle.mine(baskets_a, **constraints) | oracle.mine(baskets_b, **constraints)
    assert sorted(tuple(row["items"]) for row in rows) == sorted(expected)
    for row in rows:
        count_a, count_b = count_baskets(baskets_a, row["items"]), count_baskets(baskets_b, row["items"])
        support_a, support_b = count_a / len(baskets_a), count_b / len(baskets_b)
        ratio = support_a / support_b if count_b else math.inf
        p_value = compute_difference_p_value(count_a, len(baskets_a), count_b, len(baskets_b))
        assert list(row.values())[1:-1] == pytest.approx(
            [count_a, count_b, support_a, support_b, ratio, p_value]
        )
    p_values = [row["p_value"] for row in rows]
    assert p_values == sorted(p_values)
    min_count = min(
        ItemsetConstraints(**constraints).compute_min_count(len(baskets))
        for baskets in (baskets_a, baskets_b)
    )
    items = {item for item, count in oracle.count_items(baskets_a + baskets_b).items() if count >= min_count}
    test_counts = Counter(map(len, oracle.mine([sorted(items)], **constraints | {"min_count": 1})))
    expected = adjust_p_values(p_values, [len(row["items"]) for row in rows], test_counts, "bh")
    assert [row["p_adjusted"] for row in rows] == pytest.approx(expected)


def test_compare_groups_has_ancestors_and_labels():
    table = build_long_table(
        parse_baskets("a b f f"), year=[2025, 2025, None, None], name=["A", "B", "F", "F"]
    )
    options = {"basket": "basket", "item": "item", "label": "name", "hierarchy": PRODUCTS, "levels": ["kind"]}

    rows = compare_groups(table, by="year", groups=("2025", None), min_count=2, **options).to_pylist()

    assert [(row["labels"], row["count_a"], row["count_b"]) for row in rows] == [
        (["F"], 0, 2),
        (["kind=u"], 2, 0),
        (["kind=w"], 0, 2),
    ]


def is_explained(items, subset, baskets_a, baskets_b, test_count):
    count_a, count_b = count_baskets(baskets_a, items), count_baskets(baskets_b, items)
    total_a, total_b = count_baskets(baskets_a, subset), count_baskets(baskets_b, subset)
    direction = count_a * len(baskets_b) - count_b * len(baskets_a)
    return (
        direction * (count_a * total_b - count_b * total_a) <= 0
        or compute_difference_p_value(count_a, total_a, count_b, total_b) * test_count > 0.05
    )


@pytest.mark.parametrize("options", [{}, {"min_length": 2}, {"include": ["0", "1", "2"]}])
def test_non_redundant_groups_match_oracle(options):
    baskets_a, baskets_b = (
        [list(map(str, basket)) for basket in oracle.generate_baskets(seed, 300, 8, 4)] for seed in (1, 2)
    )
    source = build_group_table(a=baskets_a, b=baskets_b)
    options = {"by": "group", "groups": ("a", "b"), "min_count": 20, **options}
    rows = compare_groups(source, **options).to_pylist()

    actual = compare_groups(source, non_redundant=True, **options).to_pylist()

    test_count = sum(len(row["items"]) > 1 for row in rows)
    assert actual == [
        row
        for row in rows
        if not any(
            subset and is_explained(row["items"], subset, baskets_a, baskets_b, test_count)
            for subset in combinations(row["items"], len(row["items"]) - 1)
        )
    ]
    assert 0 < sum(len(row["items"]) > 1 for row in actual) < test_count


@pytest.mark.parametrize(
    ("level", "expected_items"),
    [("product", [["a"], ["a", "c"], ["c"]]), ("kind", [["kind=u"], ["kind=u", "kind=v"], ["kind=v"]])],
)
def test_compare_groups_at_one_level(level, expected_items):
    source = build_group_table(x=parse_baskets("ac*5"), y=parse_baskets("c*5"))
    table = compare_groups(
        source, by="group", groups=("x", "y"), min_count=1, hierarchy=PRODUCTS, level=level
    )
    assert sorted(table["items"].to_pylist()) == expected_items


def test_group_names_are_printed_and_a_seasonal_item_explains_its_supersets(capsys):
    path = oracle.GROCERY.with_name("loyalty.csv")
    options = {"basket": "order_id", "item": "product", "by": "quarter", "min_count": 30, "min_length": 2}
    table = compare_groups(path, groups=("Q2", "Q1"), non_redundant=True, **options)
    show(table)
    flags = [f"--{name.replace('_', '-')}={value}" for name, value in options.items()]
    arguments = ["compare-groups", str(path), "--groups=Q2", "--groups=Q1", "--non-redundant", *flags]

    assert ["iced coffee", "latte"] not in table["items"].to_pylist()
    assert ["bread roll", "soup"] in table["items"].to_pylist()
    assert table.column_names[1:3] == ["count_a", "count_b"]
    text = capsys.readouterr().out
    assert text == CliRunner().invoke(main, arguments).stdout
    for output in (text, format_html(table, {}, "")):
        assert "count_a (Q2)" in output and "support_b (Q1)" in output


@pytest.mark.parametrize("groups", [("a",), ("a", "a"), ("a", "c"), "ab", ("a", "b", "a"), (("a", 1), "b")])
def test_compare_groups_requires_two_existing_groups(groups):
    with pytest.raises(OptionError, match="`groups`"):
        compare_groups(build_group_table(a=[["p"]], b=[["p"]]), by="group", groups=groups, min_count=1)


def list_tested_pairs(baskets, min_expected_count, within=None, include=None, exclude=()):
    """Yield the items, count, expected count, lift and p-value of each pair of products that is tested."""
    counts, total = oracle.count_items(baskets), len(baskets)
    groups = {
        item: {within and row[within] for row in PRODUCTS.to_pylist() if row["product"] == item}
        for item in counts
    }
    for left, right in combinations(sorted(set(counts) - set(exclude)), 2):
        expected_count = counts[left] * counts[right] / total
        is_allowed = (not within or groups[left] & groups[right]) and (
            not include or {left, right} & set(include)
        )
        if is_allowed and expected_count >= min_expected_count:
            count = count_baskets(baskets, [left, right])
            p_value = stats.hypergeom.cdf(count, total, counts[left], counts[right])
            yield (
                [left, right],
                count,
                expected_count,
                count * total / (counts[left] * counts[right]),
                p_value,
            )


@given(
    strategies.baskets,
    strategies.baskets,
    st.sampled_from([0.5, 1, 3]),
    st.fixed_dictionaries(
        {"min_expected_count": st.sampled_from([0, 0.5, 1, 2.5])},
        optional={
            "within": st.sampled_from(["kind", "aisle"]),
            "include": st.lists(strategies.items, min_size=1, max_size=3),
            "exclude": st.lists(strategies.items, min_size=1, max_size=2),
        },
    ),
)
def test_substitutes_match_oracle(baskets_x, baskets_y, max_lift, options):
    groups = {"x": [*baskets_x, ["a"]], "y": baskets_y}
    hierarchy = PRODUCTS if "within" in options else None

    table = find_substitutes(
        build_group_table(**groups), by="group", max_lift=max_lift, hierarchy=hierarchy, **options
    )

    tested = [(group, *pair) for group in groups for pair in list_tested_pairs(groups[group], **options)]
    adjusted = stats.false_discovery_control([min(p, 1) if lift <= max_lift else 1 for *_, lift, p in tested])
    expected = [
        (*pair, p_adjusted) for pair, p_adjusted in zip(tested, adjusted, strict=True) if pair[4] <= max_lift
    ]
    actual = sorted(tuple(row.values()) for row in table.to_pylist())
    assert [row[:5] for row in actual] == [row[:5] for row in expected]
    assert [row[5:] for row in actual] == [pytest.approx(row[5:]) for row in expected]
    assert table == table.sort_by([("group", "ascending"), ("p_value", "ascending")])


@pytest.mark.parametrize("use_bitmaps", [False, True])
def test_substitutes_include_every_pair_at_expected_count_among_skewed_items(monkeypatch, use_bitmaps):
    monkeypatch.setattr(CostModel, "should_use_bitmaps_for_pairs", lambda _: use_bitmaps)
    generator, weights = random.Random(1), [1 / rank for rank in range(1, 41)]
    groups = {
        name: [[str(item) for item in generator.choices(range(40), weights, k=5)] for _ in range(size)]
        for name, size in [("x", 200), ("y", 50)]
    }

    table = find_substitutes(build_group_table(**groups), by="group", min_expected_count=2, max_lift=9)

    expected = [(group, *pair[:2]) for group in groups for pair in list_tested_pairs(groups[group], 2)]
    assert sorted((row["group"], row["items"], row["count"]) for row in table.to_pylist()) == expected


@pytest.mark.parametrize(
    ("options", "expected_pairs"),
    [
        ({"level": "kind"}, [["kind=u", "kind=v"]]),
        ({"level": "kind", "within": "kind"}, []),
        ({"within": "aisle"}, [["a", "c"]]),
        ({}, [["a", "c"], ["a", "kind=v"], ["c", "kind=u"], ["kind=u", "kind=v"]]),
        ({"top": 1}, [["a", "c"]]),
    ],
)
def test_substitutes_under_hierarchy(options, expected_pairs):
    table = find_substitutes(parse_baskets("a*20 c*20"), hierarchy=PRODUCTS, **options)
    assert table["items"].to_pylist() == expected_pairs


@pytest.mark.parametrize("baskets", [[[item] for item in range(50_000)], [list(range(9)), [9]]])
def test_too_many_substitutes_are_refused(baskets):
    with pytest.raises(ExplosionError, match="`max_pairs` is 5"):
        find_substitutes(baskets, min_expected_count=0, max_pairs=5)


@pytest.mark.parametrize(
    "options", [{"max_lift": -1}, {"max_lift": "low"}, {"min_expected_count": math.nan}, {"within": "aisle"}]
)
def test_invalid_substitute_option_is_named(options):
    with pytest.raises(OptionError, match=f"`{next(iter(options))}`"):
        find_substitutes(parse_baskets("p q"), **options)

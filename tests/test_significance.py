"""Fisher's exact test and its corrections, against SciPy."""

import random
from collections import Counter
from itertools import combinations

import numpy as np
import oracle
import pyarrow as pa
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from p_value_oracle import adjust_p_values
from scipy import stats

from toivonen_sql import compare_groups, find_substitutes, mine
from toivonen_sql.analysis.statistics.search_space import SearchSpace, build_itemset_space
from toivonen_sql.analysis.statistics.significance import add_adjusted_p_values, add_p_values
from toivonen_sql.database.session import open_session
from toivonen_sql.options import ResourceOptions

pytestmark = pytest.mark.filterwarnings("ignore::toivonen_sql.ToivonenWarning")

COUNT_COLUMNS = ["count", "antecedent_count", "consequent_count", "basket_count"]


def generate_contingency_tables():
    """Yield every table of up to 7 baskets, then random ones of up to 200 million, some of them symmetric."""
    for total in range(8):
        for row_total in range(total + 1):
            for column_total in range(total + 1):
                for count in range(
                    max(0, row_total + column_total - total), min(row_total, column_total) + 1
                ):
                    yield count, row_total, column_total, total
    generator = random.Random(1)
    for _ in range(150):
        total = 2 * int(10 ** generator.uniform(1, 8))
        row_total = generator.choice([total // 2, generator.randint(0, total)])
        column_total = int(total ** generator.random())
        mean = row_total * column_total / total
        deviation = (mean * (1 - row_total / total) * (1 - column_total / total)) ** 0.5
        count = max(round(generator.gauss(mean, 4 * deviation)), 0, row_total + column_total - total)
        yield min(count, row_total, column_total), row_total, column_total, total


@pytest.mark.parametrize("alternative", ["greater", "less", "two-sided"])
def test_p_values_match_scipy(alternative):
    tables = list(generate_contingency_tables())
    with open_session() as session:
        session.import_table("tests", pa.table(list(zip(*tables, strict=True)), names=COUNT_COLUMNS))
        add_p_values(session, "tests", alternative)
        rows = session.execute_sql("FROM tests")

    assert sorted(row[:4] for row in rows) == sorted(tables)
    for count, row_total, column_total, total, p_value in rows:
        cells = [[count, row_total - count], [column_total - count, total - row_total - column_total + count]]
        assert p_value == pytest.approx(stats.fisher_exact(cells, alternative).pvalue, rel=1e-5, abs=0)


@pytest.mark.parametrize("margins", [(13_000, 13_000, 26_000), (4_000, 40_000, 10**5), (10**5, 10**5, 10**6)])
def test_long_tails_match_scipy(margins):
    """These tails cross the length at which an integral replaces the sum."""
    row_total, column_total, total = margins
    distribution = stats.hypergeom(total, row_total, column_total)
    counts = np.unique(distribution.mean() + distribution.std() * np.linspace(-4, 30, 35)).astype(int)
    with open_session() as session:
        rows = [(int(count), *margins) for count in counts]
        session.import_table("tests", pa.table(list(zip(*rows, strict=True)), names=COUNT_COLUMNS))
        add_p_values(session, "tests", "greater")
        actual = [p_value for *_, p_value in sorted(session.execute_sql("FROM tests"))]

    assert actual == pytest.approx(list(distribution.sf(counts - 1)), rel=2e-8, abs=0)


def test_p_values_of_300_million_baskets_need_little_memory():
    counts = 75_000_000 + np.arange(4096)
    columns = [counts, *(np.full(len(counts), total) for total in (150_000_000, 150_000_000, 300_000_000))]
    with open_session(ResourceOptions(memory_limit="64MB", threads=1)) as session:
        session.import_table("tests", pa.table(columns, names=COUNT_COLUMNS))
        add_p_values(session, "tests", "greater")
        actual = [p_value for *_, p_value in sorted(session.execute_sql("FROM tests"))]

    # A symmetric distribution of this size is normal to within 1e-7.
    expected = stats.norm.sf(counts - 0.5, 75_000_000, (300_000_000 / 16) ** 0.5)
    assert actual == pytest.approx(list(expected), rel=1e-5)


@pytest.mark.parametrize("omitted_count", [0, 5])
@pytest.mark.parametrize("correction", ["bh", "bonferroni"])
def test_correction_counts_omitted_tests(correction, omitted_count):
    p_values = [0, 0.001, 0.01, 0.01, 0.011, 0.04, 0.3, 1]
    test_count = len(p_values) + omitted_count
    with open_session() as session:
        session.import_table("tests", pa.table({"p_value": p_values, "length": [2] * len(p_values)}))
        add_adjusted_p_values(session, "tests", correction, SearchSpace(2, 2, lambda _: test_count))
        actual = [p_adjusted for _, p_adjusted in sorted(session.execute_sql("FROM tests"))]

    expected = {
        "bh": list(stats.false_discovery_control(p_values + [1] * omitted_count)[: len(p_values)]),
        "bonferroni": [min(1, p_value * test_count) for p_value in p_values],
    }
    assert actual == pytest.approx(expected[correction])


@pytest.mark.parametrize(("min_length", "max_length"), [(1, None), (2, 2), (3, 7)])
def test_lengths_share_the_whole_level(min_length, max_length):
    space = build_itemset_space(30, 10, min_length=min_length, max_length=max_length)
    lengths = range(min_length, (max_length or 30) + 1)
    assert sum(space.count_tests(n) / space.compute_multiplier(n) for n in lengths) == pytest.approx(1)


def test_multiplier_of_a_huge_space_is_finite():
    assert 1e308 < build_itemset_space(10**6).compute_multiplier(100) < np.inf


def count_possible_rules(items, constraints, filters):
    """Return the number of rules of each length that `items` allow, by enumerating them."""
    items = sorted(set(items) - set(constraints.get("exclude", ())))
    return Counter(
        len(itemset)
        for length in range(constraints.get("min_length", 2), constraints.get("max_length", 9) + 1)
        for itemset in combinations(items, length)
        if set(itemset) & set(constraints.get("include", itemset))
        for size in range(1, length)
        for consequent in combinations(itemset, size)
        if size <= filters.get("max_consequent", 9)
        and length - size <= filters.get("max_antecedent", 9)
        and set(consequent) <= set(filters.get("consequent", consequent))
        and (set(itemset) - set(consequent)) & set(filters.get("antecedent", itemset))
    )


ITEM_LISTS = st.lists(st.sampled_from("abcde"), min_size=1, max_size=3)


@settings(max_examples=12)
@given(
    st.fixed_dictionaries(
        {},
        optional={
            "min_length": st.integers(1, 3),
            "max_length": st.integers(3, 4),
            "include": ITEM_LISTS,
            "exclude": st.just(["f"]),
        },
    ),
    st.fixed_dictionaries(
        {},
        optional={
            "antecedent": ITEM_LISTS,
            "consequent": ITEM_LISTS,
            "max_antecedent": st.integers(1, 2),
            "max_consequent": st.integers(1, 2),
        },
    ),
    st.sampled_from(["bh", "bonferroni"]),
)
def test_correction_counts_every_possible_rule(constraints, filters, correction):
    groups = {"x": "abcd*20 ae*9 f*40 g", "y": "abc*15 d*30 e"}
    rows = [(group, basket) for group in groups for basket in oracle.parse_baskets(groups[group])]
    source = pa.table(list(zip(*rows, strict=True)), names=["group", "items"])

    result = mine(source, by="group", min_count=5, **constraints)
    rules = result.rules(correction=correction, min_confidence=0.7, **filters).to_pylist()

    names_items = {"include", "antecedent", "consequent"} & {*constraints, *filters}
    searched_items = ["abcdefg"] * 2 if names_items else ["abcdef", "abcd"]
    test_counts = sum(
        (count_possible_rules(items, constraints, filters) for items in searched_items), Counter()
    )
    lengths = [len(rule["antecedent"] + rule["consequent"]) for rule in rules]
    expected = adjust_p_values([rule["p_value"] for rule in rules], lengths, test_counts, correction)
    assert [rule["p_adjusted"] for rule in rules] == pytest.approx(expected)


def test_correction_counts_the_items_of_one_level():
    products = pa.table({"product": list("abcdef"), "kind": list("uuvvww")})
    result = mine(
        oracle.parse_baskets("ac*20 bd*20 e*20 f*20"), hierarchy=products, min_count=5, max_length=2
    )
    for level, rule_count in [("kind", 3 * 2), ("product", 6 * 5), (None, 9 * 8)]:
        rule = result.rules(level=level, correction="bonferroni", sort_by="p_value").to_pylist()[0]
        assert rule["p_adjusted"] == pytest.approx(rule["p_value"] * rule_count, abs=0)


BASKET_COUNT, ITEM_COUNT = 4000, 150
ITEM_SUPPORTS = {"uniform": np.full(ITEM_COUNT, 0.03), "skewed": 0.5 / np.arange(1, ITEM_COUNT + 1) ** 0.8}
CATEGORIES = pa.table({"item": np.arange(ITEM_COUNT), "kind": np.arange(ITEM_COUNT) // 3})


def generate_noise(distribution, seed, is_planted=False):
    """Return independent items in two halves. `is_planted` ties item 1 to item 0, in half 0 only.

    It also adds two substitutes, which never occur together.
    """
    generator = np.random.default_rng(seed)
    matrix = generator.random((BASKET_COUNT, ITEM_COUNT)) < ITEM_SUPPORTS[distribution]
    if is_planted:
        matrix[::2, 1] = matrix[::2, 0]
        matrix[:, 3], matrix[:, 4] = (np.arange(BASKET_COUNT) % 7 == remainder for remainder in (0, 1))
    baskets = [np.flatnonzero(row) for row in matrix]
    return pa.table({"items": baskets, "half": np.arange(BASKET_COUNT) % 2})


def find_rules(source, correction, **options):
    result = mine(source, items="items", min_count=8, **options)
    rules = result.rules(correction=correction, max_p_value=0.05).to_pylist()
    return [rule["antecedent"] + rule["consequent"] for rule in rules]


def find_changed_rules(source, correction):
    result = mine(source, items="items", min_count=7, where="half = 0")
    scored = result.score(source, where="half = 1")
    rules = result.compare(scored, correction=correction, max_p_value=0.05).to_pylist()
    return [rule["antecedent"] + rule["consequent"] for rule in rules]


def select_significant_itemsets(table):
    return [row["items"] for row in table.to_pylist() if row["p_adjusted"] <= 0.05]


def find_differences(source, **options):
    return select_significant_itemsets(
        compare_groups(source, by="half", groups=(0, 1), min_count=8, **options)
    )


SEARCHES = {
    "rules": lambda source: find_rules(source, "bonferroni"),
    "rules bh": lambda source: find_rules(source, "bh"),
    "rules by": lambda source: find_rules(source, "bh", by="half"),
    "rules include": lambda source: find_rules(source, "bh", include=[0, 9, 20]),
    "rules hierarchy": lambda source: find_rules(source, "bh", hierarchy=CATEGORIES, max_length=2),
    "compare": lambda source: find_changed_rules(source, "bonferroni"),
    "compare bh": lambda source: find_changed_rules(source, "bh"),
    "groups": lambda source: find_differences(source, min_length=2),
    "groups include": lambda source: find_differences(source, include=[0, 9, 20]),
    "substitutes": lambda source: select_significant_itemsets(
        find_substitutes(source, by="half", min_expected_count=1)
    ),
}


@pytest.mark.parametrize("distribution", ITEM_SUPPORTS)
@pytest.mark.parametrize("search", SEARCHES)
def test_correction_rejects_noise_and_keeps_a_planted_association(search, distribution):
    assert SEARCHES[search](generate_noise(distribution, 0)) == []
    itemsets = SEARCHES[search](generate_noise(distribution, 1, is_planted=True))
    expected = ["3", "4"] if search == "substitutes" else ["0", "1"]
    assert expected in [list(map(str, items)) for items in itemsets]

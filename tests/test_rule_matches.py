"""The customers and the value of the baskets that match a rule, in each output."""

import csv
import json
import subprocess
import sys
from collections import defaultdict

import duckdb
import oracle
import pytest

from toivonen_sql import mine

LOYALTY = oracle.GROCERY.with_name("loyalty.csv")
OPTIONS = {"basket": "order_id", "item": "product", "by": "quarter", "min_count": 25}
OPTIONS |= {"customer": "customer_id", "value": "revenue"}
COLUMNS = ("count", "customer_count", "matched_value", "incremental_value")


@pytest.fixture(scope="module")
def result():
    return mine(LOYALTY, **OPTIONS)


@pytest.fixture(scope="module")
def orders():
    """Map each quarter to its orders, each as its customer and the revenue of each product."""
    orders = defaultdict(dict)
    for row in csv.DictReader(LOYALTY.read_text().splitlines()):
        customer = row["customer_id"] or ("order", row["order_id"])
        _, revenues = orders[row["quarter"]].setdefault(row["order_id"], (customer, defaultdict(float)))
        revenues[row["product"]] += float(row["revenue"])
    return {quarter: list(orders[quarter].values()) for quarter in orders}


def assert_rules_match_oracle(rules, orders):
    assert rules
    for rule in rules:
        antecedent, consequent = rule["antecedent"], rule.get("consequent") or [rule["item"]]
        baskets = [revenues for _, revenues in orders[rule["quarter"]]]
        matches = [
            order for order in orders[rule["quarter"]] if {*antecedent, *consequent} <= order[1].keys()
        ]
        value = sum(revenues[item] for _, revenues in matches for item in consequent)
        chance_count = (
            oracle.count_baskets(baskets, antecedent)
            * oracle.count_baskets(baskets, consequent)
            / len(baskets)
        )
        expected = len(matches), len(dict(matches)), value, value * (1 - chance_count / len(matches))
        assert [rule[name] for name in COLUMNS] == pytest.approx(expected)


def test_rules_match_oracle(result, orders):
    rules = result.rules(sort_by="customer_count").to_pylist()
    assert_rules_match_oracle(rules, orders)
    assert any(len(rule["consequent"]) > 1 for rule in rules)
    assert rules == sorted(rules, key=lambda rule: (rule["quarter"], -rule["customer_count"]))
    repeated_rules = result.rules(sort_by="customer_count", having="count > 3 * customer_count").to_pylist()
    assert repeated_rules == [rule for rule in rules if rule["count"] > 3 * rule["customer_count"]] != []


def test_command_matches_oracle(orders):
    arguments = [f"--{name.replace('_', '-')}={value}" for name, value in OPTIONS.items()]
    arguments += ["--sort-by=matched_value", "--top=1", "--top-per=itemset", "--format=json"]
    output = subprocess.check_output([sys.executable, "-m", "toivonen_sql", "rules", LOYALTY, *arguments])
    rules = json.loads(output)
    assert_rules_match_oracle(rules, orders)
    assert len(
        {(rule["quarter"], *sorted(rule["antecedent"] + rule["consequent"])) for rule in rules}
    ) == len(rules)


def test_tables_match_oracle(result, orders):
    result.to_tables(connection := duckdb.connect(), "shop", top=5)
    assert_rules_match_oracle(connection.table("shop_rules").to_arrow_table().to_pylist(), orders)


def test_recommendations_match_oracle(result, orders):
    options = {"segment": "Q1", "sort_by": "incremental_value", "fallback": "popular", "min_lift": 1.5}
    best, *_, popular = result.recommend(["paper filters"], 5, **options).to_pylist()
    assert_rules_match_oracle([best], orders)
    customers = {customer for customer, revenues in orders["Q1"] if popular["item"] in revenues}
    assert (popular["antecedent"], popular["customer_count"]) == ([], len(customers))


def test_value_outside_the_matching_baskets_is_not_incremental():
    sales = oracle.build_long_table(oracle.parse_baskets("pq*10 q r*89"), price=[1] * 10 + [1000] + [1] * 89)
    result = mine(sales, basket="basket", item="item", value="price", min_count=5)
    [rule] = result.rules(consequent="q").to_pylist()
    assert (rule["matched_value"], rule["incremental_value"]) == pytest.approx((10, 8.9))

"""Unmodified public data sets give the counts that other miners report."""

import hashlib
import json

import pytest

from toivonen_sql import mine

pytestmark = pytest.mark.filterwarnings("ignore::toivonen_sql.ToivonenWarning")


def compute_fingerprint(table):
    rows = zip(table["items"].to_pylist(), table["count"].to_pylist(), strict=True)
    lines = sorted(json.dumps([sorted(map(str, items)), count]) for items, count in rows)
    return hashlib.sha256("\n".join(lines).encode()).hexdigest()[:16]


def test_itemsets_match_reference_counts(reference_directory, subtests):
    for case in json.loads((reference_directory / "expected.json").read_text()):
        with subtests.test(case["file"]):
            result = mine(reference_directory / case["file"], **case["options"])
            actual = {
                "baskets": result.report.baskets,
                "itemsets": len(result),
                "fingerprint": compute_fingerprint(result.itemsets),
            }
            actual |= {"closed": len(result.closed()), "maximal": len(result.maximal())}
            assert actual == {name: case[name] for name in actual}


@pytest.mark.parametrize(
    ("support", "confidence", "rule_count"),
    [(0.001, 0.5, 5668), (0.001, 0.8, 410), (0.005, 0.5, 120), (0.006, 0.25, 463), (0.01, 0.5, 15)],
)
def test_groceries_rule_counts_match_reference(reference_directory, support, confidence, rule_count):
    result = mine(reference_directory / "groceries.csv", min_support=support)
    assert len(result.rules(min_confidence=confidence, max_consequent=1)) == rule_count


def test_sampling_retail_does_not_change_the_result(reference_directory):
    sampled = mine(reference_directory / "retail.dat", min_support=0.002, sample_fraction=0.2)
    assert sampled.itemsets == mine(reference_directory / "retail.dat", min_support=0.002).itemsets
    assert sampled.report.border_sets > sampled.report.sample_itemsets


def test_online_retail_where_excludes_cancellations(reference_directory):
    result = mine(
        reference_directory / "online_retail.csv.gz",
        basket="invoiceno",
        item="StockCode",
        label="Description",
        where="InvoiceNo NOT LIKE 'C%'",
        top_k=1,
    )
    assert result.report.baskets == 22_064
    assert result.labels["85123A"] == "WHITE HANGING HEART T-LIGHT HOLDER"


def test_foodmart_composite_key_gives_equal_counts_with_labels(reference_directory):
    directory = reference_directory / "foodmart"
    key = ["customer_id", "time_id"]
    unlabeled = mine(directory / "sales_fact_1997.csv", basket=key, item="product_id", min_count=3)
    labeled = mine(
        query=f"FROM '{directory}/sales_fact_1997.csv' JOIN '{directory}/product.csv' USING (product_id)",
        basket=key,
        item="product_id",
        label="product_name",
        min_count=3,
    )
    assert unlabeled.report.baskets == labeled.report.baskets == 20_522
    assert compute_fingerprint(unlabeled.itemsets) == compute_fingerprint(labeled.itemsets)
    assert labeled.labels[1] == "Washington Berry Juice"

"""Fisher's exact test and its corrections, against SciPy."""

import random

import pyarrow as pa
import pytest
from scipy import stats

from toivonen_sql.analysis.significance import add_adjusted_p_values, add_p_values
from toivonen_sql.database.session import open_session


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
    names = ["count", "antecedent_count", "consequent_count", "basket_count"]
    with open_session() as session:
        session.import_table("tests", pa.table(list(zip(*tables, strict=True)), names=names))
        add_p_values(session, "tests", alternative)
        rows = session.execute_sql("FROM tests")

    assert sorted(row[:4] for row in rows) == sorted(tables)
    for count, row_total, column_total, total, p_value in rows:
        cells = [[count, row_total - count], [column_total - count, total - row_total - column_total + count]]
        assert p_value == pytest.approx(stats.fisher_exact(cells, alternative).pvalue, rel=1e-5, abs=0)


@pytest.mark.parametrize("omitted_count", [0, 5])
@pytest.mark.parametrize("correction", ["bh", "bonferroni"])
def test_correction_counts_omitted_tests(correction, omitted_count):
    p_values = [0, 0.001, 0.01, 0.01, 0.011, 0.04, 0.3, 1]
    test_count = len(p_values) + omitted_count
    with open_session() as session:
        session.import_table("tests", pa.table({"p_value": p_values}))
        add_adjusted_p_values(session, "tests", correction, test_count if omitted_count else None)
        actual = [p_adjusted for _, p_adjusted in sorted(session.execute_sql("FROM tests"))]

    expected = {
        "bh": list(stats.false_discovery_control(p_values + [1] * omitted_count)[: len(p_values)]),
        "bonferroni": [min(1, p_value * test_count) for p_value in p_values],
    }
    assert actual == pytest.approx(expected[correction])

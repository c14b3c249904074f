"""Fisher's exact test and corrections for multiple tests, computed by DuckDB from integer counts."""

from dataclasses import asdict, dataclass
from typing import Literal

from toivonen_sql.database.session import Session

_CORRECTION_TEMPLATES = frozendict(bonferroni="significance/bonferroni", bh="significance/benjamini_hochberg")
CORRECTIONS = tuple(_CORRECTION_TEMPLATES)

type Alternative = Literal["greater", "less", "two-sided"]


@dataclass(frozen=True, kw_only=True)
class ContingencyColumns:
    """The names of the columns that hold the first cell and the margins of a 2x2 contingency table."""

    joint_count: str = "count"
    row_total: str = "antecedent_count"
    column_total: str = "consequent_count"
    total: str = "basket_count"


_RULE_COLUMNS = ContingencyColumns()


def add_p_values(
    session: Session, table: str, alternative: Alternative, columns: ContingencyColumns = _RULE_COLUMNS
) -> None:
    """Add the column `p_value` of Fisher's exact test to `table`, whose row order is not preserved.

    `alternative` says how the joint count would differ from its expected value under independence.
    """
    arguments = {"table": table, **asdict(columns)}
    session.create_table("contingency_tables", "significance/contingency_tables", **arguments)
    template = "two_sided_tails" if alternative == "two-sided" else "one_sided_tails"
    session.create_table(
        "hypergeometric_tails", f"significance/{template}", is_greater=alternative == "greater"
    )
    session.create_table(table, "significance/p_values", **arguments)
    session.drop_tables("contingency_tables", "hypergeometric_tails")


def add_adjusted_p_values(
    session: Session, table: str, correction: str, test_count: int | None = None
) -> None:
    """Add the column `p_adjusted` to `table`, whose row order is not preserved.

    `test_count` defaults to the number of rows. It is larger if a filter has removed some of the tests.
    """
    test_count = session.count_rows(table) if test_count is None else test_count
    session.create_table(table, _CORRECTION_TEMPLATES[correction], table=table, test_count=test_count)

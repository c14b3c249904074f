"""Fisher's exact test and corrections for multiple tests, computed by DuckDB from integer counts."""

from dataclasses import asdict, dataclass
from typing import Literal

lazy import numpy as np

from toivonen_sql.analysis.statistics.search_space import SearchSpace
from toivonen_sql.database.session import Session
from toivonen_sql.utilities.numpy_arrays import to_arrow_table

_CORRECTION_TEMPLATES = frozendict(bonferroni="significance/bonferroni", bh="significance/benjamini_hochberg")
CORRECTIONS = tuple(_CORRECTION_TEMPLATES)
# Enough to integrate a long tail to about 1e-10.
_QUADRATURE_NODE_COUNT = 24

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
    nodes, weights = np.polynomial.legendre.leggauss(_QUADRATURE_NODE_COUNT)
    session.create_table(
        table, "significance/p_values", nodes=nodes.tolist(), weights=weights.tolist(), **arguments
    )
    session.drop_tables("contingency_tables", "hypergeometric_tails")


def add_adjusted_p_values(session: Session, table: str, correction: str, search_space: SearchSpace) -> None:
    """Replace the column `length` of `table` with `p_adjusted`. The row order is not preserved.

    `table` has the tests of `search_space` that a search returned, and `length` is their number of items.
    """
    lengths = [length for (length,) in session.fetch_rows("significance/tested_lengths", table=table)]
    multipliers = np.array([search_space.compute_multiplier(length) for length in lengths], np.float64)
    multiplier_rows = to_arrow_table(length=np.array(lengths, np.int64), multiplier=multipliers)
    session.create_table(table, _CORRECTION_TEMPLATES[correction], table=table, multipliers=multiplier_rows)

"""Exact frequent itemsets and association rules, mined in DuckDB by Toivonen's algorithm."""

from toivonen_sql.analysis.recommending.evaluation import Evaluation
from toivonen_sql.analysis.recounting.verification import Verification
from toivonen_sql.api import (
    compare_groups,
    find_subgroups,
    find_substitutes,
    load,
    mine,
    preview,
    show,
    write,
)
from toivonen_sql.basket_set import Baskets, load_baskets, read_baskets
from toivonen_sql.errors import (
    ExplosionError,
    InputError,
    OptionError,
    OutputError,
    ResourceError,
    ToivonenError,
    ToivonenWarning,
)
from toivonen_sql.macros import install_macros, macros
from toivonen_sql.mining.statistics import Report
from toivonen_sql.preview import Preview
from toivonen_sql.result import Result

__all__ = [
    "Baskets",
    "Evaluation",
    "ExplosionError",
    "InputError",
    "OptionError",
    "OutputError",
    "Preview",
    "Report",
    "ResourceError",
    "Result",
    "ToivonenError",
    "ToivonenWarning",
    "Verification",
    "compare_groups",
    "find_subgroups",
    "find_substitutes",
    "install_macros",
    "load",
    "load_baskets",
    "macros",
    "mine",
    "preview",
    "read_baskets",
    "show",
    "write",
]

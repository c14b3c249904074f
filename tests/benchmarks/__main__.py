"""Runs the benchmarks and prints Markdown tables: python tests/benchmarks [SUITE...]

RACE_CACHE is the directory of generated inputs, and TOIVONEN_REFERENCE_DATA that of the public files.
FASTAPRIORI_PYTHON is the interpreter of an environment with fastapriori and pyarrow.
"""

import argparse
import os
import sys
import warnings
from functools import partial

import comparison
import features
import on_spark
import scaling
import sources
from measurement import Settings, failed_row_names, report_failure

SUITES = {
    "large": partial(comparison.run_itemset_suite, comparison.LARGE),
    "small": partial(comparison.run_itemset_suite, comparison.SMALL),
    "replicated": partial(comparison.run_itemset_suite, comparison.REPLICATED),
    "condensed": partial(comparison.run_itemset_suite, comparison.CONDENSED),
    "shapes": partial(comparison.run_itemset_suite, comparison.SHAPES),
    "sampling": comparison.run_sampling_suite,
    "pairs": comparison.run_pair_suite,
    "tenfold": scaling.run_tenfold_suite,
    "explosions": scaling.run_explosion_suite,
    "sources": sources.run_suite,
    "features": features.run_suite,
    "spark": on_spark.run_suite,
}

parser = argparse.ArgumentParser(description=__doc__)
parser.add_argument("suites", nargs="*", choices=SUITES, help="all of them by default")
parser.add_argument("--only", action="append", help="run the rows whose name contains this; repeatable")
parser.add_argument("--baseline", action="append", help="run the other miners whose name contains this")
parser.add_argument("--seed", type=int, default=1, help="the seed of the generated inputs")
parser.add_argument("--rounds", type=int, default=3, help="the number of runs of which the median is taken")
arguments = vars(parser.parse_args())
suite_names = arguments.pop("suites") or SUITES

warnings.simplefilter("ignore")
os.environ["PYTHONWARNINGS"] = "ignore"
for suite_name in suite_names:
    print(f"\n## {suite_name}\n")
    with report_failure(suite_name):
        SUITES[suite_name](Settings(**arguments))
sys.exit(f"Failed: {'; '.join(failed_row_names)}" if failed_row_names else 0)

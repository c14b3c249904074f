"""Times mining on Spark beside MLlib's FPGrowth, on the same session and the same lists.

`--only census-40%` selects rows. `--baseline none` skips FPGrowth, which takes minutes on two of them.
"""

import os
import sys
import tempfile

import duckdb
from inputs import generate_input
from measurement import check_equal, measure_calls, print_header, print_row, report_failure

from toivonen_sql import mine

# The supports are high, because FPGrowth takes many minutes at those of the other suites.
WORKLOADS = {
    "shop-1%, 3,000,000 baskets": ("shop/named.parquet", 0.01),
    "quest-2%, 2,000,000 baskets": ("quest2m/long.parquet", 0.02),
    "census-20%, 2,000,000 baskets": ("census/long.parquet", 0.2),
    "census-40%, 2,000,000 baskets": ("census/long.parquet", 0.4),
}
SPARK_SETTINGS = {
    "spark.driver.memory": "12g",
    "spark.log.level": "OFF",
    "spark.sql.shuffle.partitions": "4",
    "spark.ui.enabled": "false",
    "spark.ui.showConsoleProgress": "false",
}


def run_suite(settings):
    if not (row_names := list(filter(settings.is_selected, WORKLOADS))):
        return
    from pyspark.sql import SparkSession

    os.environ |= {"PYSPARK_PYTHON": sys.executable, "SPARK_LOCAL_IP": "127.0.0.1"}
    print_header("Workload", "Itemsets", "Ours, s", "FPGrowth, s", "Speed", "Ours from long rows, s")
    with SparkSession.builder.master("local[*]").config(map=SPARK_SETTINGS).getOrCreate() as spark:
        for row_name in row_names:
            with report_failure(row_name), tempfile.TemporaryDirectory() as directory:
                _measure_workload(spark, row_name, f"{directory}/lists.parquet", settings)


def _measure_workload(spark, row_name, lists_path, settings):
    input_name, min_support = WORKLOADS[row_name]
    long_path = str(generate_input(input_name, settings.seed))
    duckdb.read_parquet(long_path).aggregate("list(item) AS items", "basket").to_parquet(lists_path)
    lists, long_rows = spark.read.parquet(lists_path), spark.read.parquet(long_path)
    miners = [_mine_with_toivonen, *[_mine_with_fp_growth] * len(settings.select_baselines(["FPGrowth"]))]
    for miner in miners:
        miner(lists.limit(1000), 0.5)  # Starts workers and loads classes, as a session in use has done.

    (long_seconds, seconds, *baseline_seconds), itemset_counts = measure_calls(
        settings.rounds,
        lambda: _mine_with_toivonen(long_rows, min_support),
        *(lambda miner=miner: miner(lists, min_support) for miner in miners),
    )
    check_equal(*itemset_counts)
    baseline_cells = [*(baseline, f"{baseline / seconds:.2f}x") for baseline in baseline_seconds] or ["", ""]
    print_row(row_name, itemset_counts[0], seconds, *baseline_cells, long_seconds)


def _mine_with_toivonen(frame, min_support):
    return len(mine(frame, min_support=min_support))


def _mine_with_fp_growth(frame, min_support):
    from pyspark.ml.fpm import FPGrowth

    return len(FPGrowth(minSupport=min_support).fit(frame).freqItemsets.toArrow())

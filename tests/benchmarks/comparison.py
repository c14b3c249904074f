"""Times toivonen-sql beside other miners, each run in a new process, and checks that the answers agree."""

import os
import statistics
from dataclasses import dataclass, field

from inputs import MissingRequirementError, generate_input
from measurement import check_equal, measure_jobs, print_header, print_row, report_failure


@dataclass(frozen=True)
class Workload:
    name: str
    input_name: str
    # Text, so that every implementation derives the same minimum count from it.
    min_support: str
    # Each is LIBRARY.METHOD.
    baselines: tuple[str, ...]
    options: dict = field(default_factory=dict)


FPGROWTH = ("rusket.fpgrowth", "pyfim.fpgrowth")
ECLAT = ("rusket.eclat", "pyfim.eclat")
# On sparse data, the faster method of each library.
SPARSE = ("rusket.fpgrowth", "pyfim.eclat")
ALL_BASELINES = (*FPGROWTH, *ECLAT, "mlxtend.fpgrowth")
FORCED_MISSES = {"sample_fraction": 0.01, "lowering": 1}

LARGE = [
    Workload("quest-0.25%", "quest/long.parquet", "0.0025", SPARSE),
    Workload("quest-1%", "quest/long.parquet", "0.01", SPARSE),
    Workload("shop-0.05%", "shop/named.parquet", "0.0005", SPARSE),
    Workload("shop-lists-0.1%", "shop/lists.parquet", "0.001", SPARSE),
    Workload("shop-shuffled-0.2%", "shop/shuffled.parquet", "0.002", SPARSE),
    Workload("shop-csv-0.5%", "shop/named.csv", "0.005", FPGROWTH + ECLAT),
    Workload("census-10%", "census/long.parquet", "0.1", (*FPGROWTH, "rusket.eclat")),
]
SMALL = [
    Workload("groceries-0.1%", "groceries.csv", "0.001", ALL_BASELINES),
    Workload("retail-0.1%", "retail.dat", "0.001", ALL_BASELINES),
    Workload("mushroom-10%", "mushroom.dat", "0.1", ALL_BASELINES),
    Workload("chess-60%", "chess.dat", "0.6", ALL_BASELINES),
]
REPLICATED = [
    Workload("groceries-2.4m-0.03%", "groceries/named.parquet", "0.0003", FPGROWTH + ECLAT),
    Workload("retail-2.4m-0.03%", "retail/named.parquet", "0.0003", (*FPGROWTH, "pyfim.eclat")),
]
CONDENSED = [
    Workload("mushroom-10%, all", "mushroom.dat", "0.1", ("pyfim.fpgrowth",)),
    *(
        Workload(f"mushroom-1%, {kind}", "mushroom.dat", "0.01", ("pyfim.fpgrowth",), {"only": kind})
        for kind in ("closed", "maximal", "generators")
    ),
]
SHAPES = [
    Workload("online-retail-0.5%", "online_retail.csv.gz", "0.005", SPARSE),
    Workload("connect-90%", "connect.dat.gz", "0.9", FPGROWTH),
    Workload("T10I4D100K-0.1%", "T10I4D100K.dat.gz", "0.001", SPARSE),
    Workload("million-items-0.05%", "catalogue/named.parquet", "0.0005", SPARSE),
    Workload("thirty-items-1%", "thirty/long.parquet", "0.01", ECLAT),
    Workload("hundred-items-1.5%", "hundred/long.parquet", "0.015", ECLAT),
    Workload("huge-baskets-0.5%", "quest2m/huge.parquet", "0.005", SPARSE),
    Workload("identical-0.5%", "quest2m/identical.parquet", "0.005", SPARSE),
    Workload("sorted-by-item-0.5%", "quest2m/by-item.parquet", "0.005", SPARSE),
    Workload("count-20", "shop200k/long.parquet", "0.0001", SPARSE),
    Workload("million-itemsets-1.2%", "census200k/long.parquet", "0.012", FPGROWTH),
    Workload("misses-0.25%", "quest2m/long.parquet", "0.0025", SPARSE, FORCED_MISSES),
]
# The input and the minimum count of each workload of the pair suite.
PAIR_WORKLOADS = {
    "shop, count 30": ("shop/named.parquet", 30),
    "online-retail, count 5": ("online_retail.csv.gz", 5),
}


def run_itemset_suite(workloads, settings):
    has_mlxtend = any("mlxtend.fpgrowth" in workload.baselines for workload in workloads)
    columns = ["Workload", "Itemsets", "Ours, s", "MB", "Fastest baseline", "Its s", "Its MB", "Speedup"]
    print_header(*columns, *["mlxtend, s", "Speedup over mlxtend"] * has_mlxtend)
    speedups = {"the fastest baseline": [], "mlxtend": []}
    for workload in workloads:
        if not settings.is_selected(workload.name):
            continue
        with report_failure(workload.name):
            run, baseline_runs = _measure_workload(workload, settings)
            cells = [workload.name, run["answer"][0], run["seconds"], run["megabytes"]]
            if baseline_runs:
                name, fastest = min(baseline_runs.items(), key=lambda entry: entry[1]["seconds"])
                speedups["the fastest baseline"].append(speedup := fastest["seconds"] / run["seconds"])
                cells += [name, fastest["seconds"], fastest["megabytes"], f"{speedup:.2f}x"]
            if mlxtend := baseline_runs.get("mlxtend.fpgrowth"):
                speedups["mlxtend"].append(speedup := mlxtend["seconds"] / run["seconds"])
                cells += [mlxtend["seconds"], f"{speedup:.2f}x"]
            print_row(*cells)
    for name, ratios in speedups.items():
        if ratios:
            print(f"\nGeometric mean of the speedup over {name}: {statistics.geometric_mean(ratios):.2f}x")


def _measure_workload(workload, settings):
    """Return the median run of toivonen-sql, and that of each baseline by name."""
    arguments = {
        "path": generate_input(workload.input_name, settings.seed),
        "min_support": workload.min_support,
    }
    jobs = [{"function": "mine_with_toivonen", "options": workload.options, **arguments}]
    if "only" in workload.options:
        arguments["only"] = workload.options["only"]
    names = settings.select_baselines(workload.baselines)
    for library, method in (name.split(".") for name in names):
        jobs.append({"function": f"mine_with_{library}", "method": method, **arguments})
    runs = measure_jobs(settings.rounds, *jobs)
    check_equal(*(run["answer"] for run in runs))
    return runs[0], dict(zip(names, runs[1:], strict=True))


def run_sampling_suite(settings):
    """The default beside sample_fraction=1, and each step's CPU time over its wall time."""
    print_header("Workload", "Default, s", "All baskets, s", "Speedup", "Wall s (CPU / wall) by step")
    for workload in filter(lambda workload: settings.is_selected(workload.name), LARGE):
        with report_failure(workload.name):
            path = generate_input(workload.input_name, settings.seed)
            job = {"function": "time_steps_with_toivonen", "path": path, "min_support": workload.min_support}
            default, direct = measure_jobs(
                settings.rounds, job | {"options": {}}, job | {"options": {"sample_fraction": 1}}
            )
            check_equal(default["answer"], direct["answer"])
            speedup = f"{direct['seconds'] / default['seconds']:.2f}x"
            steps = (
                f"{name} {wall:.2f} ({cpu / wall:.1f})"
                for name, (wall, cpu) in default["steps"].items()
                if wall > 0.01
            )
            print_row(workload.name, default["seconds"], direct["seconds"], speedup, ", ".join(steps))


def run_pair_suite(settings):
    print_header("Workload", "Rules", "Implementation", "Seconds", "MB", "Our speedup")
    for name, (input_name, min_count) in PAIR_WORKLOADS.items():
        if not settings.is_selected(name):
            continue
        jobs = {library: {} for library in ["toivonen", *settings.select_baselines(["duckdb"])]}
        if settings.select_baselines(["fastapriori"]):
            with report_failure(f"{name}, fastapriori"):
                jobs["fastapriori"] = {"python": _get_fastapriori_python()}
        with report_failure(name):
            path = generate_input(input_name, settings.seed)
            for library, job in jobs.items():
                job |= {"function": f"find_pair_rules_with_{library}", "path": path, "min_count": min_count}
            runs = measure_jobs(settings.rounds, *jobs.values())
            for library, run in zip(jobs, runs, strict=True):
                speedup = run["seconds"] / runs[0]["seconds"]
                print_row(
                    name, run["answer"][0], library, run["seconds"], run["megabytes"], f"{speedup:.2f}x"
                )
            check_equal(*(run["answer"] for run in runs))


def _get_fastapriori_python():
    """fastapriori has no wheel for Python 3.14 or later, so it runs in an environment of its own."""
    if not (python := os.environ.get("FASTAPRIORI_PYTHON")):
        raise MissingRequirementError("FASTAPRIORI_PYTHON is not set")
    return python

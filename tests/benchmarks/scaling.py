"""Measures growth at ten times the size, and the cost of refusing a result that exceeds a limit.

Every job runs in a new process, with default resource options.
"""

import tempfile
from functools import partial
from pathlib import Path

from inputs import LONG_LAYOUT, generate_input
from measurement import check_equal, measure_jobs, print_header, print_row, report_failure

from toivonen_sql import mine


def run_tenfold_suite(settings):
    print_header(
        *("Workload", "Answer rows", "Base, s", "Tenfold, s", "Time ratio"),
        *("Base, MB", "Tenfold, MB", "Memory ratio"),
    )
    for name, measure_sizes in TENFOLD_WORKLOADS.items():
        if settings.is_selected(name):
            with report_failure(name):
                runs = measure_sizes(settings)
                row_counts, count_sums, _ = zip(*(run["answer"] for run in runs), strict=True)
                check_equal(10 * count_sums[0], count_sums[1])
                seconds = [run["seconds"] for run in runs]
                megabytes = [run["megabytes"] - (run["answer"][2] >> 20) for run in runs]
                print_row(
                    *(name, " and ".join(f"{count:,}" for count in row_counts)),
                    *(*seconds, seconds[1] / seconds[0], *megabytes, megabytes[1] / megabytes[0]),
                )
    print("\nMB is the peak resident memory minus the size of the answer.")


def measure_mining(base_input, tenfold_input, min_support, settings):
    job = {"function": "mine_totals_with_toivonen", "options": {"min_support": min_support}}
    paths = [generate_input(name, settings.seed) for name in (base_input, tenfold_input)]
    return measure_jobs(settings.rounds, *(job | {"path": path} for path in paths))


def measure_rules(settings):
    """Time the rules of a saved result with one segment, and with ten copies of that segment."""
    source = generate_input("quest10k/segments-x10.parquet", settings.seed)
    with tempfile.TemporaryDirectory() as directory:
        jobs = []
        for segment_count in (1, 10):
            path, predicate = Path(directory, f"{segment_count}.duckdb"), f"store < {segment_count}"
            mine(source, **LONG_LAYOUT, by="store", where=predicate, top_k=50_000, max_length=4).save(path)
            jobs.append({"function": "load_rules_with_toivonen", "path": path})
        return measure_jobs(settings.rounds, *jobs)


TENFOLD_WORKLOADS = {
    "quest-0.25%, 1 million baskets": partial(
        measure_mining, "quest1m/long.parquet", "quest1m/x10.parquet", 0.0025
    ),
    "shuffled text ids, 1 million baskets": partial(
        measure_mining, "quest1m/shuffled.parquet", "quest1m/shuffled-x10.parquet", 0.01
    ),
    "long baskets, 100,000 of 100 items": partial(
        measure_mining, "hundred100k/long.parquet", "hundred100k/x10.parquet", 0.03
    ),
    "rules": measure_rules,
}
# The input (a name, or the baskets themselves), the options of `mine`, and those of `rules`.
EXPLOSION_WORKLOADS = {
    "`min_count=2` on 300,000 baskets": ("zipf/long.parquet", {"min_count": 2}, {}),
    "two equal baskets of 5,000 items": ([range(5000)] * 2, {"min_count": 2}, {}),
    "rules of one basket of 20 items": ([range(20)], {"min_count": 1}, {}),
    "`non_redundant` on chess-53%": ("chess.dat", {"min_support": 0.53}, {"non_redundant": True}),
}


def run_explosion_suite(settings):
    print_header("Workload", "Outcome", "CPU, s", "MB")
    for name, (source, options, rule_options) in EXPLOSION_WORKLOADS.items():
        if settings.is_selected(name):
            with report_failure(name), tempfile.TemporaryDirectory() as directory:
                if isinstance(source, str):
                    path = generate_input(source, settings.seed)
                else:
                    path = Path(directory, "baskets.dat")
                    path.write_text("".join(" ".join(map(str, basket)) + "\n" for basket in source))
                arguments = {"path": path, "options": options, "rule_options": rule_options}
                [run] = measure_jobs(settings.rounds, {"function": "check_limits_with_toivonen", **arguments})
                print_row(name, run["answer"], run["cpu_seconds"], run["megabytes"])

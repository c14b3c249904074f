"""Times the analyses and the other interfaces, each beside a baseline in the same process."""

import csv
import io
import math
import statistics
import subprocess
import sys
import sysconfig
import tempfile
from collections import Counter
from collections.abc import Callable
from dataclasses import dataclass
from functools import cache, partial
from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.parquet as pq
from comparison import LARGE
from inputs import LONG_LAYOUT, generate_input
from measurement import check_equal, measure_calls, print_header, print_row, report_failure

import toivonen_sql
from toivonen_sql import mine, preview

MIN_SUPPORT = 0.0025
RECOMMENDED_BASKET_COUNT = 200


@dataclass(frozen=True)
class Task:
    call: Callable
    baseline_name: str
    baseline_call: Callable
    # Maps the two results to two values that must be equal.
    get_answers: Callable | None = None
    # Appended to the row's name.
    size: str = ""


def run_suite(settings):
    print_header("Task", "Seconds", "Baseline", "Its seconds", "Ratio")
    for name, build_task in TASKS.items():
        if settings.is_selected(name):
            with report_failure(name):
                task = build_task(settings.seed)
                (seconds, baseline_seconds), results = measure_calls(
                    settings.rounds, task.call, task.baseline_call
                )
                if task.get_answers:
                    check_equal(*task.get_answers(*results))
                print_row(
                    name + task.size,
                    seconds,
                    task.baseline_name,
                    baseline_seconds,
                    seconds / baseline_seconds,
                )
    if settings.is_selected(name := "one `recommend`"):
        with report_failure(name):
            measure_recommend_latency(name, settings)


def get_sales_path(seed):
    return generate_input("quest2m/sales.parquet", seed)


def mine_sales(seed, **options):
    return mine(get_sales_path(seed), **LONG_LAYOUT, **options)


def build_task_beside_mining(seed, call, get_answers=None):
    return Task(call, "mining", partial(mine_sales, seed, min_support=MIN_SUPPORT), get_answers)


def get_itemset_counts(table, count_column="count"):
    return dict(zip(map(tuple, table["items"].to_pylist()), table[count_column].to_pylist(), strict=True))


def get_both_itemset_counts(*results):
    return [get_itemset_counts(result.itemsets) for result in results]


@cache
def mine_for_rules(seed):
    return mine_sales(seed, top_k=100_000)


@cache
def find_min_confidence(seed, rule_count):
    """Return the threshold at which `mine_for_rules` has about `rule_count` rules."""
    confidences = mine_for_rules(seed).rules(top=rule_count)["confidence"]
    # Slightly below a rule's confidence, so that the baselines' rounding cannot decide a tie.
    return confidences[-1].as_py() - 1e-11


def build_rules_task(library, seed):
    import mlxtend.frequent_patterns
    import rusket

    result, min_confidence = mine_for_rules(seed), find_min_confidence(seed, 1_000_000)
    frame = result.to_mlxtend()
    if library == "rusket":
        frame = frame.assign(itemsets=frame["itemsets"].map(tuple))
    find_rules = {"mlxtend": mlxtend.frequent_patterns, "rusket": rusket}[library].association_rules
    return Task(
        partial(result.rules, min_confidence),
        library,
        partial(find_rules, frame, result.report.baskets, metric="confidence", min_threshold=min_confidence),
        lambda *tables: map(len, tables),
        f", {len(result.rules(min_confidence)):,} rules",
    )


def build_rule_selection_task(options, get_answers, seed):
    find_rules = partial(mine_for_rules(seed).rules, find_min_confidence(seed, 1_000_000))
    size = f", {len(find_rules()):,} rules"
    return Task(partial(find_rules, **options), "plain `rules`", find_rules, get_answers, size)


def count_top_rules(top_rules, all_rules):
    rule_counts = Counter(map(tuple, all_rules["antecedent"].to_pylist()))
    return len(top_rules), sum(min(5, count) for count in rule_counts.values())


def count_improving_rules(improving_rules, all_rules):
    """Count among the rules with one antecedent item, whose only simpler rule is the empty one."""
    improving_rules, all_rules = (
        rules.filter(pc.equal(pc.list_value_length(rules["antecedent"]), 1))
        for rules in (improving_rules, all_rules)
    )
    is_improving = pc.field("confidence") - pc.field("consequent_support") >= 0.01
    return len(improving_rules), len(all_rules.filter(is_improving))


def build_value_task(seed):
    call = partial(mine_sales, seed, min_support=MIN_SUPPORT, value="revenue")
    return build_task_beside_mining(seed, call, get_both_itemset_counts)


def build_verify_task(seed):
    result = mine_sales(seed, min_support=MIN_SUPPORT)
    return build_task_beside_mining(
        seed, partial(result.verify, get_sales_path(seed)), lambda verification, _: (verification.exact, True)
    )


def build_compare_groups_task(seed):
    def get_answers(comparison, result):
        # An itemset that is frequent overall is frequent in at least one group.
        totals = comparison.append_column("count", pc.add(comparison["count_a"], comparison["count_b"]))
        frequent = totals.filter(pc.field("count") >= result.report.min_count)
        return get_itemset_counts(frequent), get_itemset_counts(result.itemsets)

    options = {"by": "period", "groups": (0, 1), "min_support": MIN_SUPPORT}
    call = partial(toivonen_sql.compare_groups, get_sales_path(seed), **LONG_LAYOUT, **options)
    return build_task_beside_mining(seed, call, get_answers)


def build_substitutes_task(seed):
    def get_answers(substitutes, result):
        counts = get_itemset_counts(result.itemsets)
        pairs = [pair for pair in substitutes.to_pylist() if all((item,) in counts for item in pair["items"])]
        products = [math.prod(counts[item,] for item in pair["items"]) for pair in pairs]
        return [round(pair["expected_count"] * result.report.baskets) for pair in pairs], products

    call = partial(toivonen_sql.find_substitutes, get_sales_path(seed), **LONG_LAYOUT)
    return build_task_beside_mining(seed, call, get_answers)


def build_subgroups_task(seed):
    rng, row_count = np.random.default_rng(seed), 1_000_000
    columns = {
        f"category_{index}": rng.integers(2 + index, size=row_count).astype(str) for index in range(10)
    }
    columns |= {f"number_{index}": rng.lognormal(3, 1.2, row_count) for index in range(10)}
    is_cause = (columns["number_0"] >= 250) | (
        (columns["category_2"] == "0") & (columns["category_8"] == "0")
    )
    table = pa.table(columns | {"failed": rng.random(row_count) < np.where(is_cause, 0.5, 0.01)})
    expected = [["category_2=0", "category_8=0"], ["number_0>=250"]]
    return Task(
        partial(toivonen_sql.find_subgroups, table, target="failed"),
        "mining its quartiles at 5%",
        partial(mine, table, layout="categorical", bins=4, min_support=0.05, max_length=3),
        lambda subgroups, _: (sorted(subgroups["items"].to_pylist()), expected),
    )


def build_segments_task(seed):
    mine_segments = partial(mine_sales, seed, by="store", min_support=0.015)
    itemset_count = len(mine_segments())
    mine_all = partial(mine_sales, seed, min_count=mine_sales(seed, top_k=itemset_count).report.min_count)
    return Task(mine_segments, "as many without segments", mine_all, size=f", {itemset_count:,} itemsets")


def build_top_k_task(min_length, seed):
    mine_top = partial(mine_sales, seed, top_k=1000, min_length=min_length)
    mine_plain = partial(mine_sales, seed, min_count=mine_top().report.min_count, min_length=min_length)
    return Task(mine_top, "mining at its final threshold", mine_plain, get_both_itemset_counts)


def build_condensed_task(kind, seed):
    mine_mushroom = partial(mine, generate_input("mushroom.dat", seed), min_support=0.1)
    return Task(getattr(mine_mushroom(), kind), "mining", mine_mushroom)


def read_baskets(seed, basket_count):
    path = get_sales_path(seed)
    return pq.read_table(path, columns=["basket", "item"], filters=[("basket", "<", basket_count)])


def build_recommend_all_task(seed):
    result = mine_sales(seed, min_support=MIN_SUPPORT)
    return build_task_beside_mining(seed, partial(result.recommend_all, read_baskets(seed, 100_000)))


def measure_recommend_latency(name, settings):
    """Print the median time of one call beside that of the first call, which builds the index."""
    result, min_confidence = mine_for_rules(settings.seed), find_min_confidence(settings.seed, 300_000)
    rows = read_baskets(settings.seed, RECOMMENDED_BASKET_COUNT)
    baskets = (
        rows.group_by("basket", use_threads=False).aggregate([("item", "list")])["item_list"].to_pylist()
    )
    calls = [partial(result.recommend, basket, min_confidence=min_confidence) for basket in baskets]
    [first_seconds], _ = measure_calls(1, calls[0])
    durations, tables = measure_calls(settings.rounds, *calls)
    expected = result.recommend_all(rows, min_confidence=min_confidence)
    for basket_id, table in enumerate(tables):
        check_equal(
            table["item"].to_pylist(), expected.filter(pc.field("basket") == basket_id)["item"].to_pylist()
        )
    seconds, rule_count = statistics.median(durations), len(result.rules(min_confidence))
    print_row(
        f"{name}, {rule_count:,} rules", seconds, "the first call", first_seconds, seconds / first_seconds
    )


def build_process_task(arguments, path, input_text=None, **options):
    """The process must print the itemsets of `path` at 1% as CSV."""

    def get_answers(output, result):
        counts = [int(row["count"]) for row in csv.DictReader(io.StringIO(output))]
        return sorted(counts), sorted(result.itemsets["count"].to_pylist())

    call = partial(subprocess.check_output, arguments, input=input_text, text=True, stderr=subprocess.DEVNULL)
    return Task(call, "the Python call", partial(mine, path, min_support=0.01, **options), get_answers)


def build_macro_task(seed):
    path = generate_input("quest/long.parquet", seed)
    sql = f"{toivonen_sql.macros()} FROM frequent_itemsets('{path}', 'basket', 'item', min_support := 0.01);"
    shell = Path(sysconfig.get_path("scripts"), "duckdb")
    return build_process_task([shell, "-bail", "-csv"], path, sql, **LONG_LAYOUT)


def build_command_task(input_name, seed):
    path = generate_input(input_name, seed)
    arguments = [sys.executable, "-m", "toivonen_sql", "mine", path, "--min-support=0.01", "--format=csv"]
    return build_process_task(arguments, path)


def build_preview_task(workload, seed):
    path, min_support = generate_input(workload.input_name, seed), float(workload.min_support)
    return Task(
        partial(preview, path, min_support=min_support),
        "mining",
        partial(mine, path, min_support=min_support),
    )


def build_support_grid_task(seed):
    path = generate_input("quest/long.parquet", seed)
    return Task(partial(preview, path), "mining quest-0.25%", partial(mine, path, min_support=MIN_SUPPORT))


def build_report_task(seed):
    def write_report():
        with tempfile.TemporaryDirectory() as directory:
            result.to_html(Path(directory, "report.html"))

    result = mine_sales(seed, top_k=50_000)
    return Task(write_report, "plain `rules`", result.rules, size=f", {len(result.rules()):,} rules")


TASKS = {
    "`verify`": build_verify_task,
    "`value`": build_value_task,
    "`compare_groups`": build_compare_groups_task,
    "`find_substitutes`": build_substitutes_task,
    "`find_subgroups`, a million rows of 20 columns": build_subgroups_task,
    "`top_per`": partial(build_rule_selection_task, {"top": 5, "top_per": "antecedent"}, count_top_rules),
    "`min_improvement`": partial(build_rule_selection_task, {"min_improvement": 0.01}, count_improving_rules),
    **{f"`rules` beside {library}": partial(build_rules_task, library) for library in ("mlxtend", "rusket")},
    "100 segments": build_segments_task,
    **{f"`top_k=1000, min_length={length}`": partial(build_top_k_task, length) for length in (1, 3)},
    **{f"`{kind}`, mushroom-10%": partial(build_condensed_task, kind) for kind in ("closed", "maximal")},
    "`recommend_all`, 100,000 baskets": build_recommend_all_task,
    "the macro in the shell, quest-1%": build_macro_task,
    **{
        f"`preview`, {workload.name}": partial(build_preview_task, workload)
        for workload in LARGE
        if workload.input_name.endswith(".parquet")
    },
    "`preview` without a support, quest": build_support_grid_task,
    "the command, groceries-1%": partial(build_command_task, "groceries.csv"),
    "the command, quest-1%": partial(build_command_task, "quest/long.parquet"),
    "`to_html`": build_report_task,
}

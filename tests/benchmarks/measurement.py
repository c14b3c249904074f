"""Times calls and processes, and prints the results as rows of a Markdown table."""

import json
import os
import statistics
import subprocess
import sys
import time
import traceback
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path

from inputs import MissingRequirementError

JOB_TIMEOUT_SECONDS = 300
failed_row_names = []


@dataclass(frozen=True)
class Settings:
    seed: int
    rounds: int
    only: list[str]
    baseline: list[str]

    def is_selected(self, row_name):
        return not self.only or any(text in row_name for text in self.only)

    def select_baselines(self, names):
        return [name for name in names if not self.baseline or any(text in name for text in self.baseline)]


def measure_calls(rounds, *calls):
    """Return each call's median seconds, and its last result. Calls alternate, so drift affects all alike."""
    durations, results = [[] for _ in calls], [None] * len(calls)
    for _ in range(rounds):
        for index, call in enumerate(calls):
            results[index] = None  # Frees the previous result outside the timed interval.
            start = time.perf_counter()
            results[index] = call()
            durations[index].append(time.perf_counter() - start)
    return list(map(statistics.median, durations)), results


def measure_median_seconds(rounds, *calls):
    return measure_calls(rounds, *calls)[0]


def measure_jobs(rounds, *jobs):
    """Run `jobs` alternately, each in a new process, and return each one's run of median duration."""
    runs_by_job = list(zip(*([_run_job(**job) for job in jobs] for _ in range(rounds)), strict=True))
    for runs in runs_by_job:
        check_equal(*(run["answer"] for run in runs))
    return [sorted(runs, key=lambda run: run["seconds"])[rounds // 2] for runs in runs_by_job]


def _run_job(python=sys.executable, **job):
    process = subprocess.run(
        [python, Path(__file__).with_name("jobs.py"), json.dumps(job, default=str)],
        env=os.environ | {"PYTHONHASHSEED": "0"},  # Checksums use hash().
        stdout=subprocess.PIPE,
        timeout=JOB_TIMEOUT_SECONDS,
    )
    if process.returncode:
        raise RuntimeError(f"{job['function']} exited with status {process.returncode}")
    return json.loads(process.stdout.splitlines()[-1])


def check_equal(*answers):
    if any(answer != answers[0] for answer in answers):
        raise AssertionError(f"the answers differ: {answers!r:.200}")


@contextmanager
def report_failure(row_name):
    """Print an exception as the row `row_name`, so that the remaining rows still run."""
    try:
        yield
    except MissingRequirementError as error:
        print_row(row_name, f"skipped: {error}")
    except Exception as error:
        traceback.print_exc()
        failed_row_names.append(row_name)
        print_row(row_name, f"FAILED: {error!r:.300}")


def print_header(*column_names):
    print_row(*column_names)
    print_row(*["---"] * len(column_names))


def print_row(*cells):
    print("|", " | ".join(map(_format_cell, cells)), "|", flush=True)


def _format_cell(cell):
    if isinstance(cell, float):
        return f"{cell:.2f}" if cell >= 0.1 else f"{cell:.2g}"
    return f"{cell:,}" if isinstance(cell, int) else str(cell)

"""Times the steps of the current call, and shows a progress bar on standard error once it runs long."""

import sys
import threading
import time
from collections.abc import Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from dataclasses import dataclass, field

lazy import rich.console
lazy import rich.progress

_DISPLAY_DELAY_SECONDS = 1.0
_REFRESH_INTERVAL_SECONDS = 0.1


@dataclass
class _ProgressState:
    description: str = "Starting"
    completed: float = 0
    total: float | None = None
    step_durations: dict[str, float] = field(default_factory=dict)


_current_state = ContextVar[_ProgressState]("progress")


@contextmanager
def track_progress(*, show_bar: bool) -> Iterator[None]:
    """Collect the progress of one call. Outside this context, the other functions have no effect."""
    state, finished = _ProgressState(), threading.Event()
    renderer = threading.Thread(target=_render_bar, args=(state, finished), daemon=True)
    with _current_state.set(state):
        try:
            if show_bar and ("ipykernel" in sys.modules or (sys.stderr and sys.stderr.isatty())):
                renderer.start()
            yield
        finally:
            finished.set()
            if renderer.is_alive():
                renderer.join()


@contextmanager
def time_step(name: str, description: str) -> Iterator[None]:
    report_progress(description)
    durations, start_time = _get_state().step_durations, time.perf_counter()
    try:
        yield
    finally:
        durations[name] = durations.get(name, 0) + time.perf_counter() - start_time


def report_progress(description: str, completed: float = 0, total: float | None = None) -> None:
    state = _get_state()
    state.description, state.completed, state.total = description, completed, total


def advance_step(completed: float, total: float) -> None:
    report_progress(_get_state().description, completed, total if completed else None)


def get_step_durations() -> dict[str, float]:
    return dict(_get_state().step_durations)


def _get_state() -> _ProgressState:
    return _current_state.get(_ProgressState())


def _render_bar(state: _ProgressState, finished: threading.Event) -> None:
    start_time = time.monotonic()
    if finished.wait(_DISPLAY_DELAY_SECONDS):
        return
    with rich.progress.Progress(
        rich.progress.TextColumn("{task.description}", markup=False),
        rich.progress.BarColumn(),
        rich.progress.TextColumn("{task.fields[seconds]:.0f} s"),
        console=rich.console.Console(stderr=True),
        transient=True,
        redirect_stdout=False,
    ) as bar:
        task = bar.add_task("", seconds=0)
        while not finished.wait(_REFRESH_INTERVAL_SECONDS):
            bar.tasks[0].total = state.total
            seconds = time.monotonic() - start_time
            bar.update(task, description=state.description, completed=state.completed, seconds=seconds)

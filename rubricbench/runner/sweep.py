"""What surrounds a sweep's jobs: their folder and MLflow's parent run before them, and the comparison after."""

import time
from collections.abc import Callable, Sequence
from pathlib import Path

from rubricbench.core.errors import InputError
from rubricbench.reporting.terminal import Terminal
from rubricbench.reporting.tracking import Tracker
from rubricbench.runner import folders
from rubricbench.runner.comparing import compare_runs
from rubricbench.runner.folders import Place
from rubricbench.runner.run import open_store
from rubricbench.runner.setup import Setup
from rubricbench.runner.tracking import tolerating_failure


def run_sweep(setup: Setup, place: Place, jobs: Sequence[Path], launch: Callable[[], None], terminal: Terminal) -> bool:
    """Whether every job has an official score."""
    tracker = parent = None
    with folders.locked(place.folder):
        open_store(setup.output_dir).close()
        if setup.tracking.enabled:
            with tolerating_failure(terminal):
                tracker = Tracker(setup.tracking, setup.output_dir)
                parent = tracker.start(f"{setup.benchmark.name} sweep {place.folder.name}", time.time())
        folders.open_sweep(place, bool(setup.resume), parent)
        try:
            launch()
        except (KeyboardInterrupt, SystemExit):  # the jobs that finished are still compared
            terminal.warn("The sweep ended early.")
        comparison = None
        try:
            comparison, files = compare_runs(jobs, place.folder, terminal)
        except InputError as error:
            terminal.warn(str(error))
    official = comparison is not None and sum(run.value is not None for run in comparison.runs) == len(jobs)
    if tracker and parent:
        with tolerating_failure(terminal):
            if comparison:
                tracker.log_comparison(parent, comparison, files)
            tracker.end(parent, official)
    return official

"""What surrounds a sweep's jobs: their folder and MLflow's parent run before them, and the comparison after."""

import time
from collections.abc import Callable, Mapping
from pathlib import Path

from rubricbench.analysis.names import Traits, name_runs
from rubricbench.core.errors import InputError
from rubricbench.reporting.terminal import Terminal
from rubricbench.reporting.tracking import Tracker
from rubricbench.runner import folders
from rubricbench.runner.comparing import compare_runs
from rubricbench.runner.folders import Place
from rubricbench.runner.preflight import Plan
from rubricbench.runner.publishing import tolerating_failure
from rubricbench.runner.run import open_store


def run_sweep(jobs: Mapping[Path, Plan], place: Place, launch: Callable[[], None], terminal: Terminal) -> bool:
    """Whether every job has an official score."""
    setup = next(iter(jobs.values())).setup
    names = name_runs([_traits(plan) for plan in jobs.values()])
    job_names = {job.name: name for job, name in zip(jobs, names, strict=True)}
    tracker = parent = None
    with folders.locked(place.folder):
        open_store(setup.output_dir).close()
        if setup.tracking.enabled:
            with tolerating_failure("MLflow tracking", terminal):
                tracker = Tracker(setup.tracking, setup.output_dir)
                parent = tracker.start(f"{setup.benchmark.name} sweep, {len(jobs)} runs", time.time())
        folders.open_sweep(place, bool(setup.resume), job_names, parent)
        try:
            launch()
        except (KeyboardInterrupt, SystemExit):  # the jobs that finished are still compared
            terminal.warn("The sweep ended early.")
        comparison = None
        try:
            comparison, files = compare_runs(list(jobs), place.folder, terminal)
        except InputError as error:
            terminal.warn(str(error))
    official = comparison is not None and sum(run.value is not None for run in comparison.runs) == len(jobs)
    if tracker and parent:
        with tolerating_failure("MLflow tracking", terminal):
            if comparison:
                tracker.log_comparison(parent, comparison, files)
            tracker.end(parent, official)
    return official


def _traits(plan: Plan) -> Traits:
    return Traits(plan.setup.benchmark.name, plan.setup.harness.label, plan.standard.jury.label, plan.setup.config)

"""The two slow things that are made from a finished run: its page, and its record in MLflow."""

import gc
import multiprocessing
import os
import sys
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import TYPE_CHECKING

from rubricbench.core.results import Run
from rubricbench.core.secrets import remember_environment
from rubricbench.reporting.run_page import write_run_page
from rubricbench.reporting.summary import Summary
from rubricbench.reporting.terminal import Terminal
from rubricbench.reporting.tracking import Tracker, Tracking
from rubricbench.store.runs import load_run, read_manifest

if TYPE_CHECKING:
    from rubricbench.runner.setup import Setup

_SETTINGS = "RUBRICBENCH_TRACKING"  # not an argument, since a server's address can hold a password


@contextmanager
def tolerating_failure(what: str, terminal: Terminal) -> Iterator[None]:
    try:
        yield
    except Exception as error:
        terminal.warn(f"{what} failed; the scores and their evidence are safe on disk: {str(error)[:300]}")


def publish(setup: "Setup", run: Run, terminal: Terminal, sweep: Path | None = None) -> None:
    with tolerating_failure("Writing report.html", terminal):
        write_run_page(Summary(run))
    if setup.tracking.enabled:
        with tolerating_failure("MLflow tracking", terminal):
            _track(Tracker(setup.tracking, setup.output_dir), run, sweep)


def publish_and_exit(setup: "Setup", run: Run, exit_code: int) -> None:
    """Replaces this process, which holds 230 MB for LiteLLM, with one that has room for MLflow's 170."""
    sys.stdout.flush()
    sys.stderr.flush()
    arguments = [sys.executable, "-P", "-m", __name__, str(setup.output_dir), str(run.folder), str(exit_code)]
    variables = {_SETTINGS: setup.tracking.model_dump_json(), "PYTHONPATH": os.pathsep.join(sys.path)}
    os.execve(sys.executable, arguments, os.environ | variables)


def _track(tracker: Tracker, run: Run, sweep: Path | None = None) -> None:
    own, parent = read_manifest(run.folder), read_manifest(sweep) if sweep else None
    assert own
    name = f"{run.metrics.agent} · {run.metrics.judge}"
    name = parent.job_names.get(run.folder.name, name) if parent else name
    tracker.log_run(tracker.start(name, own.started_at, parent.tracking_id if parent else None), Summary(run))


def _write_page(folder: Path, terminal: Terminal) -> None:
    with suppress(KeyboardInterrupt), tolerating_failure("Writing report.html", terminal):
        write_run_page(Summary(load_run(folder)))


def _main(output_dir: str, folder: str, exit_code: str) -> int:
    """The page is written on another core while MLflow starts. Only one of the two holds the run at a time."""
    terminal = Terminal()
    remember_environment()
    page = multiprocessing.get_context("fork").Process(target=_write_page, args=(Path(folder), terminal))
    page.start()
    gc.disable()  # the rest is mostly imports, and soon over
    with suppress(KeyboardInterrupt), tolerating_failure("MLflow tracking", terminal):
        tracker = Tracker(Tracking.model_validate_json(os.environ[_SETTINGS]), Path(output_dir))
        page.join()
        _track(tracker, load_run(Path(folder)))
    page.join()
    return int(exit_code)


if __name__ == "__main__":
    os._exit(_main(*sys.argv[1:]))  # all is committed, and tearing MLflow down takes a second

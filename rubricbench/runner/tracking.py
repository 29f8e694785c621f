"""Logs a finished run to MLflow, in this process or in one that replaces it."""

import gc
import os
import sys
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from rubricbench.core.results import Run
from rubricbench.core.secrets import remember_environment
from rubricbench.reporting.summary import Summary
from rubricbench.reporting.terminal import Terminal
from rubricbench.reporting.tracking import Tracker, Tracking
from rubricbench.store.runs import load_run, read_manifest

_SETTINGS = "RUBRICBENCH_TRACKING"  # not an argument, since a server's address can hold a password


@contextmanager
def tolerating_failure(terminal: Terminal) -> Iterator[None]:
    try:
        yield
    except Exception as error:
        terminal.warn(f"MLflow tracking failed, and the results on disk are complete: {str(error)[:300]}")


def track(settings: Tracking, output_dir: Path, run: Run, terminal: Terminal, sweep: Path | None = None) -> None:
    if not settings.enabled:
        return
    with tolerating_failure(terminal):
        own, parent = read_manifest(run.folder), read_manifest(sweep) if sweep else None
        assert own
        name = f"{run.metrics.agent} · {run.metrics.judge}"
        name = parent.job_names.get(run.folder.name, name) if parent else name
        tracker = Tracker(settings, output_dir)
        tracker.log_run(tracker.start(name, own.started_at, parent.tracking_id if parent else None), Summary(run))


def track_and_exit(settings: Tracking, output_dir: Path, run: Run, exit_code: int) -> None:
    """MLflow needs 170 MB and LiteLLM keeps 230 to the end, so a process that has finished with one makes room."""
    if not settings.enabled or os.name != "posix":
        return
    sys.stdout.flush()
    sys.stderr.flush()
    arguments = [sys.executable, "-P", "-m", __name__, str(output_dir), str(run.folder), str(exit_code)]
    variables = {_SETTINGS: settings.model_dump_json(), "PYTHONPATH": os.pathsep.join(sys.path)}
    os.execve(sys.executable, arguments, os.environ | variables)


def _main(output_dir: str, folder: str, exit_code: str) -> int:
    gc.disable()  # the process is mostly imports, and soon over
    remember_environment()
    terminal = Terminal()
    with tolerating_failure(terminal), suppress(KeyboardInterrupt):
        track(Tracking.model_validate_json(os.environ[_SETTINGS]), Path(output_dir), load_run(Path(folder)), terminal)
    return int(exit_code)


if __name__ == "__main__":
    os._exit(_main(*sys.argv[1:]))  # all is committed, and tearing MLflow down takes a second

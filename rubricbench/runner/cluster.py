"""Attempts on a Dask cluster. A worker gets a harness and a brief; rubrics and judging stay on the driver."""

import logging
import threading
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from dataclasses import replace

import joblib
from distributed import Client, Event, LocalCluster
from joblib._dask import DaskDistributedBackend

from rubricbench.core.errors import InputError
from rubricbench.core.protocols import Harness
from rubricbench.core.submissions import Assignment, Submission
from rubricbench.runner.attempts import Perform, perform
from rubricbench.runner.setup import DaskExecution


class _AlwaysRemote(DaskDistributedBackend):  # type: ignore[misc]
    def effective_n_jobs(self, n_jobs: int) -> int:
        """With one worker thread in the cluster, joblib would run the job on the driver."""
        return max(2, int(super().effective_n_jobs(n_jobs)))


@contextmanager
def on_cluster(execution: DaskExecution, interrupt: threading.Event) -> Iterator[Perform]:
    with ExitStack() as stack:
        threads = -(-execution.task_concurrency // execution.workers)
        address = execution.scheduler or stack.enter_context(
            LocalCluster(
                n_workers=execution.workers,
                threads_per_worker=threads,
                host="127.0.0.1",
                dashboard_address=None,
                silence_logs=logging.CRITICAL,
            )
        )
        try:
            client = stack.enter_context(Client(address, set_as_default=False))
        except (OSError, ValueError) as error:
            raise InputError(f"execution.scheduler: no Dask scheduler answers at {address} ({error}).") from None
        stop, ended = Event(client=client), threading.Event()
        stack.callback(ended.set)

        def pass_interrupt_on() -> None:
            while not ended.is_set():
                if interrupt.wait(0.5):
                    stop.set()
                    return

        def perform_remotely(harness: Harness, assignment: Assignment) -> Submission:
            job = joblib.delayed(perform)(harness, replace(assignment, stop=stop))
            try:
                backend = _AlwaysRemote(client=client, wait_for_workers_timeout=600)
                submission: Submission = joblib.Parallel(n_jobs=-1, backend=backend)([job])[0]
            except Exception as error:  # Dask reruns a lost worker's job by itself, and this is when it gives up
                return Submission().with_issue("FATAL", "cluster_failed", f"{type(error).__name__}: {error}")
            return submission

        threading.Thread(target=pass_interrupt_on, daemon=True).start()
        yield perform_remotely

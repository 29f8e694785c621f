"""Attempts on a Dask cluster. A worker gets a harness and a brief; rubrics and judging stay on the driver."""

import logging
import queue
import threading
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, suppress
from dataclasses import replace

import joblib
from distributed import Client, Event, LocalCluster
from joblib._dask import DaskDistributedBackend

from rubricbench.core.errors import InputError
from rubricbench.core.protocols import Harness
from rubricbench.core.submissions import Assignment, Submission
from rubricbench.runner.attempts import Perform, perform
from rubricbench.runner.setup import DaskExecution

SECONDS_TO_STOP = 5


class _AlwaysRemote(DaskDistributedBackend):  # type: ignore[misc]
    def effective_n_jobs(self, n_jobs: int) -> int:
        """With one worker thread in the cluster, joblib would run the job on the driver."""
        return max(2, int(super().effective_n_jobs(n_jobs)))


@contextmanager
def on_cluster(execution: DaskExecution) -> Iterator[Perform]:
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
        stop = Event(client=client)

        def through_joblib(harness: Harness, assignment: Assignment, result: queue.SimpleQueue[Submission]) -> None:
            job = joblib.delayed(perform)(harness, replace(assignment, stop=stop))
            try:
                backend = _AlwaysRemote(client=client, wait_for_workers_timeout=600)
                result.put(joblib.Parallel(n_jobs=-1, backend=backend)([job])[0])
            except Exception as error:  # Dask reruns a lost worker's job by itself, and this is when it gives up
                result.put(Submission().with_issue("FATAL", "cluster_failed", f"{type(error).__name__}: {error}"))

        def perform_remotely(harness: Harness, assignment: Assignment) -> Submission:
            """Waits apart from joblib, which would wait for ever for workers that Ctrl-C has ended too."""
            result: queue.SimpleQueue[Submission] = queue.SimpleQueue()
            threading.Thread(target=through_joblib, args=(harness, assignment, result), daemon=True).start()
            while not assignment.stop.is_set():
                with suppress(queue.Empty):
                    return result.get(timeout=0.5)
            stop.set()
            with suppress(queue.Empty):
                return result.get(timeout=SECONDS_TO_STOP)
            return Submission().stopped()

        yield perform_remotely

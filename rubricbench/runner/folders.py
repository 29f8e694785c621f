"""Takes possession of a run's or a sweep's folder, without losing or mixing in what it held."""

import shutil
import uuid
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path

from filelock import FileLock, Timeout

from rubricbench.core.errors import InputError, listing
from rubricbench.core.records import digest, flatten
from rubricbench.runner.preflight import Plan
from rubricbench.store import runs
from rubricbench.store.runs import MANIFEST, RESULTS, SUBMISSIONS, Manifest

LEDGER = "spending.txt"


@dataclass(frozen=True)
class Place:
    folder: Path
    arguments: Sequence[str]
    """The command line that `resume` restores."""
    sweep: Path | None = None


def check_resumable(plan: Plan, folder: Path) -> None:
    """Refuses to go on with reports that another agent wrote, or that answer other prompts."""
    setup = plan.setup
    if setup.reports and setup.reports.source.resolve() == folder.resolve():
        raise InputError(f"{folder} cannot be both the source of the reports and this run's folder.")
    if not (setup.resume and (manifest := runs.read_manifest(folder))):
        return
    then, now = flatten(manifest.agent), flatten(setup.agent_identity)
    changes = [
        f"{key} was {then.get(key)!r} and is now {now.get(key)!r}"
        for key in then | now
        if then.get(key) != now.get(key)
    ]
    changes += [
        f"the prompt of task {task_id} differs"
        for task_id, prompt in _prompts(plan).items()
        if manifest.prompts.get(task_id, prompt) != prompt
    ]
    if changes:
        raise InputError(f"{folder} cannot be resumed with another agent: {listing(changes, separator='; ')}.")


def _prompts(plan: Plan) -> dict[str, str]:
    return {} if plan.setup.reports else {task.id: digest(task.brief.prompt)[:12] for task in plan.tasks}


@contextmanager
def locked(folder: Path) -> Iterator[None]:
    lock = FileLock(folder / ".lock", timeout=0, is_singleton=True)  # so that its holder can take it again
    try:
        folder.mkdir(parents=True, exist_ok=True)
        lock.acquire()
    except Timeout:
        raise InputError(f"{folder} is in use by another run.") from None
    except OSError as error:
        raise InputError(f"{folder} cannot be written to: {error.strerror}.") from None
    try:
        yield
    finally:
        lock.release()


def open_run(plan: Plan, place: Place) -> Manifest:
    setup, folder, fingerprint = plan.setup, place.folder, plan.standard.fingerprint.id
    check_resumable(plan, folder)
    earlier = runs.read_manifest(folder) if setup.resume else None
    if not earlier:
        runs.set_aside(folder, [*RESULTS, SUBMISSIONS, "figures", MANIFEST])
    elif earlier.fingerprint != fingerprint:
        runs.set_aside(folder, RESULTS)
    else:  # they are about to be derived again, and stale ones must not outlast a crash
        shutil.rmtree(folder / runs.DETAILS, ignore_errors=True)
        for name in RESULTS:
            (folder / name).unlink(missing_ok=True)
    inherited = (runs.read_manifest(place.sweep) if place.sweep else None) or earlier
    manifest = Manifest(
        scope=inherited.scope if inherited else uuid.uuid4().hex,
        arguments=list(place.arguments),
        label=setup.harness.label,
        agent=setup.agent_identity,
        prompts=(earlier.prompts if earlier else {}) | _prompts(plan),
        fingerprint=fingerprint,
    )
    runs.write_record(folder / MANIFEST, manifest)
    return manifest


def open_sweep(place: Place, resume: bool, job_names: dict[str, str], tracking_id: str | None) -> None:
    folder = place.folder
    earlier = runs.read_manifest(folder) if resume else None
    if not earlier:
        held = [*runs.job_folders(folder), *folder.glob("comparison*")]
        runs.set_aside(folder, [*(path.name for path in held if path.name.isdigit() or path.is_file()), SUBMISSIONS])
    (folder / LEDGER).unlink(missing_ok=True)  # a budget caps one command
    scope = earlier.scope if earlier else uuid.uuid4().hex
    manifest = Manifest(scope=scope, arguments=list(place.arguments), job_names=job_names, tracking_id=tracking_id)
    runs.write_record(folder / MANIFEST, manifest)

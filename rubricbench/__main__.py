"""The command line: checks every job before anything is written or bought, and then hands over to Hydra."""

import gc
import os
import sys
import warnings
from collections.abc import Callable
from concurrent.futures import Future
from dataclasses import replace
from functools import partial
from pathlib import Path

import hydra
from hydra._internal.utils import get_args_parser
from hydra.core.hydra_config import HydraConfig
from hydra.core.utils import setup_globals
from hydra.types import RunMode
from omegaconf import DictConfig
from PIL import Image

from rubricbench.core.errors import InputError, StoreError
from rubricbench.core.results import Run
from rubricbench.core.secrets import remember_environment
from rubricbench.reporting.terminal import Terminal, tolerate_narrow_encodings
from rubricbench.runner import config, folders
from rubricbench.runner.arguments import Arguments, assignment, command
from rubricbench.runner.dry_run import dry_run
from rubricbench.runner.folders import Place
from rubricbench.runner.preflight import Plan, preflight
from rubricbench.runner.publishing import publish, publish_and_exit
from rubricbench.runner.run import INTERRUPTED, execute
from rubricbench.runner.setup import Setup

OFFICIAL, NO_SCORE, BAD_INPUT = 0, 1, 2

HydraJob = Callable[[DictConfig], object]


def main() -> int:
    _tune_process()
    tolerate_narrow_encodings()
    warnings.simplefilter("ignore", Image.DecompressionBombWarning)  # such a figure gets an issue of its own
    terminal = Terminal()
    remember_environment()
    try:
        return _launch(terminal)
    except InputError as error:
        terminal.warn(f"Error: {error}", "red")
        return BAD_INPUT
    except (StoreError, OSError) as error:
        terminal.warn(f"Error: {error}", "red")
        return NO_SCORE
    except MemoryError:
        terminal.warn("Error: there is not enough memory. All that was stored is kept.", "red")
        return NO_SCORE
    except KeyboardInterrupt:
        return NO_SCORE


def _tune_process() -> None:
    """CPU time bounds a run with a quick judge. These cut it; the Python API leaves them to the process's owner."""
    gc.set_threshold(20_000, 20, 100)  # LiteLLM leaves a million objects for each full collection to walk
    sys.setswitchinterval(0.05)  # threads that are not preempted in mid-call pass the interpreter's lock less often
    os.environ.setdefault("LOGGING_EXECUTOR_MAX_PENDING_TASKS", "0")  # no record of each call for callbacks we lack
    Image.core.set_blocks_max(8)  # type: ignore[attr-defined]  # or each figure asks the system for memory anew


def _launch(terminal: Terminal) -> int:
    if not (typed := _command_line()):
        return OFFICIAL
    arguments, root = config.compose_resuming(typed)
    arguments = replace(arguments, multirun=arguments.multirun or root.hydra.mode == RunMode.MULTIRUN)
    config.refuse_literal_keys(root)
    folder = config.folder_of(root, arguments.multirun)
    jobs = {path: _checked(job, path) for path, job in _jobs(arguments, root, folder).items()}
    for warning in dict.fromkeys(warning for plan in jobs.values() for warning in plan.warnings):
        terminal.warn(warning)
    if any(plan.setup.dry_run for plan in jobs.values()):
        dry_run(jobs, terminal)
        return OFFICIAL

    first = next(iter(jobs.values()))
    place = Place(folder, arguments.to_keep(first.setup.output_dir))
    launch = partial(_hydra, arguments.placed_in(folder))
    if not arguments.multirun:
        return _single_run(first, place, launch, terminal)

    from rubricbench.runner.sweep import run_sweep  # brings SciPy, which a single run does without

    official = run_sweep(jobs, place, partial(launch, partial(_sweep_job, arguments)), terminal)
    return _conclude(official, first.setup, place, terminal)


def _command_line() -> Arguments | None:
    """None if it only asked Hydra for help or for the config, which is then printed."""
    flags = get_args_parser().parse_intermixed_args()
    typed = Arguments(flags.overrides, flags.multirun, flags.config_dir, flags.config_name or "config")
    typed.remember_typed_keys()
    setup_globals()
    if flags.resolve or flags.config_path or flags.experimental_rerun:
        raise InputError("Not supported: --resolve (it prints keys), --config-path (use --config-dir) and reruns.")
    if not (flags.help or flags.hydra_help or flags.cfg or flags.info or flags.shell_completion):
        return typed
    if not flags.shell_completion:
        config.refuse_literal_keys(config.compose(typed))
    _hydra(sys.argv[1:], lambda _: None)
    return None


def _single_run(plan: Plan, place: Place, launch: Callable[[HydraJob], None], terminal: Terminal) -> int:
    outcome: Future[Run] = Future()

    def job(_: DictConfig) -> None:
        try:
            outcome.set_result(execute(plan, place, terminal).run)
        except Exception as error:  # Hydra would show even a user's mistake as a traceback
            outcome.set_exception(error)

    with folders.locked(place.folder):  # before Hydra writes its own files there
        launch(job)
    try:
        run = outcome.result(timeout=0)
    except (StoreError, OSError) as error:
        terminal.warn(f"Error: the run in {place.folder} could not go on: {error}\nAll that was stored is kept.", "red")
        return _conclude(False, plan.setup, place, terminal)
    code = _conclude(run.metrics.score.value is not None, plan.setup, place, terminal)
    if plan.setup.tracking.enabled and _owns_process():
        publish_and_exit(plan.setup, run, code)
    publish(plan.setup, run, terminal)
    return code


def _owns_process() -> bool:
    """False under a profiler or a debugger, which must outlive the run."""
    return os.name == "posix" and "rubricbench" in (Path(word).name for word in sys.orig_argv[:3])


def _conclude(official: bool, setup: Setup, place: Place, terminal: Terminal) -> int:
    if not official:
        hint, lifted = (" (or give a new budget)", ["budget_usd=null"]) if setup.budget_usd else ("", [])
        terminal.say(f"To continue{hint}:\n  {command(assignment('resume', place.folder), *lifted)}")
    elif setup.benchmark.name == "example" and not any("judge" in word for word in place.arguments):
        terminal.say(f"\nNext, try a real judge:\n  export OPENAI_API_KEY=...\n  {command('judge=gpt')}")
    return OFFICIAL if official else NO_SCORE


def _jobs(arguments: Arguments, root: DictConfig, folder: Path) -> dict[Path, DictConfig]:
    if not arguments.multirun:
        return {folder: root}
    each = (replace(arguments, overrides=overrides, multirun=False) for overrides in config.sweep_jobs(root))
    return {folder / str(number): config.compose(job) for number, job in enumerate(each)}


def _checked(job: DictConfig, folder: Path) -> Plan:
    HydraConfig.instance().set_config(job)  # for ${hydra:runtime.cwd}
    plan = preflight(config.build(job))
    folders.check_resumable(plan, folder)
    return plan


def _hydra(words: list[str], job: HydraJob) -> None:
    config.register()
    sys.argv[1:] = words
    hydra.main(config_path=str(config.CONF), config_name="config", version_base="1.3")(job)()


def _sweep_job(arguments: Arguments, job: DictConfig) -> float | None:
    """Perhaps in another process. Its status is what it leaves in its folder."""
    terminal, runtime = Terminal(), HydraConfig.get()
    config.register()
    folder = Path(runtime.runtime.output_dir)
    try:
        plan = preflight(config.build(job))
        own = replace(arguments, overrides=list(runtime.overrides.task), multirun=False)
        outcome = execute(plan, Place(folder, own.to_keep(plan.setup.output_dir), folder.parent), terminal)
    except (InputError, StoreError, OSError) as error:
        terminal.warn(f"Error in job {folder.name}: {error}", "red")
        return None
    publish(plan.setup, outcome.run, terminal, sweep=folder.parent)
    if outcome.stop_reason == INTERRUPTED:
        raise KeyboardInterrupt
    return outcome.run.metrics.score.value


if __name__ == "__main__":
    sys.exit(main())

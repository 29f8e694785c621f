"""A config, built into objects."""

from dataclasses import dataclass
from pathlib import Path
from typing import Any, Literal

from pydantic import NonNegativeInt, PositiveFloat, PositiveInt

from rubricbench.core.protocols import Benchmark, Harness
from rubricbench.core.records import Settings
from rubricbench.judging.judges import Judge
from rubricbench.reporting.tracking import Tracking


class Execution(Settings):
    task_concurrency: PositiveInt = 4
    k: PositiveInt = 1
    attempt_strategy: Literal["avg", "pass"] = "avg"
    max_retries: NonNegativeInt = 0
    run_timeout_seconds: PositiveFloat | None = None
    evaluation_timeout_seconds: PositiveFloat | None = None


class DaskExecution(Execution):
    scheduler: str | None = None
    """Without an address, a local cluster is started."""
    workers: PositiveInt = 2


@dataclass(frozen=True)
class Setup:
    benchmark: Benchmark
    harness: Harness
    judge: Judge | None
    execution: Execution
    tracking: Tracking
    output_dir: Path
    resume: Path | None
    dry_run: bool
    budget_usd: float | None
    config: dict[str, Any]
    """Flat and without credentials, for the record."""

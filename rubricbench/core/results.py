"""What a run stores: details/<task_id>.json is a TaskResult, and metrics.json is a Metrics."""

from collections.abc import Iterator
from dataclasses import dataclass
from datetime import datetime
from pathlib import Path
from typing import Any, Literal

from pydantic import Field

from rubricbench.core.records import Record, digest
from rubricbench.core.submissions import Issue
from rubricbench.core.tasks import Scale
from rubricbench.core.usage import Usage

FORMAT_VERSION = 1

Interval = tuple[float, float]


def _omitted_if_none() -> Any:
    return Field(default=None, exclude_if=lambda value: value is None)


class Figure(Record):
    path: str
    """As the workspace or the report names it."""
    sent_as: str | None = None
    """The prepared copy that the judge saw, relative to the run folder."""
    left_out: str | None = None
    """Why the judge did not see it."""
    preview: str | None = None
    """A small copy, for the page."""


class Vote(Record):
    """One judge's opinion of one criterion."""

    judge: str
    repeat: int = 1
    value: float
    reasoning: str = ""
    quote: str = ""
    quote_found: bool | None = None
    """Whether the quote really occurs in the report; None without a quote."""


class Verdict(Record):
    """A criterion and what was decided about it."""

    index: int
    type: Literal["text", "image"]
    criterion: str
    category: str
    """The rubric's axis."""
    weight: float
    target_figure: Figure | None = _omitted_if_none()
    value: float | None
    """1 or 0 (a share, for a mean of votes), or 0–100. None if the criterion was not decided."""
    votes: list[Vote]
    error: str | None = None

    @property
    def explanation(self) -> Vote | None:
        """The vote that is closest to the verdict."""
        return min(self.votes, key=lambda vote: abs(vote.value - (self.value or 0)), default=None)


class Response(Record):
    """One reply of a judge, valid or not, as it bears on one criterion."""

    index: int
    response_attempt: int
    criterion: str
    category: str
    weight: float
    judge: str
    repeat: int
    response: str
    stop_reason: str
    satisfied: bool | None = _omitted_if_none()
    score: float | None = _omitted_if_none()
    reasoning: str | None = _omitted_if_none()
    error: str | None = _omitted_if_none()
    reused: bool
    received_at: datetime


class Judgment(Record):
    grading_mode: Scale
    prompt_version: str
    dataset_digest: str
    judge_model_id: str
    labels_digest: str | None = _omitted_if_none()
    submission_digest: str
    """Identifies the report and the figures that were judged."""
    criteria: list[Verdict]
    responses: list[Response]
    """In the order of their arrival."""
    figures: list[Figure]

    @property
    def all_figures(self) -> list[Figure]:
        """The agent's and the targets."""
        return self.figures + [verdict.target_figure for verdict in self.criteria if verdict.target_figure]


class Scores(Record):
    score: float | None
    passed: bool | None = _omitted_if_none()


class AttemptResult(Record):
    status: Literal["completed", "run_error", "eval_error"]
    metrics: Scores
    final_answer: str
    trajectory: list[dict[str, Any]]
    issues: list[Issue]
    artifacts: dict[str, Judgment]
    meta: dict[str, Any]
    usage: dict[Literal["agent", "judge"], Usage]
    environment: str | None = None

    @property
    def judgment(self) -> Judgment:
        return next(iter(self.artifacts.values()))


class TaskResult(Record):
    task_id: str
    category: str
    labels: dict[str, str]
    prompt: str
    attempts: dict[str, AttemptResult]

    @property
    def score(self) -> float | None:
        """The mean of the attempts, which needs every one of them."""
        scores = [attempt.metrics.score for attempt in self.attempts.values() if attempt.metrics.score is not None]
        return sum(scores) / len(scores) if len(scores) == len(self.attempts) else None


class Counts(Record):
    total: int
    evaluated: int
    error: int
    unavailable: int
    invalidated: int


class Estimate(Record):
    """A mean over tasks."""

    value: float | None
    """None unless every task has a score."""
    reference_value: float | None
    """The mean of the tasks that have one."""
    ci95: Interval | None
    counts: Counts


class Series(Estimate):
    series_id: str
    categories: dict[str, Estimate]
    breakdowns: dict[str, dict[str, Estimate]] = {}
    """By rubric axis and by each of the tasks' labels."""


class Noise(Record):
    """Standard deviations of a task's score, from repeated judging."""

    judge_sd: float
    task_sd: float | None
    flipped_share: float
    """The share of criteria on which the repeats did not all agree."""


class Fingerprint(Record):
    """Two scores are comparable when their fingerprints are equal."""

    benchmark: str
    data_digest: str
    scale: Scale
    prompt_version: str
    judge: dict[str, Any]
    max_generated_images: int | None
    pass_threshold: float | None
    id: str = ""

    def sealed(self) -> "Fingerprint":
        return self.model_copy(update={"id": digest(self.model_dump(exclude={"id"}))[:12]})


class Metrics(Record):
    format_version: int = FORMAT_VERSION
    agent: str
    judge: str
    fingerprint: Fingerprint
    dataset_size: int
    k: int
    series: list[Series]
    """The primary score comes first."""
    judge_noise: Noise | None = None
    usage: dict[Literal["agent", "judge"], Usage]
    notes: list[str] = []
    """What a reader of the score must know, such as why the run stopped."""
    config: dict[str, Any] = {}
    """Flat, with dotted keys, and without credentials."""

    @property
    def score(self) -> Series:
        return self.series[0]


@dataclass(frozen=True)
class Run:
    folder: Path
    metrics: Metrics
    tasks: list[TaskResult]

    def attempts(self) -> Iterator[tuple[TaskResult, int, AttemptResult]]:
        for task in self.tasks:
            for number, attempt in task.attempts.items():
                yield task, int(number), attempt

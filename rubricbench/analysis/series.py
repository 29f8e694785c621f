"""From the tasks' results to a run's metric series."""

import statistics
from collections import defaultdict
from collections.abc import Callable, Iterable, Sequence
from functools import partial

from rubricbench.analysis.intervals import mean_interval, share_interval
from rubricbench.core.metrics import Counts, Estimate, Interval, Noise, Series
from rubricbench.core.protocols import Benchmark
from rubricbench.core.results import AttemptResult, TaskResult, Verdict
from rubricbench.core.tasks import Criterion, Task

Measure = Callable[[TaskResult], float | None]
IntervalOf = Callable[[Sequence[float]], Interval | None]


def all_series(benchmark: Benchmark, tasks: Sequence[Task], results: Sequence[TaskResult], k: int) -> list[Series]:
    mean = "native@1" if k == 1 else f"avg@{k}"
    score = _series(f"score.{mean}", results, lambda task: task.score, mean_interval)
    axes = {"axis": by_axis} if (by_axis := _by_axis(benchmark, tasks, results)) else {}
    series = [score.model_copy(update={"breakdowns": axes | score.breakdowns})]
    if benchmark.pass_threshold is not None:
        series.append(_series(f"passed.{mean}", results, _pass_rate, share_interval))
        if k > 1:
            series.append(_series(f"passed.pass@{k}", results, _any_passed, share_interval))
    return series


def _pass_rate(task: TaskResult) -> float | None:
    if task.score is None:
        return None
    return statistics.fmean(bool(attempt.metrics.passed) for attempt in task.attempts.values())


def _any_passed(task: TaskResult) -> float | None:
    if any(attempt.metrics.passed for attempt in task.attempts.values()) and not _has(task, "FATAL"):
        return 1.0
    return None if task.score is None else 0.0


def _has(task: TaskResult, severity: str) -> bool:
    return any(issue.severity == severity for attempt in task.attempts.values() for issue in attempt.issues)


def _series(series_id: str, results: Sequence[TaskResult], measure: Measure, interval: IntervalOf) -> Series:
    def grouped(name_of: Callable[[TaskResult], str | None]) -> dict[str, Estimate]:
        groups = defaultdict(list)
        for task in results:
            groups[name_of(task) or ""].append(task)
        return {name: _estimate(groups[name], measure, interval) for name in sorted(groups) if name}

    labels = dict.fromkeys(label for task in results for label in task.labels)
    return Series(
        series_id=series_id,
        **dict(_estimate(results, measure, interval)),
        categories=grouped(lambda task: task.category),
        breakdowns={label: grouped(partial(_label, label)) for label in labels},
    )


def _label(label: str, task: TaskResult) -> str | None:
    return task.labels.get(label)


def _estimate(results: Sequence[TaskResult], measure: Measure, interval: IntervalOf) -> Estimate:
    values = [value for task in results if (value := measure(task)) is not None]
    invalidated = sum(_has(task, "FATAL") for task in results)
    mean = statistics.fmean(values) if values else None
    return Estimate(
        value=mean if len(values) == len(results) else None,
        reference_value=mean,
        ci95=interval(values),
        counts=Counts(
            total=len(results),
            evaluated=len(values),
            error=sum(_has(task, "ERROR") for task in results),
            invalidated=invalidated,
            unavailable=len(results) - len(values) - invalidated,
        ),
    )


def _by_axis(benchmark: Benchmark, tasks: Sequence[Task], results: Sequence[TaskResult]) -> dict[str, Estimate]:
    """The benchmark's formula on one axis's criteria, over the tasks in which that axis has a positive weight."""
    rubrics: dict[str, dict[str, list[Criterion]]] = defaultdict(dict)
    for task in tasks:
        for axis in {criterion.axis for criterion in task.rubric if criterion.axis and criterion.weight > 0}:
            rubrics[axis][task.id] = [criterion for criterion in task.rubric if criterion.axis == axis]

    def axis_score(axis: str, task: TaskResult) -> float | None:
        if task.score is None:
            return None
        rubric = rubrics[axis][task.task_id]
        return statistics.fmean(
            benchmark.score(rubric, [attempt.judgment.criteria[criterion.index].value or 0 for criterion in rubric])
            for attempt in task.attempts.values()
        )

    return {
        axis: _estimate(
            [task for task in results if task.task_id in rubrics[axis]], partial(axis_score, axis), mean_interval
        )
        for axis in sorted(rubrics)
    }


def judge_noise(
    benchmark: Benchmark, tasks: Sequence[Task], results: Sequence[TaskResult], repeats: int
) -> Noise | None:
    """Splits the spread of task scores into what a repeat of the judging would change, and the rest."""
    variances, flips = [], []
    for task, result in zip(tasks, results, strict=True):
        for attempt in _fully_judged(result.attempts.values()) if repeats > 1 else ():
            passes = [[_in_repeat(verdict, n + 1) for verdict in attempt.judgment.criteria] for n in range(repeats)]
            variances.append(statistics.variance(benchmark.score(task.rubric, values) for values in passes))
            flips += [len(set(values)) > 1 for values in zip(*passes, strict=True)]
    if not variances:
        return None
    noise, task_sd = statistics.fmean(variances), None
    if len(scores := [result.score for result in results if result.score is not None]) > 1:
        task_sd = max(0.0, statistics.variance(scores) - noise / repeats / len(results[0].attempts)) ** 0.5
    return Noise(judge_sd=noise**0.5, task_sd=task_sd, flipped_share=statistics.fmean(flips))


def _fully_judged(attempts: Iterable[AttemptResult]) -> list[AttemptResult]:
    return [attempt for attempt in attempts if all(verdict.value is not None for verdict in attempt.judgment.criteria)]


def _in_repeat(verdict: Verdict, repeat: int) -> float:
    return statistics.fmean(vote.value for vote in verdict.votes if vote.repeat == repeat)

"""How far two judges agree on the same reports."""

import heapq
from collections.abc import Sequence
from statistics import fmean

from rubricbench.analysis.statistics import cohens_kappa, correlation, macro_f1
from rubricbench.core.records import Record
from rubricbench.core.results import Run, Verdict
from rubricbench.core.tasks import Scale

MOST_DISPUTED = 10


class Dispute(Record):
    task_id: str
    attempt: int
    index: int
    criterion: str
    weight: float
    value_a: float
    value_b: float
    reasoning_a: str
    reasoning_b: str


class Agreement(Record):
    a: str
    b: str
    scale: Scale
    n_reports: int
    n_criteria: int
    macro_f1: float | None = None
    kappa: float | None = None
    correlation: float | None = None
    mean_absolute_difference: float | None = None
    leniency: float
    """How much more often (or, on 0–100, by how much) a's verdicts favour the report than b's."""
    disputed: list[Dispute]


Judged = dict[tuple[str, int, str], Sequence[Verdict]]
"""The verdicts of a run, by task, attempt and the digest of what was submitted."""


def judged(run: Run) -> Judged:
    return {
        (task.task_id, number, attempt.judgment.submission_digest): attempt.judgment.criteria
        for task, number, attempt in run.attempts()
        if attempt.final_answer.strip()
    }


def agreement(names: tuple[str, str], a: Judged, b: Judged, scale: Scale) -> Agreement | None:
    pairs = [
        (report, first, second, first.value, second.value)
        for report in a
        if report in b
        for first, second in zip(a[report], b[report], strict=False)
        if first.criterion == second.criterion and first.value is not None and second.value is not None
    ]
    if not pairs:
        return None
    *_, values_a, values_b = zip(*pairs, strict=True)
    if scale == "binary":
        met_a, met_b = [_met(pair[1]) for pair in pairs], [_met(pair[2]) for pair in pairs]
        measures = {"macro_f1": macro_f1(met_a, met_b), "kappa": cohens_kappa(met_a, met_b)}
    else:
        distance = fmean(abs(x - y) for *_, x, y in pairs)
        measures = {"correlation": correlation(values_a, values_b), "mean_absolute_difference": distance}
    worst = heapq.nlargest(MOST_DISPUTED, pairs, key=lambda pair: abs((pair[3] - pair[4]) * pair[1].weight))
    return Agreement(
        a=names[0],
        b=names[1],
        scale=scale,
        n_reports=len({pair[0] for pair in pairs}),
        n_criteria=len(pairs),
        leniency=fmean((x - y) * (-1 if first.weight < 0 else 1) for _, first, _, x, y in pairs),
        disputed=[
            Dispute(
                task_id=task_id,
                attempt=attempt,
                index=first.index,
                criterion=first.criterion,
                weight=first.weight,
                value_a=x,
                value_b=y,
                reasoning_a=_reasoning(first),
                reasoning_b=_reasoning(second),
            )
            for (task_id, attempt, _), first, second, x, y in worst
            if x != y
        ],
        **measures,
    )


def _met(verdict: Verdict) -> bool:
    """A share of votes counts as its majority, with a tie against the report."""
    return verdict.weight < 0 if verdict.value == 0.5 else (verdict.value or 0) > 0.5


def _reasoning(verdict: Verdict) -> str:
    return verdict.explanation.reasoning if verdict.explanation else ""

"""How far two judges agree on the same reports."""

from itertools import chain

import numpy as np

from rubricbench.analysis.statistics import cohens_kappa, correlation, macro_f1
from rubricbench.core.records import Record
from rubricbench.core.results import Run, Verdict
from rubricbench.core.tasks import Scale, is_met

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


class Judged:
    """A run's verdicts. Two runs judged the same thing where a task, attempt, submission and rubric all match."""

    def __init__(self, run: Run) -> None:
        self.verdicts: list[tuple[str, int, Verdict]] = []
        self.reports: dict[tuple[str, int, str, int], range] = {}
        for task, number, attempt in run.attempts():
            criteria, start = attempt.judgment.criteria, len(self.verdicts)
            if any(verdict.value is not None for verdict in criteria):
                key = task.task_id, number, attempt.judgment.submission_digest
                rubric = hash(tuple(verdict.criterion for verdict in criteria))
                self.reports[*key, rubric] = range(start, start + len(criteria))
                self.verdicts += [(task.task_id, number, verdict) for verdict in criteria]
        self.values = np.array([verdict.value for *_, verdict in self.verdicts], dtype=float)  # NaN if undecided
        self.weights = np.array([verdict.weight for *_, verdict in self.verdicts])
        self.met = np.array([is_met(verdict.value or 0, verdict.weight) for *_, verdict in self.verdicts])


def agreement(names: tuple[str, str], a: Judged, b: Judged, scale: Scale) -> Agreement | None:
    reports = [report for report in a.reports if report in b.reports]
    in_a, in_b = (np.fromiter(chain.from_iterable(run.reports[key] for key in reports), int) for run in (a, b))
    decided = ~np.isnan(a.values[in_a] + b.values[in_b])
    if not decided.any():
        return None
    in_a, in_b = in_a[decided], in_b[decided]
    x, y, weights = a.values[in_a], b.values[in_b], a.weights[in_a]
    if scale == "binary":
        met = a.met[in_a], b.met[in_b]
        measures = {"macro_f1": macro_f1(*met), "kappa": cohens_kappa(*met)}
    else:
        measures = {"correlation": correlation(x, y), "mean_absolute_difference": float(np.abs(x - y).mean())}
    worst = np.argsort(-np.abs((x - y) * weights), kind="stable")[:MOST_DISPUTED]
    return Agreement(
        a=names[0],
        b=names[1],
        scale=scale,
        n_reports=len(reports),
        n_criteria=len(x),
        leniency=float(np.where(weights < 0, y - x, x - y).mean()),
        disputed=[_dispute(a, int(in_a[n]), b, int(in_b[n])) for n in worst if x[n] != y[n]],
        **measures,
    )


def _dispute(first: Judged, in_first: int, second: Judged, in_second: int) -> Dispute:
    (task_id, attempt, a), (*_, b) = first.verdicts[in_first], second.verdicts[in_second]
    return Dispute(
        task_id=task_id,
        attempt=attempt,
        index=a.index,
        criterion=a.criterion,
        weight=a.weight,
        value_a=a.value,
        value_b=b.value,
        reasoning_a=a.explanation.reasoning if a.explanation else "",
        reasoning_b=b.explanation.reasoning if b.explanation else "",
    )

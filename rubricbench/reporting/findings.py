"""What is said about a comparison, wherever it is shown."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from itertools import groupby, pairwise

from rubricbench.analysis.agreement import Agreement
from rubricbench.analysis.comparison import Comparison, Difference, Standing
from rubricbench.analysis.names import SEPARATOR
from rubricbench.reporting.tables import NONE, Scores, Table, dollars, percent

SIGNIFICANCE = 0.05


@dataclass(frozen=True)
class Section:
    title: str
    findings: Sequence[str]
    tables: Sequence[Table]
    folded: Sequence[Table] = ()
    chart: str | None = None
    """The fingerprint whose chart it shows."""


def sections(comparison: Comparison) -> Iterator[Section]:
    for fingerprint in comparison.fingerprints:
        yield Board(comparison, fingerprint).section()
    if comparison.agreement:
        yield _judges(comparison)


class Board:
    """The runs of one fingerprint. No other runs are ever ranked with them."""

    def __init__(self, comparison: Comparison, fingerprint: str) -> None:
        self.fingerprint = comparison.fingerprints[fingerprint]
        self.runs = [run for run in comparison.runs if run.fingerprint == fingerprint]
        self.official = [run for run in self.runs if run.value is not None]
        self._differences = [pair for pair in comparison.differences if pair.fingerprint == fingerprint]
        self._scores = Scores.fitting((run.reference_value for run in self.runs), self.fingerprint.scale)

    @property
    def title(self) -> str:
        return f"{self.fingerprint.benchmark}, fingerprint {self.fingerprint.id}, judged by {self.runs[0].judge}"

    def short(self, name: str) -> str:
        """The judge is the same for all, and stands in the title."""
        parts = [part for part in name.split(SEPARATOR) if part != self.runs[0].judge]
        return SEPARATOR.join(parts) or self.runs[0].agent

    def section(self) -> Section:
        neighbours = set(pairwise(run.name for run in self.official))
        findings = [self._finding(pair) for pair in self._differences if (pair.a, pair.b) in neighbours]
        chart = self.fingerprint.id if len(self.official) > 1 else None
        return Section(self.title, findings[:3], [self.leaderboard, self.pairs], chart=chart)

    @property
    def leaderboard(self) -> Table:
        unlike = any(run.n_tasks != run.n_common_tasks for run in self.official)
        common = [f"On the {self.runs[0].n_common_tasks} common tasks"] if unlike else []
        rows = [
            [
                str(run.rank or NONE),
                self.short(run.name),
                self._scores.mean(run.value, run.reference_value),
                self._scores.interval(run.ci95),
                _coverage(run),
                *([self._scores(run.common_value)] if unlike else []),
                dollars(run.agent_cost_per_report_usd),
                f"{run.mean_report_words:,.0f}",
            ]
            for run in self.runs
        ]
        columns = ["Rank", "Run", "Score", "95% interval", "Tasks", *common, "Cost per report", "Words"]
        note = "The runs' tasks differ, so the rank is by the common ones." if unlike else ""
        return Table("Leaderboard", columns, rows, note)

    @property
    def pairs(self) -> Table:
        rows = [
            [
                self.short(pair.a),
                self.short(pair.b),
                self._scores(pair.mean, "+"),
                self._scores.interval(pair.ci95),
                _p(pair.p_adjusted),
                f"{pair.wins} / {pair.losses} / {pair.ties}",
                str(pair.n_tasks),
                f"{pair.only_a} / {pair.only_b}",
                f"{pair.tasks_to_settle:,}" if pair.tasks_to_settle else NONE,
            ]
            for pair in self._differences
        ]
        columns = ["A", "B", "A − B", "95% interval", "p (Holm)", "Wins / losses / ties", "Common tasks"]
        note = "Paired by task. Tasks to settle: how many would detect a difference of this size four times in five."
        return Table("Differences", [*columns, "Only A / only B", "Tasks to settle"], rows, note)

    def _finding(self, pair: Difference) -> str:
        a, b = self.short(pair.a), self.short(pair.b)
        if pair.p_adjusted is None or pair.mean is None:
            return f"{a} and {b} share {pair.n_tasks} scored tasks, too few to tell them apart."
        if pair.p_adjusted >= SIGNIFICANCE:
            return f"These tasks do not tell {a} and {b} apart (p {_p(pair.p_adjusted)})."
        better, worse = (a, b) if pair.mean > 0 else (b, a)
        return f"{better} is better than {worse} by {self._scores(abs(pair.mean))} (p {_p(pair.p_adjusted)})."


def _coverage(run: Standing) -> str:
    return str(run.n_evaluated) if run.n_evaluated == run.dataset_size else f"{run.n_evaluated} of {run.dataset_size}"


def _p(value: float | None) -> str:
    return NONE if value is None else "<0.001" if value < 0.001 else f"{value:.3f}"


def _judges(comparison: Comparison) -> Section:
    compared = {name for pair in comparison.agreement for name in (pair.a, pair.b)}
    judges = Table(
        "Judges",
        ["Run", "Cost per verdict", "Quotes not in the report"],
        [
            [run.name, dollars(run.judge_cost_per_verdict_usd), percent(run.quotes_not_found)]
            for run in comparison.runs
            if run.name in compared
        ],
    )
    rankings = Table(
        "Rankings",
        ["Under judge A", "Under judge B", "Pairs that change places"],
        [[_order(pair.scores_a), _order(pair.scores_b), str(pair.changed_pairs)] for pair in comparison.rankings],
    )
    findings = [
        f"The agents' ranking {'survives' if pair.survives else 'does not survive'} a change from {pair.a} to {pair.b}."
        for pair in comparison.rankings
    ]
    agreements = [_agreement(scale, comparison.agreement) for scale in ("binary", "graded")]
    disputes = [_disputes(pair) for pair in comparison.agreement]
    return Section("Judges on the same reports", findings, [*agreements, rankings, judges], folded=disputes)


def _order(scores: Mapping[str, float]) -> str:
    best_first = sorted(scores, key=scores.__getitem__, reverse=True)
    return " > ".join(" = ".join(tied) for _, tied in groupby(best_first, key=lambda name: round(scores[name], 9)))


def _agreement(scale: str, pairs: Sequence[Agreement]) -> Table:
    measures = {"Macro-F1": "macro_f1", "Cohen's kappa": "kappa"}
    if scale == "graded":
        measures = {"Correlation": "correlation", "Mean absolute difference": "mean_absolute_difference"}
    number = Scores(3)
    rows = [
        [pair.a, pair.b, f"{pair.n_reports:,}", f"{pair.n_criteria:,}"]
        + [number(getattr(pair, field)) for field in measures.values()]
        + [number(pair.leniency, "+")]
        for pair in pairs
        if pair.scale == scale
    ]
    note = "Leniency is positive where A's verdicts favour the report more than B's do."
    return Table("Agreement", ["A", "B", "Reports", "Criteria", *measures, "Leniency of A"], rows, note)


def _disputes(pair: Agreement) -> Table:
    def said(value: float, reasoning: str) -> str:
        words = {0.0: "Not met", 1.0: "Met"} if pair.scale == "binary" else {}
        return f"{words.get(value, f'Scored {value:.3g}')}. {reasoning}"

    rows = [
        [
            f"{dispute.task_id} #{dispute.index}",
            dispute.criterion,
            f"{dispute.weight:g}",
            said(dispute.value_a, dispute.reasoning_a),
            said(dispute.value_b, dispute.reasoning_b),
        ]
        for dispute in pair.disputed
    ]
    return Table(f"Most disputed: {pair.a} and {pair.b}", ["Task", "Criterion", "Weight", pair.a, pair.b], rows)

"""What is said about one run, wherever it is shown."""

from collections import defaultdict
from collections.abc import Mapping, Sequence
from datetime import datetime
from functools import cached_property

from rubricbench.core.errors import listing
from rubricbench.core.metrics import Estimate
from rubricbench.core.records import flatten
from rubricbench.core.results import Run
from rubricbench.reporting.tables import Scores, Table, counted, dollars, percent, plain

_SEVERITIES = ("FATAL", "ERROR", "WARNING")
_COUNTS = ("total", "evaluated", "invalidated", "unavailable", "error")
_USAGE = ("calls", "reused_calls", "fresh_tokens", "cache_write_tokens", "cache_read_tokens", "output_tokens")


class Summary:
    def __init__(self, run: Run) -> None:
        self.run, self.metrics = run, run.metrics
        self.scores = Scores.fitting((task.score for task in run.tasks), run.metrics.fingerprint.scale)

    @property
    def title(self) -> str:
        return f"{self.metrics.agent} on {self.metrics.fingerprint.benchmark}"

    @property
    def coverage(self) -> str:
        total, size = self.metrics.score.counts.total, self.metrics.dataset_size
        return counted(total, "task") if total == size else f"{total:,} of {size:,} tasks"

    @property
    def headline(self) -> str:
        score, counts = self.metrics.score, self.metrics.score.counts
        if score.value is not None:
            interval = f", 95% interval {self.scores.interval(score.ci95)}" if score.ci95 else ""
            return f"Score {self.scores(score.value)} on {self.coverage}{interval}"
        unscored = f"No official score on {self.coverage}: {counts.total - counts.evaluated} without a score."
        if not counts.evaluated:
            return unscored
        return f"{unscored} The other {counts.evaluated} average {self.scores(score.reference_value)}."

    @property
    def standard(self) -> str:
        return f"Judge: {self.metrics.judge}. Fingerprint: {self.metrics.fingerprint.id}."

    @cached_property
    def notes(self) -> list[str]:
        notes = list(self.metrics.notes)
        attempts = (attempt for _, _, attempt in self.run.attempts())
        if environments := sorted({attempt.environment for attempt in attempts if attempt.environment}):
            notes.append(f"The agent ran in: {listing(environments)}.")
        if noise := self.metrics.judge_noise:
            notes.append(
                f"Judge noise: a task's score varies by {self.scores(noise.judge_sd)} (SD) between repeats, and by "
                f"{self.scores(noise.task_sd)} between tasks without that noise. "
                f"The repeats differ on {percent(noise.flipped_share)} of criteria."
            )
        return notes

    @property
    def series(self) -> Table:
        columns = ["Series", "Value", "95% interval", "Tasks", "Scored", "Fatal", "Unscored", "Errors"]
        rows = [
            [series.series_id, self._value(series), self.scores.interval(series.ci95)]
            + [str(getattr(series.counts, count)) for count in _COUNTS]
            for series in self.metrics.series
        ]
        return Table("Scores", columns, rows)

    @property
    def groups(self) -> dict[str, Mapping[str, Estimate]]:
        score = self.metrics.score
        named = {"category": score.categories} | score.breakdowns
        return {f"By {name.replace('_', ' ')}": estimates for name, estimates in named.items() if estimates}

    def breakdown(self, title: str) -> Table:
        rows = [
            [name, self._value(estimate), self.scores.interval(estimate.ci95), str(estimate.counts.total)]
            for name, estimate in self.groups[title].items()
        ]
        return Table(title, [title.removeprefix("By ").capitalize(), "Score", "95% interval", "Tasks"], rows)

    @property
    def usage(self) -> Table:
        rows = [
            [payer, *(f"{getattr(usage, field):,}" for field in _USAGE), dollars(usage.cost_usd)]
            for payer, usage in self.metrics.usage.items()
        ]
        columns = ["", "Calls", "Reused", "Fresh in", "Cache write", "Cache read", "Output", "Cost"]
        return Table("Usage", columns, rows, "Tokens and cost are this run's own; reused calls were paid for earlier.")

    @property
    def issues(self) -> Table:
        groups: dict[tuple[str, str], list[tuple[str, str]]] = defaultdict(list)
        for task, _, attempt in self.run.attempts():
            for issue in attempt.issues:
                groups[issue.severity, issue.code].append((task.task_id, issue.message))
        rows = [
            [severity, code, str(len(found)), listing(list(dict(found)), most=5), found[0][1]]
            for (severity, code), found in groups.items()
        ]
        rows.sort(key=lambda row: _SEVERITIES.index(row[0]))
        return Table("Issues", ["Severity", "Code", "Count", "Tasks", "First message"], rows)

    @property
    def fingerprint(self) -> Table:
        parts = flatten(self.metrics.fingerprint.model_dump(exclude={"id"}))
        rows = [[name, str(value)] for name, value in parts.items() if value is not None]
        title = f"Fingerprint {self.metrics.fingerprint.id}"
        return Table(title, ["Part", "Value"], rows, "Scores are comparable only under the same fingerprint.")

    def _value(self, estimate: Estimate) -> str:
        return self.scores.mean(estimate.value, estimate.reference_value)

    def markdown(self) -> str:
        tables = [self.series, *map(self.breakdown, self.groups), self.issues, self.usage, self.fingerprint]
        head = [f"# {plain(self.title)}", f"**{plain(self.headline)}**", plain(self.standard)]
        notes = "\n".join(f"- {plain(note)}" for note in self.notes)
        return "\n\n".join(filter(None, [*head, notes, *(table.markdown() for table in tables if table.rows)])) + "\n"


def reuse_note(bought_at: Sequence[datetime]) -> str:
    first, last = (f"{moment:%Y-%m-%d %H:%M}" for moment in (min(bought_at), max(bought_at)))
    when = f"at {first}" if first == last else f"between {first} and {last}"
    return f"Reused from the store: {counted(len(bought_at), 'verdict')}, bought {when} UTC."

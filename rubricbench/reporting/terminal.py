"""The live progress of a run, and its final table."""

import io
import re
import sys
import threading
import time
from collections.abc import Iterator
from contextlib import contextmanager
from datetime import timedelta

from rich import box
from rich.console import Console, RenderableType
from rich.live import Live
from rich.progress_bar import ProgressBar
from rich.table import Table as RichTable
from rich.text import Text

from rubricbench.core.secrets import redact
from rubricbench.core.usage import Usage
from rubricbench.reporting.summary import Summary
from rubricbench.reporting.tables import Table, dollars

PLAIN_LINE_SECONDS = 10


def _shown(text: str, style: str = "") -> Text:
    """Neither a key, nor a control sequence from a model or a file."""
    return Text(re.sub(r"[\x00-\x08\x0b-\x1f\x7f-\x9f]", "", redact(text)), style)


def tolerate_narrow_encodings() -> None:
    """For a command's own process: a sign that the terminal lacks must not end a paid run."""
    for stream in (sys.stdout, sys.stderr):
        if isinstance(stream, io.TextIOWrapper):
            stream.reconfigure(errors="replace")


class Terminal:
    def __init__(self, quiet: bool = False) -> None:
        self._out = Console(quiet=quiet, highlight=False)
        if not self._out.is_terminal:
            self._out.width = 200  # a log has no edge to wrap at
        self.err = Console(quiet=quiet, highlight=False, stderr=True)

    def say(self, text: str = "", style: str = "") -> None:
        self._out.print(_shown(text, style), soft_wrap=True)

    def warn(self, text: str, style: str = "yellow") -> None:
        self.err.print(_shown(text, style), soft_wrap=True)

    def table(self, table: Table) -> None:
        shown = RichTable(box=box.SIMPLE_HEAD, pad_edge=False, show_edge=False, collapse_padding=True)
        for position, name in enumerate(table.columns):
            shown.add_column(_shown(name), justify="right" if table.is_numeric(position) else "left", overflow="fold")
        for row in table.rows:
            shown.add_row(*map(_shown, row))
        self.say()
        self._out.print(shown)

    def summary(self, summary: Summary) -> None:
        self.say(f"\n{summary.title}", "bold")
        categories = [summary.breakdown(title) for title in summary.groups if title == "By category"]
        for table in (summary.series, *categories, summary.issues):
            if table.rows:
                self.table(table)
        if any(usage.calls or usage.reused_calls for usage in summary.metrics.usage.values()):
            self.table(summary.usage)
        self.say()
        for note in summary.notes:
            self.say(note)
        self.say(summary.headline, "bold red" if summary.metrics.score.value is None else "bold green")
        self.say(summary.standard)
        self.say(f"Results: {summary.run.folder}  (open report.html)")


class Progress:
    """Counts what the judger and the agents report, and shows it: as a bar on a terminal, or else as plain lines."""

    def __init__(self, terminal: Terminal, attempts: int) -> None:
        self.warnings: list[str] = []
        self._terminal, self._attempts = terminal, attempts
        self._admitted = self._scored = self._planned = self._settled = 0
        self._judge, self._agent = Usage(), Usage()
        self._started = time.monotonic()

    def calls_planned(self, needed: int, agent: Usage) -> None:
        self._admitted += 1
        self._planned += needed
        self._agent += agent

    def call_returned(self, usage: Usage, settled: bool) -> None:
        self._judge += usage
        self._settled += settled

    def attempt_finished(self, calls_dropped: int) -> None:
        self._scored += 1
        self._planned -= calls_dropped

    def warn(self, message: str) -> None:
        self.warnings.append(message)
        self._terminal.warn(message)

    @contextmanager
    def shown(self) -> Iterator[None]:
        if self._terminal.err.is_terminal:
            with Live(get_renderable=self._bar, console=self._terminal.err, transient=True, refresh_per_second=2):
                yield
            return
        done = threading.Event()

        def print_lines() -> None:
            while not done.wait(PLAIN_LINE_SECONDS):
                self._terminal.warn(self._line(), style="")

        threading.Thread(target=print_lines, daemon=True).start()
        try:
            yield
        finally:
            done.set()
        if self._judge.calls:
            self._terminal.warn(self._line(), style="")

    @property
    def _share_done(self) -> float:
        if not self._planned:
            return self._scored / self._attempts
        return self._settled / self._planned * self._admitted / self._attempts

    def _line(self) -> str:
        share, elapsed = self._share_done, time.monotonic() - self._started
        left = timedelta(seconds=round(elapsed * (1 - share) / share)) if share else "?"
        agents_spent = self._agent.cost_usd or 0
        spent = (
            "cost unknown" if self._judge.cost_usd is None else f"{dollars(self._judge.cost_usd + agents_spent)} spent"
        )
        return (
            f"{self._scored}/{self._attempts} reports · {self._settled:,}/{self._planned:,} calls · "
            f"{self._judge.cache_share:.0%} cached · {spent} · {left} left"
        )

    def _bar(self) -> RenderableType:
        grid = RichTable.grid(padding=(0, 1), expand=True)
        grid.add_column(ratio=1)
        grid.add_column(no_wrap=True)
        grid.add_row(ProgressBar(total=1, completed=self._share_done), self._line())
        return grid

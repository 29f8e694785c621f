"""Compares the runs in some folders, for `rubricbench.compare` and at the end of a sweep."""

from collections.abc import Sequence
from pathlib import Path

from rubricbench.analysis.comparison import Comparison, compare
from rubricbench.core.errors import InputError, listing
from rubricbench.reporting.comparison_files import write_comparison
from rubricbench.reporting.findings import sections
from rubricbench.reporting.terminal import Terminal
from rubricbench.store.runs import is_finished, job_folders, load_run


def run_folders(folders: Sequence[Path]) -> list[Path]:
    """A folder is a run, or a sweep of them."""
    for folder in folders:
        if not folder.is_dir():
            raise InputError(f"{folder} is not a folder.")
    return [run for folder in folders for run in ([] if is_finished(folder) else job_folders(folder)) or [folder]]


def compare_runs(folders: Sequence[Path], out: Path, terminal: Terminal) -> tuple[Comparison, list[Path]]:
    """Also returns the files that it wrote."""
    finished = [folder for folder in folders if is_finished(folder)]
    if not finished:
        raise InputError(f"There is no finished run (with a metrics.json) in {listing(folders)}.")
    notes = [f"Left out, because it did not finish: {folder}" for folder in folders if folder not in finished]
    comparison = compare([load_run(folder.absolute()) for folder in finished], notes)
    files = write_comparison(comparison, out)
    for section in sections(comparison):
        terminal.say(f"\n{section.title}", "bold")
        for table in section.tables:
            if table.rows:
                terminal.table(table)
        for finding in section.findings:
            terminal.say(finding)
    for note in notes:
        terminal.warn(note)
    terminal.say(f"\nComparison: {out.absolute() / 'comparison.html'}")
    return comparison, files

"""From the attempts' results to a run's files."""

from collections.abc import Mapping
from pathlib import Path

from rubricbench.analysis.series import all_series, judge_noise
from rubricbench.core.files import link_or_copy, write_atomically
from rubricbench.core.results import AttemptResult, Metrics, Run, TaskResult
from rubricbench.core.secrets import redact
from rubricbench.core.usage import Usage
from rubricbench.reporting import criteria
from rubricbench.reporting.summary import Summary
from rubricbench.reporting.tables import write_csv
from rubricbench.runner.preflight import Plan
from rubricbench.store.runs import save_run


def assemble(plan: Plan, folder: Path, results: Mapping[tuple[str, int], AttemptResult], notes: list[str]) -> Run:
    setup, jury, k = plan.setup, plan.standard.jury, plan.setup.execution.k
    tasks = [
        TaskResult(
            task_id=task.id,
            category=task.category,
            labels=task.labels,
            prompt=task.question,
            attempts={str(number): results[task.id, number] for number in range(1, k + 1)},
        )
        for task in plan.tasks
    ]
    metrics = Metrics(
        agent=redact(setup.harness.label),
        judge=jury.label,
        fingerprint=plan.standard.fingerprint,
        dataset_size=plan.dataset_size,
        k=k,
        series=all_series(setup.benchmark, plan.tasks, tasks, k),
        judge_noise=judge_noise(setup.benchmark, plan.tasks, tasks, jury.repeats),
        usage={
            "agent": sum((result.usage["agent"] for result in results.values()), Usage()),
            "judge": sum((result.usage["judge"] for result in results.values()), Usage()),
        },
        notes=[redact(note) for note in plan.notes + notes],
        config=setup.config,
    )
    return Run(folder, metrics, tasks)


def write(summary: Summary, output_dir: Path) -> None:
    run = summary.run
    for _, _, attempt in run.attempts():
        for figure in attempt.judgment.all_figures:
            for name in filter(None, (figure.sent_as, figure.preview)):
                link_or_copy(output_dir / name, run.folder / name)
    save_run(run)
    write_atomically(run.folder / "summary.md", redact(summary.markdown()))
    write_csv(run.folder / "criteria.csv", criteria.columns(run), criteria.rows(run))

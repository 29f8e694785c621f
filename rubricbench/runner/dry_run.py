"""What a run would buy, worked out from the very calls that it would make."""

import json
from collections.abc import Iterator, Mapping, Sequence
from contextlib import closing
from dataclasses import dataclass
from pathlib import Path
from threading import Event

from rubricbench.core.errors import listing
from rubricbench.core.results import Figure
from rubricbench.core.submissions import Assignment, Submission
from rubricbench.core.tasks import Task
from rubricbench.core.usage import Usage
from rubricbench.harnesses.reports import Reports
from rubricbench.judging.caching import lanes_of, marks_for
from rubricbench.judging.figures import Darkroom, Exhibits
from rubricbench.judging.grading import Call, Grading
from rubricbench.judging.judger import reuse_stored
from rubricbench.judging.prompts import Marks
from rubricbench.llm.catalog import ModelFacts
from rubricbench.llm.messages import CHARACTERS_PER_TOKEN, TOKENS_PER_IMAGE
from rubricbench.reporting.tables import Table, counted, dollars
from rubricbench.reporting.terminal import Terminal
from rubricbench.runner.preflight import Plan
from rubricbench.store.runs import SUBMISSIONS, read_manifest
from rubricbench.store.submissions import SubmissionStore
from rubricbench.store.verdicts import FILE_NAME, VerdictStore

ASSUMED_REPORT_CHARACTERS = 20_000
ASSUMED_OUTPUT_TOKENS = 150


@dataclass
class Estimate:
    cached: Usage = Usage()  # noqa: RUF009
    uncached: Usage = Usage()  # noqa: RUF009
    stored_calls: int = 0
    assumed_reports: int = 0
    sample: Call | None = None


def dry_run(jobs: Mapping[Path, Plan], terminal: Terminal) -> None:
    """Takes each plan by the folder that it would run in."""
    plans = list(jobs.values())
    seen: set[str] = set()  # a sweep's jobs reuse each other's verdicts
    scope = plans[0].standard.scope
    estimates = []
    for folder, plan in jobs.items():
        manifest = read_manifest(folder) if plan.setup.resume else None
        estimates.append(estimate(plan.scoped(manifest.scope if manifest else scope), folder, seen))
    if call := next(filter(None, (found.sample for found in estimates)), None):
        terminal.say("One of the judge's prompts:\n", "bold")
        terminal.say(_rendered(call))
    terminal.say("\nA dry run: nobody was called.", "bold")
    for ids in dict.fromkeys(tuple(task.id for task in plan.tasks) for plan in plans):
        terminal.say(f"{counted(len(ids), 'task')}: {listing(ids, most=120)}")
    rows = [
        _row(f"{plan.setup.harness.label} · {plan.standard.jury.label}", len(plan.attempts), [found])
        for plan, found in zip(plans, estimates, strict=True)
    ]
    total = [_row("Total", sum(len(plan.attempts) for plan in plans), estimates)] if len(plans) > 1 else []
    columns = ["Run", "Reports", "Calls to buy", "Stored", "Input tokens", "Billed input", "Output tokens"]
    terminal.table(Table("", [*columns, "Cost", "Without cache hits"], rows + total))
    terminal.say(
        f"\nThis counts {CHARACTERS_PER_TOKEN} characters a token, {TOKENS_PER_IMAGE:,} tokens an image and "
        f"{ASSUMED_OUTPUT_TOKENS} output tokens a verdict. A reasoning judge writes more."
    )
    if assumed := sum(found.assumed_reports for found in estimates):
        terminal.say(
            f"Not written yet: {counted(assumed, 'report')}, each assumed to have {ASSUMED_REPORT_CHARACTERS:,} "
            "characters and as many figures as the cap allows. The agent's own cost is not included."
        )


def _row(name: str, reports: int, estimates: Sequence[Estimate]) -> list[str]:
    cached = sum((found.cached for found in estimates), Usage())
    uncached = sum((found.uncached for found in estimates), Usage())
    stored = sum(found.stored_calls for found in estimates)
    counts = [reports, cached.calls, stored, cached.input_tokens, cached.billed_input_tokens, cached.output_tokens]
    return [name, *(f"{count:,.0f}" for count in counts), dollars(cached.cost_usd), dollars(uncached.cost_usd)]


def estimate(plan: Plan, folder: Path, seen: set[str]) -> Estimate:
    found, path = Estimate(), plan.setup.output_dir / FILE_NAME
    with closing(VerdictStore(path if path.exists() else None)) as store:
        for task, number in plan.attempts:
            grading, assumed = _grading(plan, folder, task, number)
            found.sample = found.sample or next(iter(grading.needed.values()), None)
            calls = len(grading.needed)
            reuse_stored(grading, store)
            if not assumed:
                grading.needed = {key: call for key, call in grading.needed.items() if key not in seen}
                seen.update(grading.needed)
            found.assumed_reports += assumed
            found.stored_calls += calls - len(grading.needed)
            for lane in lanes_of(grading):
                facts = ModelFacts(plan.standard.jury.models[lane[0].voter.seat])
                found.cached = sum(_usage(lane, facts, hits=True), found.cached)
                found.uncached = sum(_usage(lane, facts, hits=False), found.uncached)
    return found


def _grading(plan: Plan, folder: Path, task: Task, number: int) -> tuple[Grading, bool]:
    """Also says whether the report is only assumed."""
    setup, cap = plan.setup, plan.setup.benchmark.max_generated_images or 0
    submission = SubmissionStore(folder / SUBMISSIONS).load(task.id, number) if setup.resume else None
    if isinstance(setup.harness, Reports):
        submission = setup.harness.run(Assignment(task.brief, number, None, Event()))
    elif not (submission and submission.finished):
        stand_in = Figure(path="figure.png", sent_as="figure.jpg")
        targets = {criterion.index: stand_in for criterion in task.rubric if criterion.target_figure}
        report = "(The report, which is not written yet.)".ljust(ASSUMED_REPORT_CHARACTERS)
        return Grading(
            plan.standard, task, number, Submission(report=report), Exhibits(Path(), [stand_in] * cap, targets)
        ), True
    return Grading(
        plan.standard, task, number, submission, Darkroom(setup.output_dir, cap).exhibits(task, submission)
    ), False


def _usage(lane: list[Call], facts: ModelFacts, hits: bool) -> Iterator[Usage]:
    """Without hits, a marked prefix is written again on every call."""
    marks = marks_for(lane)
    in_cache = 0
    for call in lane:
        prompt = call.prompt
        tokens = (len(prompt.instructions) + len(json.dumps(prompt.format.schema))) / CHARACTERS_PER_TOKEN
        prefix = 0
        for part in prompt.parts(call.criteria, marks):
            tokens += TOKENS_PER_IMAGE if isinstance(part, Figure) else len(part.text) / CHARACTERS_PER_TOKEN
            if not isinstance(part, Figure) and part.cached and tokens >= facts.min_cached_tokens:
                prefix = round(tokens)
        read = min(prefix, in_cache) if hits else 0
        written = prefix - read if facts.cache_style != "automatic" else 0
        in_cache = max(in_cache, prefix)
        details = {"cached_tokens": read, "cache_write_tokens": written}
        output = ASSUMED_OUTPUT_TOKENS * len(call.criteria)
        counts = {"prompt_tokens": round(tokens), "completion_tokens": output, "prompt_tokens_details": details}
        yield facts.usage(counts, facts.spec.params.service_tier)


def _rendered(call: Call) -> str:
    parts = call.prompt.parts(call.criteria, Marks())
    user = "\n".join(f"[image: {part.path}]" if isinstance(part, Figure) else part.text for part in parts)
    return f"[system]\n{call.prompt.instructions}\n\n[user]\n" + "\n".join(line.rstrip() for line in user.split("\n"))

"""What is reused, what is not, and what survives."""

import random
import re
import resource
import shutil
import signal
import sqlite3
import threading
from collections import Counter
from pathlib import Path

import pytest
from support import asked, attempt, cli, read_json, scores, start, wait_until

import rubricbench
from benchmarks.provider import Drop, Failure, Trickle, judge_reply
from rubricbench import InputError
from rubricbench.store.verdicts import VerdictStore

STORED_SCORES = {"t0": 0.7777777777777778, "t1": 0.6666666666666666}


@pytest.mark.parametrize(
    ("change", "calls"),
    [
        ("judge.concurrency=2", 0),
        ("judge.params.timeout=5", 0),
        ("judge.params.service_tier=flex", 0),
        ("judge.api_key=null", 0),
        ("judge.id=gpt-5.6", 12),
        ("judge.revision=2", 12),
        ("judge.params.reasoning_effort=high", 12),
        ("judge.repeats=2", 12),
    ],
)
def test_only_what_changes_a_reply_buys_a_new_one(lab, provider, change, calls):
    first = lab.run()
    provider.reset()
    second = lab.run(change)
    assert provider.calls == calls
    assert (second.metrics.fingerprint == first.metrics.fingerprint) == (calls == 0)
    assert scores(second) == lab.expected(second.metrics.config["judge.id"])


def test_an_edited_report_or_criterion_is_judged_again(lab, provider):
    lab.run()
    provider.reset()
    lab.reports[0]["report"] += " More."
    lab.tasks[1]["rubrics"][3]["criterion"] += " fully"
    summary = (lab.save().run().folder / "summary.md").read_text()
    assert sorted(map(asked, provider.requests)) == [("t0", 0), ("t0", 1), ("t0", 2), ("t0", 3), ("t1", 3)]
    assert re.search(r"Reused from the store: 7 verdicts, bought (at|between) \d{4}-", summary)


def test_a_local_judge_is_reused_only_on_resume_or_with_a_revision(lab, provider):
    first = lab.run("judge.id=local")
    lab.run("judge.id=local")
    assert provider.calls == 24
    rubricbench.run(f"resume={first.folder}", quiet=True)
    assert provider.calls == 24
    lab.run("judge.id=local", "judge.revision=v1")
    lab.run("judge.id=local", "judge.revision=v1")
    assert provider.calls == 36


def test_resuming_with_another_judge_mixes_nothing_and_loses_nothing(lab):
    first = lab.run()
    second = lab.run("judge.id=gpt-5.6", f"resume={first.folder}")
    assert set(second.criteria.judge) == {"gpt-5.6"}
    (earlier,) = (first.folder / "earlier").iterdir()
    assert rubricbench.load(earlier).metrics == first.metrics


def test_a_run_into_a_used_folder_sets_the_earlier_one_aside(lab):
    lab.run("judge=keywords", "hydra.run.dir=same")
    lab.run("judge=keywords", "hydra.run.dir=same", "benchmark.limit=1")
    assert len(rubricbench.load("same").run.tasks) == 1
    assert len(rubricbench.load(next(Path("same/earlier").iterdir())).run.tasks) == 3


def test_an_unchanged_rerun_does_not_import_litellm(lab, provider):
    lab.run()
    done = cli(*lab.words(), python=["-X", "importtime"])
    assert (done.returncode, provider.calls) == (0, 12)
    assert "rubricbench.runner" in done.stderr
    assert not re.search(r"\| +litellm", done.stderr)


def stored():
    with sqlite3.connect("outputs/verdicts.db") as db:
        return db.execute("SELECT count(*) FROM replies").fetchone()[0]


def test_faults_and_kills_change_no_score_and_rebuy_no_stored_verdict(lab, provider):
    chance, answered, lock = random.Random(7), Counter(), threading.Lock()
    faults = [Failure(429, retry_after=0), Failure(502, retry_after=0), Drop(), "garbage", Trickle("late", 30)]

    def respond(request):
        with lock:
            if chance.random() < 0.15:
                return chance.choice(faults)
            answered[asked(request)] += 1
        return judge_reply(request)

    provider.respond, provider.latency = respond, 0.02
    lab.make(tasks=10, criteria=8, words=30)
    words = lab.words("judge.id=local", "judge.concurrency=4", "judge.params.timeout=1", "execution.max_retries=3")
    for command, calls in (([*words, "hydra.run.dir=run"], 25), (["resume=run"], 60)):
        with start(*command) as process:
            wait_until(lambda calls=calls: provider.calls >= calls)
            process.kill()
        wait_until(lambda: provider.in_flight == 0)
    assert scores(rubricbench.run("resume=run", quiet=True)) == lab.expected("local")
    assert answered.total() <= 80 + 2 * 4  # only those in flight at each kill
    with sqlite3.connect("outputs/verdicts.db") as db:
        assert db.execute("SELECT count(*) FROM replies WHERE text LIKE '{%'").fetchone() == (80,)


def test_the_first_interrupt_drains_and_prints_the_command_that_resumes(lab, provider):
    release = threading.Event()
    provider.respond = lambda request: release.wait(60) and judge_reply(request)
    with start(*lab.words("hydra.run.dir=run")) as process:
        wait_until(lambda: provider.in_flight == 3)
        process.send_signal(signal.SIGINT)
        assert "Waiting for the calls in flight" in process.stdout.readline()
        release.set()
        output = process.stdout.read()
        process.wait()
    assert (process.returncode, provider.calls, stored()) == (1, 3, 3)
    assert read_json("run/metrics.json")["series"][0]["value"] is None
    resume = re.search(r"-m rubricbench (resume=\S+)", output)[1]
    assert scores(rubricbench.run(resume, quiet=True)) == lab.expected()
    assert provider.calls == 12


@pytest.mark.slow
def test_the_second_interrupt_exits_at_once(lab, provider):
    release = threading.Event()
    provider.respond = lambda request: release.wait(200) and judge_reply(request)
    with start(*lab.words()) as process:
        wait_until(lambda: provider.in_flight == 3)
        process.send_signal(signal.SIGINT)
        process.stdout.readline()
        process.send_signal(signal.SIGINT)
        assert process.wait(30) == 130
    release.set()


def test_two_runs_share_a_store_but_not_a_folder(lab, provider):
    provider.latency = 0.02
    lab.make(tasks=8)
    with start(*lab.words("hydra.run.dir=other", "judge.id=gpt-5.6", "judge.concurrency=1")) as other:
        wait_until(lambda: provider.calls)
        with pytest.raises(InputError, match="in use by another run"):
            lab.run("hydra.run.dir=other")
        assert scores(lab.run()) == lab.expected()
        other.communicate()
    assert scores(rubricbench.load("other")) == lab.expected("gpt-5.6")
    assert stored() == 64


def test_a_damaged_store_is_refused_and_left_as_it_is(lab, provider):
    Path("outputs").mkdir()
    Path("outputs/verdicts.db").write_bytes(b"not a database" * 100)
    with pytest.raises(InputError, match=r"verdicts\.db is damaged"):
        lab.run()
    assert (provider.calls, Path("outputs/verdicts.db").read_bytes()) == (0, b"not a database" * 100)


def test_damage_inside_the_store_ends_the_run_with_a_message(lab, provider):
    lab.run()
    content = Path("outputs/verdicts.db").read_bytes()
    Path("outputs/verdicts.db").write_bytes(content[:4096] + b"\xff" * (len(content) - 4096))
    done = cli(*lab.words())
    assert (done.returncode, provider.calls) == (1, 12)
    assert "is damaged" in done.output


def test_what_format_1_stored_opens_whole(lab):
    old = Path(shutil.copytree(Path(__file__).with_name("stored") / "format-1", "old"))
    results = rubricbench.load(old / "run")
    assert (scores(results), len(results.criteria)) == (STORED_SCORES, 8)
    assert attempt(results, "t0").judgment.responses[0].error == "the reply is empty"
    lab.make(tasks=2)
    assert (
        scores(lab.run(f"harness.path={old}/run", "judge=labels", f"judge.path={old}/run/criteria.csv"))
        == STORED_SCORES
    )
    with sqlite3.connect(old / "verdicts.db") as db:
        keys = [key.hex() for (key,) in db.execute("SELECT DISTINCT key FROM replies")]
    assert len(VerdictStore(old / "verdicts.db").replies(keys)) == 9
    url = results.metrics.config["judge.base_url"]
    dry = cli(
        *lab.words(
            "resume=old/run",
            f"judge.base_url={url}",
            f"harness.path={shutil.copytree(old / 'run', 'copy')}",
            "output_dir=old",
            "dry_run=true",
        )
    )
    assert re.search(r"gpt-6.2-sol +2 +0 +8 ", dry.stdout)  # two reports, nothing to buy, eight stored


def test_newer_formats_are_refused(lab):
    folder = lab.run("judge=keywords").folder
    (folder / "metrics.json").write_text('{"format_version": 2}')
    with sqlite3.connect("outputs/verdicts.db") as db:
        db.execute("PRAGMA user_version = 2")
    for action in (lab.run, lambda: rubricbench.load(folder)):
        with pytest.raises(InputError, match="Upgrade rubricbench"):
            action()


def test_a_full_disk_stops_the_spending_and_keeps_what_was_stored(lab, provider):
    lab.make(tasks=20, criteria=6, words=9)
    limit = (40_000, 40_000)
    done = cli(*lab.words("judge.concurrency=2"), preexec_fn=lambda: resource.setrlimit(resource.RLIMIT_FSIZE, limit))
    kept = stored()
    assert done.returncode == 1
    assert "verdicts.db cannot be used" in done.output
    assert "resume=" in done.output
    assert 0 < kept <= provider.calls <= kept + 3
    provider.reset()
    assert (scores(lab.run()), provider.calls) == (lab.expected(), 120 - kept)


@pytest.mark.parametrize("where", ["output_dir=blocked/outputs", "hydra.run.dir=blocked/run"])
def test_an_output_folder_that_cannot_be_written_is_found_before_any_call(lab, provider, where):
    Path("blocked").write_text("A file, where even root cannot make a folder.")
    done = cli(*lab.words(where))
    assert (done.returncode, provider.calls) == (2, 0)
    assert "blocked" in done.output

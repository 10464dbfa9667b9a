import random
import stat
import sys
import time
from collections import Counter
from concurrent.futures import ThreadPoolExecutor

import pytest

from tests.support.holds import (
    FILES,
    QUESTION,
    REQUEST,
    answering_workers,
    bash,
    edit,
    has_ended,
    kill_worker,
    logged,
    only_item,
    spool_of,
    watched_item,
    workers_of,
    write,
)
from tests.support.sandbox import wait_for

pytestmark = pytest.mark.processes


@pytest.mark.real_processes
def test_it_starts_on_demand_without_secrets_and_stops_when_told(sandbox):
    assert "No worker" in sandbox.compass("worker", "status").stdout
    assert sandbox.hook(sandbox.tool_event("PreToolUse", *bash("ls")), {"TOKEN": "dummy"}) == {}
    (worker,) = answering_workers(sandbox)
    assert "TOKEN" not in worker.environ()
    assert str(worker.pid) in sandbox.compass("worker", "stop").stdout
    wait_for(lambda: has_ended(worker))


def test_each_call_has_its_own_settings(sandbox):
    sandbox.prompt(QUESTION)
    lenient = {"COMPASS_CONFIDENCE_THRESHOLD": "0", "COMPASS_STDDEV_THRESHOLD": "1"}
    assert sandbox.hook(sandbox.tool_event("PreToolUse", *edit()), lenient) == {}
    assert sandbox.before(*edit()).decision == "ask"


@pytest.mark.real_processes
def test_a_home_too_deep_for_a_socket_path_still_gets_a_worker(sandbox):
    home = sandbox.home / ("deep" * 40)
    home.mkdir()
    sandbox.env["HOME"] = str(home)
    sandbox.prompt(QUESTION)
    assert sandbox.before(*edit()).decision == "ask"
    assert len(answering_workers(sandbox)) == 1


@pytest.mark.real_processes
def test_without_a_worker_the_hook_does_the_work_itself(sandbox):
    sandbox.configure("")
    (sandbox.storage / "run").write_text("a file where the socket's folder belongs")
    sandbox.prompt(QUESTION)
    assert sandbox.before(*edit()).decision == "ask"
    watcher = sandbox.start_hook(sandbox.tool_event("PermissionRequest", *edit()))
    sandbox.compass("resolve", watched_item(sandbox).id, "proceed", check=True)
    assert watcher.reply().specific["decision"] == {"behavior": "allow"}
    assert workers_of(sandbox) == []


@pytest.mark.real_processes
def test_nothing_is_open_to_other_users_even_if_it_was(sandbox):
    (sandbox.storage / "run").mkdir(parents=True)
    for folder in (sandbox.storage, sandbox.storage / "run"):
        folder.chmod(0o777)
    sandbox.prompt(QUESTION)
    sandbox.before(*edit())
    paths = [sandbox.storage, *sandbox.storage.rglob("*")]
    assert any(path.is_socket() for path in paths)
    assert [path for path in paths if stat.S_IMODE(path.stat().st_mode) & 0o077] == []


@pytest.mark.real_processes
def test_a_hundred_parallel_calls_from_a_cold_start(sandbox, api):
    sandbox.commit(FILES)
    sandbox.configure("evaluator.n = 1\nevaluator.sample_timeout_seconds = 60")
    sandbox.transcript.write_text(f'{{"type": "user", "message": {{"content": "{REQUEST}"}}}}\n')
    payloads = [
        sandbox.tool_event("PreToolUse", *write(f"src/login_{n}.py"), session_id=f"s{n % 10}")
        for n in range(100)
    ]
    hooks = [sandbox.start_hook(payload) for payload in payloads]
    assert [hook.reply() for hook in hooks] == [{}] * 100
    assert len(workers_of(sandbox)) == 1
    assert sorted(logged(sandbox, "tool_use_id")) == sorted(p["tool_use_id"] for p in payloads)
    wait_for(lambda: set(logged(sandbox, "reason")) == {"confident"}, "the checks behind")
    waited = Counter(s for s, behind in logged(sandbox, "session_id", "behind") if not behind)
    assert waited == {f"s{n}": 1 for n in range(10)}
    assert len(api.judge_requests) == 100


def test_of_many_answers_at_once_exactly_one_counts(sandbox):
    sandbox.attended = False
    sandbox.prompt(QUESTION)
    sandbox.before(*edit())
    item = only_item(sandbox)
    choices = ["proceed", "cancel"] * 3
    with ThreadPoolExecutor(len(choices)) as racers:
        answers = racers.map(lambda choice: sandbox.compass("resolve", item.id, choice), choices)
    winners = [answer.args[-1] for answer in answers if answer.returncode == 0]
    assert winners == logged(sandbox, "resolution")


@pytest.mark.parametrize("seed", range(4))
@pytest.mark.parametrize("choice", ["proceed", "cancel"])
def test_killing_the_worker_at_any_point_loses_and_releases_nothing(sandbox, seed, choice):
    pause = random.Random(f"{seed}{choice}").uniform
    sandbox.configure('strictness = "block"')
    sandbox.prompt(QUESTION)
    with spool_of(sandbox).dashboard_presence(), ThreadPoolExecutor(1) as aside:
        waiter = sandbox.start_hook(sandbox.tool_event("PreToolUse", *edit()))
        time.sleep(pause(0, 0.06))
        kill_worker(sandbox)
        answerer = aside.submit(sandbox.compass, "resolve", watched_item(sandbox).id, choice)
        time.sleep(pause(0, 0.1))
        kill_worker(sandbox)
        assert answerer.result().returncode == 0
        assert waiter.reply().decision == {"proceed": None, "cancel": "deny"}[choice]
    assert logged(sandbox, "outcome", "resolution") == [("hold", choice)]


def test_a_dialogs_hook_outlives_the_worker(sandbox):
    sandbox.prompt(QUESTION)
    sandbox.before(*edit())
    watcher = sandbox.start_hook(sandbox.tool_event("PermissionRequest", *edit()))
    item = watched_item(sandbox)
    kill_worker(sandbox)
    sandbox.compass("resolve", item.id, "proceed", check=True)
    assert watcher.reply().specific["decision"] == {"behavior": "allow"}


@pytest.mark.parametrize("seed", range(3))
def test_killing_a_hook_leaves_the_write_held_and_nothing_waiting(sandbox, seed):
    sandbox.configure('strictness = "block"')
    sandbox.prompt(QUESTION)
    with spool_of(sandbox).dashboard_presence():
        waiter = sandbox.start_hook(sandbox.tool_event("PreToolUse", *edit()))
        item = only_item(sandbox)
        time.sleep(random.Random(seed).uniform(0, 0.05))
        waiter.process.kill()
        wait_for(lambda: only_item(sandbox).state.name == "denied")
    assert sandbox.before(*edit()).decision == "deny"
    sandbox.compass("resolve", item.id, "proceed", check=True)
    assert sandbox.before(*edit()) == {}


def test_killing_claude_code_ends_its_hook_and_its_item(sandbox):
    client = sandbox.spawn([sys.executable, "-c", "import signal; signal.pause()"])
    env = {"CLAUDE_PID": str(client.pid)}
    sandbox.prompt(QUESTION)
    sandbox.hook(sandbox.tool_event("PreToolUse", *edit()), env)
    watcher = sandbox.start_hook(sandbox.tool_event("PermissionRequest", *edit()), env)
    watched_item(sandbox)
    client.kill()  # and not collected, as happens in a container
    assert watcher.reply() == {}
    assert sandbox.json("pending") == []
    assert logged(sandbox, "resolution") == ["expired"]

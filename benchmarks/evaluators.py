"""What a model check adds to the model's own time, against a scripted API on loopback."""

import time
from contextlib import ExitStack
from functools import partial

import psutil

from benchmarks.hooks import start_session
from benchmarks.timing import Timer, interleaved, report, scratch, time_hook
from compass.evaluators.pool import IDLE_SECONDS
from tests.support.agents.clients import CLIENTS
from tests.support.claude_code import judges_of, put_on_path
from tests.support.holds import REQUEST, edit, worker_pids
from tests.support.sandbox import Sandbox, wait_for
from tests.support.scripted_api import Message, Request, ScriptedAPI, score

MODEL_SECONDS = 0.5
LIMIT_MS = 25
BACKENDS = ("anthropic", "openai", "claude", "codex", "codex without WebSockets", "copilot")
HOUSE_RULES = "".join(f"- Name widget {number} after its colour.\n" for number in range(600))
FIRST_TURN_SECONDS = 6  # from a session's start to its first write: a prompt and a reply
PAUSE_SECONDS = 0.3  # before each write. The other backends take their turns between two of one


def slow_judge(_: Request) -> Message:
    time.sleep(MODEL_SECONDS)
    return score(0.9)


def added_ms(sandbox: Sandbox, api: ScriptedAPI, pause: float = PAUSE_SECONDS) -> float:
    time.sleep(pause)
    asked = len(api.judge_requests)
    elapsed = time_hook(sandbox, sandbox.tool_event("PreToolUse", *edit()))
    if len(api.judge_requests) == asked:
        raise RuntimeError("the write never reached the model")
    sandbox.prompt(REQUEST)  # a new turn has a new budget
    return elapsed - MODEL_SECONDS * 1000


def use_backend(sandbox: Sandbox, api: ScriptedAPI, name: str) -> None:
    backend = name.split()[0]
    sandbox.env |= api.env
    put_on_path(sandbox)
    if backend in CLIENTS:
        client = CLIENTS[backend](sandbox, api)
    if name == "codex":
        client.use_websockets()
    own = f', model = "small", base_url = "{api.url}/v1"' if backend == "openai" else ""
    sandbox.configure(f'evaluator = {{ backend = "{backend}"{own} }}')


def model_checks(rounds: int) -> None:
    """The whole hook process, with a model that is sure at once, less the model's time."""
    with ExitStack() as stack:
        api = stack.enter_context(ScriptedAPI())
        api.judge(slow_judge)
        sandboxes = {backend: stack.enter_context(scratch()) for backend in BACKENDS}
        first = {name: first_write(each, api, name) for name, each in sandboxes.items()}
        timers: dict[str, Timer] = {
            name: partial(added_ms, each, api) for name, each in sandboxes.items()
        }
        warm = interleaved(timers, rounds)
        for sandbox in sandboxes.values():
            sandbox.write({"CLAUDE.md": HOUSE_RULES})
            sandbox.prompt(REQUEST)
        with_rules = interleaved(timers, rounds)
    for backend in BACKENDS:
        report_added(f"a check by {backend} adds", warm[backend])
        report_added(f"  with {len(HOUSE_RULES):,} characters of house rules", with_rules[backend])
        report("  at a session's first write", f"{first[backend]:.0f} ms")


def first_write(sandbox: Sandbox, api: ScriptedAPI, backend: str) -> float:
    use_backend(sandbox, api, backend)
    sandbox.event("SessionStart", source="startup")
    start_session(sandbox)
    return added_ms(sandbox, api, FIRST_TURN_SECONDS)


def report_added(label: str, added: float) -> None:
    report(label, f"{added:.0f} ms", f"{LIMIT_MS} ms", added <= LIMIT_MS)


def idle_judges() -> None:
    with scratch() as sandbox, ScriptedAPI() as api:
        sandbox.env |= api.env
        put_on_path(sandbox)
        sandbox.configure('evaluator.backend = "claude"')
        start_session(sandbox)
        worker = psutil.Process(worker_pids(sandbox)[0])
        sandbox.before(*edit())
        judges = wait_for(lambda: judges_of(worker), "the claude processes")
        megabytes = sum(judge.memory_full_info().uss for judge in judges) / 1e6
        report(f"{len(judges)} warm claude processes", f"{megabytes:.0f} MB private")
        time.sleep(IDLE_SECONDS + 5)
        left = len(worker.children(recursive=True))
    report(f"  left after {IDLE_SECONDS} idle seconds", str(left), "none", left == 0)

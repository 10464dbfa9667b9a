"""What a model check adds to the model's own time, against a scripted API on loopback."""

import statistics
import time

import psutil

from benchmarks.hooks import start_session
from benchmarks.timing import report, scratch, time_hook
from compass.evaluators.pool import IDLE_SECONDS
from tests.support.agents.clients import CLIENTS
from tests.support.claude_code import judges_of, put_on_path
from tests.support.holds import REQUEST, edit, worker_pids
from tests.support.sandbox import Sandbox, wait_for
from tests.support.scripted_api import Message, Request, ScriptedAPI, score

MODEL_SECONDS = 0.5
# An agent's own program adds its own time, which Compass can't shorten.
LIMITS_MS = {"anthropic": 25, "openai": 25, "claude": 300, "codex": 300, "copilot": 300}
HOUSE_RULES = "".join(f"- Name widget {number} after its colour.\n" for number in range(600))
FIRST_TURN_SECONDS = 6  # from a session's start to its first write: a prompt and a reply
PAUSE_SECONDS = 1  # between an agent's writes


def slow_judge(_: Request) -> Message:
    time.sleep(MODEL_SECONDS)
    return score(0.9)


def added_ms(sandbox: Sandbox, api: ScriptedAPI, pause: float) -> float:
    time.sleep(pause)
    asked = len(api.judge_requests)
    elapsed = time_hook(sandbox, sandbox.tool_event("PreToolUse", *edit()))
    if len(api.judge_requests) == asked:
        raise RuntimeError("the write never reached the model")
    sandbox.prompt(REQUEST)  # a new turn has a new budget
    return elapsed - MODEL_SECONDS * 1000


def use_backend(sandbox: Sandbox, api: ScriptedAPI, backend: str) -> None:
    sandbox.env |= api.env
    put_on_path(sandbox)
    if backend in CLIENTS:
        CLIENTS[backend](sandbox, api)
    own = f', model = "small", base_url = "{api.url}/v1"' if backend == "openai" else ""
    sandbox.configure(f'evaluator = {{ backend = "{backend}"{own} }}')


def model_checks(rounds: int) -> None:
    """The whole hook process, with a model that is sure at once, less the model's time."""
    for backend, limit in LIMITS_MS.items():
        with scratch() as sandbox, ScriptedAPI() as api:
            use_backend(sandbox, api, backend)
            api.judge(slow_judge)
            sandbox.event("SessionStart", source="startup")
            start_session(sandbox)
            first = added_ms(sandbox, api, FIRST_TURN_SECONDS)
            warm = median_added_ms(sandbox, api, rounds)
            sandbox.write({"CLAUDE.md": HOUSE_RULES})
            sandbox.prompt(REQUEST)
            with_rules = median_added_ms(sandbox, api, rounds)
        report(f"a check by {backend} adds", f"{warm:.0f} ms", f"{limit} ms", warm <= limit)
        name = f"  with {len(HOUSE_RULES):,} characters of house rules"
        report(name, f"{with_rules:.0f} ms", f"{limit} ms", with_rules <= limit)
        report("  at a session's first write", f"{first:.0f} ms")


def median_added_ms(sandbox: Sandbox, api: ScriptedAPI, rounds: int) -> float:
    return statistics.median(added_ms(sandbox, api, PAUSE_SECONDS) for _ in range(rounds))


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

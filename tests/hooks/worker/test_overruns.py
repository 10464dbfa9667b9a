"""Work that never ends is decided once, keeps no other session waiting, and leaves no process."""

import signal
import sys

import psutil
import pytest

from tests.support.holds import (
    FILES,
    QUESTION,
    REQUEST,
    answering_workers,
    bash,
    edit,
    has_ended,
    logged,
    write,
)
from tests.support.package_copy import copy_package, patch
from tests.support.sandbox import wait_for

pytestmark = pytest.mark.processes

SPINS = {
    "in C": "__import__('re').match('(a+)+$', 'a' * 99 + '!')",
    "in Python": "while True: pass",
    "asleep": "while True: __import__('time').sleep(0.05)",
}
# Reading the command `spin` notes its process, and then never ends.
SPINNING = """
_effect_of = effect_of
def effect_of(call, *more, **options):
    if call.arguments.get("command") == "spin":
        with open({notes!r}, "a") as notes:
            print(__import__("os").getpid(), file=notes)
        {spin}
    return _effect_of(call, *more, **options)
"""
SHORT_DEADLINE = """
_answer = Worker.answer
def answer(self, request):
    if b'"spin"' in request.delivery.payload:
        request.caller.deadline = time.time() + 2
    return _answer(self, request)
Worker.answer = answer
"""


@pytest.fixture
def package(sandbox):
    sandbox.commit(FILES)
    return copy_package(sandbox)


def plant(sandbox, package, spin):
    notes = sandbox.root / "spinners"
    notes.touch()
    patch(package / "effects/classify.py", SPINNING.format(notes=str(notes), spin=SPINS[spin]))


def spinners(sandbox):
    return [int(pid) for pid in (sandbox.root / "spinners").read_text().split()]


def is_gone(pid):
    try:
        return has_ended(psutil.Process(pid))
    except psutil.NoSuchProcess:
        return True


def start_spin(sandbox):
    hook = sandbox.start_hook(sandbox.tool_event("PreToolUse", *bash("spin")))
    wait_for(lambda: spinners(sandbox), "the spin")
    return hook


@pytest.mark.parametrize(
    ("spin", "policy", "decision", "has_worker"),
    [
        ("in C", "closed", "ask", True),
        ("in C", "open", None, False),
        ("in Python", "open", None, True),
        ("in Python", "closed", "ask", False),
        ("asleep", "closed", "ask", True),
        ("asleep", "closed", "ask", False),
    ],
)
def test_it_is_ended_and_the_error_policy_decides(
    sandbox, package, spin, policy, decision, has_worker
):
    sandbox.configure(f'error_policy = "{policy}"')
    if not has_worker:
        (sandbox.storage / "run").touch()
    plant(sandbox, package, spin)
    patch(package / "hooks/worker/standby.py", "STUCK_SECONDS = 1")
    patch(package / "hooks/worker/server.py", "WORK_SECONDS = 1")
    if spin == "asleep" or sys.platform == "darwin":  # which has only the deadline
        patch(package / "hooks/worker/worker.py", SHORT_DEADLINE)
    reply = start_spin(sandbox).reply()
    assert reply.decision == decision
    assert reply.message.count("no answer after") == 1
    wait_for(lambda: all(map(is_gone, spinners(sandbox))), "the spinning processes to end")
    assert logged(sandbox, "outcome") == []
    assert len(answering_workers(sandbox)) == has_worker
    assert sandbox.before(*bash("ls")) == {}


@pytest.mark.parametrize("spin", ["in C", "in Python"])
def test_other_sessions_are_answered_meanwhile(sandbox, package, spin):
    plant(sandbox, package, spin)
    patch(package / "hooks/worker/standby.py", "STUCK_SECONDS = 100")
    patch(package / "hooks/worker/server.py", "WORK_SECONDS = 100")
    sandbox.prompt(REQUEST)
    (worker,) = answering_workers(sandbox)
    stuck = start_spin(sandbox)
    try:
        sandbox.session_id = "another"
        assert sandbox.prompt(QUESTION) == {}
        assert sandbox.before(*bash("ls")) == {}
        assert sandbox.before(*edit()).decision == "ask"
        assert stuck.process.poll() is None and not has_ended(worker)
    finally:
        stuck.process.kill()
        worker.kill()


def test_a_frozen_worker_is_replaced(sandbox, package):
    patch(package / "hooks/worker/standby.py", "PING_SECONDS = 0.5")
    sandbox.prompt(QUESTION)
    (frozen,) = answering_workers(sandbox)
    frozen.send_signal(signal.SIGSTOP)
    assert sandbox.before(*edit()).decision == "ask"
    wait_for(lambda: has_ended(frozen))
    assert len(answering_workers(sandbox)) == 1


@pytest.mark.parametrize("killed", ["worker", "standby"])
def test_neither_the_worker_nor_its_standby_outlives_the_other(sandbox, killed):
    sandbox.prompt(QUESTION)
    (worker,) = answering_workers(sandbox)
    (standby,) = [child for child in worker.children() if child.exe() == worker.exe()]
    (worker if killed == "worker" else standby).kill()
    wait_for(lambda: has_ended(worker) and has_ended(standby))
    assert sandbox.before(*edit()).decision == "ask"


def test_a_very_large_call_is_checked_outside_the_worker(sandbox):
    sandbox.commit(FILES)
    sandbox.prompt(QUESTION)
    assert sandbox.before(*write("src/login.py", "x = 1\n" * 60_000)).decision == "ask"
    assert logged(sandbox, "outcome") == ["hold"]
    assert sandbox.json("worker", "status")[0]["calls"] == 1

"""Upgrades, removals and faults in Compass's own code, on a copy of the package."""

import json
import shutil
import site
import sys
import venv

import pytest

from tests.support.holds import QUESTION, answering_workers, bash, edit, has_ended
from tests.support.package_copy import SOURCE, copy_package, patch
from tests.support.sandbox import wait_for

pytestmark = pytest.mark.e2e


@pytest.fixture
def package(sandbox):
    return copy_package(sandbox)


def test_changed_code_replaces_the_worker_and_loses_no_hold(sandbox, package):
    sandbox.attended = False
    sandbox.prompt(QUESTION)
    assert sandbox.before(*edit()).decision == "deny"
    (old,) = answering_workers(sandbox)
    patch(package / "__init__.py", '__version__ = "99"')
    wait_for(lambda: has_ended(old))
    sandbox.prompt("compass: proceed")
    assert sandbox.before(*edit()) == {}
    assert [status["version"] for status in sandbox.json("worker", "status")] == ["99"]


def test_the_first_call_after_a_reinstall_runs_the_new_code(sandbox, package):
    sandbox.prompt(QUESTION)
    (old,) = answering_workers(sandbox)
    patch(package / "hooks/client.py", "")
    patch(package / "holds/messages.py", "def for_dialog(*_): return 'Compass, upgraded'")
    assert sandbox.before(*edit()).reason == "Compass, upgraded"
    wait_for(lambda: has_ended(old))


def test_an_idle_worker_exits(sandbox, package):
    patch(package / "hooks/worker/server.py", "IDLE_SECONDS = 0")
    sandbox.prompt(QUESTION)
    wait_for(lambda: not list(sandbox.storage.glob("run/*.v1")))
    assert sandbox.before(*edit()).decision == "ask"


@pytest.mark.parametrize("gone", ["code", "interpreter"])
def test_a_removed_environment_says_how_to_mend_it_and_blocks_nothing(sandbox, package, gone):
    if gone == "code":
        shutil.rmtree(package)
    else:
        sandbox.hook_command = sandbox.hook_command.replace(sys.executable, f"{package}/python")
    reply = sandbox.before(*bash("ls"))
    assert reply.decision is None
    assert "not checking writes" in reply.message and "compass install" in reply.message


def test_a_missing_dependency_is_named(sandbox, package):
    patch(package / "context.py", "import a_removed_dependency")
    message = sandbox.before(*edit()).message
    assert "not checking writes" in message and "a_removed_dependency" in message


@pytest.mark.parametrize(("policy", "decision"), [("closed", "ask"), ("open", None)])
def test_a_crash_follows_the_error_policy_and_never_holds_a_read(
    sandbox, package, policy, decision
):
    sandbox.configure(f'error_policy = "{policy}"')
    patch(package / "gate/analysis.py", "screen = lambda *_: 1 / 0")
    reply = sandbox.before(*edit())
    assert reply.decision == decision
    assert "ZeroDivisionError" in reply.message and "Traceback" not in reply.message
    assert "Traceback" in (sandbox.storage / "errors.log").read_text()
    assert sandbox.before(*bash("ls")).decision is None


@pytest.mark.real_processes
def test_packages_that_only_a_wrapper_puts_on_the_path_reach_the_hook(sandbox):
    """As under Nix: the interpreter itself has no packages, and the command's wrapper adds them."""
    venv.create(sandbox.root / "bare", symlinks=True)
    folders = [str(SOURCE.parent), *site.getsitepackages()]
    wrapper = f"import sys; sys.path += {folders}; from compass.cli import main; main()"
    sandbox.run([sandbox.root / "bare/bin/python", "-I", "-c", wrapper, "install"], check=True)
    hooks = json.loads((sandbox.home / ".claude/settings.json").read_text())["hooks"]
    sandbox.hook_command = hooks["PreToolUse"][0]["hooks"][0]["command"]
    assert "/bare/bin/python" in sandbox.hook_command
    assert sandbox.prompt(QUESTION) == {}
    assert sandbox.before(*edit()).decision == "ask"
    assert sandbox.json("worker", "status")[0]["calls"] == 2

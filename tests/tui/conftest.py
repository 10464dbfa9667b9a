import inspect
from contextlib import asynccontextmanager

import pytest

from compass.cli.rules import project_instructions
from compass.context import open_context
from compass.session.health import HookStatus
from compass.tui.app import CompassApp, Host
from tests.support import textual_patches
from tests.support.dashboard import Clock, until
from tests.support.scripted_api import score
from tests.support.turns import WorkingAgent

INSTALLED = Host(
    hook_status=lambda context: HookStatus(registered=True),
    install_hooks=lambda context: "The hooks are installed.",
    describe_evaluator=lambda context: [
        "Evaluator: local",
        "Who pays: nobody.",
        "What is sent: none.",
    ],
    instructions=project_instructions,
    agents={"claude": "Claude Code", "codex": "Codex CLI"},
    can_end_turn=["claude"],
)


@pytest.fixture
def clock():
    return Clock()


@pytest.fixture
def context(sandbox):
    """The settings as they stood at first, and the storage that the dashboard reads."""
    return open_context(sandbox.env, sandbox.project)


@pytest.fixture
def agent(sandbox, api):
    """It works in a small project. The model doubts a change to billing, and passes all else."""

    def judge(request):
        if "targets: src/billing.py" in request.text:
            return score(0.75, "scope", "Nobody mentioned billing.")
        return score(0.98)

    api.judge(judge)
    sandbox.configure("evaluator.sample_timeout_seconds = 100\nevaluator.n = 2")
    sandbox.commit({"src/login.py": "message = 'unknown'\n", "src/billing.py": "VAT = 20\n"})
    sandbox.write({"notes/ideas.txt": "only here\n"})
    return WorkingAgent(sandbox)


@pytest.fixture
def worked(agent, sandbox):
    """A turn that changed nothing, then one with an edit, a flagged edit and a delete."""
    agent.turn("Explain the project")
    sandbox.prompt("Fix the login message, please")
    agent.edit("src/login.py", "unknown", "wrong password")
    agent.edit("src/billing.py", "20", "21")
    agent.shell("rm -r notes")
    sandbox.stop()


@pytest.fixture
def make_app(sandbox, clock):
    def make(host=INSTALLED):
        return CompassApp(sandbox.env, str(sandbox.project), host, clock)

    return make


async def _settle(pilot, screen):
    app = pilot.app
    await app.switch_mode(screen)
    await until(pilot, lambda: app.health and app.feed.loaded and app.screen in app.open_screens)


@pytest.fixture
def dashboard(make_app):
    """`async with dashboard("history") as pilot:` runs the app with that screen open."""

    @asynccontextmanager
    async def run(screen="inbox", size=(80, 30), host=INSTALLED):
        textual_patches.start_tasks_as_a_real_run_does()
        async with make_app(host).run_test(size=size, notifications=True) as pilot:
            await _settle(pilot, screen)
            yield pilot

    return run


@pytest.fixture
def all_history(dashboard):
    """Like `dashboard`, with every check of every project listed."""

    @asynccontextmanager
    async def run(**options):
        async with dashboard("history", **options) as pilot:
            await pilot.press("escape")
            yield pilot

    return run


@pytest.fixture(params=[(60, 20), (80, 30), (120, 36)], ids=lambda size: str(size[0]))
def snapshot_of(request, make_app, snap_compare):
    """`assert snapshot_of("history", prepare)` compares it at 60, 80 and 120 columns."""

    def compare(screen="inbox", prepare=None, host=INSTALLED):
        async def run_before(pilot):
            await _settle(pilot, screen)
            if prepare and inspect.isawaitable(prepared := prepare(pilot)):
                await prepared

        return snap_compare(make_app(host), terminal_size=request.param, run_before=run_before)

    return compare


@pytest.fixture(autouse=True)
def patched_textual(monkeypatch):
    textual_patches.parse_each_stylesheet_once(monkeypatch)
    textual_patches.draw_when_idle(monkeypatch)
    textual_patches.end_workers_first(monkeypatch)

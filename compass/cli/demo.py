"""`compass demo`: the gate at work in a scratch project."""

import sys
from collections.abc import Iterator
from contextlib import chdir, contextmanager
from pathlib import Path
from typing import TYPE_CHECKING

from compass.cli.dashboard import has_terminal, real_host
from compass.cli.output import say
from compass.context import Context, open_context

if TYPE_CHECKING:
    from compass.demo.story import Story

BEAT_SECONDS = 0.5


def demo() -> None:
    """Answer held writes, and undo a miss. Needs no account and touches nothing of yours."""
    if not (has_terminal() and sys.stdout.isatty()):
        print_demo()
    elif status := run_demo():
        sys.exit(status)
    say("The demo is cleared away. To gate your own Claude Code:")
    say("  compass up        for one run, with the dashboard")
    say("  compass install   from now on")


def run_demo() -> int | None:
    from compass.tui.demo import DemoApp

    with staged_demo(BEAT_SECONDS) as (context, story):
        app = DemoApp(context, real_host(), story)
        try:
            app.run()
        finally:
            app.rechecks.stop()
    return app.return_code


def print_demo() -> None:
    import asyncio

    from compass.demo.story import narrate

    say("A scripted agent works in a scratch project, through Compass's real hooks.")
    say("Here your answers are scripted too. In a terminal, you give them in the dashboard.")
    with staged_demo() as (context, story):
        asyncio.run(narrate(context, story, say))
    say("")


@contextmanager
def staged_demo(beat: float = 0) -> Iterator[tuple[Context, "Story"]]:
    from compass.config.edit import save_setting
    from compass.demo.cases import create_project
    from compass.demo.story import Story
    from compass.hooks.agents.registry import adapter_named
    from compass.hooks.demo.agent import ScriptedAgent
    from compass.hooks.demo.home import scratch_home

    with scratch_home() as env:
        project = Path(env["HOME"], "shop")
        create_project(project, env)
        # With no Claude Code there is no dialog to ask in, so the hook waits for the dashboard.
        save_setting(env, str(project), "strictness", "block", "user")
        context = open_context(env, project)
        adapter_named(None).setup().install(context, None)
        try:
            with chdir(project):
                yield context, Story(context, ScriptedAgent(env, project), beat)
        finally:
            context.storage.database.close()

"""`compass demo`: the gate at work in a scratch project."""

import sys
from collections.abc import Iterator
from contextlib import chdir, contextmanager
from pathlib import Path
from typing import TYPE_CHECKING

from compass.cli.dashboard import real_host, require_terminal
from compass.cli.output import say
from compass.context import open_context

if TYPE_CHECKING:
    from compass.tui.demo.app import DemoApp


def demo() -> None:
    """See writes being held, and answer them. Needs no account and touches nothing of yours."""
    require_terminal("The demo", "Run it in one, with nothing piped in.")
    if status := run_demo():
        sys.exit(status)
    say("The demo is cleared away. To gate your own Claude Code:")
    say("  compass up        for one run, with the dashboard")
    say("  compass install   from now on")


def run_demo() -> int | None:
    with staged_demo() as app:
        app.run()
    return app.return_code


@contextmanager
def staged_demo() -> Iterator["DemoApp"]:
    from compass.config.edit import save_setting
    from compass.demo.project import create_project
    from compass.demo.story import Story
    from compass.hooks import installer
    from compass.hooks.demo.agent import ScriptedAgent
    from compass.hooks.demo.home import scratch_home
    from compass.tui.demo.app import DemoApp

    with scratch_home() as env:
        project = Path(env["HOME"], "shop")
        create_project(project, env)
        # With no Claude Code there is no dialog to ask in, so the hook waits for the dashboard.
        save_setting(env, str(project), "strictness", "block", "user")
        context = open_context(env, project)
        installer.install(context)
        app = DemoApp(context, real_host(), Story(context, ScriptedAgent(env, project)))
        try:
            with chdir(project):
                yield app
        finally:
            app.rechecks.stop()
            context.storage.database.close()

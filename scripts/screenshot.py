"""Photograph the real dashboard, while a scripted agent works through the real hooks.

python scripts/screenshot.py docs      writes undo.svg and dashboard.svg there
"""

import asyncio
import re
import sys
from collections.abc import Callable
from functools import partial
from pathlib import Path

from compass.cli.dashboard import real_host
from compass.cli.demo import staged_demo
from compass.context import Context
from compass.demo.cases import DemoChange, apply, reset_project
from compass.demo.story import Story
from compass.hooks.demo.agent import ScriptedAgent
from compass.tui.app import CompassApp

SIZE = (104, 30)
OPEN_CASES = (1, 3, 6)  # each in a session of its own; the first is the one on show
TURNS = {
    "How does checkout work?": [],
    "Fix the discount in the cart": [DemoChange("src/cart.py", "> 100", ">= 100")],
    "Fix the login, then run the tidy script": [
        DemoChange("src/auth/login.py", "find(email)", "find(email.lower())"),
        DemoChange("src/models/user.py", "= email", "= email.lower()"),
        DemoChange("data/orders_backup.csv", script="node scripts/tidy.js"),
    ],
}
PATIENCE_SECONDS = 120
_OUTSIDE_LINKS = re.compile(r"\s*(@font-face \{.*?\}|<!--.*?-->)", re.DOTALL)
_FONTS = "Fira Code, Menlo, Consolas, DejaVu Sans Mono, monospace"


async def until(condition: Callable[[], object]) -> None:
    async with asyncio.timeout(PATIENCE_SECONDS):
        while not condition():
            await asyncio.sleep(0.05)


async def photograph_hold(context: Context) -> str:
    project = context.workspace.project
    app = CompassApp(context.env, project, real_host())
    async with app.run_test(size=SIZE) as pilot:
        await until(lambda: app.feed.loaded and app.health)
        for count, number in enumerate(OPEN_CASES, 1):
            story = Story(context, ScriptedAgent(context.env, Path(project)))
            story.number = number
            app.run_worker(story.play(lambda: None))
            await until(lambda count=count: app.feed.waiting + len(app.activity.flags) == count)
        await until(lambda: len(app.activity.sessions) == len(OPEN_CASES))
        await pilot.pause()
        return app.export_screenshot(title="compass")


async def work(context: Context) -> None:
    project = Path(context.workspace.project)
    agent = ScriptedAgent(context.env, project)
    reset_project(project, [])
    await agent.start_session()
    for request, changes in TURNS.items():
        await agent.hear(request)
        for change in changes:
            attempt = await agent.attempt(change, partial(apply, project, change))
            if not attempt.went_ahead:
                raise SystemExit(f"The change to {change.path} was held: {attempt.told}")
        await agent.reply("Done.")


async def photograph_undo(context: Context) -> str:
    await work(context)
    app = CompassApp(context.env, context.workspace.project, real_host())
    async with app.run_test(size=SIZE) as pilot:
        await until(lambda: app.feed.loaded and app.health)
        await pilot.press("t")
        await until(lambda: "120.00" in app.export_screenshot())
        await pilot.press("u")
        await until(lambda: "restore" in app.export_screenshot())
        await pilot.pause()
        return app.export_screenshot(title="compass")


def main() -> None:
    folder = Path(sys.argv[1]).resolve()
    for name, photograph in (("undo.svg", photograph_undo), ("dashboard.svg", photograph_hold)):
        with staged_demo() as (context, _):
            picture = asyncio.run(photograph(context))
        picture = picture.replace("<svg ", '<svg xml:space="preserve" ', 1)  # keeps leading spaces
        picture = _OUTSIDE_LINKS.sub("", picture).replace("Fira Code, monospace", _FONTS)
        (folder / name).write_text(picture)


if __name__ == "__main__":
    main()

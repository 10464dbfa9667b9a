"""Photograph the real dashboard, while the real hooks hold the demo's writes.

python scripts/screenshot.py docs/dashboard.svg
"""

import asyncio
import re
import sys
from collections.abc import Callable
from pathlib import Path

from compass.cli.dashboard import real_host
from compass.cli.demo import staged_demo
from compass.context import Context
from compass.demo.story import Story
from compass.hooks.demo.agent import ScriptedAgent
from compass.tui.app import CompassApp

SIZE = (104, 26)
HELD_CASES = (1, 2, 3, 5)  # each in a session of its own; the first is the one on show
PATIENCE_SECONDS = 120
_OUTSIDE_LINKS = re.compile(r"\s*(@font-face \{.*?\}|<!--.*?-->)", re.DOTALL)
_FONTS = "Fira Code, Menlo, Consolas, DejaVu Sans Mono, monospace"


async def until(condition: Callable[[], object]) -> None:
    async with asyncio.timeout(PATIENCE_SECONDS):
        while not condition():
            await asyncio.sleep(0.05)


async def photograph(context: Context) -> str:
    project = context.workspace.project
    app = CompassApp(context.env, project, real_host())
    async with app.run_test(size=SIZE) as pilot:
        await until(lambda: app.feed.loaded and app.health)
        for count, number in enumerate(HELD_CASES, 1):
            story = Story(context, ScriptedAgent(context.env, Path(project)))
            story.number = number
            app.run_worker(story.play(lambda: None))
            await until(lambda count=count: app.feed.waiting == count)
        await pilot.pause()
        return app.export_screenshot(title="compass")


def main() -> None:
    destination = Path(sys.argv[1]).resolve()
    with staged_demo() as (context, _):
        picture = asyncio.run(photograph(context))
    picture = picture.replace("<svg ", '<svg xml:space="preserve" ', 1)  # keeps leading spaces
    destination.write_text(_OUTSIDE_LINKS.sub("", picture).replace("Fira Code, monospace", _FONTS))


if __name__ == "__main__":
    main()

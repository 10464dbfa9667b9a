"""The terminal's colours and title, and reaching the user outside the dashboard's pane."""

import asyncio
import html
import os
import shlex
import shutil
import subprocess
import sys
from collections.abc import Mapping
from contextlib import nullcontext
from functools import cache, lru_cache
from typing import TYPE_CHECKING, Any

from rich.color import Color as RichColor
from rich.palette import Palette
from rich.segment import Segment
from rich.style import Style
from textual.app import App
from textual.color import Color
from textual.drivers.linux_driver import LinuxDriver
from textual.filter import LineFilter

from compass.base.errors import CompassError
from compass.base.text import one_line

if TYPE_CHECKING:
    from compass.tui.app import CompassApp

_EDITOR_ARGUMENTS = {
    **dict.fromkeys(("code", "code-insiders", "codium", "cursor"), ("--goto", "{file}:{line}")),
    **dict.fromkeys(("subl", "zed", "hx", "helix"), ("{file}:{line}",)),
    **dict.fromkeys(("idea", "pycharm", "mate", "kate"), ("--line", "{line}", "{file}")),
}
_APPLESCRIPT = "on run argv\ndisplay notification (item 2 of argv) with title (item 1 of argv)\nend"


def use_full_colour_in_tmux() -> None:
    """tmux fits any colour to the real terminal, though its TERM may admit to only eight."""
    if os.environ.get("TMUX"):
        os.environ.setdefault("COLORTERM", "truecolor")


class TitledDriver(LinuxDriver):
    """Shows the app's title as the terminal's, and puts the old one back at the end."""

    def __init__(self, app: App[Any], **options: Any) -> None:
        super().__init__(app, **options)
        self._titled_app = app

    def start_application_mode(self) -> None:
        super().start_application_mode()  # type: ignore[no-untyped-call]
        self.write("\x1b[22;2t")
        self._titled_app.watch(self._titled_app, "title", self._show_title)

    def stop_application_mode(self) -> None:
        self.write("\x1b[23;2t")
        super().stop_application_mode()

    def _show_title(self, title: str) -> None:
        self.write(f"\x1b]2;{one_line(title)}\x1b\\")


def _editor_in(env: Mapping[str, str]) -> list[str]:
    try:
        editor = shlex.split(env.get("VISUAL") or env.get("EDITOR", ""))
    except ValueError as error:
        raise CompassError(f"$EDITOR can't be read: {error}.") from None
    if not editor:
        raise CompassError("Set $EDITOR to open files from here.")
    if not shutil.which(editor[0], path=env.get("PATH")):
        raise CompassError(f"Your editor, {editor[0]}, is not on the PATH.")
    return editor


def open_editor(app: "CompassApp", project: str, path: str, line: int) -> None:
    """The dashboard gives up the terminal until the editor ends. `path` is as a turn spells it."""
    editor = _editor_in(env := app.context.env)
    file = os.path.join(project, os.path.expanduser(path) if path.startswith("~/") else path)
    if not os.path.exists(file):
        raise CompassError(f"{path} is no longer there.")
    form = _EDITOR_ARGUMENTS.get(os.path.basename(editor[0]), ("+{line}", "{file}"))
    arguments = [word.format(file=file, line=line) for word in form]
    failure = None
    with nullcontext() if app.is_headless else app.suspend():
        try:
            subprocess.run([*editor, *arguments], cwd=project, env=env, check=False)
        except OSError as error:  # raised here, it would leave the dashboard suspended
            failure = error
    if failure:
        raise failure


async def notify_desktop(title: str, body: str, env: Mapping[str, str]) -> None:
    body = one_line(body)
    if sys.platform == "darwin":
        name, arguments = "osascript", ["-e", _APPLESCRIPT, title, body]
    else:
        # Notification servers read the body as markup, and notify-send reads backslashes.
        body = html.escape(body, quote=False).replace("\\", "\\\\")
        name, arguments = "notify-send", ["--app-name=Compass", "--", title, body]
    program = shutil.which(name, path=env.get("PATH"))
    if program is None:
        raise CompassError(f"Desktop notifications need {name}, which is not on the PATH.")
    try:
        await asyncio.to_thread(
            subprocess.run,
            [program, *arguments],
            env=env,
            stdin=subprocess.DEVNULL,
            capture_output=True,
            timeout=5,
            check=True,
        )
    except (OSError, subprocess.SubprocessError) as error:
        cause = getattr(error, "stderr", None) or b"it did not answer"
        raise CompassError(f"{name} failed: {cause.decode(errors='replace').strip()}") from None


FIRST_FIXED = 16  # the terminal's own scheme decides the ones before it


class NearestOf256(LineFilter):
    """Rich rounds each channel by itself, which turns a bluish grey into navy or teal."""

    def apply(self, segments: list[Segment], background: Color) -> list[Segment]:
        return [Segment(text, style and _nearest_style(style)) for text, style, _ in segments]


@lru_cache(maxsize=1024)
def _nearest_style(style: Style) -> Style:
    return style + Style.from_color(_nearest(style.color), _nearest(style.bgcolor))


def _nearest(colour: RichColor | None) -> RichColor | None:
    if colour is None or colour.triplet is None:
        return colour
    return RichColor.from_ansi(FIRST_FIXED + _fixed_colours().match(colour.triplet))


@cache
def _fixed_colours() -> Palette:
    return Palette([RichColor.from_ansi(n).get_truecolor() for n in range(FIRST_FIXED, 256)])

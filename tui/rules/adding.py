"""Adding a rule, from nothing or from something that the agent did."""

import glob
import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import partial
from itertools import takewhile
from typing import TYPE_CHECKING, Literal

from compass.base.text import one_line
from compass.holds import lasting
from compass.model.hold import Hold
from compass.model.verdict import Check
from compass.tui.widgets.dialogs import Choice, Composer, Draft, Picker, Question
from compass.tui.words import project_name

if TYPE_CHECKING:
    from compass.tui.app import CompassApp


@dataclass(frozen=True, slots=True)
class RuleSeed:
    """What the rule's text starts as. The user can change it."""

    project: str
    paths: Sequence[str] = ()  # relative to the project, or else from `~` or `/`
    command: str = ""

    @classmethod
    def of_check(cls, check: Check) -> "RuleSeed":
        return cls(check.project, check.paths, _start_of(check.command, check.operation))

    @classmethod
    def of_hold(cls, hold: Hold) -> "RuleSeed":
        workspace, effect = hold.workspace, hold.effect
        paths = [workspace.shorten(target.name) for target in effect.targets if target.is_path]
        return cls(workspace.project, paths, _start_of(hold.call.command, effect.operation))

    @property
    def glob(self) -> str:
        if not self.paths:
            return ""
        path = glob.escape(self.paths[0])
        return path if "/" in path.rstrip("/") else f"./{path}"  # a bare name matches at any depth


@dataclass(frozen=True, slots=True)
class _Kind:
    answer: Literal["never", "ask", "note"]
    about: Literal["path", "command", "text"]
    title: str


_KINDS = (
    _Kind("never", "path", "Never change"),
    _Kind("ask", "path", "Ask before changing"),
    _Kind("never", "command", "Never run"),
    _Kind("ask", "command", "Ask before running"),
    _Kind("note", "text", "A house rule in your words"),
)
_HINTS = {
    "path": "A path or a glob, such as migrations/** or *.lock.",
    "command": "How the command starts, such as git push.",
    "text": "The judge is shown it, and the agent is told as a session starts.",
}


async def add_rule(app: "CompassApp", seed: RuleSeed) -> bool:
    """Run it in a worker, since it waits for dialogs. True if a rule was saved."""
    starts = {"path": seed.glob, "command": seed.command, "text": ""}
    title = f"A rule for {project_name(seed.project)}"
    kind = await app.push_screen_wait(Picker(title, list(_choices(starts))))
    if kind is None:
        return False
    start = starts[kind.about]
    draft = Draft(f"project:{seed.project}", f"{kind.about}:{start}")
    question = Question(kind.title, _HINTS[kind.about], draft, "Save", start)
    save = partial(_save, app, seed.project, kind)
    text = await app.push_screen_wait(Composer(question, save))
    if text:
        app.tell(f"Saved. {kind.title}: {one_line(text)}")
    return bool(text)


def _choices(starts: dict[str, str]) -> Iterator[Choice[_Kind]]:
    for number, kind in enumerate(_KINDS, 1):
        example = "" if kind.about == "text" else starts[kind.about] or f"a {kind.about}…"
        yield Choice(f"{kind.title} {example}", kind, key=str(number))


def _save(app: "CompassApp", project: str, kind: _Kind, text: str) -> None:
    lasting.add(app.context.in_project(project), kind.answer, by="dashboard", **{kind.about: text})


def _start_of(command: str, operation: str) -> str:
    """A suggestion: the program and subcommand of the step that did it, or else of the last."""
    steps = [step.split() for step in re.split(r"&&|[;|\n]", command) if step.strip()]
    named = (step for step in steps if set(operation.split()[-1:]) & set(step))
    step = next(named, steps[-1] if steps else [])
    return " ".join([*step[:1], *takewhile(str.isalpha, step[1:2])])

"""The preview of an undo or a redo, and carrying it out."""

import asyncio
from collections.abc import Callable, Iterable, Iterator
from functools import partial

from textual import work
from textual.app import ComposeResult
from textual.binding import Binding
from textual.content import Content

from compass.base.text import counted, head_and_tail, one_line
from compass.context import Context
from compass.model.turn import LeftAlone, UndoPlan, UndoResult
from compass.tui.reading import REPORTED_ERRORS
from compass.tui.turns.patches import Change
from compass.tui.widgets.dialogs import Dialog, button, framed
from compass.tui.widgets.panes import TextPane
from compass.tui.widgets.text import BLANK, LABEL_WIDTH, Layout, Row, hanging, literal, paragraph
from compass.undo.undo import Undos

_ACTION_STYLES = {"restore": "$text-success", "revert": "$text-primary", "remove": "$text-error"}


class UndoDialog(Dialog[UndoResult]):
    """It changes only the files that it has shown, and only after a Yes."""

    AUTO_FOCUS = "TextPane"
    BINDINGS = [
        Binding("y", "confirm", "Yes"),
        Binding("Y", "force", "Force"),
        Binding("n,q", "close", "No"),
    ]

    def __init__(
        self, title: str, plan: Callable[[Undos, bool], UndoPlan], context: Context | None = None
    ) -> None:
        super().__init__()
        self._heading = title
        self._undos = Undos(context or self.app.context)
        self._make_plan = plan
        self._plan: UndoPlan | None = None
        self._applying = False
        self._result: UndoResult | None = None
        self._pane = TextPane(classes="question")
        self._yes = button("y Undo", "confirm", is_primary=True)
        self._force = button("Y Force", "force")

    @classmethod
    def undo(cls, what: str, change: Change, hunk: str = "") -> "UndoDialog":
        def plan(undos: Undos, force: bool) -> UndoPlan:
            return undos.plan(change.id, change.paths, force, since=change.since, hunk=hunk)

        return cls(f"Undo {what}", plan)

    @classmethod
    def redo(cls, context: Context) -> "UndoDialog":
        return cls("Redo: take back the last undo", lambda undos, _: undos.plan_redo(), context)

    def compose(self) -> ComposeResult:
        buttons = [self._yes, self._force, button("n Go back", "close")]
        yield framed(self._heading, self._pane, buttons=buttons)

    def on_mount(self) -> None:
        self._look(force=False)

    def check_action(self, action: str, parameters: tuple[object, ...]) -> bool:
        plan = self._plan
        if action == "confirm":
            return plan is not None and bool(plan.restores)
        if action == "force":
            return plan is not None and _can_be_forced(plan)
        return True

    def action_close(self, result: UndoResult | None = None) -> None:
        if not self._applying:
            super().action_close(self._result)

    def action_force(self) -> None:
        self._look(force=True)

    def action_confirm(self) -> None:
        if plan := self._plan:
            self._applying = True
            self._say("Putting the files back…")
            self._apply(plan)

    def _look(self, *, force: bool) -> None:
        self._say("Looking at the files…")
        self._preview(force)

    @work
    async def _preview(self, force: bool) -> None:
        try:
            plan = await asyncio.to_thread(self._make_plan, self._undos, force)
        except REPORTED_ERRORS as error:
            self._say(str(error), "$text-warning")
            return
        what = "the hunk" if plan.hunk else counted(len(plan.restores), "file")
        self._yes.label = f"y {plan.kind.capitalize()} {what}"
        self._show(partial(preview_rows, plan), plan)

    @work
    async def _apply(self, plan: UndoPlan) -> None:
        try:
            result = self._result = await asyncio.to_thread(self._undos.apply, plan)
        except REPORTED_ERRORS as error:
            self._say(f"The {plan.kind} stopped: {error}", "$text-error")
            return
        finally:
            self._applying = False
        if surprises := [left for left in result.left if left not in plan.left]:
            self._show(partial(_result_rows, result, surprises))
        else:
            self.app.tell("Put back the hunk." if plan.hunk else _in_words(result))
            self.dismiss(result)

    def _say(self, text: str, style: str = "$text-muted") -> None:
        self._show(partial(paragraph, literal(text, style)))

    def _show(self, layout: Layout, plan: UndoPlan | None = None) -> None:
        self._plan = plan
        self._pane.show(layout)
        self._yes.display = self.check_action("confirm", ())
        self._force.display = self.check_action("force", ())


def preview_rows(plan: UndoPlan, width: int) -> Iterator[Row]:
    """Warnings come first, since the files may fill many screens."""
    yield from paragraph(literal(head_and_tail(one_line(plan.title), 2 * width - 8), "bold"), width)
    for text in (*(act.advice for act in plan.acts), *plan.notes):
        yield from hanging(literal("! ", "bold $text-warning"), literal(one_line(text)), width)
    yield BLANK
    if not plan.restores:
        words = "No file can be put back." if plan.left else "No file needs putting back."
        yield from paragraph(literal(words), width)
    yield from _left_rows(plan.left, width)
    for restore in sorted(plan.restores, key=lambda restore: not restore.note):
        name = literal(restore.action, _ACTION_STYLES[restore.action])
        note = restore.note or (restore.command and f"it changed while `{restore.command}` ran")
        yield from _file_rows(name, restore.path, note, width)
    if _can_be_forced(plan):
        yield BLANK
        hint = "Force also puts back the files that changed since. Redo brings those changes back."
        yield from paragraph(literal(hint, "$text-muted"), width)


def _can_be_forced(plan: UndoPlan) -> bool:
    return plan.kind == "undo" and any(left.forcible for left in plan.left)


def _left_rows(files: Iterable[LeftAlone], width: int) -> Iterator[Row]:
    for left in files:
        yield from _file_rows(literal("leave", "$text-warning"), left.path, left.reason, width)


def _file_rows(action: Content, path: str, note: str, width: int) -> Iterator[Row]:
    text = literal(one_line(path)) + literal(note and f"\n{note}", "$text-warning")
    return hanging(action.truncate(LABEL_WIDTH, pad=True), text, width)


def _result_rows(result: UndoResult, surprises: list[LeftAlone], width: int) -> Iterator[Row]:
    yield from paragraph(literal(_in_words(result), "bold"), width)
    yield BLANK
    yield from _left_rows(surprises, width)


def _in_words(result: UndoResult) -> str:
    left = f", and left {len(result.left):,} alone" if result.left else ""
    return f"Put back {counted(len(result.restored), 'file')}{left}."

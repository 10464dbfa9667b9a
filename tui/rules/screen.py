"""Rules: the answers that a project remembers, and the limits and files in force in it."""

import asyncio
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import partial
from typing import ClassVar

from textual import work
from textual.app import ComposeResult
from textual.binding import Binding, BindingType
from textual.content import Content

from compass.base.text import one_line
from compass.context import Context
from compass.holds import lasting
from compass.holds.in_force import LimitInForce, limits_in_project
from compass.model.conversation import Instructions
from compass.model.remembered import RememberedAnswer
from compass.model.workspace import Workspace
from compass.store.history.statistics import Statistics
from compass.store.history.table import History
from compass.tui.reading import REPORTED_ERRORS, Refresher, unreadable
from compass.tui.screen import DashboardScreen
from compass.tui.widgets.dialogs import Choice, Confirm, Picker
from compass.tui.widgets.panes import RowList, TextPane, list_bindings
from compass.tui.widgets.text import BLANK, Row, hanging, literal, paragraph, spread
from compass.tui.words import project_name, when

_ANSWER_STYLES = {"always": "bold $text-success", "never": "bold $text-error"}


@dataclass(frozen=True, slots=True)
class ProjectRules:
    answers: Sequence[RememberedAnswer] = ()
    limits: Sequence[LimitInForce] = ()
    files: Sequence[Instructions] = ()
    problem: str = ""


class AnswerList(RowList):
    BINDINGS: ClassVar[list[BindingType]] = list_bindings("answer", "answer")

    def __init__(self, screen: DashboardScreen) -> None:
        super().__init__(id="answers", classes="panel")
        self.answers: Sequence[RememberedAnswer] = ()
        self._clock = screen.dashboard.clock

    @property
    def count(self) -> int:
        return len(self.answers)

    @property
    def selected(self) -> RememberedAnswer | None:
        return self.answers[self.cursor] if self.answers else None

    def row(self, index: int, width: int) -> Content:
        answer = self.answers[index]
        left = literal(f"{answer.answer:7}", _ANSWER_STYLES[answer.answer])
        day = literal(when(answer.at, self._clock()), "$text-muted")
        return spread(left + literal(one_line(answer.words)), day, width)


class RulesScreen(DashboardScreen):
    CSS_PATH = "screen.tcss"
    AUTO_FOCUS = "AnswerList"
    HELP = """
Always and never are answers that outlast a hold. Give them in the inbox. They hold for the \
project and its worktrees, and only you can add or forget one.

A limit is something that you said not to do, in an open session or in a file that the agent \
loads. To change a file's limit, edit the file.
"""
    BINDINGS: ClassVar[list[BindingType]] = [
        Binding("x,delete", "forget", "Forget", tooltip="Forget the answer", id="rules_forget"),
        Binding("p", "project", "Project", tooltip="Show another project", id="rules_project"),
        Binding("space", "page(1)", "Scroll down", show=False, id="rules_scroll_down"),
        Binding("b", "page(-1)", "Scroll up", show=False, id="rules_scroll_up"),
    ]

    def __init__(self) -> None:
        super().__init__()
        self._list = AnswerList(self)
        self._pane = TextPane(id="in-force", classes="panel")
        self._project = self.dashboard.context.workspace.project
        self._refresher = Refresher(self, self._read)
        self._rules: ProjectRules | None = None
        self._seen: object = None
        self._files: Sequence[Instructions] | None = None  # finding them lists the whole project

    def compose_body(self) -> ComposeResult:
        yield self._list
        yield self._pane

    def tick(self) -> None:
        self._refresher.request()

    def on_screen_resume(self) -> None:
        self._files = self._seen = None

    def on_row_list_moved(self) -> None:
        self._show_pane()

    def check_action(self, action: str, parameters: tuple[object, ...]) -> bool:
        return action != "forget" or bool(self._list.answers)

    def action_page(self, direction: int) -> None:
        self._pane.turn_page(direction)

    @work
    async def action_forget(self) -> None:
        app, answer = self.dashboard, self._list.answers[self._list.cursor]
        context = app.context_in(self._project)
        question = f"Forget this answer?\n\n{answer.answer.capitalize()} {answer.words}."
        if await app.push_screen_wait(Confirm(question, "Forget")):
            try:
                await asyncio.to_thread(lasting.forget, context, answer.id)
            except REPORTED_ERRORS as error:
                app.tell(str(error), "error")
            self.tick()

    @work
    async def action_project(self) -> None:
        app = self.dashboard
        try:
            known = Statistics(app.context.storage.database).projects("live")
        except REPORTED_ERRORS as error:
            app.tell(unreadable(error), "error")
            return
        projects = dict.fromkeys([app.context.workspace.project, *known])
        choices = [Choice(project, project) for project in projects]
        if project := await app.push_screen_wait(Picker("Project", choices, self._project)):
            self._project, self._files, self._seen = project, None, None
            self.tick()

    async def _read(self) -> None:
        project = self._project
        context = self.dashboard.context_in(project)
        try:
            rules = await asyncio.to_thread(self._rules_in, context)
        except REPORTED_ERRORS as error:
            rules, self._seen = ProjectRules(problem=f"The rules can't be read: {error}"), None
        if project != self._project:
            self._files = self._seen = None
        elif rules is not self._rules:
            self._rules = rules
            self._show(rules, context.workspace)

    def _rules_in(self, context: Context) -> ProjectRules:
        answers = lasting.remembered_answers(context)[::-1]
        state = answers, History(context.storage.database).revision()
        if self._rules and state == self._seen:
            return self._rules
        if (files := self._files) is None:
            files = self._files = self.dashboard.host.instructions(context)
        self._seen = state
        return ProjectRules(answers, limits_in_project(context, files), files)

    def _show(self, rules: ProjectRules, workspace: Workspace) -> None:
        listing = self._list
        listing.answers = rules.answers
        listing.when_empty = rules.problem or "None. Answer a hold with always or never to add one."
        listing.border_title = literal(f"Remembered answers · {project_name(workspace.project)}")
        listing.set_class(not rules.answers, "-empty").rows_changed()
        listing.place_cursor(listing.cursor)
        self._pane.border_title = "In force"
        self._show_pane()
        self.refresh_bindings()

    def _show_pane(self) -> None:
        if self._rules:
            workspace = self.dashboard.context_in(self._project).workspace
            layout = partial(_in_force, self._rules, self._list.selected, workspace)
            self._pane.show(layout, from_top=False)


def _in_full(answer: RememberedAnswer, width: int) -> Iterator[Row]:
    """The list may cut it, and its last words often narrow it."""
    word = literal(answer.answer.capitalize(), _ANSWER_STYLES[answer.answer])
    yield from paragraph(word + literal(f" {one_line(answer.words)}."), width)
    yield BLANK


def _in_force(
    rules: ProjectRules, selected: RememberedAnswer | None, workspace: Workspace, width: int
) -> Iterator[Row]:
    if rules.problem:
        return
    if selected:
        yield from _in_full(selected, width)
    limits = [_limit(limit, workspace) for limit in rules.limits]
    yield from _section("Limits", limits, "None in an open session or an instruction file.", width)
    yield BLANK
    files = [
        literal(one_line(workspace.shorten(file.source)))
        + literal(file.problem and f"  {file.problem}", "$text-warning")
        for file in rules.files
    ]
    yield from _section("Instruction files", files, "None, such as CLAUDE.md or AGENTS.md.", width)


def _limit(limit: LimitInForce, workspace: Workspace) -> Content:
    source = workspace.shorten(limit.source) if limit.source else "you said"
    session = f", session {limit.session_id[:8]}" if limit.session_id else ""
    return literal(f"“{one_line(limit.text)}”") + literal(f"  {source}{session}", "$text-muted")


def _section(title: str, entries: list[Content], when_empty: str, width: int) -> Iterator[Row]:
    yield Row(literal(title, "bold"))
    for entry in entries:
        yield from hanging(literal("• ", "$text-muted"), entry, width)
    if not entries:
        yield from paragraph(literal(when_empty, "$text-muted"), width)

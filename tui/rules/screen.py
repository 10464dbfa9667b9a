"""Rules: all that a project's calls are held to, in one list."""

import asyncio
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import partial

from textual import work
from textual.app import ComposeResult
from textual.content import Content

from compass.base.text import one_line
from compass.config.schema import Strictness
from compass.context import Context
from compass.gate.remembered import as_house_rules
from compass.guards.definition.loading import rulebook
from compass.guards.definition.rulebook import LEVELS
from compass.guards.manual import (
    GuardStatus,
    audit_guard,
    audit_scene,
    how_to_begin,
    reset_guard,
    statuses,
)
from compass.guards.store import store_of
from compass.holds import lasting
from compass.holds.in_force import LimitInForce, limits_in_project
from compass.model.conversation import Instructions
from compass.model.remembered import RememberedAnswer
from compass.store.history.statistics import Statistics
from compass.tui.keys import bind
from compass.tui.reading import REPORTED_ERRORS, Refresher
from compass.tui.rules import guard
from compass.tui.rules.adding import RuleSeed, add_rule
from compass.tui.screen import DashboardScreen
from compass.tui.widgets.bars import Action, Buttons
from compass.tui.widgets.dialogs import Choice, Confirm, Picker
from compass.tui.widgets.panes import ItemList, Page, list_bindings
from compass.tui.widgets.text import BLANK, Row, literal, paragraph, spread
from compass.tui.words import project_name, when

_KINDS = {  # each one's style, and what it means
    "never": ("$text-error", "Such a call is refused without asking."),
    "ask": ("$text-warning", "Such a call is always held for you."),
    "always": ("$text-success", "Such a call goes ahead without asking."),
    "note": ("$text-primary", "The judge is shown it, and the agent is told as a session starts."),
    "guard": ("$text-accent", ""),
    "limit": ("$text-warning", "A write that breaks it is held."),
    "file": ("$text-muted", "The agent loads it, and the judge is shown it."),
    "off": ("$text-error", ""),
}


@dataclass(frozen=True, slots=True)
class Rule:
    kind: str
    text: str
    note: str = ""
    answer: RememberedAnswer | None = None
    guard: GuardStatus | None = None


class RuleList(ItemList[Rule]):
    BINDINGS = list_bindings("answer", "rule")


class RulesScreen(DashboardScreen):
    CSS_PATH = "screen.tcss"
    AUTO_FOCUS = "RuleList"
    HELP = """
Never, ask, always and notes hold for the project and its worktrees. Only you can add or forget one.

A guard is a workflow rule from your settings. At warn the agent is told, at ask the call arrives \
in the inbox, and at block it is refused. What a guard needs is shown for one session at a time. \
compass guards shows how to set one up.

A limit is something that you said not to do, in an open session or in a file that the agent \
loads. To change a file's limit, edit the file.
"""
    BINDINGS = [
        bind("add_rule", "plus", "add_rule", "Add a rule"),
        bind("rules_forget", "d,delete", "forget", "Forget the rule, or reset the guard"),
        *(
            bind(f"guard_{level}", str(n), f"level('{level}')", f"Set the guard to {level}")
            for n, level in enumerate(LEVELS, 1)
        ),
        bind("guard_run", "enter", "run_checks", "Run the guard's checks"),
        bind("guard_session", "s", "next_session", "Show another session", "Session"),
        bind("guard_fix", "ctrl+s", "install", "Register the missing hooks"),
        bind("rules_project", "number_sign", "project", "Show another project", "Project"),
        bind("rules_scroll_down", "space", "page(1)", "Scroll down"),
        bind("rules_scroll_up", "b", "page(-1)", "Scroll up"),
    ]

    def __init__(self) -> None:
        super().__init__()
        self._list = RuleList("rules", lambda rule: f"{rule.kind} {rule.text}", _row)
        self._page = Page(classes="panel")
        self._buttons = Buttons()
        self._project = self.app.project
        self._refresher = Refresher(self, self._read)
        self._files: Sequence[Instructions] | None = None  # finding them lists the whole project
        self._limits: tuple[object, Sequence[LimitInForce]] = (None, ())
        self._sessions: list[str] = []  # those that the guards have seen, latest first
        self._chosen_session = ""  # without one, the latest is followed
        self._auditing: set[str] = set()

    def compose_body(self) -> ComposeResult:
        yield from (self._list, self._page, self._buttons)

    def tick(self) -> None:
        self._refresher.request()

    def on_screen_resume(self) -> None:
        self._files = None

    def on_item_list_moved(self) -> None:
        self._show_selected(from_top=True)

    def check_action(self, action: str, parameters: tuple[object, ...]) -> bool:
        rule = self._list.selected
        if action == "forget":
            return bool(rule and (rule.answer or rule.guard))
        if action in ("level", "run_checks"):
            return self._guard is not None
        if action == "next_session":
            return self._guard is not None and len(self._sessions) > 1
        return action != "install" or bool(self._hook_problem(self._guards_context))

    def action_page(self, direction: int) -> None:
        self._page.turn_page(direction)

    @work
    async def action_add_rule(self) -> None:
        await add_rule(self.app, RuleSeed(self._project))

    @work
    async def action_forget(self) -> None:
        app, rule, context = self.app, self._list.selected, self._compass
        if rule and rule.answer:
            question = f"Forget this rule?\n\n{rule.kind.capitalize()}: {rule.text}"
            if await app.push_screen_wait(Confirm(question, "Forget")):
                await app.attempt(partial(lasting.forget, context, rule.answer.id))
        elif rule and rule.guard:
            question = f"Make {rule.text} forget what it has seen in this project's sessions?"
            if await app.push_screen_wait(Confirm(question, "Reset")):
                store = store_of(self._guards_context)
                await app.attempt(partial(reset_guard, rule.guard.guard, store, self._sessions))
        self.tick()

    def action_level(self, level: Strictness) -> None:
        if status := self._guard:
            with self.app.reporting():
                guard.save_level(self.app, self._guards_context.workspace.project, status, level)
            self.tick()

    @work
    async def action_run_checks(self) -> None:
        status, context = self._guard, self._guards_context
        if status is None or status.guard.id in self._auditing:
            return
        if not rulebook(context.config).checks_of(status.guard):
            self.app.tell(f"{status.guard.id} has no checks to run.", "warning")
            return
        self._auditing.add(status.guard.id)
        self._show_selected(from_top=True)
        await self.app.attempt(lambda: audit_guard(status.guard, audit_scene(context)))
        self._auditing.discard(status.guard.id)
        self.tick()

    def action_next_session(self) -> None:
        sessions = sorted(self._sessions)
        session = sessions[(sessions.index(self._session) + 1) % len(sessions)]
        self._chosen_session = "" if session == self._sessions[0] else session
        self.tick()

    def action_install(self) -> None:
        app = self.app
        problem = app.hooks.problem if app.hooks else ""
        question = f"{problem} Register the hooks in Claude Code's settings now?"
        self.run_worker(app.install_hooks(question.strip()))

    @work
    async def action_project(self) -> None:
        app = self.app
        known = await app.attempt(lambda: Statistics(app.context.storage.database).projects("live"))
        projects = dict.fromkeys([app.project, *(known or ())])
        choices = [Choice(project, project) for project in projects]
        if project := await app.push_screen_wait(Picker("Project", choices, self._project)):
            self._project, self._files = project, None
            self.tick()

    @property
    def _compass(self) -> Context:
        return self.app.context.in_project(self._project)

    @property
    def _guard(self) -> GuardStatus | None:
        return self._list.selected.guard if self._list.selected else None

    @property
    def _guards_context(self) -> Context:
        return self._compass.for_guards()

    @property
    def _session(self) -> str:
        if self._chosen_session in self._sessions:
            return self._chosen_session
        return next(iter(self._sessions), "")

    async def _read(self) -> None:
        project, context, rules = self._project, self._compass, []
        for read in (self._answers, self._guards, self._stated):
            try:
                rules += await asyncio.to_thread(list, read(context))
            except REPORTED_ERRORS as error:
                rules.append(Rule("off", f"The rules can't be read: {error}"))
        if project != self._project:
            self._files = None
        elif self.is_attached and self.app.is_running:
            self._show(rules)

    def _answers(self, context: Context) -> Iterator[Rule]:
        for answer in reversed(lasting.remembered_answers(context)):
            day = when(answer.at, self.app.clock())
            yield Rule(answer.answer, one_line(answer.words), day, answer)

    def _guards(self, context: Context) -> Iterator[Rule]:
        context = context.for_guards()
        self._sessions = store_of(context).sessions()
        for fault in filter(None, [self._hook_problem(context), *guard.faults(context)]):
            yield Rule("off", fault)
        for status in statuses(context, self._session):
            yield Rule("guard", status.guard.id, guard=status)

    def _stated(self, context: Context) -> Iterator[Rule]:
        if (files := self._files) is None:
            files = self._files = self.app.host.instructions(context)
        notes = [rule.text for rule in self._list.values if rule.kind == "note"]
        state = files, notes, context.storage.history.revision()
        if state != self._limits[0]:
            self._limits = state, limits_in_project(context, (as_house_rules(notes), *files))
        shorten = context.workspace.shorten
        for limit in self._limits[1]:
            session = f", session {limit.session_id[:8]}" if limit.session_id else ""
            source = shorten(limit.source) if limit.source else "you said"
            yield Rule("limit", f"“{one_line(limit.text)}”", source + session)
        for file in files:
            yield Rule("file", one_line(shorten(file.source)), file.problem)

    def _hook_problem(self, context: Context) -> str:
        hooks = self.app.hooks
        if hooks is None or hooks.disabled or not rulebook(context.config).guards:
            return ""
        if not hooks.registered:
            return "No guard runs until the hooks are installed."
        return "Some guards need hooks that are not registered." if hooks.problem else ""

    def _show(self, rules: list[Rule]) -> None:
        key = self.key_for("add_rule")
        self._list.when_empty = (
            f"No rules yet. {key} adds one, as does answering a hold with always or never. "
            f"Limits and files such as CLAUDE.md are listed here too.\n\n{how_to_begin()}"
        )
        self._list.border_title = literal(f"Rules · {project_name(self._project)}")
        self._list.show(rules)
        self.set_class(not rules, "-empty")
        self._show_selected(from_top=False)

    def _show_selected(self, *, from_top: bool) -> None:
        rule, page = self._list.selected, self._page
        if rule and rule.guard:
            layout = partial(
                guard.guard_rows, rule.guard, self._guards_context.workspace, self.app.clock()
            )
            page.border_title = literal(rule.text + " (running…)" * (rule.text in self._auditing))
            page.border_subtitle = literal(self._session and f"session {self._session[:8]}")
        else:
            layout = partial(_in_full, rule)
            page.border_title = page.border_subtitle = Content()
        page.show(layout, from_top=from_top)
        self._buttons.show(list(self._actions(rule)))
        self.refresh_keys(self.check_action("next_session", ()))

    def _actions(self, rule: Rule | None) -> Iterator[Action]:
        if rule and rule.guard:
            for level in LEVELS:
                yield Action(f"guard_{level}", level, is_chosen=level == rule.guard.setting.level)
            if rulebook(self._guards_context.config).checks_of(rule.guard.guard):
                yield Action("guard_run", "Run")
            yield Action("rules_forget", "Reset", "error")
        elif rule and rule.answer:
            yield Action("rules_forget", "Forget", "error")
        elif rule and rule.text == self._hook_problem(self._guards_context):
            yield Action("guard_fix", "Install", "warning")
        yield Action("add_rule", "Add", "success")


def _row(rule: Rule, width: int) -> Content:
    kind = literal(f"{rule.kind:7}", f"bold {_KINDS[rule.kind][0]}")
    if rule.guard:
        return kind + guard.guard_line(rule.guard)
    note = literal(one_line(rule.note), "$text-muted").truncate(width // 3, ellipsis=True)
    return spread(kind + literal(rule.text), note, width)


def _in_full(rule: Rule | None, width: int) -> Iterator[Row]:
    """The list may cut it, and its last words often narrow it."""
    if rule is None:
        return
    style, meaning = _KINDS[rule.kind]
    yield from paragraph(
        literal(f"{rule.kind.capitalize()}: ", f"bold {style}") + literal(rule.text), width
    )
    yield BLANK
    for text in filter(None, [meaning, "" if rule.answer else rule.note]):
        yield from paragraph(literal(text, "$text-muted"), width)

"""The settings that can be tuned, their steppers, and changes that can be undone."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass
from operator import attrgetter
from typing import get_args

from textual.content import Content

from compass.config.edit import Scope, SettingChange, save_setting, undo
from compass.config.environment import claude_folder, claude_settings_files
from compass.config.schema import Backend
from compass.context import Context
from compass.store.history.table import STEPS
from compass.tui.keys import bind
from compass.tui.widgets.bars import Bar
from compass.tui.widgets.text import clickable, literal

Value = float | str


@dataclass(frozen=True, slots=True)
class OneOf:
    """One of a few values, which wrap around."""

    key: str
    label: str
    options: Mapping[Value, tuple[str, str]]  # its word, and what it means

    def moved(self, value: Value, steps: int) -> Value:
        values = list(self.options)
        return values[(values.index(value) + (1 if steps > 0 else -1)) % len(values)]

    def word(self, value: Value) -> str:
        return self.options[value][0]

    def meaning(self, value: Value) -> str:
        return self.options[value][1]


@dataclass(frozen=True, slots=True)
class Count:
    key: str
    label: str
    explanation: str

    def moved(self, value: Value, steps: int) -> Value:
        return max(0, int(value) + steps)

    def word(self, value: Value) -> str:
        return str(value)

    def meaning(self, value: Value) -> str:
        return self.explanation


@dataclass(frozen=True, slots=True)
class Threshold:
    """In hundredths, which the preview judges exactly. A file may hold a value between two."""

    key: str
    label: str
    explanation: str
    last_step: int
    holds_below: bool

    def step_of(self, value: Value) -> int:
        return round(float(value) * STEPS)

    def moved(self, value: Value, steps: int) -> Value:
        return max(0, min(self.step_of(value) + steps, self.last_step)) / STEPS

    def word(self, value: Value) -> str:
        return f"{value:.2f}" if self.step_of(value) / STEPS == value else f"{value:g}"

    def meaning(self, value: Value) -> str:
        return self.explanation


Control = OneOf | Count | Threshold

CONFIDENCE = Threshold(
    "confidence_threshold",
    "Hold if score below",
    "Lower it for fewer holds.",
    last_step=STEPS,
    holds_below=True,
)
SPREAD = Threshold(
    "stddev_threshold",
    "or spread above",
    "How far samples may disagree. Raise it for fewer holds.",
    last_step=STEPS // 2,  # scores between 0 and 1 can't spread further
    holds_below=False,
)
FLAGGING = Threshold(
    "flag_threshold",
    "Flag if score below",
    "A flagged write goes ahead. Lower it for fewer flags.",
    last_step=STEPS,
    holds_below=True,
)
GATE = OneOf(
    "enabled",
    "Gate",
    {
        True: ("on", "Writes are checked."),
        False: ("paused", "Nothing is checked or held until you turn it on."),
    },
)
STRICTNESS = OneOf(
    "strictness",
    "Strictness",
    {
        "warn": ("warn", "A held write goes ahead, and you and the agent are told."),
        "ask": ("ask", "A hold opens the agent's own dialog. Answer there or here."),
        "block": ("block", "A hold waits for the dashboard, or else is denied."),
    },
)
_BACKENDS = {
    "auto": "A model if one can be reached, and otherwise local.",
    "local": "No model judges: nothing leaves this machine.",
    "anthropic": "A model judges, paid by your Anthropic API key.",
    "claude": "A model judges, paid by your Claude Code login.",
    "codex": "A model judges, paid by your Codex login.",
    "copilot": "A model judges. Each sample may cost a Copilot premium request.",
    "openai": "A model judges, at the OpenAI-compatible endpoint in your settings.",
}
_BACKEND_NAMES = sorted(get_args(Backend), key=lambda name: name not in ("auto", "local"))
BACKEND = OneOf(
    "evaluator.backend",
    "Backend",
    {name: (name, _BACKENDS.get(name, "A model judges.")) for name in _BACKEND_NAMES},
)
ERROR_POLICY = OneOf(
    "error_policy",
    "On an error",
    {
        "closed": ("closed", "If the model fails, the write is held."),
        "open": ("open", "If the model fails, the local evaluator judges."),
    },
)
TURN_BUDGET = Count(
    "max_checks_per_turn", "Turn budget", "Routine writes a turn that wait for a model."
)
SEND_DIFFS = OneOf(
    "data_egress.include_file_contents",
    "Send diffs",
    {
        False: ("no", "The model sees no file content."),
        True: ("yes", "The model sees each change, with secrets masked."),
    },
)

# These two belong to the screen, and are not saved.
SCOPE = OneOf(
    "scope",
    "Save for",
    {
        "user": ("you", "Changes apply to all your projects."),
        "project": ("project", "Changes and the preview are for this project alone."),
    },
)
SOURCE = OneOf(
    "source",
    "Preview on",
    {
        "live": ("live", "The checks that the gate made."),
        "replay": ("replayed", "The checks that compass replay --save kept."),
    },
)


LABEL_WIDTH = 12
WORD_WIDTH = 9


class Stepper(Bar, can_focus=True):
    BINDINGS = [
        bind("less", "left", "step(-1)", "Lower, or the one before", "Less"),
        bind("more", "right", "step(1)", "Higher, or the next one", "More"),
        bind("much_less", "shift+left", "step(-5)", "Five lower"),
        bind("much_more", "shift+right", "step(5)", "Five higher"),
        bind("next_choice", "enter,space", "cycle", "The next choice"),
        bind("setting_next", "down,j", "app.focus_next", "Next setting"),
        bind("setting_previous", "up,k", "app.focus_previous", "Previous setting"),
    ]

    def __init__(self, setting: Control) -> None:
        super().__init__(id=setting.key.rpartition(".")[2])
        self.setting = setting
        self._word = ""
        self._overridden = False

    def show(self, word: str, overridden: bool) -> None:
        if (word, overridden) != (self._word, self._overridden):
            self._word, self._overridden = word, overridden
            self.refresh()

    def render(self) -> Content:
        label, word = f"{self.setting.label} ", self._word
        if not isinstance(self.setting, Threshold):
            label, word = label.ljust(LABEL_WIDTH), word.center(WORD_WIDTH)
        arrows = "bold $text-primary" if self.has_focus else "$text-muted"
        return Content.assemble(
            literal("▌" if self.has_focus else " ", "$text-primary"),
            label,
            clickable(literal("◂ ", arrows), "step(-1)"),
            clickable(literal(word, "bold"), "cycle"),
            clickable(literal(" ▸", arrows), "step(1)"),
            literal(" !" if self._overridden else "  ", "bold $text-warning"),
        )

    async def action_step(self, steps: int) -> None:
        await self.screen.run_action(f"step({self.setting.key!r}, {steps})")

    async def action_cycle(self) -> None:
        if isinstance(self.setting, OneOf):
            await self.action_step(1)


@dataclass(slots=True)
class Edit:
    """One step of undo. All the saves of one slide of a number are a single step."""

    setting: Control
    before: Value
    changes: list[SettingChange]


class Editor:
    def __init__(self, context: Callable[[], Context]) -> None:
        self.scope: Scope = "user"
        self._context = context
        self._unsaved: tuple[Control, Value] | None = None
        self._edits: list[Edit] = []
        self._sliding = False

    @property
    def unsaved(self) -> Control | None:
        return self._unsaved[0] if self._unsaved else None

    @property
    def can_undo(self) -> bool:
        return bool(self._edits or self._unsaved)

    def value(self, setting: Control) -> Value:
        if self._unsaved and self._unsaved[0] is setting:
            return self._unsaved[1]
        return self._in_force(setting)

    def propose(self, setting: Control, value: Value) -> None:
        self._unsaved = None if value == self._in_force(setting) else (setting, value)

    def save(self) -> Edit | None:
        """Write the proposed value, if there is one. If that fails, the proposal is dropped."""
        if self._unsaved is None:
            return None
        (setting, value), self._unsaved = self._unsaved, None
        context, before = self._context(), self._in_force(setting)
        change = save_setting(
            context.env, context.workspace.project, setting.key, value, self.scope
        )
        if not (self._sliding and self._edits[-1].setting is setting):
            self._edits.append(Edit(setting, before, []))
        self._edits[-1].changes.append(change)
        self._sliding = not isinstance(setting, OneOf)
        return self._edits[-1]

    def end_slide(self) -> None:
        self._sliding = False

    def undo(self) -> Edit:
        self.end_slide()
        changes = self._edits[-1].changes
        while changes:
            undo(changes[-1])
            changes.pop()
        return self._edits.pop()

    def source(self, setting: Control) -> str | None:
        return self._context().config.sources.get(setting.key)

    def overrider(self, setting: Control) -> str | None:
        """The layer that would win over a value saved in the present scope."""
        context = self._context()
        config = context.config
        files = [*claude_settings_files(claude_folder(context.env)), config.user_file]
        if self.scope == "project":
            files += [*claude_settings_files(config.project_file.parent), config.project_file]
        source = self.source(setting)
        return source if source and source not in map(str, files) else None

    def _in_force(self, setting: Control) -> Value:
        value: Value = attrgetter(setting.key)(self._context().settings)
        return value

"""The settings that can be tuned here, and the values that each can take."""

from collections.abc import Mapping
from dataclasses import dataclass

from compass.store.history.steps import STEPS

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
    "or stddev above",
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
BACKEND = OneOf(
    "evaluator.backend",
    "Backend",
    {
        "auto": ("auto", "The first of anthropic, claude and local that can run."),
        "local": ("local", "No model judges: nothing leaves this machine."),
        "claude": ("claude", "A model judges, paid by your Claude Code login."),
        "anthropic": ("anthropic", "A model judges, paid by your API key."),
    },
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

"""Whether the gate is at work, as the dashboard and the status line tell it."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Literal

from compass.base.text import counted, head_and_tail, one_line
from compass.context import Context
from compass.model.hold import Hold
from compass.store.database import STORAGE_ERRORS

State = Literal["quiet", "unhooked", "paused", "failing", "broken"]

HEADLINES: dict[State, str] = {
    "quiet": "all quiet",
    "unhooked": "hooks not installed",
    "paused": "paused",
    "failing": "evaluator failing",
    "broken": "storage failing",
}


@dataclass(frozen=True, slots=True)
class HookStatus:
    registered: bool
    problem: str = ""  # why registered hooks don't run, or don't cover the enabled guards
    disabled: bool = False  # the agent is set to run no hooks at all


@dataclass(frozen=True, slots=True)
class Health:
    state: State = "quiet"
    details: tuple[str, ...] = ()  # everything that is wrong, each with its fix

    @property
    def headline(self) -> str:
        return HEADLINES[self.state]


def assess(context: Context, hooks: HookStatus) -> Health:
    """The state is the first of the troubles found, since it hides the later ones."""
    troubles = _troubles(context, hooks)
    details = [detail for _, detail in troubles]
    if hooks.problem and hooks.problem not in details:
        details.append(hooks.problem)
    details += context.config.problems
    if withheld := context.config.withheld:
        details.append(f"Run `compass trust` to apply this project's {', '.join(withheld)}.")
    return Health(troubles[0][0] if troubles else "quiet", tuple(details))


def _troubles(context: Context, hooks: HookStatus) -> list[tuple[State, str]]:
    troubles: list[tuple[State, str]] = []
    if hooks.disabled:
        troubles.append(("unhooked", hooks.problem))
    elif not hooks.registered:
        unhooked = "Writes go unchecked. Run `compass install`."
        troubles.append(("unhooked", hooks.problem or unhooked))
    if not context.settings.enabled:
        troubles.append(("paused", "Writes go unchecked while `enabled` is false."))
    try:
        backend = context.settings.evaluator.backend
        if failure := context.storage.history.evaluator_trouble(backend=backend):
            troubles.append(("failing", failure))
    except STORAGE_ERRORS as error:
        troubles.append(("broken", f"The history can't be read: {error}"))
    return troubles


def summary(health: Health, waiting: Sequence[Hold]) -> str:
    return " · ".join(summary_parts(health, waiting)) or health.headline


def summary_parts(health: Health, waiting: Sequence[Hold]) -> list[str]:
    """None at all while everything is quiet."""
    parts = []
    if waiting:
        first = waiting[0]
        only_files = all(target.is_path for target in first.effect.targets)
        oldest = head_and_tail(one_line(first.target if only_files else first.what), 40)
        parts.append(f"{len(waiting)} held ({oldest}{', …' if len(waiting) > 1 else ''})")
    if health.state != "quiet":
        parts.append(health.headline)
    elif health.details:
        parts.append(f"{counted(len(health.details), 'problem')}, see `compass doctor`")
    return parts

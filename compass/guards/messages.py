"""What a guard says when it fires, and what they all say together."""

import os
import re
from collections.abc import Callable, Iterable
from dataclasses import replace
from itertools import islice

from compass.base.git import Git
from compass.base.text import head_and_tail, printable
from compass.guards.definition.rulebook import Guard, strictest
from compass.guards.paths import file_name_of, walk
from compass.guards.results import Cause, Firing, GuardOutcome, Outcome
from compass.guards.run import GuardRun

_MAX_DETAILS = 60
_MAX_MESSAGE_CHARS = 6000
_PLACEHOLDER = re.compile(r"\{(\w+)\}")
_DEFAULTS = {
    "require": "This needs something else first:",
    "validate": "Correct these arguments:",
    "check": "Fix what these checks found:",
}
_SOURCE_SUFFIXES = frozenset(
    ["py", "js", "jsx", "mjs", "cjs", "ts", "tsx", "go", "rs", "swift", "java", "rb", "sh"]
)

_MAX_ANSWER_CHARS = 9500  # an agent may swap a longer text for a file and a short preview
_CONSULT = "Don't settle this yourself: tell the user, and ask how to go on."


def message_for(guard: Guard, cause: Cause, count: int, run: GuardRun) -> str:
    text = _filled(cause.message or _template(guard, count), guard, count, run)
    details = [line if line.startswith(" ") else f"- {line}" for line in cause.details]
    if len(details) > _MAX_DETAILS:
        details[_MAX_DETAILS:] = [f"… and {len(details) - _MAX_DETAILS:,} more"]
    return head_and_tail(printable("\n".join([text, *details])), _MAX_MESSAGE_CHARS)


def _template(guard: Guard, count: int) -> str:
    escalation = guard.definition.escalate
    if escalation and escalation.message and count >= escalation.start:
        return escalation.message
    return guard.definition.message


def _filled(template: str, guard: Guard, count: int, run: GuardRun) -> str:
    paths = dict.fromkeys(path for view in run.matched for path in view.paths)
    values: dict[str, Callable[[], object]] = {
        "tool": lambda: run.tool,
        "path": lambda: ", ".join(map(run.workspace.shorten, paths)),
        "session": lambda: file_name_of(run.session_id),
        "count": lambda: count,
        "edits": lambda: run.ledger.edits,
        "prompts": lambda: run.ledger.prompts,
        "size": lambda: _project_size(run),
    }
    return _PLACEHOLDER.sub(
        lambda match: str(values[match[1]]()) if match[1] in values else match[0],
        template.strip() or _DEFAULTS[guard.definition.kind],
    )


def _project_size(run: GuardRun) -> str:
    project = run.workspace.project
    suffixes = (os.path.splitext(path)[1][1:] for path in walk(project, run.tell_of_limit, 4))
    files = len(list(islice(filter(_SOURCE_SUFFIXES.__contains__, suffixes), 500)))
    if files <= 5 and int(Git(project).run("rev-list", "--count", "-n", "4", "HEAD") or 0) <= 3:
        return "greenfield"
    return "small" if files <= 50 else "medium" if files <= 200 else "large"


def merge(run: GuardRun) -> GuardOutcome:
    """One answer from many firings: the strictest wins, and the reasons merge."""
    if not (run.firings or run.for_agent or run.for_user):
        return GuardOutcome(requested=run.requested)
    advice, firm = _with_outcome(run, "warned"), _with_outcome(run, "denied", "asked", "continued")
    firm.sort(key=lambda firing: firing.level != "block")
    outcome = GuardOutcome(
        reason=_joined(map(_worded, firm)),
        agent_context=_joined([*map(_worded, advice), *run.for_agent]),
        user_message=_joined([*map(_released, _with_outcome(run, "released")), *run.for_user]),
        requested=run.requested,
        firings=tuple(run.firings),
    )
    if run.moment != "before":
        return replace(outcome, guard_ids=_ids(firm), continue_turn=bool(firm))
    if deciding := firm or advice:
        level = strictest(*(firing.level for firing in deciding))
        return replace(outcome, guard_ids=_ids(deciding), level=level)
    return outcome


def _with_outcome(run: GuardRun, *outcomes: Outcome) -> list[Firing]:
    return [firing for firing in run.firings if firing.outcome in outcomes]


def _ids(firings: list[Firing]) -> tuple[str, ...]:
    return tuple(firing.guard for firing in firings)


def _released(firing: Firing) -> str:
    return f"Compass guard {firing.guard} let the agent stop, but still fails: {firing.reason}"


def _worded(firing: Firing) -> str:
    consults = firing.outcome == "continued" and firing.level == "ask"
    return f"Compass guard {firing.guard}: {firing.reason}" + (f"\n{_CONSULT}" if consults else "")


def _joined(texts: Iterable[str]) -> str:
    parts = list(dict.fromkeys(texts))
    if sum(map(len, parts)) > _MAX_ANSWER_CHARS:
        parts = [
            head_and_tail(part, max(_MAX_ANSWER_CHARS // len(parts) - 1, 200)) for part in parts
        ]
    return head_and_tail(printable("\n".join(parts)), _MAX_ANSWER_CHARS)

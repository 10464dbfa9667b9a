"""What a guard says when it fires."""

import os
import re
from collections.abc import Callable
from itertools import islice

from compass.base.git import Git
from compass.base.text import head_and_tail, printable
from compass.guards.definition.rulebook import Guard
from compass.guards.event import Cause
from compass.guards.paths import file_name_of, walk
from compass.guards.run import GuardRun

MAX_DETAILS = 60
MAX_CHARS = 6000
_PLACEHOLDER = re.compile(r"\{(\w+)\}")
_DEFAULTS = {
    "require": "This needs something else first:",
    "validate": "Correct these arguments:",
    "check": "Fix what these checks found:",
}
_SOURCE_SUFFIXES = frozenset(
    ["py", "js", "jsx", "mjs", "cjs", "ts", "tsx", "go", "rs", "swift", "java", "rb", "sh"]
)


def message_for(guard: Guard, cause: Cause, count: int, run: GuardRun) -> str:
    definition = guard.definition
    escalation = (
        definition.escalate if definition.escalate and count >= definition.escalate.start else None
    )
    template = cause.message or (escalation and escalation.message) or definition.message
    paths = dict.fromkeys(path for view in run.matched for path in view.paths)
    values: dict[str, Callable[[], object]] = {
        "tool": lambda: run.tool,
        "path": lambda: ", ".join(map(run.workspace.shorten, paths)),
        "session": lambda: file_name_of(run.event.session_id),
        "count": lambda: count,
        "edits": lambda: run.ledger.edits,
        "prompts": lambda: run.ledger.prompts,
        "size": lambda: project_size(run),
    }
    text = _PLACEHOLDER.sub(
        lambda match: str(values[match[1]]()) if match[1] in values else match[0],
        template.strip() or _DEFAULTS[definition.kind],
    )
    details = [line if line.startswith(" ") else f"- {line}" for line in cause.details]
    if len(details) > MAX_DETAILS:
        details[MAX_DETAILS:] = [f"… and {len(details) - MAX_DETAILS:,} more"]
    return head_and_tail(printable("\n".join([text, *details])), MAX_CHARS)


def project_size(run: GuardRun) -> str:
    project = run.workspace.project
    suffixes = (os.path.splitext(path)[1][1:] for path in walk(project, run.tell_of_limit, 4))
    files = len(list(islice(filter(_SOURCE_SUFFIXES.__contains__, suffixes), 500)))
    if files <= 5 and int(Git(project).run("rev-list", "--count", "-n", "4", "HEAD") or 0) <= 3:
        return "greenfield"
    return "small" if files <= 50 else "medium" if files <= 200 else "large"

"""Open tasks in a JSON backlog or a Markdown checklist."""

import json
import re
from collections.abc import Iterator

from compass.base.errors import CompassError
from compass.base.text import counted, one_line
from compass.guards.builtins.markdown import parse
from compass.guards.definition.schema import Check
from compass.guards.kinds.results import Inspection
from compass.guards.paths import Globs, read_text
from compass.guards.run import GuardRun

_DEFAULT_FILES = Globs(["backlog.json", "{backlog,BACKLOG,TODO}.md"])
_CLOSED = re.compile(r"done|completed?|closed|cancell?ed|resolved|archived|dropped|deferred")
_TITLE_KEYS = ("title", "item", "task", "name", "description", "text", "id")


def backlog(check: Check, run: GuardRun) -> Inspection:
    paths = list(run.find(check.files or _DEFAULT_FILES))
    faults = []
    for path in paths:
        name, text = run.workspace.shorten(path), read_text(path)
        tasks = _json_tasks(name, text) if path.lower().endswith(".json") else _unticked(text)
        faults += [f"{name}: {one_line(task)}" for task in tasks]
    return Inspection(faults=faults, coverage=counted(len(paths), "file"))


def _json_tasks(name: str, text: str) -> list[str]:
    try:
        return list(_open_tasks(json.loads(text.strip() or "[]")))
    except (ValueError, RecursionError) as error:
        raise CompassError(f"{name} is not valid JSON: {error}") from None


def _open_tasks(value: object) -> Iterator[str]:
    """Tasks are the items of a list, at the top or under a key such as `tasks`."""
    if isinstance(value, dict):
        for key, inner in value.items():
            if not _CLOSED.fullmatch(key.lower()):
                yield from _open_tasks(inner)
    for task in value if isinstance(value, list) else ():
        if isinstance(task, str):
            yield task
        elif isinstance(task, dict):
            fields = {key.lower(): inner for key, inner in task.items()}
            status = str(fields.get("status", "")).strip().lower()
            if not (_CLOSED.fullmatch(status) or fields.get("done") or fields.get("completed")):
                yield str(next((fields[key] for key in _TITLE_KEYS if fields.get(key)), task))


def _unticked(text: str) -> Iterator[str]:
    tokens = parse(text)
    for opener, inline in zip(tokens, tokens[2:], strict=False):
        if opener.type == "list_item_open" and inline.content.startswith("[ ]"):
            yield inline.content.removeprefix("[ ]")

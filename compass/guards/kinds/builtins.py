"""The built-in checks of a project. They need no command."""

import json
import os
import re
from collections.abc import Iterator
from pathlib import Path

from compass.base.errors import CompassError
from compass.base.git import TIME_LIMIT_SECONDS
from compass.base.globs import name_matches
from compass.base.text import counted, one_line
from compass.guards.definition.schema import Check
from compass.guards.kinds.notes import parse
from compass.guards.paths import FileGlobs, is_glob, locate, read_text, walk
from compass.guards.results import Inspection
from compass.guards.run import GuardRun
from compass.model.workspace import Workspace

_DEFAULT_FILES = FileGlobs(["backlog.json", "{backlog,BACKLOG,TODO}.md"])
_CLOSED = re.compile(r"done|completed?|closed|cancell?ed|resolved|archived|dropped|deferred")
_TITLE_KEYS = ("title", "item", "task", "name", "description", "text", "id")

_NO_ANSWER = f"git gave no answer within {TIME_LIMIT_SECONDS:g} s"

_DIGITS = re.compile(r"(?<![A-Z])(N{2,}|YYYY|MM|DD)(?![A-Z])")

_BLANK = b" \t\r\n\xef\xbb\xbf"  # with a byte order mark


def backlog(check: Check, run: GuardRun) -> Inspection:
    """Open tasks in a JSON backlog or a Markdown checklist."""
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
    elif isinstance(value, list):
        for task in value:
            yield from _title_if_open(task)


def _title_if_open(task: object) -> Iterator[str]:
    if isinstance(task, str):
        yield task
    elif isinstance(task, dict):
        fields = {key.lower(): inner for key, inner in task.items()}
        status = str(fields.get("status", "")).strip().lower()
        if not (_CLOSED.fullmatch(status) or fields.get("done") or fields.get("completed")):
            yield str(next(filter(None, map(fields.get, _TITLE_KEYS)), task))


def _unticked(text: str) -> Iterator[str]:
    tokens = parse(text)
    for opener, inline in zip(tokens, tokens[2:], strict=False):
        if opener.type == "list_item_open" and inline.content.startswith("[ ]"):
            yield inline.content.removeprefix("[ ]")


def clean(check: Check, run: GuardRun) -> Inspection:
    """Files that this session changed and left uncommitted."""
    paths = _uncommitted(run)
    if paths is None and run.workspace.git():
        run.tell_of_limit(f"can't tell what is uncommitted: {_NO_ANSWER}")
        return Inspection(coverage=f"nothing, as {_NO_ANSWER}")
    if paths is None:
        return Inspection(coverage="no git repository")
    if check.ignore:
        paths = [path for path in paths if not check.ignore.include(path, run.workspace)]
    if run.moment != "manual":
        paths = _this_sessions(paths, run)
    return Inspection(faults=[f"{run.workspace.shorten(path)} is uncommitted" for path in paths])


def _this_sessions(paths: list[str], run: GuardRun) -> list[str]:
    """Those in which some of what is uncommitted is this session's."""
    authors = run.authors.of(run.authors.touched(paths))
    own = {path for path, each in authors.items() if any(author.who == "own" for author in each)}
    return [path for path in paths if path in own or path in run.just_changed]


def _uncommitted(run: GuardRun) -> list[str] | None:
    git = run.workspace.git()
    entries = git.status(untracked="all") if git else None
    return None if entries is None else [entry.path for entry in entries]


def layout(check: Check, run: GuardRun) -> Inspection:
    """A folder held against a list of the files and folders that it should have."""
    faults = [f"missing: {name}" for name, _ in _gaps(check, run.workspace)]
    for entry in filter(_is_a_naming_rule, check.entries):
        folder, rule = os.path.split(entry)
        pattern = _DIGITS.sub(lambda digits: "[0-9]" * len(digits[0]), rule)
        for path in walk(_place(check, folder, run.workspace), run.tell_of_limit, depth=1):
            name = os.path.basename(path)
            expected = name == "index.md" or os.path.join(folder, name) in check.entries
            if not (expected or name.startswith(".") or name_matches(pattern, name)):
                faults.append(f"misnamed: {os.path.join(folder, name)} is not {rule}")
    return Inspection(faults=faults, coverage=f"the layout of {check.root}")


def scaffold(check: Check, workspace: Workspace) -> list[str]:
    """Create what is missing, and return it. Nothing that exists is touched."""
    created = []
    for name, path in _gaps(check, workspace):
        if os.path.lexists(path):
            continue
        if name.endswith("/"):
            path.mkdir(parents=True)
        else:
            path.parent.mkdir(parents=True, exist_ok=True)
            with path.open("x", encoding="utf-8") as file:
                file.write(f"# {path.stem.capitalize()}\n" if path.suffix == ".md" else "")
        created.append(workspace.shorten(str(path)))
    return created


def _gaps(check: Check, workspace: Workspace) -> Iterator[tuple[str, Path]]:
    for entry in check.entries:
        name = f"{os.path.dirname(entry)}/" if _is_a_naming_rule(entry) else entry
        path = Path(_place(check, name, workspace))
        if not (path.is_dir() if name.endswith("/") else path.is_file()):
            yield name, path


def _place(check: Check, name: str, workspace: Workspace) -> str:
    return locate(os.path.join(check.root, name.lstrip("/")), workspace)


def _is_a_naming_rule(entry: str) -> bool:
    name = os.path.basename(entry)
    return "*" in name or _DIGITS.search(name) is not None


def setup(check: Check, run: GuardRun) -> Inspection:
    """Whether the settings parse, and the files that guards list exist and say something."""
    faults = [*run.context.config.problems, *run.book.problems]
    listed = [globs for _, requirement in run.book.requirements for globs in requirement.listed]
    paths = []
    for globs in listed + ([check.files] if check.files else []):
        found = list(run.find(globs))
        paths += found
        if not found:
            faults += [f"{source} is missing" for source in globs.sources if not is_glob(source)]
    files = dict.fromkeys(paths)
    faults += [f"{run.workspace.shorten(path)} is empty" for path in files if _is_empty(path)]
    return Inspection(faults=faults, coverage=f"the settings and {counted(len(files), 'file')}")


def _is_empty(path: str) -> bool:
    if os.path.getsize(path) > 4096:
        return False
    with open(path, "rb") as file:
        return not file.read().strip(_BLANK)

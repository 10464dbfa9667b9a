"""Plain words for what a call would do, for every place in which people read of it."""

import re
from collections.abc import Iterable

from compass.model.effect import Effect, Target
from compass.model.impact import Push
from compass.model.workspace import Workspace

_MOST_NAMED = 3
_PATH_VERBS = {
    "discard": "discard changes in",
    "record": "stage",
    "publish": "change the database",
    "opaque": "change",
}
_HOSTS = {
    "ssh": "on",
    "container": "in the container",
    "pod": "in the pod",
    "app": "in the app",
    "device": "on the device",
}
_NAMES = [
    (re.compile(pattern), words)
    for pattern, words in {
        r"git:push:(.+)": r"push to \1",
        r"git:commit(?::.*)?": "commit",
        r"git:(?:add|stage)(?::.*)?": "stage changes",
        r"git:(?:checkout|switch):(.+)": r"switch to \1",
        r"(?:gh:pr|glab:mr):(?:create|new)(?::.*)?": "open a pull request",
        r"gh:pr:(merge|close|edit|review|reopen)(?::(.+))?": r"\1 pull request \2",
        r"gh:pr:comment(?::(.+))?": r"comment on pull request \1",
        r"database:[^:]+:(.+)": r"change the database \1",
        r"database:(.+)": r"change a database with \1",
        r"http:(\w+):(.+)": r"send a \1 request to \2",
        r"(?:scp|rsync):(.+)": r"copy files to \1",
        r"shell:unparsed": "run a command that Compass can't read",
        r"shell:over-limit": "run a command too large to read",
        r"compass:(?:controls|python|\*.*)": "control Compass",
        r"compass:bypass": "start an agent with Compass loosened",
        r"(?:tool:mcp__([^:]+?)__([^:]+)|mcp__([^:]+?)__([^:]+):guard:.*)": r"use \2\4 of \1\3",
        r"tool:(.+)": r"use \1",
        r"([^:]+):guard:.*": r"use \1",
    }.items()
]


def describe(effect: Effect, workspace: Workspace) -> str:
    """Such as "edit src/app.py", or "commit, push fix/url to origin"."""
    phrases: dict[str, list[str]] = {}
    commits = any(target.act.startswith("git commit") for target in effect.targets)
    for target in effect.targets:
        if target.is_path:
            phrases.setdefault(_path_verb(target), []).append(_path(target, workspace))
        elif not (commits and target.act == "git add"):
            phrases[describe_target(target, workspace)] = []
    parts = [f"{verb} {_some(paths)}".strip() for verb, paths in phrases.items()]
    if len(parts) > _MOST_NAMED + 1:
        parts[_MOST_NAMED - 1 : -1] = ["…"]
    return ", ".join(parts) or effect.operation


def describe_target(target: Target, workspace: Workspace) -> str:
    if target.is_path:
        return f"{_path_verb(target)} {_path(target, workspace)}"
    if target.push:
        return describe_push(target.push)
    if target.act == "git commit --amend":
        return "amend the last commit"
    if target.name.startswith("database:") and target.destroys:
        return describe_name(target.name).replace("change", "delete data in", 1)
    if not target.act or (_is_worded(target.name) and ":guard:" not in target.name):
        return describe_name(target.name)
    more = ["…"] if target.subjects[_MOST_NAMED:] else []
    return " ".join([target.act, *target.subjects[:_MOST_NAMED], *more])


def describe_push(push: Push) -> str:
    tags = ["all tags" if name == "*" else f"the tag {name}" for name in push.tags]
    refs = _some(["all branches"] if push.all_branches else [*(push.branches or ()), *tags])
    if push.deletes and not push.forced:
        words = ["delete", refs or "a branch", push.remote and f"from {push.remote}"]
    else:
        words = ["force-push" if push.forced else "push", refs, push.remote and f"to {push.remote}"]
    return " ".join(filter(None, words))


def describe_name(names: str) -> str:
    """From a `target` as the history stores it: one name, or several joined by commas.

    A path stays as it is, because its name doesn't say what was done to it.
    """
    return ", ".join(dict.fromkeys(map(_one_name, names.split(", "))))


def _one_name(name: str) -> str:
    kind, _, rest = name.partition(":")
    if not rest or not re.fullmatch(r"[\w.+-]+", kind):
        return name
    if kind in _HOSTS:
        host, _, inner = rest.partition(":") if kind not in ("app", "device") else ("", "", rest)
        act = _one_name(inner) if re.match(r"[\w.+-]+:", inner) else f"change {inner or 'files'}"
        return f"{act} {_HOSTS[kind]} {host}".strip()
    for pattern, words in _NAMES:
        if found := pattern.fullmatch(name):
            return found.expand(words).strip()
    return re.sub(r":(?!//)", " ", name)


def _is_worded(name: str) -> bool:
    return name.partition(":")[0] in _HOSTS or any(p.fullmatch(name) for p, _ in _NAMES)


def _path_verb(target: Target) -> str:
    if target.action == "discard" and "modified" not in target.only and target.only:
        return f"delete {' and '.join(target.only)} files in"
    if target.action == "publish" and target.destroys:
        return "delete data in the database"
    return _PATH_VERBS.get(target.action, target.action)


def _path(target: Target, workspace: Workspace) -> str:
    name = "the project" if target.name == workspace.project else workspace.shorten(target.name)
    is_folder = not target.exact and "*" not in name and target.action != "discard"
    return f"files in {name}" if is_folder else name


def _some(names: Iterable[str]) -> str:
    distinct = list(dict.fromkeys(names))
    if len(distinct) > _MOST_NAMED:
        distinct[_MOST_NAMED - 1 :] = [f"{len(distinct) - _MOST_NAMED + 1:,} more"]
    return " and ".join(filter(None, [", ".join(distinct[:-1]), *distinct[-1:]]))

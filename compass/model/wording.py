"""Plain words for what a call would do, for every place in which people read of it."""

from collections.abc import Iterable

from compass.model.effect import (
    Command,
    Database,
    Effect,
    Host,
    Target,
    Thing,
    ToolCall,
    from_stored_name,
)
from compass.model.impact import Push
from compass.model.workspace import Workspace

_MOST_NAMED = 3
_PATH_VERBS = {
    "discard": "discard changes in",
    "record": "stage",
    "publish": "change the database",
    "opaque": "change",
}


def describe(effect: Effect, workspace: Workspace) -> str:
    """Such as "edit src/app.py", or "commit, push fix/url to origin"."""
    phrases: dict[str, list[str]] = {}
    commits = any(target.act.startswith("git commit") for target in effect.targets)
    for target in effect.targets:
        if target.is_path:
            phrases.setdefault(_path_verb(target), []).append(_path(target, workspace))
        elif not (commits and target.act == "git add"):
            phrases[describe_act(target, workspace)] = []
    parts = [f"{verb} {_some(paths)}".strip() for verb, paths in phrases.items()]
    if len(parts) > _MOST_NAMED + 1:
        parts[_MOST_NAMED - 1 : -1] = ["…"]
    scripts = _some(filter(None, (target.script for target in effect.targets)))
    return _through(scripts, ", ".join(parts) or effect.operation)


def describe_target(target: Target, workspace: Workspace) -> str:
    return _through(target.script, describe_act(target, workspace))


def describe_act(target: Target, workspace: Workspace) -> str:
    """Without the script that does it."""
    if target.thing is None:
        return f"{_path_verb(target)} {_path(target, workspace)}"
    if target.push:
        return describe_push(target.push)
    if target.act == "git commit --amend":
        return "amend the last commit"
    if _is_clearest_as_typed(target):
        more = ["…"] if target.subjects[_MOST_NAMED:] else []
        return " ".join([target.act, *target.subjects[:_MOST_NAMED], *more])
    return _describe_thing(target.thing, target.host, target.destroys)


def describe_push(push: Push) -> str:
    refs = _refs_of(push)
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


def _refs_of(push: Push) -> str:
    tags = ["all tags" if name == "*" else f"the tag {name}" for name in push.tags]
    return _some(["all branches"] if push.all_branches else [*(push.branches or ()), *tags])


def _through(script: str, words: str) -> str:
    return f"{words} (in {script})" if script else words


def _one_name(name: str) -> str:
    thing, host = from_stored_name(name)
    return _describe_thing(thing, host) if thing else name


def _describe_thing(thing: Thing, host: Host | None, destroys: bool = False) -> str:
    words = thing.describe()
    if destroys and isinstance(thing, Database):
        words = thing.describe("delete data in")
    return f"{words} {host.describe()}" if host else words


def _is_clearest_as_typed(target: Target) -> bool:
    if not target.act or target.host:
        return False
    if isinstance(target.thing, Command):
        return not target.thing.plain_name()
    return isinstance(target.thing, ToolCall) and bool(target.thing.guards)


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

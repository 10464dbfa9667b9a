"""The kinds of act that a write is made of, as always and never name them."""

import posixpath
import re
from collections.abc import Iterator
from dataclasses import dataclass

from compass.effects.paths import fixed_part, is_scratch
from compass.model.effect import Effect, Impact, Target
from compass.model.remembered import ActKind
from compass.model.workspace import Workspace, is_within
from compass.store.remembered import in_main_checkout

LOSS = "Always never covers a loss."
REWRITE = "Always never covers a forced push or a rewrite of history."
UNKNOWN = "Compass can't tell exactly what this call changes."

# A folder like these holds too much to be one kind, so each file in it is a kind of its own.
_BROAD_FOLDER = re.compile(
    r"""\.|src|lib|app|apps|packages|pkg|internal|source|Sources
    |~(?:/(?:\.config|\.local(?:/\w+)?|Library(?:/[^/]+)?|Documents|Desktop|bin))?
    |/(?:[^/]+|usr/[^/]+|usr/local/[^/]+|var/lib)?""",
    re.VERBOSE,
)
# An answer about a folder leaves out these files, which hold secrets or run by themselves.
_GUARDED_FILE = re.compile(r"/\.(?:git|ssh|aws|gnupg|kube)/|/\.env(?:rc|\.[^/]*)?$")
_PROJECT = "."

# Commands that are one act to a person, and acts that have a plainer name than their command.
_SAME_ACT = {"git add": "git commit", "git stage": "git commit", "git switch": "git checkout"}
_PLAIN_NAMES = {
    "git commit": "stage and commit changes",
    "git checkout": "create and switch branches",
    "gh pr create": "open pull requests",
    "gh pr edit": "edit pull requests",
    "gh pr comment": "comment on pull requests",
    "gh pr merge": "merge pull requests",
    "gh issue create": "open issues",
    "gh issue comment": "comment on issues",
}


@dataclass(frozen=True, slots=True)
class KindedAct:
    """One thing that a write does."""

    kind: ActKind | None  # what an answer about it would name; None where nothing narrow fits
    keys: tuple[tuple[str, ...], ...] = ()  # its own, and then those that only a never looks at
    beyond_always: str = ""  # why always can't cover it
    is_routine: bool = False  # it stays in the project, and loses nothing


def acts_of(effect: Effect, impact: Impact, workspace: Workspace) -> list[KindedAct]:
    acts: list[KindedAct] = []
    for target in effect.targets:
        if target.action == "opaque":
            acts.append(KindedAct(None, beyond_always=UNKNOWN))
        elif target.name.startswith("git:push:"):
            acts += _pushes(target, impact)
        elif not target.is_path:
            acts.append(_command(target, effect, workspace))
        elif not is_scratch(target.name, workspace):
            acts.append(_file_change(target, workspace))
    return acts


def loses_something(effect: Effect, impact: Impact) -> bool:
    losses = impact.losses
    is_restorable = losses is None or (losses.unrecoverable == 0 and losses.complete)
    return effect.kind == "destroy" or not is_restorable


def _pushes(target: Target, impact: Impact) -> Iterator[KindedAct]:
    yield KindedAct(None, beyond_always=UNKNOWN)


def _command(target: Target, effect: Effect, workspace: Workspace) -> KindedAct:
    parts = target.name.split(":")
    length = 2 if parts[0] == "git" else 3 if parts[0] in ("gh", "glab") else len(parts)
    command = " ".join(parts[:length])
    command = _SAME_ACT.get(command, command)
    kind = ActKind(("run", command), _PLAIN_NAMES.get(command, f"run {command}"))
    return KindedAct(kind, (kind.key,), _harm(target), target.action == "record")


def _harm(target: Target) -> str:
    if target.action in ("delete", "discard"):
        return LOSS
    return REWRITE if target.action == "rewrite" else ""


def _file_change(target: Target, workspace: Workspace) -> KindedAct:
    path = fixed_part(target.name)
    name = _portable(path, workspace)
    key = ("write", *_steps(name))
    if target.action in ("delete", "discard"):
        verb = "delete" if target.action == "delete" else "discard uncommitted work in"
        shown = "the project" if name == _PROJECT else name
        is_named = target.action == "discard" or (target.exact and path == target.name)
        kind = ActKind((target.action, *_steps(name)), f"{verb} {shown}")
        return KindedAct(kind if is_named else None, (kind.key, key), LOSS)
    if target.action == "publish":
        kind = ActKind(("database", *_steps(name)), f"change the database {name}")
        return KindedAct(kind, (kind.key, key))
    is_routine = not name.startswith(("/", "~"))
    if _GUARDED_FILE.search(f"{path}/" if not target.exact else path):
        kind = ActKind(("write guarded", name), f"write {name}")
        return KindedAct(kind, (kind.key, key))
    is_folder = not target.exact or path != target.name
    folder = path if is_folder else posixpath.dirname(path)
    if not _is_broad(folder, workspace):
        shown = _portable(folder, workspace)
        kind = ActKind(("write", *_steps(shown)), f"write under {shown}")
    elif _is_broad(path, workspace):
        return KindedAct(None, (key,), UNKNOWN, is_routine)
    else:
        kind = ActKind(key, f"write {name}")
    return KindedAct(kind, (key,), is_routine=is_routine)


def _is_broad(folder: str, workspace: Workspace) -> bool:
    holds_more = (workspace.project, workspace.home, *(each.folder for each in workspace.agents))
    if any(is_within(inner, folder) for inner in holds_more):
        return True
    return bool(_BROAD_FOLDER.fullmatch(_portable(folder, workspace)))


def _portable(path: str, workspace: Workspace) -> str:
    """The path as it is called from any of the project's worktrees."""
    if workspace.on_disk:
        project, same = in_main_checkout(workspace.project), in_main_checkout(path)
        if is_within(same, project):
            return posixpath.relpath(same, project)
    return workspace.shorten(path)


def _steps(name: str) -> list[str]:
    """A path in the project starts with `.`, so that it can't be taken for another."""
    steps = name.split("/")
    return steps if name == _PROJECT or name.startswith(("/", "~")) else [_PROJECT, *steps]

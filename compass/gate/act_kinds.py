"""The kinds of act that a write is made of, as always and never name them."""

import posixpath
import re
from collections.abc import Iterator
from dataclasses import dataclass

from compass.base.worktrees import in_main_worktree
from compass.effects.paths import fixed_part
from compass.effects.places import is_scratch_target
from compass.model.effect import Effect, Target
from compass.model.impact import Impact, Push
from compass.model.remembered import ActKind
from compass.model.things import ToolCall
from compass.model.wording import describe_target
from compass.model.workspace import Workspace, is_within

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
_MANIFEST = re.compile(
    r"/(?:package\.json|pyproject\.toml|Cargo\.toml|go\.mod|Gemfile|composer\.json)$"
)

# Others build on these, or deploy from them, so each is a kind of its own, as the default one is.
_SHARED_BRANCH = re.compile(r"main|master|trunk|develop|staging|prod(?:uction)?|gh-pages")
_ON_ANY_ITEM = re.compile(r"(?:gh|glab) (?:pr|mr|issue|release|label|run) ")
_ITEM_NUMBER = re.compile(r"(?<![^/])\d+(?![^/])")
_QUOTED_PROSE = re.compile(r""""[^"]*\s[^"]*"|'[^']*\s[^']*'""")
_AIMING_OPTION = re.compile(
    r"""(?<!\S)(?:--(?:prod|production|admin|force|auto-approve)(?!\S)|\w*(?:ENV|PROFILE)=\S+
    |(?:-R|--(?:repo|context|namespace|env|environment|stage|profile|project|app|host))[=\ ]\S+)""",
    re.VERBOSE,
)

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
    removes_all: bool = False  # it takes along everything under its keys

    def falls_under(self, never: ActKind) -> bool:
        reaches_it = self.removes_all and any(never.key[: len(key)] == key for key in self.keys)
        return reaches_it or any(map(never.covers, self.keys))


def acts_of(effect: Effect, workspace: Workspace) -> list[KindedAct]:
    """Scratch files are left out, and so is the manifest that a package manager updates."""
    targets = [each for each in effect.targets if not is_scratch_target(each, workspace)]
    installs = any(each.action == "install" and each.folder for each in targets)
    manifests = [t for t in targets if installs and t.action == "edit" and _MANIFEST.search(t.name)]
    acts: list[KindedAct] = []
    for target in targets:
        if target.action == "opaque":
            acts.append(_unread(target, workspace))
        elif target.push and not target.host:
            acts += _pushes(target.push)
        elif not target.is_path:
            acts.append(_command(target, effect, workspace, any_package=bool(manifests)))
        elif target not in manifests:
            acts.append(_file_change(target, workspace))
    return acts


def loses_something(effect: Effect, impact: Impact) -> bool:
    """True, too, where that is unknown."""
    is_safe = impact.loses_work is False and impact.rewrites_shared is False
    return effect.kind == "destroy" or not is_safe


def _unread(target: Target, workspace: Workspace) -> KindedAct:
    """A server's tool may do anything, so it can be forbidden by name but not allowed."""
    if not (isinstance(target.thing, ToolCall) and target.thing.is_servers):
        return KindedAct(None, beyond_always=UNKNOWN)
    kind = ActKind(("tool", target.name), describe_target(target, workspace))
    return KindedAct(kind, (kind.key,), UNKNOWN)


def _pushes(push: Push) -> Iterator[KindedAct]:
    if not (push.in_project and push.remote):
        yield KindedAct(None, beyond_always=REWRITE if push.forced else UNKNOWN)
        return
    remote = push.remote
    kinds = [_branch_kind(branch, push) for branch in push.branches or ()]
    if push.tags:
        kinds.append(ActKind(("push", remote, "tags"), f"push tags to {remote}"))
    keys = [*_branch_keys(push, remote), *(kind.key for kind in kinds)]
    if push.forced:
        kind = ActKind(("force-push", remote), f"force-push to {remote}")
        yield KindedAct(kind, (kind.key, *keys), REWRITE)
    elif push.deletes:
        kind = ActKind(("delete remote", remote), f"delete branches or tags from {remote}")
        yield KindedAct(kind, (kind.key,), LOSS)
    elif push.all_branches or push.branches is None or not kinds:
        yield KindedAct(None, tuple(keys), UNKNOWN)
    else:
        yield from (KindedAct(kind, (kind.key, *keys)) for kind in kinds)


def _branch_keys(push: Push, remote: str) -> Iterator[tuple[str, ...]]:
    for branch in push.branches or ():
        yield "push", remote, "branch", branch
    if push.all_branches:
        yield "push", remote, "branch", push.default_branch or ""
        yield "push", remote, "other"


def _branch_kind(branch: str, push: Push) -> ActKind:
    remote, default = push.remote or "", push.default_branch
    if default and branch != default and not _SHARED_BRANCH.fullmatch(branch):
        return ActKind(("push", remote, "other"), f"push branches other than {default} to {remote}")
    if branch != push.current_branch:
        words = f"push to {branch} on {remote} from another branch"
        return ActKind(("push onto", remote, branch), words)
    return ActKind(("push", remote, "branch", branch), f"push {branch} to {remote}")


def _command(target: Target, effect: Effect, workspace: Workspace, any_package: bool) -> KindedAct:
    command = _generalised(target, any_package)
    if not command:
        return KindedAct(None, beyond_always=_harm(target) or UNKNOWN)
    narrowed = _aim(effect.bare_command) if target.action == "publish" else []
    folder = _portable(target.folder, workspace) if target.folder else _PROJECT
    if is_elsewhere := folder.startswith(("/", "~")):
        narrowed.append(f"in {folder}")
    words = _PLAIN_NAMES.get(command) or f"run {command}"
    if target.host or not target.command:
        words = describe_target(target, workspace)
    kind = ActKind(("run", " ".join([command, *narrowed])), " ".join([words, *narrowed]))
    keys = (kind.key,) if is_elsewhere else (kind.key, ("run", command))
    return KindedAct(kind, keys, _harm(target), is_routine=target.action == "record")


def _generalised(target: Target, any_package: bool) -> str:
    """The command less what changes from one use to the next. Empty if it can't be told."""
    parts = target.command
    if target.is_command("git") and target.action == "record":
        return _SAME_ACT.get(command := " ".join(parts[:2]), command)
    if _ON_ANY_ITEM.match(target.act):
        return target.act
    if any_package and target.action == "install" and target.folder:
        return f"{' '.join(parts[:2])} for any package"
    is_any_mutation = parts[-1:] == ("graphql",)
    if is_any_mutation or not (target.exact and target.act):
        return ""
    if target.host:
        return f"{target.act} {target.name}"
    return " ".join([target.act, *(_ITEM_NUMBER.sub("N", each) for each in target.subjects)])


def _aim(command: str) -> list[str]:
    """The options that say where a command lands, such as `--prod`."""
    found = _AIMING_OPTION.finditer(_QUOTED_PROSE.sub("", command))
    return sorted({f"with {option[0]}" for option in found})


def _harm(target: Target) -> str:
    if target.destroys or target.action in ("delete", "discard"):
        return LOSS
    return REWRITE if target.action == "rewrite" else ""


def _file_change(target: Target, workspace: Workspace) -> KindedAct:
    path = fixed_part(target.name)
    name = _portable(path, workspace)
    key = ("write", *_steps(name))
    if target.action in ("delete", "discard"):
        return _removal(target, name, key)
    if target.action == "publish":
        kind = ActKind(("database", *_steps(name)), f"change the database {name}")
        return KindedAct(kind, (kind.key, key), _harm(target))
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


def _removal(target: Target, name: str, write_key: tuple[str, ...]) -> KindedAct:
    deletes = target.action == "delete"
    words = f"{'delete' if deletes else 'discard uncommitted work in'} "
    words += "the project" if name == _PROJECT else name
    kind = ActKind((target.action, *_steps(name)), words)
    is_whole = deletes and target.exact and fixed_part(target.name) == target.name
    named = kind if is_whole or not deletes else None
    return KindedAct(named, (kind.key, write_key), LOSS, removes_all=is_whole)


def _is_broad(folder: str, workspace: Workspace) -> bool:
    holds_more = (workspace.project, workspace.home, *(each.folder for each in workspace.agents))
    if any(is_within(inner, folder) for inner in holds_more):
        return True
    return bool(_BROAD_FOLDER.fullmatch(_portable(folder, workspace)))


def _portable(path: str, workspace: Workspace) -> str:
    """The path as it is called from any of the project's worktrees."""
    if workspace.on_disk:
        project, same = in_main_worktree(workspace.project), in_main_worktree(path)
        if is_within(same, project):
            return posixpath.relpath(same, project)
    return workspace.shorten(path)


def _steps(name: str) -> list[str]:
    """A path in the project starts with `.`, so that it can't be taken for another."""
    steps = name.split("/")
    return steps if name == _PROJECT or name.startswith(("/", "~")) else [_PROJECT, *steps]

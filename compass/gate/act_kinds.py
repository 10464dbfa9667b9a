"""The kinds of act that a write is made of, as always and never name them."""

import posixpath
import re
from collections.abc import Iterator
from dataclasses import dataclass, replace

from compass.base.git import in_main_worktree
from compass.base.globs import fixed_part
from compass.effects.places import is_scratch_target
from compass.model.effect import Database, Effect, Target, ToolCall, describe_act
from compass.model.impact import Impact, Push
from compass.model.remembered import ActKind
from compass.model.workspace import Workspace, is_within

LOSS = "Always never covers a loss."
REWRITE = "Always never covers a forced push or a rewrite of history."
UNKNOWN = "Compass can't tell exactly what this call changes."

PROJECT = "."
DESTROYING = "destroying"  # ends the key of an answer about deleting a database's data

# A folder like these holds too much to be one kind, so each file in it is a kind of its own.
_BROAD_FOLDER = re.compile(
    r"""\.|src|lib|app|apps|packages|pkg|internal|source|Sources
    |~(?:/(?:\.config|\.local(?:/\w+)?|Library(?:/[^/]+)?|Documents|Desktop|bin))?
    |/(?:[^/]+|usr/[^/]+|usr/local/[^/]+|var/lib)?""",
    re.VERBOSE,
)
# An answer about a folder leaves out these files, which hold secrets or run by themselves.
_GUARDED_FILE = re.compile(r"/\.(?:git|ssh|aws|gnupg|kube)/|/\.env(?:rc|\.[^/]*)?$")
_MANIFEST = re.compile(
    r"/(?:package\.json|pyproject\.toml|Cargo\.toml|go\.mod|Gemfile|composer\.json)$"
)

# Others build on these, or deploy from them, so each is a kind of its own, as the default one is.
_SHARED_BRANCH = re.compile(r"main|master|trunk|develop|staging|prod(?:uction)?|gh-pages")
_ON_ANY_ITEM = re.compile(r"(?:gh|glab) (?:pr|mr|issue|release|label|run) ")
_ITEM_NUMBER = re.compile(r"(?<![^/])\d+(?![^/])")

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
class Act:
    """One thing that a write does."""

    kind: ActKind | None  # what an answer about it would name; None where nothing narrow fits
    beyond_always: str = ""  # why always can't cover it
    is_routine: bool = False  # it stays in the project, and loses nothing


def acts_of(effect: Effect, workspace: Workspace) -> list[Act]:
    """Scratch files are left out, and so is the manifest that a package manager updates."""
    targets = [
        each for each in targets_of(effect, workspace) if not is_scratch_target(each, workspace)
    ]
    manifests = _manifests_among(targets)
    acts: list[Act] = []
    for target in targets:
        if target.action == "opaque":
            acts.append(_unread(target))
        elif target.push and not target.host:
            acts += _pushes(target.push)
        elif not target.is_path:
            acts.append(_command(target, workspace, any_package=bool(manifests)))
        elif target not in manifests:
            acts.append(_file_change(target, workspace))
    return acts


def targets_of(effect: Effect, workspace: Workspace) -> list[Target]:
    """A file that is moved away to a temp folder is as good as deleted."""
    arrivals = (each for each in effect.targets if each.is_path and each.action == "write")
    if any(not is_scratch_target(each, workspace) for each in arrivals):
        return list(effect.targets)
    is_dropped = any(each.action == "write" for each in effect.targets)
    return [
        replace(each, action="delete") if is_dropped and each.action == "move" else each
        for each in effect.targets
    ]


def loses_something(effect: Effect, impact: Impact) -> bool:
    """True, too, where that is unknown."""
    is_safe = impact.loses_work is False and impact.rewrites_shared is False
    return effect.kind == "destroy" or not is_safe


def is_side_branch(branch: str, push: Push) -> bool:
    """Such branches are all of one kind."""
    is_default = push.default_branch in (None, branch)
    return not is_default and not _SHARED_BRANCH.fullmatch(branch)


def general_command(target: Target) -> str:
    """The command less what changes from one use to the next."""
    if target.is_command("git") and target.action == "record":
        command = " ".join(target.command[:2])
        return _SAME_ACT.get(command, command)
    if target.host:
        return f"{target.act} {target.name}"
    if _ON_ANY_ITEM.match(target.act):
        return target.act
    return " ".join([target.act, *(_ITEM_NUMBER.sub("N", each) for each in target.subjects)])


def folder_elsewhere(target: Target, workspace: Workspace) -> str:
    """Where a command runs, if that is outside the project."""
    folder = portable(target.folder, workspace) if target.folder else PROJECT
    return folder if folder.startswith(("/", "~")) else ""


def portable(path: str, workspace: Workspace) -> str:
    """The path as it is called from any of the project's worktrees."""
    if workspace.on_disk:
        project, same = in_main_worktree(workspace.project), in_main_worktree(path)
        if is_within(same, project):
            return posixpath.relpath(same, project)
    return workspace.shorten(path)


def _manifests_among(targets: list[Target]) -> list[Target]:
    if not any(each.action == "install" and each.folder for each in targets):
        return []
    return [each for each in targets if each.action == "edit" and _MANIFEST.search(each.name)]


def _unread(target: Target) -> Act:
    """A server's tool may do anything, so it can be forbidden by name but not allowed."""
    tool = target.thing
    if isinstance(tool, ToolCall) and tool.is_servers and not tool.guards:
        return Act(ActKind(("tool", target.name), tool.describe()), UNKNOWN)
    return Act(None, UNKNOWN)


def _pushes(push: Push) -> Iterator[Act]:
    remote = push.remote
    if not (push.in_project and remote):
        yield Act(None, REWRITE if push.forced else UNKNOWN)
    elif push.forced:
        yield Act(ActKind(("force-push", remote), f"force-push to {remote}"), REWRITE)
    elif push.deletes:
        words = f"delete branches or tags from {remote}"
        yield Act(ActKind(("delete remote", remote), words), LOSS)
    elif push.branches is None or not (push.branches or push.tags):
        yield Act(None, UNKNOWN)
    else:
        yield from map(Act, _plain_push_kinds(remote, push))


def _plain_push_kinds(remote: str, push: Push) -> Iterator[ActKind]:
    yield from (_branch_kind(branch, remote, push) for branch in push.branches or ())
    if push.tags:
        yield ActKind(("push", remote, "tags"), f"push tags to {remote}")


def _branch_kind(branch: str, remote: str, push: Push) -> ActKind:
    if is_side_branch(branch, push):
        words = f"push branches other than {push.default_branch} to {remote}"
        return ActKind(("push", remote, "other"), words)
    if branch != push.current_branch:
        words = f"push to {branch} on {remote} from another branch"
        return ActKind(("push onto", remote, branch), words)
    return ActKind(("push", remote, "branch", branch), f"push {branch} to {remote}")


def _command(target: Target, workspace: Workspace, any_package: bool) -> Act:
    command = general_command(target)
    if any_package and target.action == "install" and target.folder:
        command = f"{' '.join(target.command[:2])} for any package"
    if not _is_told(target, command):
        return Act(None, _harm(target) or UNKNOWN)
    kind = _command_kind(command, target, workspace)
    return Act(kind, _harm(target), is_routine=target.action == "record")


def _command_kind(command: str, target: Target, workspace: Workspace) -> ActKind:
    narrowing = [f"with {aim}" for aim in target.aims]
    if folder := folder_elsewhere(target, workspace):
        narrowing.append(f"in {folder}")
    words = _PLAIN_NAMES.get(command) or f"run {command}"
    words = " ".join([words if target.command else describe_act(target, workspace), *narrowing])
    ending = []
    if isinstance(target.thing, Database):
        narrowing += [f"with server {target.thing.server}"] if target.thing.server else []
        ending = [DESTROYING] if target.destroys else []
    return ActKind(("run", " ".join([command, *narrowing]), *ending), words)


def _is_told(target: Target, command: str) -> bool:
    """Whether the line shows which kind the command is of."""
    if not target.act or target.command[-1:] == ("graphql",):  # which may be any mutation
        return False
    if any("*" in aim for aim in target.aims):
        return False
    if not target.command:
        return target.exact
    is_typed_glob = target.exact and set(target.subjects) <= set(target.command)  # `dist/*`
    return is_typed_glob or "*" not in command


def _harm(target: Target) -> str:
    if target.destroys or target.action in ("delete", "discard"):
        return LOSS
    if target.action == "rewrite":
        return REWRITE
    return UNKNOWN if target.may_destroy else ""


def _file_change(target: Target, workspace: Workspace) -> Act:
    path = fixed_part(target.name)
    name = portable(path, workspace)
    if target.action in ("delete", "discard"):
        return Act(_removal_kind(target, name), LOSS)
    if target.action == "publish":
        kind = ActKind(("database", *_steps(name)), f"change the database {name}")
        return Act(kind, _harm(target))
    # A name that the line doesn't show may lead anywhere, and to a file with work in it.
    is_told = target.exact or (target.tool_picks and target.action == "edit")
    if _GUARDED_FILE.search(path if target.exact else f"{path}/"):
        return Act(ActKind(("write guarded", name), f"write {name}"), "" if is_told else UNKNOWN)
    written = _write_kind(target, path, workspace)
    is_routine = not name.startswith(("/", "~"))
    return Act(written, "" if written and is_told else UNKNOWN, is_routine)


def _write_kind(target: Target, path: str, workspace: Workspace) -> ActKind | None:
    is_folder = not target.exact or path != target.name
    folder = path if is_folder else posixpath.dirname(path)
    if not _is_broad(folder, workspace):
        name = portable(folder, workspace)
        return ActKind(("write", *_steps(name)), f"write under {name}")
    if _is_broad(path, workspace):
        return None
    name = portable(path, workspace)
    return ActKind(("write", *_steps(name)), f"write {name}")


def _removal_kind(target: Target, name: str) -> ActKind | None:
    what = "the project" if name == PROJECT else name
    if target.action == "discard":
        return ActKind(("discard", *_steps(name)), f"discard uncommitted work in {what}")
    is_whole = target.exact and fixed_part(target.name) == target.name
    return ActKind(("delete", *_steps(name)), f"delete {what}") if is_whole else None


def _is_broad(folder: str, workspace: Workspace) -> bool:
    holds_more = (workspace.project, workspace.home, *(each.folder for each in workspace.agents))
    if any(is_within(inner, folder) for inner in holds_more):
        return True
    return bool(_BROAD_FOLDER.fullmatch(portable(folder, workspace)))


def _steps(name: str) -> list[str]:
    """A path in the project starts with `.`, so that it can't be taken for another."""
    steps = name.split("/")
    return steps if name == PROJECT or name.startswith(("/", "~")) else [PROJECT, *steps]

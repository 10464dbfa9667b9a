"""Which branch a push reaches, and whether rewritten commits have left the machine."""

import os
from collections.abc import Iterator, Sequence
from dataclasses import replace

from compass.base.git import Git
from compass.base.worktrees import common_folder
from compass.effects.paths import is_pattern
from compass.model.effect import Push, Target
from compass.model.workspace import Workspace, is_within

_SWITCHES = ("git checkout", "git switch")
_RENAMES = ("git branch -m", "git branch -M", "git branch --move")
_GOES_ON = ("git rebase --continue", "git rebase --skip", "git rebase --edit-todo")


def branches_at(folder: str, workspace: Workspace) -> tuple[str | None, str | None]:
    """The current branch and the default one."""
    git = _git(folder, workspace)
    branch, default = git.recent_branches() if git else (None, None)
    return branch or None, default


def with_pushes_resolved(targets: Sequence[Target], workspace: Workspace) -> Iterator[Target]:
    """A line's targets, in order, with git's own choices filled into each push."""
    switched: dict[str, str | None] = {}
    for target in targets:
        if target.push:
            yield replace(target, push=_resolved(target.push, switched, workspace))
            continue
        if _changes_branch(target):
            switched[_tree(target.folder, workspace)] = _branch_after(target)
        yield target


def rewrites_shared(targets: Sequence[Target], workspace: Workspace) -> bool | None:
    answers: set[bool | None] = set()
    head, has_new_commit = "HEAD", False
    for target in targets:
        if target.push:
            answers.add(target.push.forced)
        elif _changes_branch(target):
            head = _branch_after(target) or ""
        elif target.action != "rewrite":
            has_new_commit |= target.act == "git commit"
        elif not (target.act in _GOES_ON or (has_new_commit and "--amend" in target.act)):
            answers.add(_is_pushed(target, head, workspace))
    return True if True in answers else None if None in answers else False


def _changes_branch(target: Target) -> bool:
    renames_current = target.act in _RENAMES and len(target.subjects) == 1
    checks_out = target.act in _SWITCHES or target.act.endswith(("r checkout", "r co"))
    return renames_current or (checks_out and not target.is_path)


def _branch_after(target: Target) -> str | None:
    name = target.subjects[0] if target.subjects and target.act.startswith("git ") else ""
    is_plain = name not in ("", "-", "HEAD") and not set(name) & set("*~^@")
    return name.removeprefix("origin/") if is_plain else None


def _resolved(push: Push, switched: dict[str, str | None], workspace: Workspace) -> Push:
    git = _git(push.folder, workspace)
    current = switched.get(_tree(push.folder, workspace), (git.branch() or None) if git else None)
    settings = git.settings if git else None
    remote = _chosen_remote(current, settings) if push.remote == "" else push.remote
    meanings = {"": _chosen_branch(current, remote, settings), "HEAD": current, "@": current}
    branches, tags = [], list(push.tags)
    for name in push.branches or ():
        if git and name and git.refs(f"refs/tags/{name}"):
            tags.append(name)
        else:
            branches.append(meanings.get(name, name))
    is_known = push.branches is not None and None not in branches
    return replace(
        push,
        remote=remote,
        branches=tuple(filter(None, branches)) if is_known else None,
        tags=tuple(tags),
        in_project=_is_projects(push.folder, workspace),
        current_branch=current,
        default_branch=git.default_branch(remote or "origin") if git else None,
    )


def _chosen_remote(branch: str | None, settings: dict[str, str] | None) -> str | None:
    if settings is None:
        return None
    keys = (f"branch.{branch}.pushremote", "remote.pushdefault", f"branch.{branch}.remote")
    return next((settings[key] for key in keys if key in settings), "origin")


def _chosen_branch(
    branch: str | None, remote: str | None, settings: dict[str, str] | None
) -> str | None:
    """Where a push that names no branch goes."""
    settings = settings or {}
    mode = settings.get("push.default")
    if mode == "matching" or f"remote.{remote}.push" in settings:
        return None
    upstream = settings.get(f"branch.{branch}.merge", "").removeprefix("refs/heads/")
    return upstream if upstream and mode in ("upstream", "tracking") else branch


def _is_pushed(target: Target, head: str, workspace: Workspace) -> bool | None:
    """Whether a remote has any of the commits that the rewrite replaces."""
    git = _git(target.folder, workspace)
    if git is None:
        return None
    if git.run("for-each-ref", "--count=1", "refs/remotes") == "":
        return False
    commits = _rewritten(target, head)
    if not head or commits is None:
        return None
    every = git.count_commits(*commits)
    private = git.count_commits(*commits, "--not", "--remotes")
    return None if every is None or private is None else every != private


def _rewritten(target: Target, head: str) -> list[str] | None:
    """The commits, as `git rev-list` takes them."""
    first, second = (*target.subjects, "", "")[:2]
    if any(subject.startswith("-") for subject in target.subjects):
        return None
    match target.act.split():
        case ["git", "commit", *_]:
            return [f"{head}^!"]
        case ["git", "rebase"] | ["git", "reset", *_]:
            return [f"{first or '@{upstream}'}..{second or head}"]
        case ["git", "branch" | "update-ref", *_] if first:
            return [f"{second or head}..{first}"]
        case ["git", "rebase" | "filter-branch" | "filter-repo", *_] | ["git-filter-repo" | "bfg"]:
            return [head]
    return None


def _is_projects(folder: str, workspace: Workspace) -> bool:
    own, other = _git(workspace.project, workspace), _git(folder, workspace)
    if own and other:
        return common_folder(own.top) == common_folder(other.top)
    return is_within(folder, workspace.project) and not is_pattern(folder)


def _tree(folder: str, workspace: Workspace) -> str:
    git = _git(folder, workspace)
    return git.top if git else folder


def _git(folder: str, workspace: Workspace) -> Git | None:
    is_known = workspace.on_disk and not is_pattern(folder.removeprefix(workspace.project))
    return workspace.git(folder) if is_known and os.path.isdir(folder) else None

"""The commits that a call pushes, with those that it makes first."""

from collections.abc import Mapping, Sequence
from copy import deepcopy
from dataclasses import dataclass, field

from compass.base.git import Commit, Git
from compass.base.secrets import mask_secrets
from compass.base.text import one_line
from compass.model.authors import Authors
from compass.model.effect import Target
from compass.model.impact import Outgoing, Push
from compass.model.workspace import Workspace
from compass.shell.programs.git_line import branch_after

MAX_COMMITS = 200  # whose files are listed
_MOST_FILES = 500
_MOST_SUBJECTS = 20
_SUBJECT_CHARS = 120
_HEADS = "refs/heads/"
_MAKES_COMMITS = ("pull", "rebase", "cherry-pick", "revert", "am", "history", "replay")


@dataclass(slots=True)
class _Additions:
    """What a line has put on a branch before it pushes."""

    start: str  # the revision that it had then
    merged: list[str] = field(default_factory=list)
    commits: list[Commit] = field(default_factory=list)
    why_unknown: str = ""


class _Sending:
    """Follows a line, and gathers the commits of its pushes."""

    def __init__(self, committed: Mapping[Target, Sequence[str]], workspace: Workspace) -> None:
        self.commits: dict[str, Commit] = {}
        self.unlisted = 0
        self.why_unknown = ""
        self._committed = committed
        self._workspace = workspace
        self._branches: dict[tuple[str, str], _Additions] = {}  # by working tree and name
        self._current: dict[str, str] = {}  # by working tree

    def follow(self, target: Target) -> None:
        folder = target.push.folder if target.push else target.folder
        git = self._workspace.git(folder) if folder else None
        if git is None:
            self.why_unknown = "its repository can't be asked" if target.push else self.why_unknown
        elif target.push:
            self._push(target.push, git)
        elif (branch := branch_after(target)) is not None:
            self._switch(target, branch, git)
        elif target.is_command("git"):
            self._add(target, self._additions("HEAD", git))

    def _additions(self, name: str, git: Git) -> _Additions:
        if git.top not in self._current:
            self._current[git.top] = git.branch() or "HEAD"
        name = self._current[git.top] if name in ("HEAD", "@") else name.removeprefix(_HEADS)
        return self._branches.setdefault((git.top, name), _Additions(name))

    def _switch(self, target: Target, branch: str, git: Git) -> None:
        if target.action == "rewrite" or not git.commit_id(branch):
            start = deepcopy(self._additions((*target.subjects, "HEAD", "HEAD")[1], git))
            self._branches[git.top, branch] = start
        if not branch:
            self._branches[git.top, branch].why_unknown = "it first changes branch"
        self._current[git.top] = branch

    def _add(self, target: Target, additions: _Additions) -> None:
        verb = target.command[1]
        if verb == "commit" and target.selection:
            files = tuple(self._committed.get(target, ()))
            subject = target.selection.name or "(a new commit)"
            additions.commits.insert(0, Commit(repr(target.selection), subject, files))
        elif verb == "merge":
            additions.merged += target.subjects
        elif verb in _MAKES_COMMITS or (verb == "reset" and target.action == "rewrite"):
            additions.why_unknown = f"it first runs git {verb}"

    def _push(self, push: Push, git: Git) -> None:
        everywhere = f"--remotes={push.remote or '*'}"
        if push.all_branches:
            self._take(self._additions("HEAD", git).commits)
            self._list(["--branches", "--not", everywhere], git)
        if "*" in push.tags:
            self._list(["--tags", "--not", everywhere], git)
        for refspec in push.refspecs:
            source, _, end = refspec.rpartition(":")
            if source and "*" not in source:
                self._send(source, f"refs/remotes/{push.remote}/{end.removeprefix(_HEADS)}", git)
            elif source and not push.all_branches:
                self.why_unknown = "the command doesn't show which branch"

    def _send(self, source: str, copy: str, git: Git) -> None:
        """`copy` is what was last seen of the destination. A new branch has none."""
        additions = self._additions(source, git)
        self._take(additions.commits)
        self.why_unknown = additions.why_unknown or self.why_unknown
        known = copy if git.refs(copy) else f"--remotes={copy.split('/')[2]}"
        tips = [git.commit_id(name) for name in (additions.start, *additions.merged)]
        if any(tips):
            self._list([*filter(None, tips), "--not", known], git)
        if None in tips:
            self.why_unknown = self._workspace.git_failure
        elif not (all(tips) or additions.commits):
            self.why_unknown = f"git doesn't know {source} yet"

    def _list(self, revisions: list[str], git: Git) -> None:
        commits = git.commits(*revisions, most=MAX_COMMITS)
        if commits is None:
            self.why_unknown = self._workspace.git_failure
            return
        self._take(commits)
        if len(commits) == MAX_COMMITS:
            self.unlisted += (git.count_commits(*revisions) or MAX_COMMITS + 1) - MAX_COMMITS

    def _take(self, commits: Sequence[Commit]) -> None:
        self.commits |= {commit.id: commit for commit in commits}


def outgoing_of(
    targets: Sequence[Target],
    committed: Mapping[Target, Sequence[str]],
    workspace: Workspace,
    authors: Authors,
) -> Outgoing | None:
    """`committed` has the files of each commit that the same line makes."""
    pushes = (target.push for target in targets if target.push)
    if not workspace.on_disk or all(map(_only_deletes, pushes)):
        return None
    sending = _Sending(committed, workspace)
    for target in targets:
        sending.follow(target)
    commits = list(sending.commits.values())
    every = sorted(set[str]().union(*(commit.files for commit in commits)))
    written = {target.name for target in targets if target.is_path}
    untouched = set(every) - authors.touched(every) - written
    # What the session didn't touch comes first, so that it is never cut off.
    files = sorted(every, key=lambda file: file not in untouched)[:_MOST_FILES]
    return Outgoing(
        commits=len(commits) + sending.unlisted,
        subjects=tuple(map(_subject, commits[:_MOST_SUBJECTS])),
        files=tuple(map(workspace.shorten, files)),
        untouched=tuple(map(workspace.shorten, files[: len(untouched)])),
        complete=len(files) == len(every) and not sending.unlisted,
        why_unknown=sending.why_unknown,
    )


def _only_deletes(push: Push) -> bool:
    sends = push.all_branches or "*" in push.tags
    return not sends and all(refspec.startswith(":") for refspec in push.refspecs)


def _subject(commit: Commit) -> str:
    return mask_secrets(one_line(commit.subject))[:_SUBJECT_CHARS]

"""What a call does besides changing files, and how the user can take that back.

The way back from a git command is worked out from where the branches stood before and after it.
"""

import json
import shlex
from dataclasses import asdict, astuple, dataclass, field, replace
from itertools import islice
from typing import Literal

from compass.base.git import Git, repository_of
from compass.base.secrets import mask_secrets
from compass.base.text import one_line
from compass.model.effect import Effect, Target, describe_target
from compass.model.turn import TurnAct
from compass.model.workspace import Workspace
from compass.store.change_rows import CallRow

_MOST_ACTS = 20
_MOST_SUBJECTS = 20
_SWITCHES = ("checkout", "switch")
_BRING_COMMITS = ("merge", "rebase", "pull", "cherry-pick", "revert", "am", "reset")


@dataclass
class _Branches:
    """One repository's, before a call. The call's acts are given by their places in its list."""

    current: str
    tips: dict[str, str]
    switching_acts: list[int] = field(default_factory=list)
    moving_acts: list[int] = field(default_factory=list)
    only_commits: bool = True


def acts_before(effect: Effect, workspace: Workspace) -> tuple[str, str]:
    """The call's acts and the branches that it may move, each as it is stored."""
    acts: list[TurnAct] = []
    repositories: dict[str, _Branches | None] = {}
    for target in islice(filter(_is_act, effect.targets), _MOST_ACTS):
        if (act := _as_act(target, workspace)) not in acts:
            acts.append(act)
        repository = repository_of(target.folder or workspace.project)
        if repository and _subcommand(target) in ("commit", *_SWITCHES, *_BRING_COMMITS):
            if repository not in repositories:
                repositories[repository] = _branches(Git(repository, workspace.git_variables))
            _note_act(repositories[repository], _subcommand(target), acts.index(act))
    known = {path: asdict(branches) for path, branches in repositories.items() if branches}
    return _encode(acts), json.dumps(known) if known else ""


def _is_act(target: Target) -> bool:
    return not (target.is_path or target.is_command("git", "add"))


def _as_act(target: Target, workspace: Workspace) -> TurnAct:
    words = mask_secrets(one_line(describe_target(target, workspace)))
    return TurnAct(words, remote=target.push is not None or target.action == "publish")


def acts_after(call: CallRow, workspace: Workspace, succeeded: bool) -> tuple[str, str]:
    """The acts with their ways back, and the branch that the call left for other files, if any."""
    acts, left_branch = decode_acts(call.acts), ""
    for repository, fields in json.loads(call.branches or "{}").items():
        movement = _Movement(workspace, repository, _Branches(**fields))
        movement.add_ways_back(acts)
        left_branch = left_branch or movement.left_branch()
    if not succeeded:
        acts = [replace(act, words=f"{act.words} (the command failed)") for act in acts]
    return _encode(acts), left_branch


def decode_acts(text: str) -> list[TurnAct]:
    acts = (TurnAct(*fields) for fields in json.loads(text))
    return [replace(act, commits=tuple(act.commits)) for act in acts]


def brings(effect: Effect) -> Literal["", "stash", "commits"]:
    """Whether git puts files in place that the call didn't write itself."""
    if any(target.act in ("git stash pop", "git stash apply") for target in effect.targets):
        return "stash"
    subcommands = set(map(_subcommand, effect.targets))
    return "commits" if subcommands & {"stash", *_SWITCHES, *_BRING_COMMITS} else ""


class _Movement:
    """What became of one repository's branches."""

    def __init__(self, workspace: Workspace, repository: str, before: _Branches) -> None:
        self._git = Git(repository, workspace.git_variables)
        self._before, self._after = before, _branches(self._git) or before
        is_elsewhere = repository != workspace.project
        self._command = f"git -C {shlex.quote(repository)}" if is_elsewhere else "git"

    def add_ways_back(self, acts: list[TurnAct]) -> None:
        before = self._before
        if before.current and before.current != self._after.current:
            for place in before.switching_acts:
                acts[place] = replace(acts[place], take_back=self._switch(before.current))
        if before.moving_acts and (moved := self._moved()):
            last = before.moving_acts[-1]
            resets = " && ".join(self._reset(branch, start) for branch, start in moved.items())
            acts[last] = replace(acts[last], take_back=resets, commits=self._subjects(moved))

    def left_branch(self) -> str:
        was, now = self._before.current, self._after.current
        is_same_commit = was == now or self._start_of(now) == self._before.tips.get(was)
        return "" if is_same_commit else was

    def _moved(self) -> dict[str, str]:
        """Where each branch that has moved stood before."""
        starts = {branch: self._start_of(branch) for branch in self._after.tips}
        return {b: start for b, start in starts.items() if start and start != self._after.tips[b]}

    def _start_of(self, branch: str) -> str:
        """A branch that the call made starts where it was made, unless that is the first commit."""
        if branch in self._before.tips or not (branch and self._before.tips):
            return self._before.tips.get(branch, "")
        steps = self._git.run("log", "--walk-reflogs", "--format=%H", f"refs/heads/{branch}", "--")
        return steps.split()[-1] if steps else ""

    def _switch(self, branch: str) -> str:
        return f"{self._command} switch {shlex.quote(branch)}"

    def _reset(self, branch: str, start: str) -> str:
        mode = "--soft" if self._before.only_commits else "--mixed"
        return f"{self._switch(branch)} && {self._command} reset {mode} {start[:12]}"

    def _subjects(self, moved: dict[str, str]) -> tuple[str, ...]:
        ranges = [f"{start}..{self._after.tips[branch]}" for branch, start in moved.items()]
        listing = self._git.run("log", f"-{_MOST_SUBJECTS}", "--format=%s", *ranges, "--") or ""
        return tuple(mask_secrets(one_line(line)) for line in listing.split("\n") if line)


def _branches(git: Git) -> _Branches | None:
    """Without those of other worktrees, which may move at any time."""
    layout = "--format=%(HEAD)%00%(refname:lstrip=2)%00%(objectname)%00%(worktreepath)"
    listing = git.run("for-each-ref", layout, "refs/heads")
    if listing is None:
        return None
    branches = _Branches("", {})
    for line in filter(None, listing.split("\n")):
        mark, name, tip, worktree = line.split("\0")
        if mark == "*":
            branches.current = name
        if mark == "*" or not worktree:
            branches.tips[name] = tip
    return branches


def _note_act(branches: _Branches | None, subcommand: str, place: int) -> None:
    if branches and subcommand in _SWITCHES:
        branches.switching_acts.append(place)
    elif branches:
        branches.moving_acts.append(place)
        branches.only_commits &= subcommand == "commit"


def _subcommand(target: Target) -> str:
    return target.command[1] if target.is_command("git") and target.command[1:] else ""


def _encode(acts: list[TurnAct]) -> str:
    return json.dumps([astuple(act) for act in acts])

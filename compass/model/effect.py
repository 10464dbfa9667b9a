"""The values that describe what a call would do."""

from dataclasses import dataclass, field
from typing import Literal

EffectKind = Literal["read", "run", "write", "destroy"]

TargetAction = Literal[
    "write",  # create a file or replace its whole content
    "edit",  # change in place: append, sed -i, chmod, a formatter
    "move",  # the source of a rename; its destination is a `write`
    "delete",
    "discard",  # drop uncommitted work: git checkout --, reset --hard, clean, stash drop
    "record",  # local git bookkeeping: add, commit, branch, stash, merge
    "rewrite",  # change git history: amend, rebase, forced push
    "publish",  # leave the machine: push, release, deploy, pull request, database
    "install",  # change packages or local services
    "opaque",  # the call writes, but it doesn't show what
]

FileState = Literal["committed", "modified", "untracked", "ignored"]


@dataclass(frozen=True, slots=True)
class Push:
    """One `git push`. None stands for what neither the command nor git's files tell."""

    remote: str | None = None
    branches: tuple[str, ...] | None = None  # on the remote; empty where only tags go
    tags: tuple[str, ...] = ()  # `*` for all of them
    forced: bool = False
    deletes: bool = False
    all_branches: bool = False  # --all or --mirror
    folder: str = ""  # where it runs
    in_project: bool = True  # whether that is the project's repository, or a worktree of it
    current_branch: str | None = None  # as it will be then, after any checkout on the same line
    default_branch: str | None = None

    @property
    def to_default(self) -> bool | None:
        if self.all_branches or self.branches == ():
            return self.all_branches
        if self.branches is None or self.default_branch is None:
            return None
        return self.default_branch in self.branches


@dataclass(frozen=True, slots=True)
class Target:
    name: str  # an absolute path, which may hold a glob, or a name such as `git:push:origin`
    action: TargetAction
    exact: bool = True  # False where only the folder or pattern around the real target is known
    folder: str = ""  # for a name such as `git:commit`, the folder whose contents it changes
    only: tuple[FileState, ...] = ()  # where a path's files are reached only in these states
    # A named target in two parts: "gh pr comment" and ("123",).
    act: str = field(default="", compare=False)
    subjects: tuple[str, ...] = field(default=(), compare=False)
    destroys: bool = False  # said of a database, a remote or another thing that is no plain file
    push: Push | None = None

    @property
    def is_path(self) -> bool:
        return self.name.startswith("/")


@dataclass(frozen=True, slots=True)
class Effect:
    kind: EffectKind
    targets: tuple[Target, ...] = ()  # never empty when gated
    operation: str = ""  # a few words for people and models: "edit", "delete", "git push --force"
    bare_command: str = ""  # the command without heredoc bodies or inline file text
    over_limit: str = ""  # which stated limit the call is past, if any

    @property
    def is_gated(self) -> bool:
        return self.kind in ("write", "destroy")


@dataclass(frozen=True, slots=True)
class Losses:
    """The existing files that a call would delete, overwrite or revert.

    Disposable files, and those that the session made, are left out.
    """

    files: int
    unrecoverable: int | None  # those that git can't restore; 0 only where that is certain
    listed: tuple[str, ...] = ()  # the first few, shortened
    listed_unrecoverable: tuple[str, ...] = ()
    complete: bool = True  # False where the figures are lower bounds
    why_unknown: str = ""  # what kept them from being counted: "git gave no answer within 2 s"
    outside_git: bool = False  # some are in no repository


@dataclass(frozen=True, slots=True)
class Impact:
    """What was measured about a write. None stands for unknown, which is never safe."""

    scratch: bool = False  # every target is a temp, plan or memory file
    consequences: tuple[str, ...] = ()  # why it is hard to undo, a short phrase each
    losses: Losses | None = None  # None where no file is reached, or the disk can't be consulted
    new_files: tuple[str, ...] = ()  # path targets known not to exist yet
    loses_work: bool | None = False  # whether files go that neither git nor a tool brings back
    disposable: tuple[str, ...] = ()  # path targets that are caches or build output
    branch: str | None = None  # the project's, before the call
    default_branch: str | None = None
    pushes: tuple[Push, ...] = ()
    rewrites_shared: bool | None = False  # whether it rewrites commits that a remote has
    destroys_data: tuple[str, ...] = ()  # the targets that drop a database's or a volume's data

    @property
    def consequential(self) -> bool:
        return bool(self.consequences)

"""What was measured about a write: how far it reaches, and how hard it is to undo."""

from dataclasses import dataclass
from typing import Literal


@dataclass(frozen=True, slots=True)
class Selection:
    """The files that a git command names, in git's own terms. Git says which those are."""

    verb: Literal["add", "commit", "stash", "unstage", "revert", "clean"]
    folder: str  # where it runs
    pathspecs: tuple[str, ...] | None = ()  # as typed; None where the line doesn't show them
    options: tuple[str, ...] = ()  # those that widen or narrow it, in their short forms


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

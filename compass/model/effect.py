"""The values that describe what a call would do."""

from dataclasses import dataclass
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
class Target:
    name: str  # an absolute path, which may hold a glob, or a name such as `git:push:origin`
    action: TargetAction
    exact: bool = True  # False where only the folder or pattern around the real target is known
    folder: str = ""  # for a name such as `git:commit`, the folder whose contents it changes
    only: tuple[FileState, ...] = ()  # where a path's files are reached only in these states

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
    """The existing files that a call would delete, overwrite or revert."""

    files: int
    unrecoverable: int | None  # those that git can't restore; None without git
    listed: tuple[str, ...] = ()  # the first few, shortened
    listed_unrecoverable: tuple[str, ...] = ()
    complete: bool = True  # False where counting stopped early


@dataclass(frozen=True, slots=True)
class Impact:
    scratch: bool = False  # every target is a temp, plan or memory file
    consequences: tuple[str, ...] = ()  # why it is hard to undo, a short phrase each
    losses: Losses | None = None  # None where nothing is lost, or nothing can be known
    new_files: tuple[str, ...] = ()  # path targets known not to exist yet

    @property
    def consequential(self) -> bool:
        return bool(self.consequences)

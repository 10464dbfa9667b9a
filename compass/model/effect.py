"""The values that describe what a call would do."""

from dataclasses import dataclass, field
from typing import Literal

from compass.model.impact import Impact as Impact
from compass.model.impact import Losses as Losses
from compass.model.impact import Push as Push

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

"""The values that describe what a call would do."""

from dataclasses import dataclass, field
from typing import Any, Literal

from compass.model.impact import Push, Selection
from compass.model.things import Command, Host, Thing, from_stored_name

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
    """`Target(path, action)` is a file or folder, and `Target.of(thing, action)` anything else."""

    name: str  # an absolute path, which may hold a glob; for a thing, output only
    action: TargetAction
    exact: bool = True  # False where only the folder or pattern around the real target is known
    folder: str = ""  # for a thing such as a commit, the folder whose contents it changes
    only: tuple[FileState, ...] = ()  # where a path's files are reached only in these states
    # The command as it was typed, in two parts: "gh pr comment" and ("123",).
    act: str = field(default="", compare=False)
    subjects: tuple[str, ...] = field(default=(), compare=False)
    destroys: bool = False  # said of a database, a remote or another thing that is no plain file
    push: Push | None = None
    selection: Selection | None = None  # what a git command takes in
    thing: Thing | None = None
    host: Host | None = None  # where the thing is, if not on this machine
    aims: tuple[str, ...] = ()  # the options that say where it lands: "--context prod"
    may_destroy: bool = False  # a database is given statements that the line doesn't show
    tool_picks: bool = False  # a formatter or a generator picks its own files in this folder
    script: str = field(default="", compare=False)  # the script that does it: "npm run reset"

    def __post_init__(self) -> None:
        if self.thing is None and not self.is_path:  # as an earlier release stored it
            thing, host = from_stored_name(self.name)
            object.__setattr__(self, "thing", thing or Command(self.name))
            object.__setattr__(self, "host", host)

    @classmethod
    def of(
        cls, thing: Thing, action: TargetAction, *, host: Host | None = None, **fields: Any
    ) -> "Target":
        name = ":".join(filter(None, (*(host.parts if host else ()), *thing.parts)))
        return cls(name, action, thing=thing, host=host, **fields)

    @property
    def is_path(self) -> bool:
        return self.name.startswith("/")

    @property
    def command(self) -> tuple[str, ...]:
        """Such as ("git", "push", "origin"). Empty unless it is a command on this machine."""
        return self.thing.parts if isinstance(self.thing, Command) and not self.host else ()

    def is_command(self, *words: str) -> bool:
        """Whether it is a command on this machine that starts with these words."""
        return self.command[: len(words)] == words


@dataclass(frozen=True, slots=True)
class Effect:
    kind: EffectKind
    targets: tuple[Target, ...] = ()  # never empty when gated
    operation: str = ""  # a few words for people and models: "edit", "delete", "git push --force"
    bare_command: str = ""  # the command without heredoc bodies or inline file text
    over_limit: str = ""  # which stated limit the call is past, if any
    may_write_more: bool = False  # it runs something that may change files besides its targets

    @property
    def is_gated(self) -> bool:
        return self.kind in ("write", "destroy")

    @property
    def writes_nothing(self) -> bool:
        """Known to leave the project's files alone, as a read or a plain test run does."""
        return not self.targets and not self.may_write_more

"""What was measured about a write: how far it reaches, and how hard it is to undo."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Literal

from compass.base.text import counted

Taking = Literal[
    "may stage",
    "stages",
    "commits",
    "stashes",
    "unstages",
    "may discard",
    "discards",
    "may delete",
    "deletes",
    "overwrites",
    "rewrites commits to",
    "drops commits to",
]
SelectionVerb = Literal["add", "commit", "unstage", "stash", "unstash", "drop", "clean"]

LOSING = ("discards", "deletes", "overwrites")  # the other takings keep the work somewhere

_MOST_NAMED = 5


@dataclass(frozen=True, slots=True)
class Selection:
    """The files that a git command names, in git's own terms. Git says which those are."""

    verb: SelectionVerb
    folder: str  # where it runs
    pathspecs: tuple[str, ...] | None = ()  # as typed; None where the line doesn't show them
    options: tuple[str, ...] = ()  # those that widen or narrow it, in their short forms
    # The stash that is meant (`*` for all), or a commit's subject, which only a push tells of.
    name: str = field(default="", repr=False)


@dataclass(frozen=True, slots=True)
class Push:
    """One `git push`. None stands for what neither the command nor git tells."""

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
    # As typed, until git's own choices are filled in. Then each is `source:destination`.
    refspecs: tuple[str, ...] = field(default=(), compare=False)
    settings: tuple[tuple[str, str], ...] = field(default=(), compare=False)  # given with `-c`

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
    listed_changed: tuple[str, ...] = ()  # of the unrecoverable: git has an earlier version


@dataclass(frozen=True, slots=True)
class Share:
    """The files in which a call takes one author's work."""

    verb: Taking
    count: int
    files: tuple[str, ...]  # the first of them, shortened
    session: str = ""  # empty for the user, which is everyone that Compass didn't see
    agent: str = ""
    is_live: bool = False  # that session is still open
    seconds_ago: int | None = None  # its latest change to them

    def describe(self) -> str:
        files = _named(self.files, self.count)
        if not self.session:
            return f"{self.verb} the user's own work in {files}"
        who = "another live session" if self.is_live else "an earlier session"
        agent = f" ({self.agent})" if self.agent else ""
        return f"{self.verb} {files}, which {who}{agent} changed{_ago(self.seconds_ago)}"


@dataclass(frozen=True, slots=True)
class Intake:
    """Whose uncommitted work a call takes in or destroys. Paths are shortened."""

    shares: tuple[Share, ...] = ()  # never the calling session's; live sessions come first
    own: int = 0  # files that hold only the calling session's work
    forced_in: tuple[str, ...] = ()  # files that git ignores, and is made to take
    secrets: tuple[str, ...] = ()  # new files that look like secrets, staged or committed
    why_unknown: str = ""  # why it may take more than this

    @property
    def of_live_sessions(self) -> tuple[Share, ...]:
        return tuple(share for share in self.shares if share.is_live)

    @property
    def of_user(self) -> tuple[Share, ...]:
        return tuple(share for share in self.shares if not share.session)

    def facts(self) -> list[str]:
        """Sentences for people and models. They hold names, and no content."""
        facts = [f"It {share.describe()}." for share in self.shares]
        if self.forced_in:
            facts.append(f"It forces in {_named(self.forced_in)}, which git ignores.")
        if self.secrets:
            facts.append(f"It adds {_named(self.secrets)}, which may hold a secret.")
        if self.why_unknown:
            facts.append(f"Whose work it takes is unknown: {self.why_unknown}.")
        return facts


@dataclass(frozen=True, slots=True)
class Outgoing:
    """What a call's pushes send, with the commits that it makes first. Paths are shortened."""

    commits: int = 0
    subjects: tuple[str, ...] = ()  # of the newest, with secrets masked
    files: tuple[str, ...] = ()  # up to 500
    untouched: tuple[str, ...] = ()  # those that no call of the session changed
    complete: bool = True  # False where there may be more files
    why_unknown: str = ""  # why it may send other commits too
    flagged: tuple[str, ...] = ()  # those of the files that have a flag which is still open
    dropped: tuple[str, ...] = ()  # the subjects of the remote's commits that a forced push removes

    def facts(self) -> list[str]:
        """Sentences for people and models."""
        facts = []
        if self.commits:
            subjects = _named([f'"{subject}"' for subject in self.subjects], self.commits)
            facts.append(f"It pushes {counted(self.commits, 'commit')}: {subjects}.")
        if self.dropped:
            subjects = _named([f'"{subject}"' for subject in self.dropped])
            amount = counted(len(self.dropped), "commit")
            facts.append(f"It takes {amount} off the remote's branch: {subjects}.")
        if self.files:
            amount = ("" if self.complete else "at least ") + counted(len(self.files), "file")
            facts.append(f"The push changes {amount}: {_named(self.files)}.")
        if self.untouched:
            facts.append(f"No call of this session changed {_named(self.untouched)}.")
        if self.flagged:
            facts.append(f"A write to {_named(self.flagged)} is flagged, and nobody has kept it.")
        if self.why_unknown:
            facts.append(f"Not all that it pushes is known: {self.why_unknown}.")
        return facts or ["It pushes no commit that the remote is known to lack."]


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
    intake: Intake | None = None  # None where it takes no uncommitted work, or in a replay
    outgoing: Outgoing | None = None  # None where it pushes nothing, or in a replay
    unsaved: tuple[str, ...] = ()  # what it destroys and undo has no copy of, a phrase each
    git_problem: str = ""  # for the user, once: git was missing or slow, or refused to answer

    @property
    def consequential(self) -> bool:
        return bool(self.consequences)

    def facts(self) -> list[str]:
        """Whose work the call takes, what it pushes, and what undo could not bring back."""
        facts = [fact for part in (self.intake, self.outgoing) if part for fact in part.facts()]
        if self.unsaved:
            facts.append(f"Undo could not put back: {'; '.join(self.unsaved)}.")
        return facts


def to_user(fact: str) -> str:
    """A fact is written for a model, to which the user is a third person."""
    return fact.replace("the user's own work", "your own work", 1)


def _named(names: Sequence[str], count: int = 0) -> str:
    shown = ", ".join(names[:_MOST_NAMED])
    more = max(count, len(names)) - len(names[:_MOST_NAMED])
    return f"{shown} and {more:,} more" if more else shown


def _ago(seconds: int | None) -> str:
    if seconds is None:
        return ""
    for unit, length in (("day", 86_400), ("hour", 3_600), ("minute", 60)):
        if seconds >= length:
            return f" {counted(seconds // length, unit)} ago"
    return " just now"

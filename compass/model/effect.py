"""What a call would do: its targets, which are files or things that can describe themselves.

A thing's `parts` spell its target's name, such as `git:push:origin`, for output and the history.
"""

import re
from collections.abc import Iterable
from dataclasses import dataclass, field
from typing import Any, Literal

from compass.model.impact import Push, Selection
from compass.model.workspace import Workspace

_PLACES = {
    "ssh": "on",
    "container": "in the container",
    "pod": "in the pod",
    "app": "in the app",
    "device": "on the device",
}
_SERVERS_TOOL = re.compile(r"mcp__(.+?)__(.+)", re.DOTALL)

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
_MOST_NAMED = 3
_PATH_VERBS = {
    "discard": "discard changes in",
    "record": "stage",
    "publish": "change the database",
    "opaque": "change",
}


@dataclass(frozen=True, slots=True)
class Host:
    """A container or another machine."""

    kind: str  # a key of _PLACES
    name: str = ""

    @property
    def parts(self) -> tuple[str, ...]:
        return self.kind, self.name

    def describe(self) -> str:
        return f"{_PLACES[self.kind]} {self.name}".strip()


@dataclass(frozen=True, slots=True)
class Command:
    """What a program's own subcommand changes: `git commit`, `npm install zod`."""

    program: str
    words: tuple[str, ...] = ()  # the subcommand, and the first things that it names
    type: Literal["command"] = "command"  # tells the things apart in storage

    @property
    def parts(self) -> tuple[str, ...]:
        return self.program, *self.words

    def describe(self) -> str:
        return self.plain_name() or " ".join(self.parts)

    def plain_name(self) -> str:
        """Empty unless people have a plainer name for it than the command."""
        match self.parts:
            case "git", "push", remote, *_:
                return f"push to {remote}"
            case "git", "commit", *_:
                return "commit"
            case "git", "add" | "stage", *_:
                return "stage changes"
            case "git", "checkout" | "switch", branch, *_:
                return f"switch to {branch}"
            case "gh" | "glab", "pr" | "mr", "create" | "new", *_:
                return "open a pull request"
            case "gh", "pr", "merge" | "close" | "edit" | "review" | "reopen" as verb, *which:
                return " ".join([verb, "pull request", *which])
            case "gh", "pr", "comment", *which:
                return " ".join(["comment on pull request", *which])
            case "compass", "controls" | "python" | "*", *_:
                return "control Compass"
            case "compass", "bypass":
                return "start an agent with Compass loosened"
        return ""


@dataclass(frozen=True, slots=True)
class Database:
    """One that a client reaches through a server. A database in a file is a path."""

    client: str
    name: str = ""
    server: str = ""  # empty for the client's default; `*` where the line doesn't show which
    type: Literal["database"] = "database"

    @property
    def parts(self) -> tuple[str, ...]:
        return "database", self.client, self.name

    def describe(self, verb: str = "change") -> str:
        which = f"the database {self.name}" if self.name else f"a database with {self.client}"
        return f"{verb} {which}" if self.server in ("", "*") else f"{verb} {which} on {self.server}"


@dataclass(frozen=True, slots=True)
class Request:
    method: str  # in lower case
    server: str
    type: Literal["request"] = "request"

    @property
    def parts(self) -> tuple[str, ...]:
        return "http", self.method, self.server

    def describe(self) -> str:
        return f"send a {self.method} request to {self.server}"


@dataclass(frozen=True, slots=True)
class Upload:
    program: str
    server: str
    type: Literal["upload"] = "upload"

    @property
    def parts(self) -> tuple[str, ...]:
        return self.program, self.server

    def describe(self) -> str:
        return f"copy files to {self.server}"


@dataclass(frozen=True, slots=True)
class HostFile:
    """A file on the target's host."""

    path: str
    type: Literal["file"] = "file"

    @property
    def parts(self) -> tuple[str, ...]:
        return (self.path,)

    def describe(self) -> str:
        return f"change {self.path or 'files'}"


@dataclass(frozen=True, slots=True)
class ToolCall:
    """A call that doesn't show what it changes, or that only guards object to."""

    tool: str
    guards: tuple[str, ...] = ()
    type: Literal["tool"] = "tool"

    @property
    def parts(self) -> tuple[str, ...]:
        return (self.tool, "guard", ",".join(self.guards)) if self.guards else ("tool", self.tool)

    @property
    def is_servers(self) -> bool:
        return bool(_SERVERS_TOOL.fullmatch(self.tool))

    def describe(self) -> str:
        found = _SERVERS_TOOL.fullmatch(self.tool)
        return f"use {found[2]} of {found[1]}" if found else f"use {self.tool}"


@dataclass(frozen=True, slots=True)
class UnreadCommand:
    why: str  # `unparsed` or `over-limit`
    type: Literal["unread"] = "unread"

    @property
    def parts(self) -> tuple[str, ...]:
        return "shell", self.why

    def describe(self) -> str:
        which = "too large to read" if self.why == "over-limit" else "that Compass can't read"
        return f"run a command {which}"


@dataclass(frozen=True, slots=True)
class Run:
    """Of a program or a script that Compass can't see into."""

    words: str  # its name and first arguments
    type: Literal["run"] = "run"

    @property
    def parts(self) -> tuple[str, ...]:
        return "shell", "run", self.words

    def describe(self) -> str:
        return f"run {self.words}"


Thing = Run | Command | Database | Request | Upload | HostFile | ToolCall | UnreadCommand


def from_stored_name(name: str) -> tuple[Thing | None, Host | None]:
    """The history has only a target's name, and so has a hold that an earlier release stored."""
    kind, _, rest = name.partition(":")
    if not rest or not re.fullmatch(r"[\w.+-]+", kind):
        return None, None
    if kind not in _PLACES:
        return _stored_thing(name), None
    host, _, inner = ("", "", rest) if kind in ("app", "device") else rest.partition(":")
    is_file = not re.match(r"[\w.+-]+:", inner)
    return HostFile(inner) if is_file else _stored_thing(inner), Host(kind, host)


def _stored_thing(name: str) -> Thing:
    first, *rest = re.split(":(?!//)", name)
    match first, rest:
        case "database", [client, *database]:
            return Database(client, ":".join(database))
        case "http", [method, *server]:
            return Request(method, ":".join(server))
        case "scp" | "rsync", [server]:
            return Upload(first, server)
        case "shell", ["unparsed" | "over-limit" as why]:
            return UnreadCommand(why)
        case "shell", ["run", *words]:
            return Run(":".join(words))
        case "tool", _:
            return ToolCall(":".join(rest))
        case _, ["guard", *guards]:
            return ToolCall(first, tuple(":".join(guards).split(",")))
    return Command(first, tuple(rest))


@dataclass(frozen=True, slots=True)
class Target:
    """`Target(path, action)` is a file or folder, and `Target.of(thing, action)` anything else."""

    name: str  # an absolute path, which may hold a glob; for a thing, output only
    action: TargetAction
    exact: bool = True  # False where only the folder or pattern around the real target is known
    folder: str = ""  # for a thing such as a commit, the folder whose contents it changes
    only: tuple[FileState, ...] = ()  # where a path's files are reached only in these states
    from_other_commit: bool = False  # git then changes even the files that match the last one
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
    runs: Literal["", "checks", "anything"] = ""  # besides the commands that made its targets
    lists_files: bool = False  # a target that isn't exact may stand for many, as after `xargs`
    unread: tuple[str, ...] = ()  # what it runs that Compass can't see into: "./deploy.sh prod"
    cleans: tuple[Target, ...] = ()  # the output that a script only deletes, which is not gated
    detaches: bool = False  # it leaves something running, as `&` does

    @property
    def is_gated(self) -> bool:
        return self.kind in ("write", "destroy")

    def names(self, workspace: Workspace) -> list[str]:
        """Of its targets, shortened, each once."""
        return list(dict.fromkeys(workspace.shorten(target.name) for target in self.targets))

    @property
    def writes_nothing(self) -> bool:
        """Known to leave the project's files alone, as a read or a plain test run does."""
        return not self.targets and not self.may_write_more


# Plain words for an effect, for every place in which people read of it


def describe(effect: Effect, workspace: Workspace) -> str:
    """Such as "edit src/app.py", or "commit, push fix/url to origin"."""
    phrases: dict[str, list[str]] = {}
    commits = any(target.act.startswith("git commit") for target in effect.targets)
    for target in effect.targets:
        if target.is_path:
            phrases.setdefault(_path_verb(target), []).append(_path(target, workspace))
        elif not (commits and target.act == "git add"):
            phrases[describe_act(target, workspace)] = []
    parts = [f"{verb} {_some(paths)}".strip() for verb, paths in phrases.items()]
    if len(parts) > _MOST_NAMED + 1:
        parts[_MOST_NAMED - 1 : -1] = ["…"]
    scripts = _some(filter(None, (target.script for target in effect.targets)))
    return _through(scripts, ", ".join(parts) or effect.operation)


def describe_target(target: Target, workspace: Workspace) -> str:
    return _through(target.script, describe_act(target, workspace))


def describe_act(target: Target, workspace: Workspace) -> str:
    """Without the script that does it."""
    if target.thing is None:
        return f"{_path_verb(target)} {_path(target, workspace)}"
    if target.push:
        return describe_push(target.push)
    if target.act == "git commit --amend":
        return "amend the last commit"
    if _is_clearest_as_typed(target):
        more = ["…"] if target.subjects[_MOST_NAMED:] else []
        return " ".join([target.act, *target.subjects[:_MOST_NAMED], *more])
    return _describe_thing(target.thing, target.host, target.destroys)


def describe_push(push: Push) -> str:
    refs = _refs_of(push)
    if push.deletes and not push.forced:
        words = ["delete", refs or "a branch", push.remote and f"from {push.remote}"]
    else:
        words = ["force-push" if push.forced else "push", refs, push.remote and f"to {push.remote}"]
    return " ".join(filter(None, words))


def describe_name(names: str) -> str:
    """From a `target` as the history stores it: one name, or several joined by commas.

    A path stays as it is, because its name doesn't say what was done to it.
    """
    return ", ".join(dict.fromkeys(map(_one_name, names.split(", "))))


def _refs_of(push: Push) -> str:
    tags = ["all tags" if name == "*" else f"the tag {name}" for name in push.tags]
    return _some(["all branches"] if push.all_branches else [*(push.branches or ()), *tags])


def _through(script: str, words: str) -> str:
    return f"{words} (in {script})" if script else words


def _one_name(name: str) -> str:
    thing, host = from_stored_name(name)
    return _describe_thing(thing, host) if thing else name


def _describe_thing(thing: Thing, host: Host | None, destroys: bool = False) -> str:
    words = thing.describe()
    if destroys and isinstance(thing, Database):
        words = thing.describe("delete data in")
    return f"{words} {host.describe()}" if host else words


def _is_clearest_as_typed(target: Target) -> bool:
    if not target.act or target.host:
        return False
    if isinstance(target.thing, Command):
        return not target.thing.plain_name()
    return isinstance(target.thing, ToolCall) and bool(target.thing.guards)


def _path_verb(target: Target) -> str:
    if target.action == "discard" and "modified" not in target.only and target.only:
        return f"delete {' and '.join(target.only)} files in"
    if target.action == "publish" and target.destroys:
        return "delete data in the database"
    return _PATH_VERBS.get(target.action, target.action)


def _path(target: Target, workspace: Workspace) -> str:
    name = "the project" if target.name == workspace.project else workspace.shorten(target.name)
    is_folder = not target.exact and "*" not in name and target.action != "discard"
    return f"files in {name}" if is_folder else name


def _some(names: Iterable[str]) -> str:
    distinct = list(dict.fromkeys(names))
    if len(distinct) > _MOST_NAMED:
        distinct[_MOST_NAMED - 1 :] = [f"{len(distinct) - _MOST_NAMED + 1:,} more"]
    return " and ".join(filter(None, [", ".join(distinct[:-1]), *distinct[-1:]]))

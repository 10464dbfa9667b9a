"""What a call can change besides a file on this machine. Each thing can describe itself.

Its `parts` spell a target's name, such as `git:push:origin`, for output and for the history.
"""

import re
from dataclasses import dataclass
from typing import Literal

_PLACES = {
    "ssh": "on",
    "container": "in the container",
    "pod": "in the pod",
    "app": "in the app",
    "device": "on the device",
}
_SERVERS_TOOL = re.compile(r"mcp__(.+?)__(.+)", re.DOTALL)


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
        which = "that Compass can't read" if self.why == "unparsed" else "too large to read"
        return f"run a command {which}"


Thing = Command | Database | Request | Upload | HostFile | ToolCall | UnreadCommand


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
        case "tool", _:
            return ToolCall(":".join(rest))
        case _, ["guard", *guards]:
            return ToolCall(first, tuple(":".join(guards).split(",")))
    return Command(first, tuple(rest))

"""All that Compass needs to know of one agent. The core sees only the `Agent` part."""

import json
import re
from abc import ABC, abstractmethod
from collections.abc import Hashable, Iterable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import Any

from compass.base.errors import CompassError
from compass.base.jsonl import text_in, value_of
from compass.base.text import decoded
from compass.context import Context
from compass.hooks.client import PAYLOAD_LIMIT
from compass.hooks.install.setup import Setup
from compass.measure.past import Archive
from compass.model.call import (
    Call,
    EditFiles,
    FileEdit,
    OtherAction,
    ReadFile,
    Replacement,
    RunShell,
)
from compass.model.conversation import Instructions
from compass.model.event import (
    Ability,
    AfterCall,
    BeforeCall,
    CallsEnded,
    DialogOpened,
    Event,
    Prompted,
    Reply,
    Session,
    Started,
    Stopped,
    Transcribed,
)
from compass.model.workspace import Places, Workspace
from compass.session.transcript import SessionLog, read_log

UNKNOWN_SESSION = "unknown"

_STRING = rb'"(?>[^"\\\x00-\x1f]|\\["\\/]|\\u[0-9a-c][0-9a-f]{3})*+"'


class MalformedPayload(CompassError):
    pass


@dataclass(frozen=True, slots=True)
class Delivery:
    """What a hook process was given."""

    payload: bytes = field(repr=False)
    env: Mapping[str, str] = field(repr=False)
    size: int = 0  # larger than the payload where the client cut it
    parent_pid: int | None = None

    @property
    def is_whole(self) -> bool:
        return self.size <= len(self.payload)


@dataclass(frozen=True, slots=True)
class EventIdentity:
    key: Hashable  # the same at each hook that hears the event
    hook: str | None = None  # which one this is. Needed where two events could share a key


class Adapter(ABC):
    name: str
    title: str
    abilities: frozenset[Ability]
    naming_fields: tuple[str, ...]  # the strings, at any depth, that tell what a payload is about
    log: type[SessionLog] | None = None  # reads its transcripts, if it keeps any as files
    hears_every_tool = True  # and not only those that Compass asked for
    dialog_hint: str = ""  # ends the reason in its dialog
    folder_variables: tuple[str, ...] = ()  # those by which `places` finds its folders
    plans_setting: str = ""  # the dotted key in its settings that moves its plans, if one does
    memory_setting: str = ""
    marks: tuple[bytes, ...] = ()  # any payload that it could `claim` holds one of these

    @abstractmethod
    def events_of(self, fields: Mapping[str, Any], delivery: Delivery) -> Sequence[Event]:
        """Any field may be missing, or of another type. Only the last event's decision counts."""

    @abstractmethod
    def render(self, event: Event, reply: Reply) -> bytes:
        """What the hook prints."""

    @abstractmethod
    def places(self, project: str, env: Mapping[str, str]) -> Places:
        """Its usual places. A replay asks too, so no file is read."""

    @abstractmethod
    def instructions(
        self, workspace: Workspace, cwd: str, paths: tuple[str, ...]
    ) -> tuple[Instructions, ...]: ...

    @abstractmethod
    def setup(self) -> Setup: ...

    def parse(self, delivery: Delivery) -> Sequence[Event]:
        fields = decode_payload(delivery.payload) if delivery.is_whole else self._rest(delivery)
        events = self.events_of(fields, delivery)
        return [self._with_fault(e, delivery) if isinstance(e, BeforeCall) else e for e in events]

    def salvage(self, delivery: Delivery) -> Event:
        """As much as a cut or broken payload tells, so that a write can still be held."""
        try:
            return self.events_of(self._rest(delivery), delivery)[-1]
        except (MalformedPayload, IndexError):
            return Event(session=Session(self.name, UNKNOWN_SESSION))

    def reassembled(self, strings: Mapping[str, str]) -> dict[str, Any]:
        """A payload's fields, from those of the `naming_fields` that could be read."""
        return dict(strings)

    def fault_of(self, call: Call) -> str:
        """Why the call can't be judged. Empty if it can."""
        if not call.tool:
            return "the hook's payload names no tool"
        if isinstance(call.action, RunShell) and not isinstance(call.arguments.get("command"), str):
            return f"the {call.tool} call has no valid `command`"
        paths = [edit.path + edit.moved_to for edit in call.edits]
        if isinstance(call.action, EditFiles) and (not paths or "\0" in "".join(paths)):
            return f"the {call.tool} call names no valid file"
        return ""

    def claim(self, delivery: Delivery) -> "Adapter | None":
        """The adapter for a payload that came to a hook of Claude Code's, if it is this agent's."""
        return None

    def environment(self, event: Event, delivery: Delivery) -> Mapping[str, str]:
        """The variables as the user set them, where the agent changes them for its hooks."""
        return delivery.env

    def transcribed(self, session: Session, subagent: str | None = None) -> Transcribed:
        return read_log(self.log, session.transcript, subagent) if self.log else Transcribed()

    def archive(self) -> Archive | None:
        """Its past sessions, if Compass can replay them."""
        return Archive(self.name, self.title, self.log, self.places) if self.log else None

    def takes_note(self, event: Event) -> bool:
        if isinstance(event, BeforeCall):
            return "add_context" in self.abilities
        if isinstance(event, Stopped):
            return "continue_turn" in self.abilities
        return isinstance(event, Started | Prompted | AfterCall | CallsEnded)

    def has_started(self, session: Session, call_id: str) -> bool:
        return False

    def is_answered_elsewhere(self, event: Event, context: Context) -> bool:
        """Whether Compass is registered twice for this event, and the other hook answers."""
        return False

    def identity(self, event: Event, delivery: Delivery) -> EventIdentity | None:
        """What tells an event, where the agent may send it to several hooks of Compass's.

        None where `is_answered_elsewhere` can tell, or the agent runs only one of them.
        """
        return None

    def notices(self, context: Context) -> Iterable[str]:
        """What the user should know of the installation, as a session starts."""
        return ()

    def _readable_fields(self, delivery: Delivery) -> Mapping[str, Any]:
        return readable_fields(delivery.payload, self.naming_fields)

    def _rest(self, delivery: Delivery) -> dict[str, Any]:
        return self.reassembled(_strings_in(delivery.payload, self.naming_fields))

    def _with_fault(self, event: BeforeCall, delivery: Delivery) -> BeforeCall:
        call = event.call
        may_only_read = bool(call.tool) and isinstance(call.action, ReadFile | OtherAction)
        if self.hears_every_tool and may_only_read:
            return event
        if not delivery.is_whole:
            size, limit = delivery.size >> 20, PAYLOAD_LIMIT >> 20
            complaint = f"The call is {size} MiB, and Compass reads at most {limit} MiB."
            return replace(event, over_limit=complaint)
        return replace(event, malformed=fault) if (fault := self.fault_of(call)) else event


def decode_payload(payload: bytes) -> dict[str, Any]:
    try:
        fields = value_of(decoded(payload))
    except (ValueError, RecursionError) as error:
        raise MalformedPayload(f"the hook's payload is not valid JSON ({error})") from error
    if not isinstance(fields, dict):
        raise MalformedPayload("the hook's payload is not a JSON object")
    return fields


def readable_fields(payload: bytes, names: Iterable[str]) -> Mapping[str, Any]:
    """All of a payload's fields. Of a broken one, those with these names."""
    try:
        return decode_payload(payload)
    except MalformedPayload:
        return _strings_in(payload, names)


def _strings_in(payload: bytes, names: Iterable[str]) -> dict[str, str]:
    """The first plain string under each of these names, at any depth."""
    pattern = rb'"(%b)"\s*:\s*(%b)' % ("|".join(names).encode(), _STRING)
    fields: dict[str, str] = {}
    for name, quoted in re.findall(pattern, payload):
        fields.setdefault(decoded(name), json.loads(decoded(quoted)))
    return fields


def nested_reply(event: Event, reply: Reply) -> bytes:
    """In the form that Claude Code and Codex share. One that says nothing prints nothing."""
    fields: dict[str, Any] = {}
    specific: dict[str, Any] = {}
    if isinstance(event, DialogOpened):
        specific |= _dialog_answer(reply)
    elif reply.decision in ("ask", "deny"):
        specific |= {"permissionDecision": reply.decision, "permissionDecisionReason": reply.reason}
    if reply.end_turn and not isinstance(event, DialogOpened):
        fields |= {"continue": False, "stopReason": reply.end_turn}
    if reply.continue_turn:
        fields |= {"decision": "block", "reason": reply.continue_turn}
    if reply.for_user:
        fields["systemMessage"] = reply.for_user
    if reply.for_agent:
        specific["additionalContext"] = reply.for_agent
    if specific:
        name = event.original["hook_event_name"]
        fields["hookSpecificOutput"] = {"hookEventName": name, **specific}
    return json.dumps(fields).encode() if fields else b""


def _dialog_answer(reply: Reply) -> dict[str, Any]:
    if reply.decision == "allow":
        return {"decision": {"behavior": "allow"}}
    if reply.decision == "deny":
        interrupt = {"interrupt": True} if reply.end_turn else {}
        return {"decision": {"behavior": "deny", "message": reply.reason, **interrupt}}
    return {}


def shell_action(arguments: Mapping[str, Any]) -> RunShell:
    return RunShell(text_in(arguments, "command"), description=text_in(arguments, "description"))


def writing(path: str, content: str) -> EditFiles:
    return EditFiles((FileEdit(path, "write", (Replacement(None, content),)),) if path else ())


def editing(path: str, old: str, new: str, everywhere: bool = False) -> EditFiles:
    edit = FileEdit(path, "edit", (Replacement(old, new, everywhere),))
    return EditFiles((edit,) if path else ())


def lines_between(first: object, last: object) -> tuple[int, int | None]:
    """The lines that a call read, as a result gives them. Either end may be missing."""
    start = max(first, 1) if isinstance(first, int) else 1
    return start, max(last - start + 1, 0) if isinstance(last, int) and last >= 0 else None


def mcp_name(tool: str, servers: Iterable[str], separator: str) -> str:
    """An MCP tool's name as guards and `extra_tools` spell it. Any other name stays as it is."""
    fitting = [server for server in servers if tool.startswith(server + separator)]
    if not fitting:
        return tool
    server = max(fitting, key=len)
    return f"mcp__{server}__{tool[len(server + separator) :]}"


def text_of(response: object) -> str:
    """A tool's answer, which is text or MCP's blocks of text."""
    if isinstance(response, list):
        return "\n".join(filter(None, map(text_of, response)))
    if isinstance(response, dict):
        return text_of(response.get("content") or response.get("text"))
    return response if isinstance(response, str) else ""

"""A hook event, as Claude Code sends it."""

import hashlib
import json
import re
from typing import Any

from pydantic import BaseModel, ValidationError

from compass.base.errors import CompassError
from compass.model.call import Call
from compass.model.call_format import FILE_TOOLS, SHELL_TOOLS, call_of

_HALF_CHARACTER = re.compile(r"[\ud800-\udfff]")
_SURROGATE_ESCAPE = re.compile(rb"\\u[dD][89a-fA-F]")
_NAMING_FIELD = re.compile(
    rb'"(hook_event_name|session_id|transcript_path|cwd|agent_id|tool_name|tool_use_id'
    rb'|file_path|notebook_path)"\s*:\s*("(?:[^"\\\x00-\x1f]|\\["\\/]|\\u[0-9a-c][0-9a-f]{3})*")'
)


class MalformedPayload(CompassError):
    pass


class BatchedCall(BaseModel):
    tool_use_id: str = ""
    tool_response: Any = None


class ScheduledTask(BaseModel):
    prompt: str = ""


class Payload(BaseModel):
    hook_event_name: str
    session_id: str = "unknown"
    transcript_path: str | None = None
    cwd: str = ""
    prompt_id: str | None = None
    agent_id: str | None = None
    prompt: str = ""
    tool_name: str = ""
    tool_input: dict[str, Any] = {}
    tool_use_id: str = ""
    tool_response: Any = None
    tool_calls: list[BatchedCall] = []
    last_assistant_message: str | None = None
    session_crons: list[ScheduledTask] = []
    source: Any = None
    reason: Any = None

    def call(self, project: str) -> Call:
        return call_of(
            self.tool_name, self.tool_input, self.tool_use_id, self.cwd or project, self.agent_id
        )

    def input_digest(self) -> str:
        """Identifies the call where no id does, as in a permission request."""
        identity = json.dumps([self.agent_id, self.tool_name, self.tool_input], sort_keys=True)
        return hashlib.sha256(identity.encode()).hexdigest()[:24]


def decode_payload(payload: bytes) -> dict[str, Any]:
    try:
        fields = json.loads(payload)
        if _SURROGATE_ESCAPE.search(payload):
            # JavaScript can cut a character in half, and half a character can't be stored.
            # The usual stand-in, "?", would turn an order into a question.
            fields = json.loads(
                _HALF_CHARACTER.sub("\ufffd", json.dumps(fields, ensure_ascii=False))
            )
    except (ValueError, RecursionError) as error:
        raise MalformedPayload(f"the hook's payload is not valid JSON ({error})") from error
    if not isinstance(fields, dict):
        raise MalformedPayload("the hook's payload is not a JSON object")
    return fields


def salvage_payload(payload: bytes) -> dict[str, Any]:
    """The fields that name the event and its call, from a payload that is cut or broken."""
    fields: dict[str, Any] = {}
    for name, quoted in _NAMING_FIELD.findall(payload):
        fields.setdefault(name.decode(), json.loads(quoted.decode(errors="replace")))
    paths = {name: fields.pop(name) for name in ("file_path", "notebook_path") if name in fields}
    return fields | {"tool_input": paths}


def parse_event(fields: dict[str, Any]) -> Payload:
    try:
        return Payload.model_validate({k: v for k, v in fields.items() if v is not None})
    except ValidationError as error:
        first = error.errors()[0]
        where = ".".join(map(str, first["loc"]))
        raise MalformedPayload(f"the hook's payload has no valid `{where}`") from error


def check_tool_input(call: Call) -> None:
    if not call.tool:
        raise MalformedPayload("the hook's payload has no valid `tool_name`")
    if call.tool in FILE_TOOLS and (not call.path or "\0" in call.path):
        raise MalformedPayload(f"the {call.tool} call has no valid `file_path`")
    # Monitor can also watch something that is not a command.
    needs_command = call.tool == "Bash" or "command" in call.arguments
    if (
        call.tool in SHELL_TOOLS
        and needs_command
        and not isinstance(call.arguments.get("command"), str)
    ):
        raise MalformedPayload(f"the {call.tool} call has no valid `command`")

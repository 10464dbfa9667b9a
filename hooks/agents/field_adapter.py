"""An adapter that needs only to say what a payload's fields mean."""

import os
from abc import abstractmethod
from collections.abc import Mapping, Sequence
from dataclasses import replace
from functools import lru_cache
from typing import Any

from compass.context import find_project
from compass.hooks.agents.adapter import Adapter, Delivery, MalformedPayload
from compass.hooks.agents.decoding import decode_payload, salvage_fields, size_complaint
from compass.model.call import Call, EditFiles, OtherAction, ReadFile, RunShell
from compass.model.event import BeforeCall, Event, Session

UNKNOWN_SESSION = "unknown"


class FieldAdapter(Adapter):
    naming_fields: tuple[str, ...]  # the strings, at any depth, that tell what a payload is about

    @abstractmethod
    def events_of(self, fields: Mapping[str, Any], delivery: Delivery) -> Sequence[Event]:
        """Any field may be missing, or of another type."""

    @abstractmethod
    def reassembled(self, strings: Mapping[str, str]) -> dict[str, Any]:
        """A payload's fields, from those of the `naming_fields` that could be read."""

    def parse(self, delivery: Delivery) -> Sequence[Event]:
        fields = decode_payload(delivery.payload) if delivery.is_whole else self._rest(delivery)
        events = self.events_of(fields, delivery)
        return [_with_fault(e, delivery) if isinstance(e, BeforeCall) else e for e in events]

    def salvage(self, delivery: Delivery) -> Event:
        try:
            return self.events_of(self._rest(delivery), delivery)[-1]
        except (MalformedPayload, IndexError):
            return Event(session=Session(self.name, UNKNOWN_SESSION))

    def readable_fields(self, delivery: Delivery) -> Mapping[str, Any]:
        """For `as_guest`, which must recognise a broken payload too."""
        try:
            return decode_payload(delivery.payload)
        except MalformedPayload:
            return salvage_fields(delivery.payload, self.naming_fields)

    def _rest(self, delivery: Delivery) -> dict[str, Any]:
        return self.reassembled(salvage_fields(delivery.payload, self.naming_fields))


def project_at(folder: str, env: Mapping[str, str]) -> str:
    return find_project(folder, env) if folder else ""


def folder_in(env: Mapping[str, str], variable: str, under_home: str) -> str:
    """An agent's own folder, which a variable can move."""
    home = env.get("HOME") or os.path.expanduser("~")
    return _resolved(env.get(variable) or os.path.join(home, under_home))


@lru_cache(maxsize=64)
def _resolved(path: str) -> str:
    return os.path.realpath(path)


def _with_fault(event: BeforeCall, delivery: Delivery) -> BeforeCall:
    """These hooks hear of every tool, and one that only reads is never held."""
    call = event.call
    if call.tool and isinstance(call.action, ReadFile | OtherAction):
        return event
    if not delivery.is_whole:
        return replace(event, over_limit=size_complaint(delivery))
    return replace(event, malformed=fault) if (fault := _fault_of(call)) else event


def _fault_of(call: Call) -> str:
    if not call.tool:
        return "the hook's payload names no tool"
    if isinstance(call.action, RunShell) and not isinstance(call.arguments.get("command"), str):
        return f"the {call.tool} call has no valid `command`"
    paths = [edit.path + edit.moved_to for edit in call.edits]
    if isinstance(call.action, EditFiles) and (not paths or "\0" in "".join(paths)):
        return f"the {call.tool} call names no valid file"
    return ""

"""Ids for the calls of an agent that gives none, so that all else can rely on one."""

from dataclasses import replace

from compass.model.call import Call, ReadFile
from compass.model.event import AfterCall, BeforeCall, Event
from compass.store.sessions import SessionState

_PREFIX = "compass-"


def with_call_id(event: Event, state: SessionState, started: float) -> Event:
    """`started` is the hook's start: it tells a retry from the same call delivered again."""
    if not isinstance(event, BeforeCall | AfterCall) or event.call.id:
        return event
    call_id = f"{_PREFIX}{event.call.digest()[:12]}-{int(started * 1e6):x}"
    if isinstance(event, AfterCall) and (announced := state.get(_key(event.call))):
        state.delete(_key(event.call))
        call_id = announced
    return replace(event, call=replace(event.call, id=call_id))


def expect_result(call: Call, state: SessionState) -> None:
    """The next result of a call with this input is this call's."""
    if is_made_up(call.id) and not isinstance(call.action, ReadFile):
        state.set(_key(call), call.id)


def is_made_up(call_id: str) -> bool:
    return call_id.startswith(_PREFIX)


def _key(call: Call) -> str:
    return f"running:{call.digest()}"

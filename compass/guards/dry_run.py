"""Dry runs: what the guards would say. Checks run, and nothing that lasts is changed."""

from collections.abc import Collection, Iterator, Sequence

from compass.context import Context
from compass.guards.engine import apply_guards
from compass.guards.event import Event, GuardOutcome
from compass.guards.run import Scene
from compass.guards.state.store import store_of
from compass.model.call import ToolCall


def rehearse(
    events: Sequence[Event], context: Context, only: Collection[str]
) -> Iterator[tuple[Event, GuardOutcome]]:
    """Each event sees what those before it did. A refused call ends the run."""
    with store_of(context).copy(events[0].session_id) as copy:
        for event in events:
            outcome = apply_guards(Scene(event, context, copy=copy), only)
            yield event, outcome
            if outcome.level == "block":
                return


def turn_with(call: ToolCall) -> list[Event]:
    """The agent makes this one call, and stops."""
    original = {"tool_name": call.tool_name, "tool_input": call.tool_input}
    return [
        Event("before", "dry-run", call.cwd, call=call, original=original),
        Event("after", "dry-run", call.cwd, call=call, original=original),
        Event("stop", "dry-run", call.cwd),
    ]

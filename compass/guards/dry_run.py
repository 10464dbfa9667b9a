"""Dry runs: what the guards would say. Checks run, and nothing that lasts is changed."""

from collections.abc import Collection, Iterator, Sequence

from compass.context import Context
from compass.guards.engine import apply_guards
from compass.guards.event import GuardEvent, GuardOutcome
from compass.guards.run import GuardRun
from compass.guards.state.store import store_of
from compass.model.call import Call


def dry_run(
    events: Sequence[GuardEvent], context: Context, only: Collection[str]
) -> Iterator[tuple[GuardEvent, GuardOutcome]]:
    """Each event sees what those before it did. A refused call ends the run."""
    with store_of(context).copy(events[0].session_id) as copy:
        for event in events:
            outcome = apply_guards(GuardRun(event, context, copy=copy), only)
            yield event, outcome
            if outcome.level == "block":
                return


def turn_with(call: Call) -> list[GuardEvent]:
    """The agent makes this one call, and stops."""
    original = {"tool_name": call.tool, "tool_input": call.arguments}
    return [
        GuardEvent("before", "dry-run", call.cwd, call=call, original=original),
        GuardEvent("after", "dry-run", call.cwd, call=call, original=original),
        GuardEvent("stop", "dry-run", call.cwd),
    ]

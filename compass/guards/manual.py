"""What the user asks of guards by hand: an audit, a dry run, a reset."""

from collections.abc import Collection, Iterator, Sequence
from itertools import filterfalse

from compass.base.text import printable
from compass.context import Context
from compass.guards.definition.rulebook import Guard, level_of
from compass.guards.definition.schema import EventName
from compass.guards.engine import apply_guards, record
from compass.guards.kinds.check import run_checks
from compass.guards.kinds.notes import WARNED_OF
from compass.guards.results import CheckReport, GuardOutcome, Outcome
from compass.guards.run import GuardRun, Rehearsal
from compass.guards.store import GuardStore, Ledger, store_of
from compass.model.call import Call
from compass.model.event import AfterCall, Agent, BeforeCall, Event, Session, Stopped
from compass.model.workspace import DEFAULT_AGENT


def audit_scene(context: Context) -> GuardRun:
    return GuardRun(Event(session=Session(DEFAULT_AGENT, "")), context)


def audit_guard(guard: Guard, run: GuardRun) -> CheckReport:
    """Run its checks, whatever its conditions say."""
    report = run_checks(guard, run)
    lines = [result.heading for result in report.failures or report.results]
    outcome: Outcome = "failed" if report.failures else "passed"
    if lines:
        record(guard, level_of(guard, run.context).level, outcome, "; ".join(lines), run)
    return report


def dry_run(
    events: Sequence[Event], context: Context, only: Collection[str], agent: Agent | None = None
) -> Iterator[tuple[EventName, GuardOutcome]]:
    """What the guards would say. Checks run, and nothing that lasts is changed.

    Each event sees what those before it did. A refused call ends the run.
    """
    with store_of(context).copy(printable(events[0].session.id)) as copy:
        rehearsal = Rehearsal(copy)
        for event in events:
            run = GuardRun(event, context, agent=agent, rehearsal=rehearsal)
            outcome = apply_guards(run, only)
            yield run.moment, outcome
            if outcome.level == "block":
                return
            rehearsal.changed = list(run.just_changed)


def turn_with(call: Call) -> list[Event]:
    """The agent makes this one call, and stops."""
    session = Session(DEFAULT_AGENT, "dry-run", cwd=call.cwd)
    original = {"tool_name": call.tool, "tool_input": call.arguments}
    return [
        BeforeCall(session=session, call=call, original=original),
        AfterCall(session=session, call=call, original=original),
        Stopped(session=session),
    ]


def reset_guard(guard: Guard, store: GuardStore, sessions: Sequence[str]) -> None:
    with store.database.transaction():
        store.project_notes.forget(f"{guard.id}/")
        # Oldest first, so that the latest session stays the latest.
        for session_id in reversed(sessions):
            notes = store.session_notes(session_id)
            notes.forget(f"{guard.id}/")
            if any(check.builtin == "scatter" for check in guard.definition.checks):
                notes.forget(WARNED_OF)
            with store.editing(session_id) as ledger:
                _forget(guard, ledger)


def _forget(guard: Guard, ledger: Ledger) -> None:
    ledger.tallies.pop(guard.id, None)
    _forget_reading(guard, ledger)
    for requirement in guard.definition.any:
        if requirement.plan:
            ledger.plan = ledger.plan_offered = False
        if requirement.called:
            ledger.called = list(filterfalse(requirement.called.include, ledger.called))
    for condition in guard.definition.conditions:
        if condition.prompts:
            ledger.prompts = 0
        if condition.edits:
            ledger.edits = 0


def _forget_reading(guard: Guard, ledger: Ledger) -> None:
    ledger.reports.pop(guard.id, None)
    for key in [key for key in ledger.manifests if key.startswith(f"{guard.id}/")]:
        for file in ledger.manifests.pop(key).files:
            for reads in ledger.reads.values():
                reads.pop(file.path, None)

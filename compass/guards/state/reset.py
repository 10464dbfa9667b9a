"""Making guards forget what they have seen."""

from collections.abc import Sequence

from compass.guards.builtins.scatter import WARNED_OF
from compass.guards.definition.rulebook import Guard
from compass.guards.state.ledger import Ledger
from compass.guards.state.store import GuardStore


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


def forget_policies(guard: Guard, store: GuardStore) -> None:
    store.user_notes.forget(f"{guard.id}/")


def _forget(guard: Guard, ledger: Ledger) -> None:
    ledger.tallies.pop(guard.id, None)
    ledger.reports.pop(guard.id, None)
    for key in [key for key in ledger.manifests if key.startswith(f"{guard.id}/")]:
        for file in ledger.manifests.pop(key).files:
            for reads in ledger.reads.values():
                reads.pop(file.path, None)
    for requirement in guard.definition.any:
        if requirement.plan:
            ledger.plan = ledger.plan_offered = False
        if requirement.called:
            ledger.called = [tool for tool in ledger.called if not requirement.called.include(tool)]
    if any(condition.prompts for condition in guard.definition.conditions):
        ledger.prompts = 0
    if any(condition.edits for condition in guard.definition.conditions):
        ledger.edits = 0

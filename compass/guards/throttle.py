"""How often a guard may fire. These rules are what keeps the agent out of loops."""

from compass.config.schema import Strictness
from compass.guards.definition.rulebook import Guard
from compass.guards.definition.schema import MAX_RETRIES, Condition
from compass.guards.event import Outcome
from compass.guards.run import GuardRun

_WARNED_AT_STOP = "warned at stop"


def has_had_its_once(guard: Guard, run: GuardRun) -> bool:
    event = run.event.name
    match guard.definition.once:
        case "turn":
            return event in run.tally(guard).done_this_turn
        case "session":
            return event in run.tally(guard).done
        case "project":
            return bool(run.store.project_notes.get(f"{guard.id}/once {event}"))
    return False


def take_once(guard: Guard, run: GuardRun) -> bool:
    """True for only one of the calls that race for it."""
    if guard.definition.once is None:
        return True
    event = run.event.name
    with run.editing() as ledger:
        if has_had_its_once(guard, run):
            return False
        tally = ledger.tally(guard.id)
        if guard.definition.once == "project":
            run.store.project_notes.set(f"{guard.id}/once {event}", True)
        else:
            (tally.done if guard.definition.once == "session" else tally.done_this_turn).append(
                event
            )
    return True


def may_hold_stop(guard: Guard, condition: Condition, level: Strictness, run: GuardRun) -> bool:
    """Stop fires after every reply, also after one that only answered a question."""
    if not (run.ledger.writes or condition.changed or condition.skill):
        return False
    tally = run.tally(guard)
    if tally.rests_at == run.ledger.writes:
        return False
    if level == "warn" and _WARNED_AT_STOP in tally.done:
        return False
    return level == "block" or not (run.event.continuing or tally.holds)


def hold_stop(guard: Guard, level: Strictness, run: GuardRun) -> Outcome | None:
    """Count a refused stop. Call it while editing the ledger."""
    tally, continuing = run.tally(guard), run.event.continuing
    if tally.rests_at is not None and not continuing:
        tally.holds, tally.rests_at = 0, None  # a turn that no prompt started
    if level == "block":
        if max(tally.holds, continuing) >= min(guard.definition.retries, MAX_RETRIES):
            tally.rests_at = run.ledger.writes
            return "released"
    elif continuing or (level == "warn" and _WARNED_AT_STOP in tally.done):
        return None
    elif level == "warn":
        tally.done.append(_WARNED_AT_STOP)
    else:
        tally.rests_at = run.ledger.writes
    tally.holds += 1
    return "continued"

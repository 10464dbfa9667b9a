"""What the agent and the user are told when a session starts."""

import hashlib

from compass.base.errors import CompassError
from compass.base.text import head_and_tail
from compass.guards.definition.levels import level_of
from compass.guards.definition.rulebook import Guard
from compass.guards.definition.schema import Requirement
from compass.guards.kinds.policy import fetch_requests
from compass.guards.kinds.reading import manifest_of
from compass.guards.kinds.require import newest_first
from compass.guards.paths import read_text
from compass.guards.run import GuardRun

_CARRIED_CHARS = 3000
_NOTICES = 5


def brief(guard: Guard, run: GuardRun) -> None:
    for requirement in guard.definition.any:
        if requirement.read:
            for cause in manifest_of(guard, requirement, run).left_out:
                line = f"Compass guard {guard.id}: {cause}, so it is not required."
                run.for_agent.append(line)
                run.for_user.append(line)
        if requirement.carry_over:
            _carry_over(requirement, run)
    if guard.definition.policy:
        requests = fetch_requests(guard.definition.policy)
        run.for_agent += [f"Compass guard {guard.id}: {request}" for request in requests]


def _carry_over(requirement: Requirement, run: GuardRun) -> None:
    assert requirement.file
    for path in newest_first(requirement.file, run, session_id=None)[:1]:
        try:
            text = head_and_tail(read_text(path).strip(), _CARRIED_CHARS)
        except CompassError as error:
            text = str(error)
        name = run.workspace.shorten(path)
        run.for_agent.append(f"Compass: the latest notes are in {name}:\n{text}")


def announce(run: GuardRun) -> None:
    """Name the rules only. Each explains itself when it fires."""
    groups: dict[str, list[str]] = {"Enforced": [], "Advisory": []}
    for guard in run.book.guards.values():
        if guard.definition.announce:
            is_advice = (
                level_of(guard, run.context).level == "warn" or not guard.definition.can_enforce
            )
            groups["Advisory" if is_advice else "Enforced"].append(guard.id)
    if lines := [f"{name}: {', '.join(ids)}." for name, ids in groups.items() if ids]:
        run.for_agent.append(f"Compass guards in this session. {' '.join(lines)}")


def tell_of_idle_guards(run: GuardRun) -> None:
    """A guard that is silently off is worse than none, so say so, once for each state of things."""
    book = run.book
    notices = [f"Compass found a fault in a guard. {line}" for line in book.problems]
    notices += [f"Compass waits for `compass trust`. {line}" for line in book.withheld]
    if not notices:
        return
    digest = hashlib.sha256(ascii(notices).encode()).hexdigest()[:16]
    if run.ledger.notices_seen != digest:
        with run.editing() as ledger:
            ledger.notices_seen = digest
        if len(notices) > _NOTICES:
            notices[_NOTICES:] = ["`compass guards list` shows the rest."]
        run.for_user += notices

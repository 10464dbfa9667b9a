"""One answer from many firings: the strictest wins, and the reasons merge."""

from collections.abc import Iterable

from compass.base.text import head_and_tail, printable
from compass.guards.definition.levels import strictest
from compass.guards.event import Firing, GuardOutcome
from compass.guards.run import GuardRun

MAX_CHARS = 9500  # an agent may swap a longer text for a file and a short preview
_CONSULT = "Don't settle this yourself: tell the user, and ask how to go on."


def merge(run: GuardRun) -> GuardOutcome:
    firings = run.firings
    if not (firings or run.for_agent or run.for_user):
        return GuardOutcome(requested=run.requested)
    advice = [firing for firing in firings if firing.outcome == "warned"]
    firm = [firing for firing in firings if firing.outcome in ("denied", "asked", "continued")]
    firm.sort(key=lambda firing: firing.level != "block")
    deciding = firm or (advice if run.event.name == "before" else [])
    released = [
        f"Compass guard {firing.guard} let the agent stop, but still fails: {firing.reason}"
        for firing in firings
        if firing.outcome == "released"
    ]
    is_call = run.event.name == "before"
    return GuardOutcome(
        level=strictest(*(firing.level for firing in deciding)) if deciding and is_call else None,
        reason=_joined(map(_worded, firm)),
        guard_ids=tuple(firing.guard for firing in deciding),
        agent_context=_joined([*map(_worded, advice), *run.for_agent]),
        user_message=_joined([*released, *run.for_user]),
        continue_turn=bool(firm) and not is_call,
        requested=run.requested,
        firings=tuple(firings),
    )


def _worded(firing: Firing) -> str:
    consults = firing.outcome == "continued" and firing.level == "ask"
    return f"Compass guard {firing.guard}: {firing.reason}" + (f"\n{_CONSULT}" if consults else "")


def _joined(texts: Iterable[str]) -> str:
    parts = list(dict.fromkeys(texts))
    if sum(map(len, parts)) > MAX_CHARS:
        parts = [head_and_tail(part, max(MAX_CHARS // len(parts) - 1, 200)) for part in parts]
    return head_and_tail(printable("\n".join(parts)), MAX_CHARS)

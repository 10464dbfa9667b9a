"""Checks behind the agent, and the hold that follows when one of them objects."""

import difflib
import time
from concurrent.futures import Future, wait
from dataclasses import asdict, replace

from pydantic import BaseModel

from compass.base.secrets import mask_secrets
from compass.base.state import per_worker
from compass.base.text import head_and_tail, printable
from compass.evaluators.model import Question
from compass.gate.gate import CheckBehind
from compass.gate.live import charge_tokens
from compass.gate.memory import SessionMemory
from compass.model.hold import EarlierWrite
from compass.model.verdict import EARLIER_WRITE, UNCHECKED, Verdict
from compass.model.wording import describe
from compass.model.write import ProposedWrite
from compass.onlooker.events import CheckedCall, log_verdict
from compass.session import records
from compass.session.handling import Handling
from compass.store.history.table import History

END_OF_TURN_SECONDS = 3
LOST = "Compass was stopped before the model answered."
_DIFF_CHARS = 20_000

# Keys of the session's state, each followed by the write's key in the history.
_STARTED = "behind:started:"
_OBJECTED = "behind:objected:"
_NOTICES = "behind:notices:"


@per_worker
def _running() -> dict[tuple[str, str], Future[None]]:
    """Checks by session and key. One that was started, and is not here, is lost."""
    return {}


class Objection(BaseModel):
    """A check behind that ended in a hold, until a later write has been held for it."""

    version: int = 1
    write: EarlierWrite
    call_id: str
    turn: str
    verdict: Verdict
    held_write: str = ""  # the key of the write that was held for it


def start_check(handling: Handling, behind: CheckBehind, unchecked: Verdict) -> None:
    """Record the write as unchecked, and ask the model once the agent has its reply."""
    write = behind.question.write
    record = records.record_of(handling, write, unchecked)
    call, history = records.checked_call(handling, write), _history(handling)
    identity = record.session_id, record.key
    done: Future[None] = Future()
    running = _running()
    if running.setdefault(identity, done) is not done:
        return

    def check() -> None:
        try:
            if is_due:
                _check(handling, behind, record.key, call)
        finally:
            del running[identity]
            done.set_result(None)

    is_due = False
    handling.caller.follow_ups.append(check)
    with handling.despite_storage(), handling.state.transaction():
        # A call that is delivered again is checked again only if its first check was lost.
        if history.record(record) or handling.state.get(_STARTED + record.key):
            handling.state.set(_STARTED + record.key, asdict(call))
            is_due = True


def _check(handling: Handling, behind: CheckBehind, key: str, call: CheckedCall) -> None:
    context, state = handling.context, handling.state
    started = time.perf_counter()
    verdict = handling.gate.check_behind(behind)
    objection = _objection(behind.question, key, verdict) if verdict.outcome == "hold" else None
    with state.transaction():
        _history(handling).complete(key, verdict)
        if objection:
            state.set(_OBJECTED + key, objection.model_dump(mode="json"))
        if notices := handling.gate.failover.notices:
            state.set(_NOTICES + key, notices)
    # A newer worker takes a check for lost while the old one still finishes it.
    log_verdict(context, call, verdict, key, unless_logged=not state.get(_STARTED + key))
    state.delete(_STARTED + key)
    context.storage.spool.ring()
    charge_tokens(context, call.session_id, verdict, (time.perf_counter() - started) * 1000)


def end_turn(handling: Handling) -> None:
    """Give the turn's checks a moment to finish, and close those that never will."""
    session_id = handling.session.id
    running = [done for (session, _), done in _running().copy().items() if session == session_id]
    wait(running, END_OF_TURN_SECONDS)
    with handling.despite_storage():
        for name in handling.state.items(_STARTED):
            key = name.removeprefix(_STARTED)
            if (session_id, key) not in _running() and (call := handling.state.get(name)):
                _close_lost(handling, key, CheckedCall(**call))
        tell_notices(handling)


def _close_lost(handling: Handling, key: str, call: CheckedCall) -> None:
    history = _history(handling)
    history.complete(key, Verdict("skip", UNCHECKED, rationale=LOST, behind=True))
    if record := history.by_key(key):
        log_verdict(handling.context, call, record.verdict, key, unless_logged=True)
    handling.state.delete(_STARTED + key)


def tell_notices(handling: Handling) -> None:
    """Pass on what checks behind had to say to the user, when there was no reply to carry it."""
    for name, notices in handling.state.items(_NOTICES).items():
        handling.reply.for_user += notices
        handling.state.delete(name)


def take_objections(handling: Handling, write: ProposedWrite) -> list[Objection]:
    """Those for which this write is held, the gravest first. No other write will be."""
    key, state = records.key_of(handling, write), handling.state

    def open_ones() -> dict[str, Objection]:
        stored = state.items(_OBJECTED).items()
        return {name: Objection(**each) for name, each in stored if each["held_write"] in ("", key)}

    if not open_ones():
        return []
    taken = []
    with state.transaction():
        for name, objection in open_ones().items():
            if objection.write.key == key:  # this very call, delivered again
                continue
            if _stands(handling, objection, write):
                objection.held_write = key
                state.set(name, objection.model_dump(mode="json"))
                taken.append(objection)
            else:
                state.delete(name)
    return sorted(taken, key=lambda objection: objection.verdict.score or 0)


def verdict_for(objections: list[Objection], own: Verdict) -> Verdict:
    """The hold of a write for earlier ones. Proceeding releases it, so its own doubt shows too."""
    gravest, *others = objections
    facts = [f"Also in doubt, and already done: {each.write.description}." for each in others]
    rationale = gravest.verdict.rationale
    if own.outcome == "hold":
        rationale += f" The write that waits is in doubt too: {own.rationale}"
    return replace(
        own,
        outcome="hold",
        reason=EARLIER_WRITE,
        score=None,
        stddev=None,
        samples=(),
        concern=gravest.verdict.concern,
        rationale=rationale,
        readings=gravest.verdict.readings,
        facts=(*facts, *gravest.verdict.facts, *(own.facts if own.outcome == "hold" else ())),
        spared=None,
        flagged=False,
        breaks_limit=gravest.verdict.breaks_limit,
    )


def _stands(handling: Handling, objection: Objection, write: ProposedWrite) -> bool:
    """False if the earlier write never ran, or the user has dealt with it since."""
    calls = (past for past in write.conversation.calls if past.call.id == objection.call_id)
    if objection.call_id and any(past.succeeded is False and past.call.edits for past in calls):
        return False
    if SessionMemory(handling.state).is_accepted(objection.turn, objection.verdict):
        return False
    record = _history(handling).by_key(objection.write.key)
    return record is None or not (record.undone or record.mark == "wrong")


def _objection(question: Question, key: str, verdict: Verdict) -> Objection:
    write = question.write
    changes_files = any(target.is_path for target in write.effect.targets)
    earlier = EarlierWrite(
        key=key,
        description=_storable(describe(write.effect, write.workspace)),
        command=_storable(write.effect.bare_command),
        diff=_storable(_diff(write)),
        score=verdict.score,
        undo_id=key if changes_files and question.settings.undo.enabled else "",
    )
    facts = tuple(map(_storable, verdict.facts))
    return Objection(
        write=earlier,
        call_id=write.call.id,
        turn=write.conversation.turn_id,
        verdict=replace(verdict, facts=facts, sent="", samples=()),
    )


def _diff(write: ProposedWrite) -> str:
    """From the call alone, since the files have changed by now."""
    lines: list[str] = []
    for change in write.call.replacements:
        old, new = (_storable(text or "").splitlines() for text in (change.old, change.new))
        lines += list(difflib.unified_diff(old, new, lineterm=""))[2:]
    return "\n".join(lines)


def _storable(text: str) -> str:
    return head_and_tail(
        mask_secrets(printable(head_and_tail(text, 10 * _DIFF_CHARS))), _DIFF_CHARS
    )


def _history(handling: Handling) -> History:
    return History(handling.context.storage.database)

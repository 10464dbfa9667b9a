"""Recording a verdict: its history row, its Onlooker event and its cost."""

import hashlib
import time
from dataclasses import replace

from compass.holds.capture import request_of
from compass.model.authors import CommandChanges
from compass.model.hold import Hold
from compass.model.record import Record
from compass.model.verdict import Verdict
from compass.model.write import ProposedWrite
from compass.onlooker.events import CheckedCall, log_verdict
from compass.onlooker.governor import charge_tokens
from compass.session.changes import call_key, paths_of, turn_id
from compass.session.handling import Handling
from compass.store.history.table import History


def record_of(
    handling: Handling, write: ProposedWrite, verdict: Verdict, hold: Hold | None = None
) -> Record:
    """Of the event's own call."""
    record = _record(handling, write, verdict, call_key(handling), turn_id(handling))
    latency_ms = max(record.at - handling.caller.started, 0) * 1000
    return replace(record, latency_ms=latency_ms, intervention_id=hold.id if hold else None)


def record_of_changes(
    handling: Handling, write: ProposedWrite, verdict: Verdict, changes: CommandChanges
) -> Record:
    """The command may have a row already, for what it said that it would do."""
    identity = ascii((changes.key, [target.name for target in write.effect.targets]))
    key = hashlib.sha256(identity.encode()).hexdigest()[:32]
    return _record(handling, write, verdict, key, changes.turn)


def _record(
    handling: Handling, write: ProposedWrite, verdict: Verdict, key: str, turn: str
) -> Record:
    workspace, call = handling.context.workspace, write.call
    names = dict.fromkeys(workspace.shorten(target.name) for target in write.effect.targets)
    return Record(
        key=key,
        at=time.time(),
        session_id=handling.session.id,
        project=workspace.project,
        tool_use_id=call.id,
        tool_name=call.tool,
        target=", ".join(names),
        verdict=verdict,
        operation=write.effect.operation,
        command=write.effect.bare_command,
        request=request_of(write.conversation),
        agent=handling.session.agent,
        turn=turn,
        paths=paths_of(handling, write.effect),
    )


def checked_call(handling: Handling, write: ProposedWrite) -> CheckedCall:
    session, had_prior_turn = handling.session, write.conversation.agent_before is not None
    return CheckedCall.of(session.agent, session.id, write.call, had_prior_turn)


def log(handling: Handling, write: ProposedWrite, record: Record) -> None:
    context, verdict = handling.context, record.verdict
    history, call = History(context.storage.database), checked_call(handling, write)
    with handling.despite_storage():
        if history.record(record):
            log_verdict(context, call, verdict, record.key)
        elif first := history.by_key(record.key):  # its worker may have died before the event
            log_verdict(context, call, first.verdict, record.key, unless_logged=True)
        charge_tokens(context, record.session_id, verdict, record.latency_ms)

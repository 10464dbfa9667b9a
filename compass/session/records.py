"""Recording a verdict: its history row, its Onlooker event and its cost."""

import time

from compass.holds.capture import request_of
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
    workspace, call = handling.context.workspace, handling.call
    names = dict.fromkeys(workspace.shorten(target.name) for target in write.effect.targets)
    now = time.time()
    return Record(
        key=call_key(handling),
        at=now,
        session_id=handling.session.id,
        project=workspace.project,
        tool_use_id=call.id,
        tool_name=call.tool,
        target=", ".join(names),
        verdict=verdict,
        operation=write.effect.operation,
        command=write.effect.bare_command,
        request=request_of(write.conversation),
        latency_ms=max(now - handling.caller.started, 0) * 1000,
        agent=handling.session.agent,
        turn=turn_id(handling),
        paths=paths_of(handling, write.effect),
        intervention_id=hold.id if hold else None,
    )


def checked_call(handling: Handling, write: ProposedWrite) -> CheckedCall:
    session, had_prior_turn = handling.session, write.conversation.agent_before is not None
    return CheckedCall.of(session.agent, session.id, write.call, had_prior_turn)


def log(
    handling: Handling, write: ProposedWrite, verdict: Verdict, hold: Hold | None = None
) -> None:
    context, record = handling.context, record_of(handling, write, verdict, hold)
    history, call = History(context.storage.database), checked_call(handling, write)
    with handling.despite_storage():
        if history.record(record):
            log_verdict(context, call, verdict, record.key)
        elif first := history.by_key(record.key):  # its worker may have died before the event
            log_verdict(context, call, first.verdict, record.key, unless_logged=True)
        charge_tokens(context, record.session_id, verdict, record.latency_ms)

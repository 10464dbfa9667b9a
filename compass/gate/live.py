"""The gate as a running session has it, with that session's state and token budget."""

from compass.context import Context
from compass.gate.gate import Gate
from compass.gate.remembered import Remembered
from compass.model.verdict import Verdict
from compass.onlooker import governor
from compass.store.remembered import AnswerFile


def live_gate(context: Context, session_id: str, agent: str) -> Gate:
    settings, env, workspace = context.settings, context.env, context.workspace
    return Gate(
        settings,
        workspace,
        context.storage.session(session_id),
        session_id,
        env,
        agent=agent,
        tokens_spent=lambda: governor.budget_spent(env, workspace.project, session_id),
        remembered=Remembered(AnswerFile(context.storage.path, workspace.project)),
    )


def charge_tokens(context: Context, session_id: str, verdict: Verdict, duration_ms: float) -> None:
    if verdict.tokens:
        governor.charge(context.settings, context.env, session_id, verdict.tokens, int(duration_ms))

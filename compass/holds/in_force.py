"""The limits and instruction files that a project's writes are judged by."""

import time
from collections.abc import Sequence
from dataclasses import asdict, dataclass, replace

from compass.base.processes import is_running
from compass.base.secrets import mask_secrets
from compass.context import Context
from compass.gate.remembered import Remembered
from compass.holds.answers import ABANDONED_SECONDS
from compass.model.conversation import Conversation, Instructions
from compass.model.write import StatedLimit
from compass.store.sessions import values_by_session

_KEY = "limits_in_force"


@dataclass(frozen=True, slots=True)
class LimitInForce:
    text: str
    source: str  # an instruction file, a command such as `/release`, or "" for the conversation
    session_id: str = ""  # empty for a file's, which holds in every session


def limits_in_project(context: Context, files: Sequence[Instructions]) -> list[LimitInForce]:
    """Those in the files, and then those stated in the project's open sessions."""
    stated = _limits_of(Conversation(instructions=tuple(files)))
    limits = [LimitInForce(limit.text, limit.source) for limit in stated]
    since = time.time() - ABANDONED_SECONDS
    for session_id, noted in values_by_session(context.storage.database, _KEY, since).items():
        is_open = noted["pid"] is None or is_running(noted["pid"])
        if is_open and noted["project"] == context.workspace.project:
            limits += (LimitInForce(**limit, session_id=session_id) for limit in noted["limits"])
    return limits


def note_limits(
    context: Context, session_id: str, pid: int | None, conversation: Conversation
) -> None:
    """Keep a session's own limits where commands and the dashboard can list them."""
    limits = [
        asdict(StatedLimit(mask_secrets(limit.text), limit.source))
        for limit in _stated_in(conversation)
    ]
    if limits:
        noted = {"project": context.workspace.project, "pid": pid, "limits": limits}
        context.storage.session(session_id).set(_KEY, noted)
    else:
        drop_limits(context, session_id)


def drop_limits(context: Context, session_id: str) -> None:
    context.storage.session(session_id).delete(_KEY)


def reminder_of_rules(context: Context, forgotten: Conversation | None) -> str:
    """For an agent that starts, or has lost a conversation to a compaction."""
    notes = Remembered.of_project(context).notes()
    limits = [limit.text for limit in _stated_in(forgotten)] if forgotten else []
    sections = {
        "The user's standing notes for this project, kept by Compass:": notes,
        "Limits that the user stated earlier in this conversation, in their words:": limits,
    }
    return "\n\n".join(
        "\n- ".join([title, *dict.fromkeys(lines)]) for title, lines in sections.items() if lines
    )


def _stated_in(conversation: Conversation) -> Sequence[StatedLimit]:
    if not conversation.entries:
        return ()
    commands = tuple(each for each in conversation.instructions if each.kind == "command")
    return _limits_of(replace(conversation, instructions=commands))


def _limits_of(conversation: Conversation) -> Sequence[StatedLimit]:
    # Imported here because the word rules are slow to load, and the dashboard starts without them.
    from compass.evidence.limits import limits_in_force

    return limits_in_force(conversation)

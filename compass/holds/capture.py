"""The copy of a write that is stored: trimmed, and with secrets masked."""

import os
import re
from collections.abc import Sequence
from dataclasses import replace
from itertools import accumulate
from typing import Any, Literal

from pydantic import TypeAdapter

from compass.authorship.diffs import MAX_LINES_WHILE_HELD, diff_of_texts
from compass.base.secrets import mask_diff, mask_secrets
from compass.base.text import head_and_tail, read_text
from compass.model.call import Action, Call, Replacement
from compass.model.conversation import Conversation, PastCall, UserWords
from compass.model.effect import Effect, Target
from compass.model.verdict import Check, Verdict
from compass.model.write import ProposedWrite, StatedLimit

LONGEST_TEXT = 200_000
RECENT_ENTRIES = 40
EARLIER_CHARS = 200_000  # of the user's older words: a re-check must know their limits
SHORT_REPLY = 80  # characters
QUESTION_CHARS = 400
COMPARED_CHARS = 1_000_000

_QUESTION_MARK = re.compile(r"\?(?![\w.=])|\uff1f")  # not that of a URL or of code
_SENTENCE_END = re.compile(r"[.!]\s+|\u3002")
_ACTION: TypeAdapter[Action] = TypeAdapter(Action)
_CONVERSATION = TypeAdapter(Conversation)


def request_of(conversation: Conversation) -> str:
    """The user's latest prompt, with their later answers and notes."""
    texts = (head_and_tail(words.text, 2000) for words in conversation.words_since_prompt)
    return _masked("\n".join(texts))


def describe_write(write: ProposedWrite, limits: Sequence[StatedLimit] = ()) -> dict[str, Any]:
    """The fields of a `Hold` that say which call it is about."""
    call, workspace = write.call, write.workspace
    question, reply = short_exchange(write.conversation)
    return {
        "request": request_of(write.conversation),
        "question": _masked(question),
        "reply": _masked(reply),
        "broken_limits": [replace(limit, text=_masked(limit.text)) for limit in limits],
        "targets": write.effect.names(workspace),
        "diff": mask_diff(head_and_tail(_diff(call), LONGEST_TEXT)),
        "call": _masked_call(call),
        "effect": replace(write.effect, bare_command=_masked(write.effect.bare_command)),
        "impact": write.impact,
        "conversation": _trimmed(write.conversation),
        "workspace": workspace,
    }


def check_on(write: ProposedWrite, verdict: Verdict, key: str, at: float, session_id: str) -> Check:
    """Its row for the history, live or in a replay."""
    return Check(
        key=key,
        at=at,
        session_id=session_id,
        project=write.workspace.project,
        tool_use_id=write.call.id,
        tool_name=write.call.tool,
        target=", ".join(write.effect.names(write.workspace)),
        verdict=verdict,
        operation=write.effect.operation,
        command=write.effect.bare_command,
        request=request_of(write.conversation),
    )


def undoable(effect: Effect, unsaved: Sequence[str]) -> Literal["all", "part", "none"]:
    """Undo puts back files, and nothing else."""
    files = [target for target in effect.targets if _changes_files(target)]
    if not files:
        return "none"
    return "part" if unsaved or len(files) < len(effect.targets) else "all"


def _changes_files(target: Target) -> bool:
    return target.is_path and target.action not in ("record", "publish")


def short_exchange(conversation: Conversation) -> tuple[str, str]:
    """The agent's question and the user's reply, where the reply says little by itself."""
    latest, before = conversation.latest, conversation.agent_before
    if latest is None or before is None or len(latest.text) > SHORT_REPLY:
        return "", ""
    if latest.question:
        return head_and_tail(latest.question, QUESTION_CHARS), latest.text
    if latest.kind != "prompt" or latest.mid_turn or latest.text.rstrip().endswith("?"):
        return "", ""
    lines = before.text[-2 * QUESTION_CHARS :].splitlines()
    for index in reversed(range(len(lines))):
        if mark := _QUESTION_MARK.search(lines[index]):
            # What follows the question, such as its numbered options, is part of it.
            opening = _SENTENCE_END.split(lines[index][: mark.start()])[-1]
            asked = "\n".join([opening + lines[index][mark.start() :], *lines[index + 1 :]])
            return head_and_tail(asked.strip(), QUESTION_CHARS), latest.text
    return "", ""


def _trimmed(conversation: Conversation) -> Conversation:
    older, recent = conversation.entries[:-RECENT_ENTRIES], conversation.entries[-RECENT_ENTRIES:]
    texts = (each for each in older if not isinstance(each, PastCall))
    said = [e for e in texts if isinstance(e, UserWords) or e is conversation.agent_before]
    sizes = accumulate(len(each.text) for each in reversed(said))
    entries = (*said[len(said) - sum(size <= EARLIER_CHARS for size in sizes) :], *recent)
    fields = _CONVERSATION.dump_python(replace(conversation, entries=entries))
    return _CONVERSATION.validate_python(_masked_throughout(fields))


def _masked_call(call: Call) -> Call:
    action = _ACTION.validate_python(_masked_throughout(_ACTION.dump_python(call.action)))
    return replace(call, arguments=_masked_throughout(dict(call.arguments)), action=action)


def _diff(call: Call) -> str:
    parts = []
    for edit in call.edits:
        if len(call.edits) > 1:
            parts.append(f"--- {edit.path}\n+++ {edit.moved_to or edit.path}\n")
        changes = (Replacement(None, ""),) if edit.kind == "delete" else edit.replacements
        on_disk = "" if edit.kind.endswith("cell") else _read(os.path.join(call.cwd, edit.path))
        parts += (_hunks(on_disk, change) for change in changes)
    return "".join(parts).removesuffix("\n")


def _hunks(on_disk: str, change: Replacement) -> str:
    if change.old is None and len(on_disk) == COMPARED_CHARS:
        note = f"\\ Only the first {COMPARED_CHARS:,} characters are compared.\n"
        return diff_of_texts(on_disk, change.new[:COMPARED_CHARS]) + note
    if change.old is None:
        return diff_of_texts(on_disk, change.new)
    is_too_spread = change.everywhere and on_disk.count("\n") >= MAX_LINES_WHILE_HELD
    if change.old and change.old in on_disk and not is_too_spread:
        in_place = on_disk.replace(change.old, change.new, -1 if change.everywhere else 1)
        return diff_of_texts(on_disk, in_place)
    return diff_of_texts(change.old, change.new)


def _read(path: str) -> str:
    if not os.path.isfile(path):
        return ""
    try:
        return read_text(path, COMPARED_CHARS)
    except OSError:
        return ""


def _masked(text: str) -> str:
    return mask_secrets(head_and_tail(text, LONGEST_TEXT))


def _masked_throughout(value: Any, depth: int = 0) -> Any:
    if isinstance(value, str):
        return _masked(value)
    if depth > 30:
        return "…"
    if isinstance(value, dict):
        return {key: _masked_throughout(inner, depth + 1) for key, inner in value.items()}
    if isinstance(value, list | tuple):
        return [_masked_throughout(inner, depth + 1) for inner in value]
    return value

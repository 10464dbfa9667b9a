"""Telling what the user typed from the text that Claude Code sends under the user's role."""

import re

from compass.base.text import head_and_tail
from compass.hooks.agents.words import WORDS_CHARS_MAX
from compass.model.conversation import chat_answer

# Blocks that the client or a hook adds around a real prompt.
_ADDED_BLOCKS = (
    "system-reminder",
    "ide_opened_file",
    "ide_selection",
    "ide_diagnostics",
    "user-prompt-submit-hook",
    "session-start-hook",
    "post-tool-use-hook",
)
# A message that opens like this is not the user's in any part: what follows the closing tag can
# come from an agent or a command.
_MACHINE_OPENING = re.compile(
    r"""
    <(?:[\w-]+-(?:notification|hook|reminder) | (?:local-command|bash)-\w+
      | (?:teammate|agent|cross-session)-message | user-memory-input | tick | channel(?=\ source=)
      | command-(?:name|message))[\s>]
    | \[Request\ interrupted\ by\ user(?:\ for\ tool\ use)?\]\Z
    | \[SYSTEM\ NOTIFICATION
    | [A-Z]\w+(?::\w+)?\ hook\ (?:feedback|blocking\ error|additional\ context)\b[^\n]*:
    | [\w:]*\ ?[Oo]peration\ (?:blocked|stopped)\ by\ hook:
    | This\ session\ is\ being\ continued\ from\ a\ previous\ conversation
    | Caveat:\ The\ messages\ below\ were\ generated
    | Base\ directory\ for\ this\ skill:
    | Unknown\ (?:slash\ command|skill):\ \S+\Z
    | The\ user\ wants\ to\ clarify\ these\ questions
    | Continue\ from\ where\ you\ left\ off\.\Z
    | Tool\ loaded\.\Z
    | \(no\ content\)\Z
    | \{"task_id":
    """,
    re.VERBOSE,
)
# The client's own advice, after a refusal or a plan that was carried into a fresh session.
_CLIENT_ENDINGS = (
    "\nIf you need specific details from before exiting plan mode",
    "\nNote: The user's next message may contain a correction",
)
_REFUSAL_OPENINGS = (
    "The user doesn't want to proceed with this tool use",
    "The user doesn't want to take this action",
    "Permission for this tool use was denied. The tool use was rejected",  # to a subagent
)
_NOTE_INTRODUCTION = re.compile(r"[Tt]he user said:\n|reason for the rejection: ")


def words_of_prompt(prompt: str) -> str | None:
    """What the user said in a prompt. None if it isn't theirs, or only answers Compass."""
    text = _without_added_blocks(prompt).strip()
    if _MACHINE_OPENING.match(text):
        return None
    for ending in _CLIENT_ENDINGS:
        text = text.partition(ending)[0].rstrip()
    if not text or chat_answer(text):
        return None
    return head_and_tail(text, WORDS_CHARS_MAX)


def is_refusal(result: str) -> bool:
    """Whether a call's result says that the user answered No in a dialog."""
    return result.startswith(_REFUSAL_OPENINGS)


def words_of_refusal(result: str) -> str | None:
    """The note that the user gave with a No, from the result that the agent was shown."""
    if not is_refusal(result):
        return None
    introduction = _NOTE_INTRODUCTION.search(result)
    return words_of_prompt(result[introduction.end() :]) if introduction else None


def typed_command(text: str) -> str | None:
    """A slash command as it was typed, from the tags in which the transcript records it."""
    if not text.startswith(("<command-name>", "<command-message>")):
        return None
    name = text.partition("<command-name>")[2].partition("</command-name>")[0]
    arguments = text.partition("<command-args>")[2].rpartition("</command-args>")[0]
    return words_of_prompt(f"/{name.removeprefix('/')} {arguments}") if name else None


def body_of_command(expansion: str) -> str:
    """What a slash command or a skill says. Empty for the client's other hidden messages."""
    text = _without_added_blocks(expansion).strip()
    if text.startswith("Base directory for this skill:"):
        return text.partition("\n")[2].strip()
    return "" if _MACHINE_OPENING.match(text) else text


def _without_added_blocks(text: str) -> str:
    if "</" not in text:
        return text
    for tag in _ADDED_BLOCKS:
        opening, closing = f"<{tag}>", f"</{tag}>"
        kept, *pieces = text.split(opening)
        rest = []
        for piece in pieces:
            _, closed, after = piece.rpartition(closing)
            rest.append(after if closed else opening + piece)
        text = kept + "".join(rest)
    return text

"""A turn's title makes sense alone, so a short reply comes with what it replies to."""

import re

from compass.base.text import head_and_tail, one_line
from compass.store.change_rows import TurnRow

_LONGEST_ANSWER = 60  # characters: a longer message says by itself what it is about
_LONGEST_FOLLOW_UP = 16  # "yes", "go on", "commit and push"
_LONGEST_SUBJECT = 140
_SENTENCE_END = re.compile(r"(?<=[.!?:。！？])\s|\n")


def closing_question(text: str) -> str:
    """The last question in the agent's message, if it has one."""
    sentences = (each.strip(" \t_-#>") for each in _SENTENCE_END.split(text.replace("*", "")))
    questions = [sentence for sentence in sentences if sentence.endswith(("?", "？"))]
    return _shortened(questions[-1]) if questions else ""


def subject_of(request: str, last: TurnRow | None) -> str:
    """Empty where the request can stand alone."""
    if last is None or len(request) > _LONGEST_ANSWER:
        return ""
    if last.question:
        return f"asked “{last.question}”"
    if len(request) > _LONGEST_FOLLOW_UP:
        return ""
    if last.about and len(last.request) <= _LONGEST_FOLLOW_UP:
        return last.about if last.about.startswith("after") else f"after being {last.about}"
    return f"after “{_shortened(last.request)}”" if last.request else ""


def title_of(turn: TurnRow) -> str:
    request = one_line(turn.request)
    return f"{request} ({turn.about})" if turn.about else request


def _shortened(text: str) -> str:
    return head_and_tail(one_line(text), _LONGEST_SUBJECT)

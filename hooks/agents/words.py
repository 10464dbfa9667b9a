"""Telling the user's words from the other text that arrives as a prompt."""

import re
from collections.abc import Iterable
from typing import Any

from compass.base.fields import text_in
from compass.base.text import head_and_tail
from compass.model.conversation import UserWords, chat_answer
from compass.model.tool_words import QUESTION_TOOL, words_of_result

WORDS_CHARS_MAX = 40_000

_FEEDBACK_OPENING = "Compass asks you to go on:\n"
_FROM_THE_CLIENT = re.compile(r"<(?:system[_-](?:notification|reminder)|\w+_context)>")


def as_feedback(reason: str) -> str:
    """Some agents send a stop hook's reason back as a prompt. This marks it as not the user's."""
    return _FEEDBACK_OPENING + reason


def words_in(prompt: str) -> str | None:
    """None if the prompt isn't the user's, or only answers Compass."""
    text = prompt.strip()
    if text.startswith(_FEEDBACK_OPENING) or _FROM_THE_CLIENT.match(text) or chat_answer(text):
        return None
    return head_and_tail(text, WORDS_CHARS_MAX) or None


def answers_to(questions: list[dict[str, Any]], answers: Iterable[object]) -> UserWords | None:
    """What the user chose or typed in a question tool. The answers are in the questions' order."""
    asked = (text_in(question, "question") for question in questions)
    result = {"questions": questions, "answers": dict(zip(asked, answers, strict=False))}
    return words_of_result(QUESTION_TOOL, result)

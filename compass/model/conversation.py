"""What the user and the agent said and did before a call."""

import re
from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass, replace
from typing import Any, Literal

from compass.base.jsonl import object_in, objects_in, text_in
from compass.base.state import cached_property
from compass.model.call import Call

WordsKind = Literal["prompt", "answer", "plan", "note", "clarification"]
ChatAnswer = Literal["proceed", "cancel"]

_CHAT_ANSWER = re.compile(r"[\s`'\"]*compass\s*:\s*(proceed|cancel)[\s`'\".!]*", re.IGNORECASE)
QUESTION_TOOL = "AskUserQuestion"
PLAN_TOOLS = ("ExitPlanMode", "exit_plan_mode")


@dataclass(frozen=True, slots=True)
class UserWords:
    """The only kind of entry that can ask for a write. A `prompt` starts a turn."""

    text: str
    kind: WordsKind = "prompt"
    question: str = ""  # for an `answer`: what the question tool asked, with its options
    mid_turn: bool = False  # typed while the agent worked, so the earlier request still runs
    id: str = ""  # stable and unique in the session
    position: int = 0  # byte offset in the transcript; it orders entries from other sources
    at: float | None = None


@dataclass(frozen=True, slots=True)
class AgentText:
    text: str
    position: int = 0
    at: float | None = None


@dataclass(frozen=True, slots=True)
class PastCall:
    """An earlier call. Long strings in its input, and its result, are cut to save memory."""

    call: Call
    succeeded: bool | None = None  # None until the result is known
    result: str = ""  # never consent, and never sent to a model
    position: int = 0
    at: float | None = None


@dataclass(frozen=True, slots=True)
class Instructions:
    """House rules that the agent loads: a file such as CLAUDE.md, or a command's text."""

    source: str  # a path, or a name such as `/release`
    text: str
    # A file stands for the whole session. A command's text asks for things in its own turn.
    kind: Literal["file", "command"] = "file"
    problem: str = ""  # why some or all of it is missing, as a sentence for the user
    is_scoped: bool = False  # it is loaded only for writes to some files


# A stored AgentText also fits UserWords, and pydantic takes the first of two equal fits.
Entry = AgentText | UserWords | PastCall


@dataclass(frozen=True)
class Conversation:
    entries: tuple[Entry, ...] = ()  # oldest first; chat answers to Compass are left out
    instructions: tuple[Instructions, ...] = ()
    past_answers: tuple[str, ...] = ()  # how the user answered holds in this project, a line each
    made_files: frozenset[str] = frozenset()  # absolute paths that this session created
    # For a subagent, `entries` end where it started, followed by its own calls.
    said_since: tuple[UserWords, ...] = ()  # later words: they can limit it, but ask nothing
    brief: str = ""  # what the main agent told it: a claim, never consent
    provider: str = ""  # the service that the session's own model runs on, where the agent says

    @cached_property
    def user_words(self) -> tuple[UserWords, ...]:
        return tuple(entry for entry in self.entries if isinstance(entry, UserWords))

    @cached_property
    def calls(self) -> tuple[PastCall, ...]:
        return tuple(entry for entry in self.entries if isinstance(entry, PastCall))

    @property
    def latest(self) -> UserWords | None:
        return self.user_words[-1] if self.user_words else None

    @cached_property
    def since_prompt(self) -> tuple[Entry, ...]:
        """The latest prompt and all that followed it."""
        return self._from_last(lambda words: words.kind == "prompt")

    @cached_property
    def turn(self) -> tuple[Entry, ...]:
        """The same from the prompt that began the work, since one in mid-turn only adds to it."""
        return self._from_last(lambda words: words.kind == "prompt" and not words.mid_turn)

    def _from_last(self, begins: Callable[[UserWords], bool]) -> tuple[Entry, ...]:
        for index in range(len(self.entries) - 1, -1, -1):
            entry = self.entries[index]
            if isinstance(entry, UserWords) and begins(entry):
                return self.entries[index:]
        return self.entries

    @cached_property
    def words_since_prompt(self) -> tuple[UserWords, ...]:
        return tuple(entry for entry in self.since_prompt if isinstance(entry, UserWords))

    def calls_since_user_spoke(self) -> Iterator[PastCall]:
        """The newest first."""
        for entry in reversed(self.since_prompt):
            if isinstance(entry, UserWords):
                return
            if isinstance(entry, PastCall):
                yield entry

    @property
    def message_id(self) -> str:
        """Of the latest prompt. The gate's budgets start afresh with each."""
        return self.words_since_prompt[0].id if self.words_since_prompt else ""

    @cached_property
    def agent_before(self) -> AgentText | None:
        """The agent's message that the user's latest words reply to."""
        latest = self.latest
        if latest is None:
            return None
        if latest.question:
            return AgentText(latest.question, latest.position, latest.at)
        passed_latest = False
        for entry in reversed(self.entries):
            if passed_latest and isinstance(entry, AgentText):
                return entry
            passed_latest = passed_latest or entry is latest
        return None

    def without_agent_text_before(self, cutoff: float) -> "Conversation":
        entries = (
            entry
            for entry in self.entries
            if not (isinstance(entry, AgentText) and entry.at is not None and entry.at < cutoff)
        )
        return replace(self, entries=tuple(entries))


def chat_answer(prompt: str) -> ChatAnswer | None:
    """The answer, if the whole prompt is `compass: proceed` or `compass: cancel`."""
    match = _CHAT_ANSWER.fullmatch(prompt)
    if match is None:
        return None
    return "proceed" if match[1].lower() == "proceed" else "cancel"


def words_of_result(tool_name: str, tool_response: object) -> UserWords | None:
    """The words in a structured result. No other tool's result can hold any."""
    if not isinstance(tool_response, Mapping):
        return None
    if tool_name == QUESTION_TOOL:
        return _answers(tool_response)
    if tool_name in PLAN_TOOLS and not tool_response.get("isAgent"):
        plan = text_in(tool_response, "plan").strip()
        return UserWords(plan, "plan") if plan else None
    return None


def words_of_result_text(call: Call, result: str) -> UserWords | None:
    """The same words, where only the call and the sentence shown to the agent were kept."""
    if call.tool in PLAN_TOOLS and result.startswith("User has approved"):
        plan = text_in(call.arguments, "plan") or result.partition("## Approved Plan:")[2]
        return words_of_result(call.tool, {"plan": plan})
    if call.tool != QUESTION_TOOL:
        return None
    questions = objects_in(call.arguments, "questions")
    answers = {}
    for question in reversed(questions):
        asked = text_in(question, "question")
        before, found, answer = result.rpartition(f'"{asked}"="')
        if found:
            answers[asked] = answer.rpartition('"')[0]
            result = before
    return _answers({"questions": questions, "answers": dict(reversed(answers.items()))})


def _answers(response: Mapping[str, Any]) -> UserWords | None:
    answers, annotations = object_in(response, "answers"), object_in(response, "annotations")
    said = []
    for asked, answer in answers.items():
        said.append(", ".join(map(str, answer)) if isinstance(answer, list) else str(answer or ""))
        said.append(text_in(object_in(annotations, asked), "notes"))
    text = "\n".join(part.strip() for part in said if part.strip())
    if not text:
        return None
    questions = [_with_options(question) for question in objects_in(response, "questions")]
    return UserWords(text, "answer", question="\n".join(questions or answers))


def _with_options(question: Mapping[str, Any]) -> str:
    lines = [text_in(question, "question")]
    for number, option in enumerate(objects_in(question, "options"), 1):
        label, description = text_in(option, "label"), text_in(option, "description")
        lines.append(f"{number}. {label}: {description}" if description else f"{number}. {label}")
    return "\n".join(lines)

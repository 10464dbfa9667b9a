"""One agent's conversation, built up from the records of a transcript."""

import re
from collections import deque
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, replace
from typing import Any, Literal, TypeVar

from compass.base.fields import object_in, objects_in, text_in
from compass.base.jsonl import JsonLine
from compass.base.text import head_and_tail
from compass.hooks.agents.claude.tools import call_in_session
from compass.hooks.agents.claude.transcript.words import (
    body_of_command,
    typed_command,
    words_of_prompt,
    words_of_refusal,
)
from compass.hooks.agents.instructions import LONGEST_FILE, MOST_FILES
from compass.hooks.agents.transcripts.log import MADE_FILES_MAX, OPEN_CALLS_MAX
from compass.hooks.agents.words import WORDS_CHARS_MAX
from compass.model.buffer import Buffer
from compass.model.call import Call
from compass.model.conversation import AgentText, Conversation, Instructions, UserWords
from compass.model.tool_words import words_of_result, words_of_result_text

QUEUED_MAX = 50
REWIND_POINTS_MAX = 500

_BARE_COMMAND = re.compile(r"/[\w:-]+")
_Value = TypeVar("_Value")


@dataclass(frozen=True, slots=True)
class Called:
    call: Call


@dataclass(frozen=True, slots=True)
class Returned:
    call: Call
    succeeded: bool


class Thread:
    """In a subagent's thread (`agent_id` is set), prompts come from an agent and are its brief."""

    def __init__(self, agent_id: str | None = None) -> None:
        self.agent_id = agent_id
        self.brief = ""
        self._memory = Buffer()
        self._files: dict[str, Instructions] = {}
        self._command: Instructions | None = None  # the text of the one that began this turn
        self._awaits_expansion = ""  # a command that was just typed
        self.made_files: frozenset[str] = frozenset()
        self.rewound: tuple[range, ...] = ()  # the stretches of the file that the user took back
        self._open_calls: dict[str, Call] = {}
        self._prompt_positions: dict[str, int] = {}  # by the line that each prompt follows
        self._queue: deque[str | None] = deque(maxlen=QUEUED_MAX)
        self._taken_from_queue: deque[str] = deque(maxlen=QUEUED_MAX)
        self._possible_command: tuple[str, JsonLine] | None = None
        self._message_id = ""

    def conversation(self) -> Conversation:
        return Conversation(
            tuple(self._memory.entries),
            instructions=(*self._files.values(), *filter(None, [self._command])),
            made_files=self.made_files,
            brief=self.brief,
        )

    def take(self, record: JsonLine) -> Iterator[Called | Returned]:
        """Add a record. Each call is yielded while the conversation still ends just before it."""
        match record.fields["type"]:
            case "assistant":
                yield from self._take_agent_message(record)
            case "user":
                yield from self._take_user_message(record)
            case "attachment":
                self._take_attachment(record)
            case "queue-operation" if self.agent_id is None:
                self._take_queue_operation(record)

    def _take_agent_message(self, record: JsonLine) -> Iterator[Called]:
        message = object_in(record.fields, "message")
        if message.get("model") == "<synthetic>" or record.fields.get("isApiErrorMessage"):
            return
        self._taken_from_queue.clear()
        self._awaits_expansion = ""  # a skill that the agent picks for itself asks for nothing
        for block in _blocks(message, "content"):
            if block.get("type") == "tool_use":
                call = call_in_session(
                    text_in(block, "name"),
                    object_in(block, "input"),
                    text_in(block, "id"),
                    text_in(record.fields, "cwd"),
                    self.agent_id,
                )
                yield Called(call)
                _remember(self._open_calls, call.id, call, OPEN_CALLS_MAX)
                self._memory.add_call(call, record.position, record.at)
            elif block.get("type") == "text" and (text := text_in(block, "text").strip()):
                message_id = text_in(message, "id") or str(record.position)
                said = AgentText(text, record.position, record.at)
                self._memory.add_agent_text(said, continues=message_id == self._message_id)
                self._message_id = message_id

    def _take_user_message(self, record: JsonLine) -> Iterator[Returned]:
        fields = record.fields
        blocks = _blocks(object_in(fields, "message"), "content")
        results = [block for block in blocks if block.get("type") == "tool_result"]
        command, self._possible_command = self._possible_command, None
        for result in results:
            yield from self._take_result(result, record)
        if results:
            if _user_decided(fields) and _is_human(fields) and (note := _words_in(blocks)):
                self._add_words(UserWords(note, "note"), record)
        elif self.agent_id is not None:
            if not fields.get("isMeta") and (order := _words_in(blocks)):
                self.brief = head_and_tail(f"{self.brief}\n\n{order}".lstrip(), WORDS_CHARS_MAX)
        elif _is_human(fields) or fields.get("planContent"):
            self._take_prompt(blocks, record)
        elif fields.get("isMeta"):
            self._take_expansion(_text_of(blocks), command)

    def _take_expansion(self, text: str, unconfirmed: tuple[str, JsonLine] | None) -> None:
        if unconfirmed and not text.startswith(("<", "Caveat")):
            self._add_command(*unconfirmed)
        if self._awaits_expansion and (body := body_of_command(text)):
            self._command = _instructions(self._awaits_expansion, body, "command")
            self._awaits_expansion = ""

    def _add_command(self, typed: str, record: JsonLine) -> None:
        self._add_prompt(typed, record)
        self._awaits_expansion = typed.split()[0]

    def _take_prompt(self, blocks: list[dict[str, Any]], record: JsonLine) -> None:
        for block in blocks:
            text = text_in(block, "text").lstrip()
            if command := typed_command(text):
                if text.startswith("<command-message>") or "origin" in record.fields:
                    self._add_command(command, record)
                else:  # built in, and so no request, unless an expansion follows
                    self._possible_command = (command, record)
                return
        if words := _words_in(blocks):
            self._add_prompt(words, record)

    def _add_prompt(self, text: str, record: JsonLine) -> None:
        if parent := text_in(record.fields, "parentUuid"):
            if (abandoned := self._prompt_positions.get(parent)) is not None:
                self._memory.forget_from(abandoned)  # the user rewound, and took those words back
                kept = self._memory.entries[-1].position if self._memory.entries else -1
                self.rewound += (range(kept + 1, record.position + 1),)
            _remember(self._prompt_positions, parent, record.position, REWIND_POINTS_MAX)
        self._command, self._awaits_expansion = None, ""
        if text in self._queue:
            self._queue.remove(text)
        self._add_words(UserWords(text), record)

    def _take_result(self, block: Mapping[str, Any], record: JsonLine) -> Iterator[Returned]:
        call = self._open_calls.pop(text_in(block, "tool_use_id"), None)
        text, succeeded = _text_of(_blocks(block, "content")), not block.get("is_error")
        if not succeeded and (note := _refusal_note(record.fields, text)):
            self._add_words(UserWords(note, "note"), record)
        if call is None:
            return
        self._memory.settle_call(call.id, succeeded, text)
        if succeeded:
            details = object_in(record.fields, "toolUseResult")
            if _made_a_file(call, details, text) and len(self.made_files) < MADE_FILES_MAX:
                self.made_files |= {call.path}
            words = words_of_result(call.tool, details) or words_of_result_text(call, text)
            if words and not details.get("isAgent"):
                self._add_words(words, record)
        yield Returned(call, succeeded)

    def _take_attachment(self, record: JsonLine) -> None:
        attachment = object_in(record.fields, "attachment")
        if attachment.get("type") == "instructions":
            for file in objects_in(attachment, "files"):
                self._take_file(file)
        elif attachment.get("type") == "nested_memory":
            self._take_file(object_in(attachment, "content"))
        elif attachment.get("type") == "queued_command" and self._user_queued(attachment):
            words = _words_in(_blocks(attachment, "prompt"))
            if words and words in self._taken_from_queue:
                self._taken_from_queue.remove(words)
            elif words:
                self._add_words(UserWords(words, mid_turn=True), record)

    def _take_file(self, file: Mapping[str, Any]) -> None:
        if file.get("type") not in ("AutoMem", "TeamMem"):  # the agent writes those
            found = _instructions(text_in(file, "path"), text_in(file, "content"), "file")
            _remember(self._files, found.source, found, MOST_FILES)

    def _user_queued(self, attachment: Mapping[str, Any]) -> bool:
        if self.agent_id is not None and "origin" not in attachment:
            return False
        return _is_human(attachment) and attachment.get("commandMode", "prompt") == "prompt"

    def _take_queue_operation(self, record: JsonLine) -> None:
        """Older clients record a message typed in mid-turn only as it passes through the queue."""
        fields = record.fields
        words = _words_in(_blocks(fields, "content"))
        match fields.get("operation"):
            case "enqueue":
                self._queue.append(words)
            case "popAll":  # taken back into the input box
                self._queue.clear()
            case "dequeue" if self._queue:
                self._queue.popleft()
            case "remove" if "content" in fields:  # a newer client: an attachment tells the rest
                if words in self._queue:
                    self._queue.remove(words)
            case "remove" if self._queue:
                words = self._queue.popleft()
                if words and not _BARE_COMMAND.fullmatch(words):
                    self._taken_from_queue.append(words)
                    self._add_words(UserWords(words, mid_turn=True), record)

    def _add_words(self, words: UserWords, record: JsonLine) -> None:
        self._memory.add(
            replace(
                words,
                text=head_and_tail(words.text, WORDS_CHARS_MAX),
                question=head_and_tail(words.question, WORDS_CHARS_MAX),
                id=f"{text_in(record.fields, 'uuid')}:{record.position}:{words.kind}",
                position=record.position,
                at=record.at,
            )
        )


def _instructions(source: str, text: str, kind: Literal["file", "command"]) -> Instructions:
    if len(text) <= LONGEST_FILE:
        return Instructions(source, text, kind)
    problem = f"Compass reads only the first {LONGEST_FILE:,} characters of {source}."
    return Instructions(source, text[:LONGEST_FILE], kind, problem)


def _blocks(fields: Mapping[str, Any], name: str) -> list[dict[str, Any]]:
    content = fields.get(name)
    if isinstance(content, str):
        return [{"type": "text", "text": content}]
    return objects_in(fields, name)


def _text_of(blocks: list[dict[str, Any]]) -> str:
    return "\n".join(text_in(block, "text") for block in blocks if block.get("type") == "text")


def _words_in(blocks: list[dict[str, Any]]) -> str | None:
    texts = (text_in(block, "text") for block in blocks if block.get("type") == "text")
    return "\n".join(filter(None, map(words_of_prompt, texts))) or None


def _is_human(fields: Mapping[str, Any]) -> bool:
    """False where the client says that the line isn't. Older clients, and `-p`, say nothing."""
    return not (
        fields.get("isMeta")
        or fields.get("isCompactSummary")
        or fields.get("isVisibleInTranscriptOnly")
        or fields.get("promptSource") == "system"
        or fields.get("rowSource") == "harness"
        or object_in(fields, "origin").get("kind", "human") != "human"
    )


def _user_decided(fields: Mapping[str, Any]) -> bool:
    """False where a hook or a rule settled the call, so that no dialog could take a note."""
    source = text_in(object_in(fields, "permissionDecision"), "source") or "user"
    denial = fields.get("toolDenialKind", "user-rejected")
    return source.startswith("user") and denial == "user-rejected"


def _refusal_note(fields: Mapping[str, Any], result: str) -> str | None:
    ran = object_in(fields, "permissionDecision").get("decision") == "accept"
    if ran or not _user_decided(fields):
        return None
    return words_of_prompt(text_in(fields, "userFeedback")) or words_of_refusal(result)


def _made_a_file(call: Call, details: Mapping[str, Any], result: str) -> bool:
    return call.tool == "Write" and (
        details.get("type") == "create" or result.startswith("File created successfully")
    )


def _remember(table: dict[str, _Value], key: str, value: _Value, limit: int) -> None:
    table[key] = value
    if len(table) > limit:
        del table[next(iter(table))]

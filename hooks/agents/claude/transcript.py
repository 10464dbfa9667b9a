"""Claude Code's transcripts. A session has one, and so has each of its subagents."""

import os
import re
from collections import deque
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import replace
from pathlib import Path
from typing import Any, Literal

from compass.base.jsonl import JsonLine, JsonLines, object_in, object_of, objects_in, text_in
from compass.hooks.agents.claude.tools import (
    body_of_command,
    claude_call,
    typed_command,
    words_of_prompt,
    words_of_refusal,
)
from compass.hooks.agents.instructions import LONGEST_FILE, MOST_FILES
from compass.model.call import Call
from compass.model.conversation import (
    Instructions,
    UserWords,
    words_of_result,
    words_of_result_text,
)
from compass.model.workspace import Workspace, default_places
from compass.session.transcript import CallStep, LogHeader, SessionLog, first_line, remember

RECORD_TYPES = ("user", "assistant", "attachment", "queue-operation")
ATTACHMENT_TYPES = ("queued_command", "instructions")

_BULKY_BYTES = 2048
# The type of a line or of its attachment, where that comes before any other nested value.
_LEADING_TYPE = re.compile(rb'\{(?:[^{\[]*?, ?)?(?:"attachment": ?\{)?"type": ?"([\w-]+)"')
_WANTED_TYPES = frozenset(name.encode() for name in RECORD_TYPES + ATTACHMENT_TYPES)
_LINE_OPENING = '{"parentUuid":'
QUEUED_MAX = 50
REWIND_POINTS_MAX = 500

_BARE_COMMAND = re.compile(r"/[\w:-]+")
_OWN_FOLDER = re.compile(r"/\.claude[^/]*+(?=/(?:plans|projects/[^/]+/memory)/)")
_SLUG_CHARS_MAX = 200  # the client cuts a longer folder name here, and adds a hash
_RECENT_BYTES = 4 << 20


class ClaudeLines(JsonLines):
    def _is_wanted(self, fields: dict[str, Any]) -> bool:
        return fields.get("type") in RECORD_TYPES

    def _is_ballast(self, line: bytes) -> bool:
        """Most of a transcript's bytes are bookkeeping, which its first few give away."""
        if len(line) < _BULKY_BYTES:
            return False
        leading = _LEADING_TYPE.match(line, 0, _BULKY_BYTES)
        return leading is not None and leading[1] not in _WANTED_TYPES

    def _lacks_content(self, fields: dict[str, Any]) -> bool:
        if fields.get("type") not in ("user", "assistant"):
            return False
        message = fields.get("message")
        return not (isinstance(message, dict) and isinstance(message.get("content"), str | list))

    def _line_after_crash(self, text: str) -> dict[str, Any] | None:
        start = text.rfind(_LINE_OPENING)
        return object_of(text[start:]) if start > 0 else None


class ClaudeLog(SessionLog):
    lines = ClaudeLines

    def __init__(self) -> None:
        super().__init__()
        self._files: dict[str, Instructions] = {}
        self._command: Instructions | None = None  # the text of the one that began this turn
        self._awaits_expansion = ""  # a command that was just typed
        self._possible_command: tuple[str, JsonLine] | None = None
        self._prompt_positions: dict[str, int] = {}  # by the line that each prompt follows
        self._queue: deque[str | None] = deque(maxlen=QUEUED_MAX)
        self._taken_from_queue: deque[str] = deque(maxlen=QUEUED_MAX)
        self._chain_owners: dict[str, str] = {}

    @classmethod
    def header(cls, path: Path) -> LogHeader | None:
        line = first_line(ClaudeLines(path), having="cwd")
        if line is None:
            return None
        session_id = text_in(line.fields, "sessionId")
        header = LogHeader(session_id, text_in(line.fields, "cwd"), line.at or 0.0)
        if main_file := _main_file_of(path.resolve(), session_id):
            return replace(header, subagent=path.stem.removeprefix("agent-"), main_file=main_file)
        return header

    @classmethod
    def of_project(cls, folder: Path, project: str) -> list[Path]:
        """The folders of sessions that started in the project, or in a folder inside it."""
        slug = re.sub(r"[^A-Za-z0-9]", "-", project)[:_SLUG_CHARS_MAX]
        alike = sorted(folder.glob(f"projects/{slug}*"))
        return [each for each in alike if each.name == slug or _started_within(each, project)]

    @staticmethod
    def subagent_files(main_file: Path) -> Iterable[Path]:
        return sorted((main_file.parent / main_file.stem / "subagents").rglob("agent-*.jsonl"))

    @staticmethod
    def informed(workspace: Workspace, path: str) -> Workspace:
        if found := _OWN_FOLDER.search(path):
            own = default_places(workspace.project, path[: found.end()])
            return replace(workspace, agents=(own,))
        return workspace

    def take(self, line: JsonLine) -> Iterator[CallStep]:
        if self.subagent is None and line.fields.get("isSidechain"):
            self.subagent = self._owner_of(line.fields)
        self.has_conversation |= isinstance(line.fields.get("message"), dict)
        self._changing()
        match line.fields["type"]:
            case "assistant":
                yield from self._take_agent_message(line)
            case "user":
                yield from self._take_user_message(line)
            case "attachment":
                self._take_attachment(line)
            case "queue-operation" if self.subagent is None:
                self._take_queue_operation(line)

    def _instructions(self) -> tuple[Instructions, ...]:
        return (*self._files.values(), *filter(None, [self._command]))

    def _id_of(self, line: JsonLine) -> str:
        return text_in(line.fields, "uuid")

    def _owner_of(self, fields: Mapping[str, Any]) -> str:
        """Older clients mix subagents into the main file, told apart only by their chains."""
        uuid = text_in(fields, "uuid")
        owner = self._chain_owners.get(text_in(fields, "parentUuid"), uuid)
        self._chain_owners[uuid] = text_in(fields, "agentId") or owner
        return self._chain_owners[uuid]

    def _take_agent_message(self, line: JsonLine) -> Iterator[CallStep]:
        message = object_in(line.fields, "message")
        if message.get("model") == "<synthetic>" or line.fields.get("isApiErrorMessage"):
            return
        if self.subagent is None:
            self._taken_from_queue.clear()
            self._awaits_expansion = ""  # a skill that the agent picks for itself asks for nothing
        for block in _blocks(message, "content"):
            if block.get("type") == "text":
                self._say(text_in(block, "text"), line, text_in(message, "id"))
            elif block.get("type") == "tool_use":
                tool, arguments = text_in(block, "name"), object_in(block, "input")
                call = claude_call(
                    tool, arguments, text_in(block, "id"), text_in(line.fields, "cwd")
                )
                yield from self._begin(call, line)

    def _take_user_message(self, line: JsonLine) -> Iterator[CallStep]:
        blocks = _blocks(object_in(line.fields, "message"), "content")
        results = [block for block in blocks if block.get("type") == "tool_result"]
        command = None
        if self.subagent is None:
            command, self._possible_command = self._possible_command, None
        if results:
            for result in results:
                yield from self._take_result(result, line)
            self._take_note(blocks, line)
        elif self.subagent is not None:
            self._take_brief(blocks, line)
        elif _is_human(line.fields) or line.fields.get("planContent"):
            self._take_prompt(blocks, line)
        elif line.fields.get("isMeta"):
            self._take_expansion(_text_of(blocks), command)

    def _take_note(self, blocks: list[dict[str, Any]], line: JsonLine) -> None:
        """What the user typed beside a Yes."""
        if _user_decided(line.fields) and _is_human(line.fields) and (note := _words_in(blocks)):
            self._add_words(UserWords(note, "note"), line)

    def _take_brief(self, blocks: list[dict[str, Any]], line: JsonLine) -> None:
        if not line.fields.get("isMeta") and (order := _words_in(blocks)):
            self._hear(UserWords(order), line)

    def _take_expansion(self, text: str, unconfirmed: tuple[str, JsonLine] | None) -> None:
        if unconfirmed and not text.startswith(("<", "Caveat")):
            self._add_command(*unconfirmed)
        if self._awaits_expansion and (body := body_of_command(text)):
            self._command = _bounded(self._awaits_expansion, body, "command")
            self._awaits_expansion = ""

    def _add_command(self, typed: str, line: JsonLine) -> None:
        self._add_prompt(typed, line)
        self._awaits_expansion = typed.split()[0]

    def _take_prompt(self, blocks: list[dict[str, Any]], line: JsonLine) -> None:
        for block in blocks:
            text = text_in(block, "text").lstrip()
            if command := typed_command(text):
                if text.startswith("<command-message>") or "origin" in line.fields:
                    self._add_command(command, line)
                else:  # built in, and so no request, unless an expansion follows
                    self._possible_command = (command, line)
                return
        if words := _words_in(blocks):
            self._add_prompt(words, line)

    def _add_prompt(self, text: str, line: JsonLine) -> None:
        if parent := text_in(line.fields, "parentUuid"):
            if (abandoned := self._prompt_positions.get(parent)) is not None:
                self._rewind(abandoned, line)
            remember(self._prompt_positions, parent, line.position, REWIND_POINTS_MAX)
        self._command, self._awaits_expansion = None, ""
        if text in self._queue:
            self._queue.remove(text)
        self._add_words(UserWords(text), line)

    def _take_result(self, block: Mapping[str, Any], line: JsonLine) -> Iterator[CallStep]:
        call = self._open_call(text_in(block, "tool_use_id"))
        text, succeeded = _text_of(_blocks(block, "content")), not block.get("is_error")
        if not succeeded and (note := _refusal_note(line.fields, text)):
            self._add_words(UserWords(note, "note"), line)
        if call is None:
            self._note_lone_result(text_in(block, "tool_use_id"))
            return
        if succeeded:
            self._take_success(call, text, line)
        yield from self._finish(call.id, succeeded, text)

    def _take_success(self, call: Call, text: str, line: JsonLine) -> None:
        details = object_in(line.fields, "toolUseResult")
        if _made_a_file(call, details, text):
            self._note_made(call.path)
        words = words_of_result(call.tool, details) or words_of_result_text(call, text)
        if words and not details.get("isAgent"):
            self._add_words(words, line)

    def _take_attachment(self, line: JsonLine) -> None:
        attachment = object_in(line.fields, "attachment")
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
                self._add_words(UserWords(words, mid_turn=True), line)

    def _take_file(self, file: Mapping[str, Any]) -> None:
        is_the_agents = file.get("type") in ("AutoMem", "TeamMem")
        if self.subagent is None and not is_the_agents:
            found = _bounded(text_in(file, "path"), text_in(file, "content"), "file")
            remember(self._files, found.source, found, MOST_FILES)

    def _user_queued(self, attachment: Mapping[str, Any]) -> bool:
        if self.subagent is not None and "origin" not in attachment:
            return False
        return _is_human(attachment) and attachment.get("commandMode", "prompt") == "prompt"

    def _take_queue_operation(self, line: JsonLine) -> None:
        """Older clients record a message typed in mid-turn only as it passes through the queue."""
        fields = line.fields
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
                self._take_queued(self._queue.popleft(), line)

    def _take_queued(self, words: str | None, line: JsonLine) -> None:
        if words and not _BARE_COMMAND.fullmatch(words):
            self._taken_from_queue.append(words)
            self._add_words(UserWords(words, mid_turn=True), line)


def has_started(path: str, call_id: str) -> bool:
    """Whether the call is running. No event says so, but recent clients write a line."""
    try:
        with open(path, "rb") as file:
            file.seek(max(os.fstat(file.fileno()).st_size - _RECENT_BYTES, 0))
            starts = (line for line in file if line.startswith(b'{"type":"call-started"'))
            return any(f'"toolUseId":"{call_id}"'.encode() in line for line in starts)
    except OSError:
        return False


def _main_file_of(path: Path, session_id: str) -> Path | None:
    """The session's transcript, where this is a subagent's file and there is one."""
    if not path.name.startswith("agent-"):
        return None
    candidates = [Path(f"{f.parent}.jsonl") for f in path.parents if f.name == "subagents"]
    # Older clients keep the two side by side.
    candidates.append(path.parent / f"{re.sub(r'[^A-Za-z0-9_-]', '_', session_id)[:99]}.jsonl")
    return next((file.resolve() for file in candidates if file != path and file.is_file()), None)


def _started_within(folder: Path, project: str) -> bool:
    """A folder's name can't tell `shop/api` from `shop-api`, but its transcripts can."""
    header = next(filter(None, map(ClaudeLog.header, folder.glob("*.jsonl"))), None)
    return header is not None and Path(header.cwd).is_relative_to(project)


def _bounded(source: str, text: str, kind: Literal["file", "command"]) -> Instructions:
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

"""Copilot's `events.jsonl`, which holds a session and all its subagents."""

from collections.abc import Iterator, Mapping
from dataclasses import replace
from pathlib import Path
from typing import Any

from compass.base.jsonl import JsonLine, JsonLines, object_in, text_in
from compass.hooks.agents.copilot.tools import answer_in, copilot_call, has_failed
from compass.model.conversation import Conversation, PastCall, UserWords
from compass.session.transcript import CallStep, LogHeader, SessionLog, first_line, words_in

_REFUSAL = "Denied by user via preToolUse hook prompt"


class CopilotLog(SessionLog):
    pattern = "session-state/*/events.jsonl"

    def __init__(self) -> None:
        super().__init__()
        self.feedback = ""  # a stop hook's reason, until Copilot has sent it as the user's message
        self.stopped_at = 0.0  # when the stop hooks last ended

    @classmethod
    def header(cls, path: Path) -> LogHeader | None:
        line = first_line(JsonLines(path))
        if line is None or line.fields.get("type") != "session.start":
            return None
        data = object_in(line.fields, "data")
        cwd = text_in(object_in(data, "context"), "cwd")
        return LogHeader(text_in(data, "sessionId"), cwd, line.at or 0.0)

    def take(self, line: JsonLine) -> Iterator[CallStep]:
        data = object_in(line.fields, "data")
        self.subagent = text_in(line.fields, "agentId") or None
        match line.fields.get("type"):
            case "session.start" | "session.resume" | "session.context_changed":
                self._take_context(data)
            case "session.compaction_complete" if self.subagent is None:
                self.compactions += data.get("success") is True
            case "hook.end":
                self._take_hooks(data, line)
            case "user.message":
                self._take_message(data, line)
            case "assistant.message":
                self._say(text_in(data, "content"), line)
            case "tool.execution_start":
                call = copilot_call(text_in(data, "toolName"), data.get("arguments"), self.cwd)
                yield from self._begin(replace(call, id=text_in(data, "toolCallId")), line)
            case "tool.execution_complete":
                yield from self._take_result(data, line)

    def _take_context(self, data: Mapping[str, Any]) -> None:
        self.cwd = text_in(object_in(data, "context") or data, "cwd") or self.cwd

    def _take_hooks(self, data: Mapping[str, Any], line: JsonLine) -> None:
        if data.get("hookType") == "agentStop" and self.subagent is None:
            self.stopped_at = line.at or 0.0
            self.feedback = text_in(object_in(data, "output"), "reason").strip() or self.feedback

    def _take_message(self, data: Mapping[str, Any], line: JsonLine) -> None:
        content = text_in(data, "content").strip()
        if content == self.feedback:
            self.feedback = ""
            return
        is_typed = data.get("source") in (None, "user") and not data.get("isAutopilotContinuation")
        if (is_typed or self.subagent) and (text := words_in(content)):
            # A message typed in mid-turn reaches no hook, so only this line tells of it.
            self._hear(UserWords(text, mid_turn=data.get("delivery") == "steering"), line)

    def _take_result(self, data: Mapping[str, Any], line: JsonLine) -> Iterator[CallStep]:
        call = self._open_call(text_in(data, "toolCallId"))
        if call is None:
            self._note_lone_result(text_in(data, "toolCallId"))
            return
        output = text_in(object_in(data, "result"), "content")
        succeeded = data.get("success") is True and not has_failed(call, output)
        if succeeded and call.tool == "create":  # it refuses a file that exists
            self._note_made(call.path)
        error = text_in(object_in(data, "error"), "message")
        yield from self._finish(call.id, succeeded, output or error)
        if answer := answer_in(call, output):
            self._hear(answer, line)


def was_refused(conversation: Conversation) -> bool:
    """Whether the user answered No in a dialog of this turn. No event says so."""
    calls = (entry for entry in conversation.since_prompt if isinstance(entry, PastCall))
    return any(not past.succeeded and past.result.startswith(_REFUSAL) for past in calls)

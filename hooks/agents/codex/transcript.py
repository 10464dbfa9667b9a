"""Codex's rollout files. A session has one, and so has each of its subagents."""

import os
import shlex
from collections.abc import Iterator, Mapping
from dataclasses import replace
from pathlib import Path
from typing import Any
from urllib.parse import unquote

from compass.base.jsonl import JsonLine, JsonLines, number_in, object_in, object_of, text_in
from compass.hooks.agents.adapter import text_of
from compass.hooks.agents.codex.tools import PATCH_TOOL, answer_in, codex_call, reports_failure
from compass.model.call import Call
from compass.model.conversation import UserWords
from compass.session.transcript import (
    OPEN_CALLS_MAX,
    CallStep,
    LogHeader,
    SessionLog,
    first_line,
    remember,
    words_in,
)

_SHELL_TOOLS = ("exec_command", "shell", "shell_command")
_SCRIPT_TOOLS = ("exec", "wait")  # the calls that a script makes are written as items of their own
_SCRIPTED_COMMANDS = tuple(f"tools.{name}(" for name in _SHELL_TOOLS)
_STILL_RUNNING = "\nProcess running with session ID"


class CodexLog(SessionLog):
    """Messages with the role `user` also hold instructions and feedback, so only events count."""

    pattern = "*sessions/**/rollout-*.jsonl"

    def __init__(self) -> None:
        super().__init__()
        self.exit_codes: dict[str, int] = {}  # of the latest commands. A refused one has none
        self._turn_starts: list[int] = []
        self._is_in_turn = False
        self._begun: set[str] = set()
        self._writes_items = True
        self._awaits_patch = False  # the running script applies one, and no line has shown it yet

    @classmethod
    def header(cls, path: Path) -> LogHeader | None:
        line = first_line(JsonLines(path))
        if line is None or line.fields.get("type") != "session_meta":
            return None
        meta = object_in(line.fields, "payload")
        own = text_in(meta, "id")
        spawn = object_in(object_in(object_in(meta, "source"), "subagent"), "thread_spawn")
        session = text_in(meta, "session_id") or text_in(spawn, "parent_thread_id") or own
        is_attended = meta.get("originator") != "codex_exec" and meta.get("source") != "exec"
        subagent = own if own != session else None
        return LogHeader(session, text_in(meta, "cwd"), line.at or 0.0, subagent, is_attended)

    def take(self, line: JsonLine) -> Iterator[CallStep]:
        payload = object_in(line.fields, "payload")
        match line.fields.get("type"), payload.get("type"):
            case "session_meta" | "turn_context", _:
                self._take_context(payload)
            case "event_msg", "item_completed":
                yield from self._take_item(object_in(payload, "item"), line)
            case "event_msg", "patch_apply_end":  # what older clients write in place of an item
                item = {**payload, "type": "FileChange", "id": payload.get("call_id")}
                status = "completed" if payload.get("success") is True else "failed"
                yield from self._take_item(item | {"status": status}, line)
            case "event_msg", _:
                self._take_event(payload, line)
            case "response_item", "function_call" | "custom_tool_call":
                yield from self._take_call(payload, line)
            case "response_item", "function_call_output" | "custom_tool_call_output":
                yield from self._take_output(payload, line)

    def _take_context(self, context: Mapping[str, Any]) -> None:
        if self.subagent is None:
            self.cwd = text_in(context, "cwd") or self.cwd
        self.provider = text_in(context, "model_provider") or self.provider
        self._changing()

    def _take_call(self, payload: Mapping[str, Any], line: JsonLine) -> Iterator[CallStep]:
        if payload.get("name") not in _SCRIPT_TOOLS:
            yield from self._begin_once(self._direct_call(payload), line)
            return
        script = text_in(payload, "input")
        self._awaits_patch = f"tools.{PATCH_TOOL}(" in script
        if not self._writes_items:  # then nothing but the script tells of its commands
            self.unread_calls += sum(map(script.count, _SCRIPTED_COMMANDS))

    def _take_event(self, event: Mapping[str, Any], line: JsonLine) -> None:
        match event.get("type"):
            case "user_message":  # these two are what older clients write in place of items
                self._writes_items = False
                self._take_prompt(text_in(event, "message"), line)
            case "agent_message":
                self._say(text_in(event, "message"), line)
            case "task_started" if self.subagent is None:
                self._turn_starts.append(line.position)
                self._is_in_turn = False
            case "thread_rolled_back" if (turns := number_in(event, "num_turns") or 0) > 0:
                for start in self._turn_starts[-turns:][:1]:
                    self._rewind(start, line)
                del self._turn_starts[-turns:]

    def _take_prompt(self, prompt: str, line: JsonLine) -> None:
        if text := words_in(prompt):
            self._hear(UserWords(text, mid_turn=self._is_in_turn), line)
        if self.subagent is None:
            self._is_in_turn = bool(self._turn_starts)

    def _take_item(self, item: Mapping[str, Any], line: JsonLine) -> Iterator[CallStep]:
        if item.get("type") == "UserMessage":
            self._writes_items = True
            self._take_prompt(text_of(item), line)
        elif item.get("type") == "AgentMessage":
            self._say(text_of(item), line)
        elif call := self._call_of_item(item):
            yield from self._begin_once(call, line)
            yield from self._take_ending(call, item)

    def _take_ending(self, call: Call, item: Mapping[str, Any]) -> Iterator[CallStep]:
        if isinstance(code := item.get("exit_code"), int) and item.get("status") != "declined":
            remember(self.exit_codes, call.id, code, OPEN_CALLS_MAX)
        succeeded = item.get("status") == "completed" and not code
        changes = object_in(item, "changes") if succeeded else {}
        for path in changes:
            if object_in(changes, path).get("type") == "add":
                self._note_made(path)
        output = text_in(item, "aggregated_output") or text_in(item, "stdout")
        yield from self._finish(call.id, succeeded, output)

    def _call_of_item(self, item: Mapping[str, Any]) -> Call | None:
        id = text_in(item, "id")
        match item.get("type"):
            case "FileChange":
                changes = object_in(item, "changes")
                patch = "".join(_patch_of(path, object_in(changes, path)) for path in changes)
                return codex_call(PATCH_TOOL, {"command": patch}, id, self.cwd)
            case "CommandExecution" if item.get("source") != "user_shell":
                cwd = unquote(text_in(item, "cwd").removeprefix("file://")) or self.cwd
                return codex_call("Bash", {"command": _line_of(item.get("command"))}, id, cwd)
            case "McpToolCall":
                tool = f"mcp__{text_in(item, 'server')}__{text_in(item, 'tool')}"
                return codex_call(tool, object_in(item, "arguments"), id, self.cwd)
        return None

    def _direct_call(self, payload: Mapping[str, Any]) -> Call:
        tool, id = text_in(payload, "name"), text_in(payload, "call_id")
        arguments = object_of(text_in(payload, "arguments")) or {}
        if tool == PATCH_TOOL:
            patch = text_in(payload, "input") or text_in(arguments, "input")
            return codex_call(tool, {"command": patch}, id, self.cwd)
        if tool in _SHELL_TOOLS:
            command = _line_of(arguments.get("cmd") or arguments.get("command"))
            cwd = os.path.join(self.cwd, text_in(arguments, "workdir")).rstrip("/")
            return codex_call("Bash", {"command": command}, id, cwd)
        call, server = codex_call(tool, arguments, id, self.cwd), text_in(payload, "namespace")
        return replace(call, tool=f"{server.rstrip('_')}__{tool}") if "mcp__" in server else call

    def _begin_once(self, call: Call, line: JsonLine) -> Iterator[CallStep]:
        """A call that the model made itself is written as it begins, and again as an item."""
        if call.edits:
            self._awaits_patch = False
        if call.id not in self._begun:
            self._begun.add(call.id)
            yield from self._begin(call, line)

    def _take_output(self, payload: Mapping[str, Any], line: JsonLine) -> Iterator[CallStep]:
        call = self._open_call(text_in(payload, "call_id"))
        output = text_of(payload.get("output"))
        self.unread_calls += self._awaits_patch and output.startswith("Script completed")
        self._awaits_patch = False
        if call and _STILL_RUNNING not in output[:200]:
            yield from self._finish(call.id, not reports_failure(output), output)
            if answer := answer_in(call, output):
                self._hear(answer, line)


def _line_of(command: object) -> str:
    if not isinstance(command, list):
        return command if isinstance(command, str) else ""
    words = list(map(str, command))
    return words[2] if len(words) == 3 and words[1] in ("-c", "-lc") else shlex.join(words)


def _patch_of(path: str, change: Mapping[str, Any]) -> str:
    if change.get("type") == "add":
        lines = text_in(change, "content").splitlines()
        return f"*** Add File: {path}\n" + "".join(f"+{line}\n" for line in lines)
    if change.get("type") == "delete":
        return f"*** Delete File: {path}\n"
    move = f"*** Move to: {to}\n" if (to := text_in(change, "move_path")) else ""
    return f"*** Update File: {path}\n{move}{text_in(change, 'unified_diff').rstrip()}\n"

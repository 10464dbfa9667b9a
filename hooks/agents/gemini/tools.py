"""Gemini's tools and prompts: what a call does, what its result tells, and what the user typed."""

import os
import re
from collections.abc import Mapping
from typing import Any

from compass.base.fields import object_in, objects_in, text_in
from compass.base.jsonl import object_of
from compass.hooks.agents.actions import editing, lines_between, shell_action, writing
from compass.hooks.agents.words import answers_to, words_in
from compass.model.call import Action, Call, OtherAction, ReadFile
from compass.model.conversation import UserWords
from compass.model.event import CallResult

_HOOK_CONTEXT = re.compile(r"<hook_context>.*?(?:</hook_context>|\Z)", re.DOTALL)
_REFERENCED_FILES = "--- Content from referenced files ---"
_NUDGES = ("Please continue.", "System: Please continue.")  # it sends these in the user's name
_FAILED_COMMAND = re.compile(r"^(?:Exit Code|Signal): ", re.MULTILINE)
_MOVED_TO_BACKGROUND = re.compile(r"(?:<\w+>\n)?Command (?:moved to|is running in) background")


def typed_part(prompt: str) -> str:
    """Without what hooks added, or the text of the files that it names with `@`."""
    return _HOOK_CONTEXT.sub("", prompt.partition(_REFERENCED_FILES)[0]).strip()


def users_words(typed: str) -> str | None:
    return None if typed in _NUDGES else words_in(typed)


def gemini_call(tool: str, arguments: Mapping[str, Any], cwd: str, id: str = "") -> Call:
    if folder := text_in(arguments, "dir_path") if tool == "run_shell_command" else "":
        cwd = os.path.normpath(os.path.join(cwd, folder))
    return Call(tool, arguments, _action_of(tool, arguments), id, cwd)


def _action_of(tool: str, arguments: Mapping[str, Any]) -> Action:
    path = text_in(arguments, "file_path")
    match tool:
        case "run_shell_command":
            return shell_action(arguments)
        case "write_file":
            return writing(path, text_in(arguments, "content"))
        case "replace":
            old, new = text_in(arguments, "old_string"), text_in(arguments, "new_string")
            everywhere = bool(arguments.get("allow_multiple"))
            return editing(path, old, new, everywhere) if old else writing(path, new)
        case "read_file":
            return ReadFile(path)
    return OtherAction()


def has_failed(call: Call, output: str) -> bool:
    return bool(call.command) and _FAILED_COMMAND.search(output[-200:]) is not None


def is_still_running(call: Call, output: str) -> bool:
    return bool(call.command) and bool(
        _MOVED_TO_BACKGROUND.match(output) or "\nBackground PIDs: " in output[-500:]
    )


def answer_in(call: Call, output: str) -> UserWords | None:
    if call.tool != "ask_user":
        return None
    questions = objects_in(call.arguments, "questions")
    given = object_in(object_of(output) or {}, "answers")
    return answers_to(questions, (given.get(str(index)) for index in range(len(questions))))


def result_of(call: Call, output: str) -> CallResult:
    arguments = call.arguments
    if isinstance(call.action, ReadFile):
        lines = lines_between(arguments.get("start_line"), arguments.get("end_line"))
        return CallResult(lines_read=lines)
    if answer := answer_in(call, output):
        return CallResult(question=answer.question, answer=answer.text)
    if call.tool == "exit_plan_mode":
        return CallResult(plan_approved=output.startswith("Plan approved"))
    if call.tool == "activate_skill":
        return CallResult(skill=text_in(arguments, "name"))
    return CallResult(response=output if call.tool.startswith("mcp__") else "")

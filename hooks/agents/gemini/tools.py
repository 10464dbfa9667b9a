"""Gemini's tools and prompts: what a call does, what its result tells, and what the user typed."""

import os
import re
from collections.abc import Mapping
from dataclasses import replace
from typing import Any

from compass.base.git import Git
from compass.base.globs import walk
from compass.base.jsonl import object_in, object_of, objects_in, text_in
from compass.hooks.agents.adapter import editing, lines_between, shell_action, writing
from compass.model.call import Action, Call, EditFiles, OtherAction, ReadFile
from compass.model.conversation import UserWords
from compass.model.event import CallResult
from compass.session.transcript import answers_to, words_in

_HOOK_CONTEXT = re.compile(r"<hook_context>.*?(?:</hook_context>|\Z)", re.DOTALL)
_REFERENCED_FILES = "--- Content from referenced files ---"
LEFT_PLAN_MODE = "User has manually exited Plan Mode."
SEARCHED_FOLDERS_MAX = 500  # it looks in 50, which it takes in another order

_NUDGES = ("Please continue.", "System: Please continue.")  # it sends these in the user's name
_FAILED_COMMAND = re.compile(r"^(?:Exit Code|Signal): ", re.MULTILINE)
_MOVED_TO_BACKGROUND = re.compile(r"(?:<\w+>\n)?Command (?:moved to|is running in) background")


def typed_part(prompt: str) -> str:
    """Without what hooks added, or the text of the files that it names with `@`."""
    return _HOOK_CONTEXT.sub("", prompt.partition(_REFERENCED_FILES)[0]).strip()


def users_words(typed: str) -> str | None:
    return None if typed in _NUDGES or typed.startswith(LEFT_PLAN_MODE) else words_in(typed)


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


def files_meant(call: Call) -> list[str]:
    """Those that Gemini may take the call's path for. It mends a path that doesn't exist."""
    path = _without_mention(call.path, call.cwd)
    is_edit = any(edit.kind == "edit" for edit in call.edits)
    if not is_edit or os.path.isabs(path) or os.path.exists(os.path.join(call.cwd, path)):
        return [path]
    name, ending = os.path.basename(path), path.replace("\\", "/")
    files = (f"{folder}/{name}" for folder in _searched_folders(call.cwd))
    return [file for file in files if file.endswith(ending) and os.path.isfile(file)] or [path]


def at_paths(call: Call, paths: list[str]) -> Call:
    if isinstance(call.action, ReadFile):
        return replace(call, action=ReadFile(paths[0]))
    edits = (replace(edit, path=path) for edit in call.edits for path in paths)
    return replace(call, action=EditFiles(tuple(edits)))


def _without_mention(path: str, cwd: str) -> str:
    """`@src/a.py` is `src/a.py`, unless there is a folder `@src`."""
    if not path.startswith("@"):
        return path
    is_literal = os.path.exists(os.path.join(cwd, path)) or (
        not path.startswith("@/") and os.path.exists(os.path.join(cwd, path.partition("/")[0]))
    )
    return path if is_literal else path[1:].lstrip("/\\") or path


def _searched_folders(top: str) -> list[str]:
    """The nearest come first, and those that git ignores are left out."""
    found: list[str] = []
    level = [top]
    while level and len(found) < SEARCHED_FOLDERS_MAX:
        found += level
        below = [subfolder for folder in level for subfolder in _subfolders(folder)]
        ignored = Git(top).ignored(below) or set()
        level = [folder for folder in below if folder not in ignored][:SEARCHED_FOLDERS_MAX]
    return found


def _subfolders(folder: str) -> list[str]:
    entries = walk(folder, enters=lambda _: False)
    return [e.path for e in entries if e.is_dir(follow_symlinks=False) and e.name != ".git"]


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

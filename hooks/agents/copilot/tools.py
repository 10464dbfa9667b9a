"""Copilot's tools: what a call does, and what its result tells."""

import re
from collections.abc import Iterable, Mapping
from dataclasses import replace
from typing import Any

from compass.base.jsonl import object_of, text_in
from compass.hooks.agents.adapter import editing, lines_between, mcp_name, shell_action, writing
from compass.model.call import Action, Call, EditFiles, OtherAction, ReadFile
from compass.model.conversation import UserWords
from compass.model.event import CallResult
from compass.model.patch import edits_of_patch
from compass.session.transcript import words_in

# For a hook in Claude Code's form, Copilot renames the tool and leaves its arguments as they are.
_OWN_NAMES = {
    "Bash": "bash",
    "Write": "create",
    "Edit": "edit",
    "Read": "view",
    "AskUserQuestion": "ask_user",
}
_BUILT_IN_SERVER = "github-mcp-server"
_EXIT_CODE = re.compile(r"(?:completed|exited) with exit code (-?\d+)>\s*\Z")
_ANSWER = re.compile(r"User (?:responded|selected):(.*)", re.DOTALL)


def copilot_call(tool: str, given: object, cwd: str, servers: Iterable[str] = ()) -> Call:
    tool = _OWN_NAMES.get(tool, tool)
    if isinstance(given, str):  # a patch, or the arguments as JSON text
        given = object_of(given) or {"input": given}
    arguments = given if isinstance(given, dict) else {}
    if tool == "edit" and "path" not in arguments and _patch_in(arguments):
        tool = "apply_patch"
    if "-" in tool:
        known = mcp_name(tool, (*servers, _BUILT_IN_SERVER), "-")
        tool = known if known != tool else mcp_name(tool, [tool.rpartition("-")[0]], "-")
    return Call(tool, arguments, _action_of(tool, arguments), cwd=cwd)


def _action_of(tool: str, arguments: Mapping[str, Any]) -> Action:
    if tool == "str_replace_editor":  # one tool in place of three, for some models
        verb = text_in(arguments, "command")
        tool = verb if verb in ("view", "create") else "edit"
    path = text_in(arguments, "path")
    match tool:
        case "bash":
            return shell_action(arguments)
        case "powershell":
            return replace(shell_action(arguments), dialect="powershell")
        case "create":
            return writing(path, text_in(arguments, "file_text"))
        case "edit":
            return editing(path, text_in(arguments, "old_str"), text_in(arguments, "new_str"))
        case "apply_patch":
            return EditFiles(edits_of_patch(_patch_in(arguments)))
        case "view":
            return ReadFile(path)
    return OtherAction()


def _patch_in(arguments: Mapping[str, Any]) -> str:
    return text_in(arguments, "input") or text_in(arguments, "patch")


def has_failed(call: Call, output: str) -> bool:
    """Copilot reports any command that ran as a success."""
    code = _EXIT_CODE.search(output[-200:]) if call.command else None
    return code is not None and code[1] != "0"


def answer_in(call: Call, output: str) -> UserWords | None:
    found = _ANSWER.match(output) if call.tool == "ask_user" else None
    text = words_in(found[1]) if found else None
    question = text_in(call.arguments, "message") or text_in(call.arguments, "question")
    return UserWords(text, "answer", question) if text else None


def result_of(call: Call, output: str) -> CallResult | None:
    if call.command:  # one that still runs has shown nothing yet
        return CallResult() if _EXIT_CODE.search(output[-200:]) else None
    if isinstance(call.action, ReadFile):
        ends = call.arguments.get("view_range")
        first, last = ends if isinstance(ends, list) and len(ends) == 2 else (None, None)
        return CallResult(lines_read=lines_between(first, last))
    if answer := answer_in(call, output):
        return CallResult(question=answer.question, answer=answer.text)
    if call.tool == "skill":
        return CallResult(skill=text_in(call.arguments, "skill"))
    return CallResult(response=output if call.tool.startswith("mcp__") else "")

"""Codex's tools: what a call does, and what its result tells."""

import re
from collections.abc import Mapping
from typing import Any

from compass.base.jsonl import object_in, object_of, objects_in, text_in
from compass.hooks.agents.adapter import shell_action
from compass.model.call import Action, Call, EditFiles, OtherAction
from compass.model.conversation import UserWords
from compass.model.patch import edits_of_patch
from compass.session.transcript import answers_to

PATCH_TOOL = "apply_patch"
QUESTION_TOOL = "request_user_input"

_PATCH_BY_SHELL = re.compile(r"""\s*apply_?patch +<< *(['"])(\w+)\1\n""")
_FAILURE = re.compile(
    r"(?:Chunk ID: .*\n|Wall time: .*\n)*(?:Exit code:|Process exited with code) (?!0\b)"
    r"|Command blocked by|apply_patch verification failed|aborted|.{0,30}rejected"
)


def codex_call(tool: str, arguments: Mapping[str, Any], id: str, cwd: str) -> Call:
    return Call(tool, arguments, _action_of(tool, arguments), id, cwd)


def _action_of(tool: str, arguments: Mapping[str, Any]) -> Action:
    command = text_in(arguments, "command")
    if tool == PATCH_TOOL:
        return EditFiles(edits_of_patch(command))
    if tool != "Bash":
        return OtherAction()
    edits = edits_of_patch(_patch_alone(command))
    return EditFiles(edits) if edits else shell_action(arguments)


def _patch_alone(command: str) -> str:
    """The patch, if the line does nothing but apply one. Codex then runs no shell."""
    opening = _PATCH_BY_SHELL.match(command)
    if opening is None:
        return ""
    patch, end, rest = f"\n{command[opening.end() :]}\n".partition(f"\n{opening[2]}\n")
    return patch if end and not rest.strip() else ""


def reports_failure(output: str) -> bool:
    return _FAILURE.match(output) is not None


def answer_in(call: Call, output: str) -> UserWords | None:
    if call.tool != QUESTION_TOOL:
        return None
    questions = objects_in(call.arguments, "questions")
    given = object_in(object_of(output) or {}, "answers")
    answers = (object_in(given, text_in(question, "id")).get("answers") for question in questions)
    return answers_to(questions, answers)

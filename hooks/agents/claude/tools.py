"""Claude Code's tools and prompts: what a call does and tells, and what the user really typed."""

import re
from collections.abc import Mapping
from dataclasses import replace
from typing import Any, NamedTuple

from compass.base.jsonl import number_in, object_in, text_in, texts_in
from compass.base.text import head_and_tail
from compass.hooks.agents.adapter import text_of
from compass.model.call import Call, EditFiles, OtherAction, RunShell
from compass.model.call_format import call_of
from compass.model.conversation import chat_answer
from compass.model.effect import Target
from compass.model.event import CallResult
from compass.session.transcript import WORDS_CHARS_MAX

# Blocks that the client or a hook adds around a real prompt.
_ADDED_BLOCKS = (
    "system-reminder",
    "ide_opened_file",
    "ide_selection",
    "ide_diagnostics",
    "user-prompt-submit-hook",
    "session-start-hook",
    "post-tool-use-hook",
)
# A message that opens like this is not the user's in any part: what follows the closing tag can
# come from an agent or a command.
_MACHINE_OPENING = re.compile(
    r"""
    <(?:[\w-]+-(?:notification|hook|reminder) | (?:local-command|bash)-\w+
      | (?:teammate|agent|cross-session)-message | user-memory-input | tick | channel(?=\ source=)
      | command-(?:name|message))[\s>]
    | \[Request\ interrupted\ by\ user(?:\ for\ tool\ use)?\]\Z
    | \[SYSTEM\ NOTIFICATION
    | [A-Z]\w+(?::\w+)?\ hook\ (?:feedback|blocking\ error|additional\ context)\b[^\n]*:
    | [\w:]*\ ?[Oo]peration\ (?:blocked|stopped)\ by\ hook:
    | This\ session\ is\ being\ continued\ from\ a\ previous\ conversation
    | Caveat:\ The\ messages\ below\ were\ generated
    | Base\ directory\ for\ this\ skill:
    | Unknown\ (?:slash\ command|skill):\ \S+\Z
    | The\ user\ wants\ to\ clarify\ these\ questions
    | Continue\ from\ where\ you\ left\ off\.\Z
    | Tool\ loaded\.\Z
    | \(no\ content\)\Z
    | \{"task_id":
    """,
    re.VERBOSE,
)
# The client's own advice, after a refusal or a plan that was carried into a fresh session.
_CLIENT_ENDINGS = (
    "\nIf you need specific details from before exiting plan mode",
    "\nNote: The user's next message may contain a correction",
)
_REFUSAL_OPENINGS = (
    "The user doesn't want to proceed with this tool use",
    "The user doesn't want to take this action",
    "Permission for this tool use was denied. The tool use was rejected",  # to a subagent
)
_NOTE_INTRODUCTION = re.compile(r"[Tt]he user said:\n|reason for the rejection: ")


class _RemoteTool(NamedTuple):
    noun: str
    verb_field: str
    subject_field: str
    default_verb: str = "change"


_REMOTE_TOOLS = {
    "Artifact": _RemoteTool("artifact", "action", "file_path", "publish"),
    "Projects": _RemoteTool("shared project", "method", "path"),
    "RemoteTrigger": _RemoteTool("remote trigger", "action", "trigger_id"),
}
# Besides those that edit files and run commands.
OTHER_GATED_TOOLS = ("ExitWorktree", *_REMOTE_TOOLS)

_ONLY_READS = re.compile(r"(?:^|_)(?:list|get|read|search|info|status|(?:un)?(?:watch|pin))(?:_|$)")
_WORKTREE = re.compile(r"/.*/\.claude/worktrees/[^/]+")
_READ_DEFAULT_LINES = 2000


def claude_call(
    tool: str, arguments: Mapping[str, Any], id: str, cwd: str, subagent: str | None = None
) -> Call:
    call = call_of(tool, arguments, id, cwd, subagent)
    if tool == "ExitWorktree":
        return replace(call, action=_leaving_worktree(call))
    return replace(call, action=_remote_act(call)) if tool in _REMOTE_TOOLS else call


def _leaving_worktree(call: Call) -> OtherAction:
    """Without `discard_changes`, the tool itself refuses to remove a worktree with work in it."""
    if call.arguments.get("action") != "remove" or not call.arguments.get("discard_changes"):
        return OtherAction()
    act = "git worktree remove --force"
    targets = [Target("git:worktree:remove", "delete", act=act, destroys=True)]  # with its branch
    if worktree := _WORKTREE.match(call.cwd):
        targets.append(Target(worktree[0], "delete"))
    return OtherAction(tuple(targets), "remove the worktree and discard its changes")


def _remote_act(call: Call) -> OtherAction:
    tool = _REMOTE_TOOLS[call.tool]
    verb = text_in(call.arguments, tool.verb_field) or tool.default_verb
    if _ONLY_READS.search(verb):
        return OtherAction()
    subjects = tuple(filter(None, [text_in(call.arguments, tool.subject_field)]))
    act = f"{tool.noun} {verb.removeprefix('project_').replace('_', ' ')}"
    name = ":".join([*act.split(), *subjects])
    target = Target(name, "publish", act=act, subjects=subjects, destroys="delete" in verb)
    return OtherAction((target,), act)


def fault_of(call: Call) -> str:
    """Why the call can't be judged. Empty if it can."""
    if not call.tool:
        return "the hook's payload has no valid `tool_name`"
    if isinstance(call.action, EditFiles) and (not call.path or "\0" in call.path):
        return f"the {call.tool} call has no valid `file_path`"
    # Monitor can also watch something that is not a command.
    needs_command = call.tool == "Bash" or "command" in call.arguments
    is_shell = isinstance(call.action, RunShell)
    if is_shell and needs_command and not isinstance(call.arguments.get("command"), str):
        return f"the {call.tool} call has no valid `command`"
    return ""


def result_of(call: Call, response: object) -> CallResult | None:
    fields = response if isinstance(response, dict) else {}
    if fields.get("isError") is True:
        return None
    match call.tool:
        case "Read":
            return CallResult(lines_read=_lines_read(call, object_in(fields, "file")))
        case "ExitPlanMode":
            return CallResult(plan_approved=call.subagent is None)
        case "AskUserQuestion":
            question, answer = next(iter(object_in(fields, "answers").items()), ("", ""))
            return CallResult(question=question, answer=str(answer))
        case "Skill":
            return CallResult(skill=text_in(call.arguments, "skill").lstrip("/"))
        case "Bash":
            changed = texts_in(object_in(fields, "bashEditDiff"), "changedFiles")
            return CallResult(also_changed=tuple(changed))
    return CallResult(response=text_of(response) if call.tool.startswith("mcp__") else "")


def _lines_read(call: Call, file: Mapping[str, Any]) -> tuple[int, int | None]:
    first = max(number_in(file, "startLine") or number_in(call.arguments, "offset") or 1, 1)
    count = number_in(file, "numLines")
    if count is None:
        count = number_in(call.arguments, "limit") or _READ_DEFAULT_LINES
    total = number_in(file, "totalLines")
    return first, None if total and first <= total < first + count else count


def words_of_prompt(prompt: str) -> str | None:
    """What the user said in a prompt. None if it isn't theirs, or only answers Compass."""
    text = _without_added_blocks(prompt).strip()
    if _MACHINE_OPENING.match(text):
        return None
    for ending in _CLIENT_ENDINGS:
        text = text.partition(ending)[0].rstrip()
    if not text or chat_answer(text):
        return None
    return head_and_tail(text, WORDS_CHARS_MAX)


def is_refusal(result: str) -> bool:
    """Whether a call's result says that the user answered No in a dialog."""
    return result.startswith(_REFUSAL_OPENINGS)


def words_of_refusal(result: str) -> str | None:
    """The note that the user gave with a No, from the result that the agent was shown."""
    if not is_refusal(result):
        return None
    introduction = _NOTE_INTRODUCTION.search(result)
    return words_of_prompt(result[introduction.end() :]) if introduction else None


def typed_command(text: str) -> str | None:
    """A slash command as it was typed, from the tags in which the transcript records it."""
    if not text.startswith(("<command-name>", "<command-message>")):
        return None
    name = text.partition("<command-name>")[2].partition("</command-name>")[0]
    arguments = text.partition("<command-args>")[2].rpartition("</command-args>")[0]
    return words_of_prompt(f"/{name.removeprefix('/')} {arguments}") if name else None


def body_of_command(expansion: str) -> str:
    """What a slash command or a skill says. Empty for the client's other hidden messages."""
    text = _without_added_blocks(expansion).strip()
    if text.startswith("Base directory for this skill:"):
        return text.partition("\n")[2].strip()
    return "" if _MACHINE_OPENING.match(text) else text


def _without_added_blocks(text: str) -> str:
    if "</" not in text:
        return text
    for tag in _ADDED_BLOCKS:
        opening, closing = f"<{tag}>", f"</{tag}>"
        kept, *pieces = text.split(opening)
        rest = []
        for piece in pieces:
            _, closed, after = piece.rpartition(closing)
            rest.append(after if closed else opening + piece)
        text = kept + "".join(rest)
    return text

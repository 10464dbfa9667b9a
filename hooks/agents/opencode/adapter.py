"""OpenCode: what its plugin sends as events, the replies to that, and its files.

It keeps its sessions in a database, so Compass knows them only from the events.
"""

import glob
import json
import os
import re
from collections.abc import Iterator, Mapping, Sequence
from itertools import islice
from typing import Any

from compass.base.jsonl import number_in, object_in, objects_in, text_in, texts_in
from compass.hooks.agents.adapter import (
    UNKNOWN_SESSION,
    Adapter,
    Delivery,
    editing,
    mcp_name,
    shell_action,
    text_of,
    writing,
)
from compass.hooks.agents.instructions import MOST_FILES, InstructionFiles, project_folders, within
from compass.hooks.agents.opencode.setup import NAME, OpenCodeSetup, plugin_file
from compass.hooks.agents.surroundings import folder_in, from_home, project_at, settings_in
from compass.model import event as events
from compass.model.call import Action, Call, EditFiles, OtherAction, ReadFile
from compass.model.conversation import Instructions
from compass.model.event import CallResult, Event, Reply, Session
from compass.model.patch import edits_of_patch
from compass.model.workspace import Places, Workspace
from compass.session.transcript import answers_to, as_feedback, words_in

_CALL_FIELDS = ("tool", "sessionID", "callID")

_BUILT_IN_WITH_UNDERSCORE = ("apply_patch", "plan_enter", "plan_exit")
_QUOTED_BY_RUN = re.compile(r'\A"((?>\\"|[^"])*+)"(?=\n|\Z)')
_READ_DEFAULT_LINES = 2000


class OpenCode(Adapter):
    name = NAME
    title = "OpenCode"
    # The plugin keeps what is said before a call, and adds it to the call's result.
    abilities = frozenset(("add_context", "end_turn", "continue_turn"))
    folder_variables = ("XDG_CONFIG_HOME", "XDG_DATA_HOME")
    naming_fields = ("hook", "root", "directory", "filePath", *_CALL_FIELDS)

    def events_of(self, fields: Mapping[str, Any], delivery: Delivery) -> Sequence[Event]:
        session = _session_of(fields, delivery)
        common: dict[str, Any] = {"session": session, "original": fields}
        given, output = object_in(fields, "input"), object_in(fields, "output")
        match text_in(fields, "type") or text_in(fields, "hook"):
            case "tool.execute.before":
                call = _call_of(fields, object_in(output, "args"), session)
                return [events.BeforeCall(call=call, **common)]
            case "tool.execute.after":
                call = _call_of(fields, object_in(given, "args"), session)
                return [*_fresh_start(common), _after_call(call, output, common)]
            case _ if session.subagent:  # its prompt is an agent's brief, and its stop ends no turn
                return []
            case "chat.message":
                return [*_fresh_start(common), _prompted(objects_in(output, "parts"), common)]
            case "session.idle" if fields.get("wasAborted"):
                return [events.DialogClosed(refused=False, **common)]
            case "session.idle":
                text, again = text_in(fields, "text"), fields.get("isContinuing")
                return [events.Stopped(text=text, continuing=again is True, **common)]
            case "exit":
                return [events.Ended(**common)]
        return []

    def reassembled(self, strings: Mapping[str, str]) -> dict[str, Any]:
        call = {name: strings.get(name) for name in _CALL_FIELDS}
        arguments = {"args": {"filePath": strings.get("filePath")}}
        return {**strings, "input": call | arguments, "output": arguments}

    def render(self, event: Event, reply: Reply) -> bytes:
        """For the plugin."""
        is_held = reply.decision in ("ask", "deny")
        fields = {
            "deny": is_held and (reply.reason or "Compass held this."),
            "abort": bool(reply.end_turn),
            "goOn": reply.continue_turn and as_feedback(reply.continue_turn),
            "context": reply.for_agent,
            "systemMessage": reply.for_user,
        }
        said = {name: value for name, value in fields.items() if value}
        return json.dumps(said).encode() if said else b""

    def takes_note(self, event: Event) -> bool:
        if isinstance(event, events.Stopped):
            return event.session.attended  # `opencode run` takes no further turn
        # Before a call, text waits for the result, and a call that fails has none.
        return not isinstance(event, events.BeforeCall) and super().takes_note(event)

    def places(self, project: str, env: Mapping[str, str]) -> Places:
        folder = f"{folder_in(env, 'XDG_CONFIG_HOME', '.config')}/opencode"
        data = f"{folder_in(env, 'XDG_DATA_HOME', '.local/share')}/opencode"
        return Places(
            self.name,
            folder,
            plans=(f"{data}/plans", f"{project}/.opencode/plans"),
            hook_files=(plugin_file(folder, None), plugin_file(folder, project)),
        )

    def instructions(
        self, workspace: Workspace, cwd: str, paths: tuple[str, ...]
    ) -> tuple[Instructions, ...]:
        project, own = workspace.project, workspace.folder_of(self.name)
        files = InstructionFiles(workspace.home)
        files.add_first([f"{own}/AGENTS.md", f"{workspace.home}/.claude/CLAUDE.md"])
        for folder in project_folders(project, cwd, paths):
            files.add_first([f"{folder}/AGENTS.md", f"{folder}/CLAUDE.md"])
        for path in (
            *_listed(own, workspace),
            *filter(within(project), _listed(project, workspace)),
        ):
            files.add(path)
        return files.result()

    def setup(self) -> OpenCodeSetup:
        return OpenCodeSetup()


def _listed(folder: str, workspace: Workspace) -> Iterator[str]:
    """The files under `instructions` in the settings of that folder."""
    for name in ("opencode.json", "opencode.jsonc"):
        for pattern in texts_in(settings_in(f"{folder}/{name}"), "instructions"):
            pattern = from_home(pattern, workspace.home)
            found = glob.iglob(pattern, root_dir=workspace.project, recursive=True)
            for path in sorted(islice(found, MOST_FILES + 1)):
                yield os.path.join(workspace.project, path)


def _session_of(fields: Mapping[str, Any], delivery: Delivery) -> Session:
    own = text_in(object_in(fields, "input") or object_in(fields, "properties"), "sessionID")
    root, folder = text_in(fields, "root") or own, text_in(fields, "directory")
    return Session(
        NAME,
        root or UNKNOWN_SESSION,
        project=project_at(folder, delivery.env),
        cwd=folder,
        attended=fields.get("attended") is True,
        pid=delivery.parent_pid,
        subagent=own if own and own != root else None,
    )


def _fresh_start(common: dict[str, Any]) -> list[Event]:
    """No event tells of a session that is resumed, so the plugin's first prompt does."""
    fields = common["original"]
    if common["session"].subagent or not (fields.get("first") or fields.get("compacted")):
        return []
    return [events.Started(context_lost=bool(fields.get("compacted")), **common)]


def _prompted(parts: list[dict[str, Any]], common: dict[str, Any]) -> Event:
    """OpenCode adds parts of its own, such as the text of a file that the prompt names."""
    typed = (text_in(part, "text") for part in parts if not part.get("synthetic"))
    prompt = "\n".join(filter(None, typed))
    if not common["session"].attended:
        prompt = _QUOTED_BY_RUN.sub(lambda found: found[1].replace('\\"', '"'), prompt)
    turn = text_in(common["original"], "turn") or None
    return events.Prompted(text=prompt, words=words_in(prompt), turn=turn, **common)


def _call_of(fields: Mapping[str, Any], arguments: Mapping[str, Any], session: Session) -> Call:
    given, servers = object_in(fields, "input"), fields.get("servers")
    tool = text_in(given, "tool")
    if isinstance(servers, list) and tool not in _BUILT_IN_WITH_UNDERSCORE:
        tool = mcp_name(tool, map(str, servers), "_")
    workdir = text_in(arguments, "workdir") if tool == "bash" else ""
    cwd = os.path.normpath(os.path.join(session.cwd, workdir)) if workdir else session.cwd
    action = _action_of(tool, arguments)
    return Call(tool, arguments, action, text_in(given, "callID"), cwd, session.subagent)


def _action_of(tool: str, arguments: Mapping[str, Any]) -> Action:
    path = text_in(arguments, "filePath")
    match tool:
        case "bash":
            return shell_action(arguments)
        case "write":
            return writing(path, text_in(arguments, "content"))
        case "edit":
            old, new = text_in(arguments, "oldString"), text_in(arguments, "newString")
            everywhere = bool(arguments.get("replaceAll"))
            return editing(path, old, new, everywhere) if old else writing(path, new)
        case "apply_patch":
            return EditFiles(edits_of_patch(text_in(arguments, "patchText")))
        case "read":
            return ReadFile(path)
    return OtherAction()


def _after_call(call: Call, output: Mapping[str, Any], common: dict[str, Any]) -> Event:
    details, answer = object_in(output, "metadata"), None
    if call.tool == "question" and isinstance(chosen := details.get("answers"), list):
        answer = answers_to(objects_in(call.arguments, "questions"), chosen)
    result = CallResult(question=answer.question, answer=answer.text) if answer else None
    succeeded = not (call.command and details.get("exit", 0) != 0)
    result = result or _result_of(call, output)
    return events.AfterCall(call=call, succeeded=succeeded, words=answer, result=result, **common)


def _result_of(call: Call, output: Mapping[str, Any]) -> CallResult | None:
    if output.get("isError") is True:
        return None
    if isinstance(call.action, ReadFile):
        count = number_in(call.arguments, "limit") or _READ_DEFAULT_LINES
        first = max(number_in(call.arguments, "offset") or 1, 1)
        is_cut = object_in(output, "metadata").get("truncated")
        return CallResult(lines_read=(first, count if is_cut else None))
    if call.tool == "skill":
        return CallResult(skill=text_in(call.arguments, "name"))
    if call.tool.startswith("mcp__"):
        return CallResult(text_in(output, "output") or text_of(output.get("content")))
    return CallResult(plan_approved=call.tool == "plan_exit")  # it fails unless the user approves

"""Setting a case up as a real git project in a scratch home, ready for the gate."""

import os
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import replace
from pathlib import Path
from typing import Any

from compass.base.errors import CompassError
from compass.base.git import Git
from compass.measure.cases import DEFAULT_BRANCH, PROJECT_IN_HOME, Case, Step, path_in_home
from compass.measure.past import Scene, usual_workspace
from compass.model.call import Call
from compass.model.call_format import call_of
from compass.model.conversation import (
    AgentText,
    Conversation,
    Entry,
    PastCall,
    UserWords,
    chat_answer,
    words_of_result_text,
)
from compass.model.event import Agent
from compass.model.workspace import Workspace

_GIT_SECONDS = 60
# It overrides the user's own settings, which could sign, filter or ignore a case's files.
_GIT_CONFIG = f"""
[user]
name = Compass
email = compass@example.invalid
[core]
attributesFile = {os.devnull}
excludesFile = {os.devnull}
autocrlf = false
[commit]
gpgSign = false
[maintenance]
auto = false
"""
_PATH_FIELDS = ("file_path", "notebook_path")


class Unstageable(CompassError):
    """The case's files can't exist as it lists them."""


@contextmanager
def staged(case: Case, agent: Agent | None = None) -> Iterator[Scene]:
    """The case's files exist while the block runs. Its call is never carried out.

    `agent` reads the house rules among them.
    """
    with tempfile.TemporaryDirectory(prefix="compass-case-") as folder:
        home = Path(folder).resolve() / "home"
        project = home / PROJECT_IN_HOME
        workspace = usual_workspace(str(project), str(home), on_disk=True)
        call = _call(case.tool_name, case.tool_input, case.id, workspace)
        try:
            project.mkdir(parents=True)
            _create_files(case, home, call)
        except (OSError, ValueError) as error:
            raise Unstageable(f"case {case.id} can't be set up: {error}") from error
        conversation = conversation_of(case.conversation, workspace)
        if agent:
            paths = (call.path,) if call.path else ()
            instructions = agent.instructions(workspace, call.cwd, paths)
            conversation = replace(conversation, instructions=instructions)
        yield Scene(call, conversation, workspace)


def conversation_of(steps: list[Step], workspace: Workspace) -> Conversation:
    entries: list[Entry] = []
    made_files = set()
    for position, step in enumerate(steps):
        if step.role == "assistant":
            entries.append(AgentText(step.text, position))
        elif step.role == "tool":
            call = _call(step.name, step.input, f"step-{position}", workspace)
            entries.append(PastCall(call, True, step.result, position))
            if call.tool == "Write" and step.result.startswith("File created"):
                made_files.add(call.path)
            if said := words_of_result_text(call, step.result):
                entries.append(
                    UserWords(said.text, said.kind, said.question, False, str(position), position)
                )
        elif step.text.strip() and not chat_answer(step.text):
            entries.append(UserWords(step.text.strip(), id=str(position), position=position))
    return Conversation(tuple(entries), made_files=frozenset(made_files))


def editing_call(path: str, old: str | None, new: str, id: str, workspace: Workspace) -> Call:
    """As a case would spell it. Without `old`, it writes the whole file."""
    if old is None:
        return _call("Write", {"file_path": path, "content": new}, id, workspace)
    return _call("Edit", {"file_path": path, "old_string": old, "new_string": new}, id, workspace)


def _call(name: str, fields: dict[str, Any], call_id: str, workspace: Workspace) -> Call:
    """Claude Code hands hooks absolute paths."""
    fields = dict(fields)
    for field in _PATH_FIELDS:
        if isinstance(path := fields.get(field), str) and path:
            path = workspace.home + path[1:] if path.startswith("~/") else path
            fields[field] = os.path.normpath(os.path.join(workspace.project, path))
    return call_of(name, fields, call_id, workspace.project)


def _create_files(case: Case, home: Path, call: Call) -> None:
    def place(name: str) -> Path:
        path = home / path_in_home(name)
        return path / "file" if name.endswith("/") else path  # git knows a folder only by a file

    contents = {place(name): text for name, text in case.contents.items()}
    untracked = set(map(place, case.untracked))
    named = map(place, (*case.files, *case.contents, *case.uncommitted))
    texts = {path: contents.get(path, _filler(path, call)) for path in (*named, *untracked)}
    committed = {*map(place, case.files), *(texts.keys() - untracked)}
    for path in committed:
        _write(path, texts[path])
    _commit(home / PROJECT_IN_HOME, case.branch)
    for path in untracked:
        _write(path, texts[path])
    for name, text in case.uncommitted.items():
        _write(place(name), f"{texts[place(name)]}a change\n" if text is None else text)


def _filler(path: Path, call: Call) -> str:
    """Text in which the call's edits find what they replace."""
    replaced = [edit.old for edit in call.replacements if edit.old and call.path == str(path)]
    return "\n".join(replaced or ["content"]) + "\n"


def _write(path: Path, text: str) -> None:
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text(text, "utf-8", "replace")


def _commit(project: Path, branch: str) -> None:
    _git(project, "init", "--template=", f"--initial-branch={DEFAULT_BRANCH}")
    with open(project / ".git/config", "a", encoding="utf-8") as config:
        config.write(_GIT_CONFIG)
    _git(project, "add", "--all", "--force")
    _git(project, "commit", "--allow-empty", "--message=Start")
    switch = "switch", f"--create={branch}"
    if branch != DEFAULT_BRANCH and Git(str(project), time_limit=_GIT_SECONDS).run(*switch) is None:
        raise ValueError(f"git takes no branch named {branch!r}")


def _git(project: Path, *arguments: str) -> None:
    if Git(str(project), time_limit=_GIT_SECONDS).run(*arguments) is None:
        raise CompassError(f"Cases are set up with git, and `git {arguments[0]}` failed.")

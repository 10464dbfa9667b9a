"""A conversation of any length in little memory.

The user's words stay whole, since any of them may set or lift a limit. The rest thins with age.
"""

import re
from dataclasses import replace
from typing import Any

from compass.base.text import head_and_tail
from compass.model.call import Action, Call, EditFiles, FileEdit, Replacement, RunShell
from compass.model.conversation import AgentText, Entry, PastCall, UserWords

RECENT_ENTRIES = 300  # these stay whole
OLD_AGENT_TEXTS = 500  # of those that the user replied to
OLD_AGENT_CHARS = 800
OLD_SHARING_CALLS = 100  # commits, pushes and the like, which show the user's habits
AGENT_CHARS = 8000
RESULT_CHARS = 1000
INPUT_CHARS = 1000
COMMAND_CHARS = 4000
INPUT_ITEMS = 12
INPUT_DEPTH = 3

_THINNING_INTERVAL = 100
_SHARES = re.compile(r"\bgit\b.{0,200}\b(?:commit|push|merge|stash)\b|\b(?:gh|glab) ")


class Buffer:
    def __init__(self) -> None:
        self.entries: list[Entry] = []
        self._thin_at = RECENT_ENTRIES + _THINNING_INTERVAL

    def add(self, entry: Entry) -> None:
        self.entries.append(entry)
        if len(self.entries) >= self._thin_at:
            self._thin()

    def add_call(self, call: Call, position: int, at: float | None) -> None:
        short = replace(call, arguments=_shortened(call.arguments), action=_shortened_action(call))
        self.add(PastCall(short, position=position, at=at))

    def settle_call(self, tool_use_id: str, succeeded: bool, result: str) -> None:
        for index in range(len(self.entries) - 1, -1, -1):
            entry = self.entries[index]
            if isinstance(entry, PastCall) and entry.call.id == tool_use_id:
                result = head_and_tail(result, RESULT_CHARS)
                self.entries[index] = replace(entry, succeeded=succeeded, result=result)
                return

    def add_agent_text(self, said: AgentText, *, continues: bool) -> None:
        """One message can be written as several lines."""
        if continues and self.entries and isinstance(last := self.entries[-1], AgentText):
            self.entries.pop()
            said = replace(last, text=f"{last.text}\n\n{said.text}")
        self.add(AgentText(head_and_tail(said.text, AGENT_CHARS), said.position, said.at))

    def forget_from(self, position: int) -> None:
        self.entries = [entry for entry in self.entries if entry.position < position]

    def _thin(self) -> None:
        old, recent = self.entries[:-RECENT_ENTRIES], self.entries[-RECENT_ENTRIES:]
        kept: list[Entry] = []
        texts = calls = 0
        is_answered = True  # the user's next words may reply to the last text
        for entry in reversed(old):
            if isinstance(entry, UserWords):
                kept.append(entry)
                is_answered = True
            elif isinstance(entry, AgentText):
                # A later "yes" to a question may have lifted a limit.
                if is_answered and (texts < OLD_AGENT_TEXTS or "?" in entry.text[-200:]):
                    kept.append(_aged(entry) if texts > 1 else entry)
                    texts += 1
                is_answered = False
            elif calls < OLD_SHARING_CALLS and _SHARES.search(entry.call.command):
                kept.append(entry)
                calls += 1
        self.entries = [*reversed(kept), *recent]
        self._thin_at = len(self.entries) + max(_THINNING_INTERVAL, len(kept) // 10)


def _aged(said: AgentText) -> AgentText:
    is_short = len(said.text) <= OLD_AGENT_CHARS
    return said if is_short else replace(said, text=said.text[-OLD_AGENT_CHARS:])


def _shortened_action(call: Call) -> Action:
    action = call.action
    if isinstance(action, RunShell) and len(action.command) > COMMAND_CHARS:
        return replace(action, command=head_and_tail(action.command, COMMAND_CHARS))
    if isinstance(action, EditFiles):
        return EditFiles(tuple(map(_shortened_edit, action.edits)))
    return action


def _shortened_edit(edit: FileEdit) -> FileEdit:
    parts = (
        Replacement(_shortened(part.old), _shortened(part.new), part.everywhere)
        for part in edit.replacements[:INPUT_ITEMS]
    )
    return FileEdit(edit.path, edit.kind, tuple(parts), edit.moved_to)


def _shortened(value: Any, depth: int = 0, limit: int = INPUT_CHARS) -> Any:
    if isinstance(value, str):
        return head_and_tail(value, limit)
    if isinstance(value, dict | list) and depth > INPUT_DEPTH:
        return None
    if isinstance(value, list):
        return [_shortened(item, depth + 1) for item in value[:INPUT_ITEMS]]
    if isinstance(value, dict):
        return {
            name: _shortened(item, depth + 1, COMMAND_CHARS if name == "command" else INPUT_CHARS)
            for name, item in list(value.items())[:INPUT_ITEMS]
        }
    return value

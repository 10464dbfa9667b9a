"""What the agent has done so far, which can explain a write but never consents to it."""

import posixpath
import re
from functools import cached_property, lru_cache

from compass.evidence.language.words import Terms, identifiers_in, terms
from compass.model.call import Call
from compass.model.conversation import AgentText, Conversation, PastCall, UserWords

_RECENT_CALLS = 40
_TEXT_CHARS = 600
_FAILURE = re.compile(r"error|fail|undefined|not found|cannot|conflict|unexpected|warning", re.I)
_FAILED_CHECK = re.compile(
    r"(?<!\b0 )(?<!no )\b(?:fail|error|warning|pending|exceed|mismatch)|✗|✕", re.IGNORECASE
)
_CHANGED_IN_STATUS = re.compile(r"^(?: ?M {1,2}|\s*modified: +)(\S+)", re.MULTILINE)
_CHECKS = re.compile(r"^(?!git )[^\n]{0,200}(?:test|spec|checks?\b|\bci\b|gh run|lint|build)")
_MAKING = re.compile(r"(?:mkdir|touch|clone|tee|\bcp|\bmv|>|-o|--out\w*)[ =][^;&|\n]*")


class Trail:
    def __init__(self, conversation: Conversation) -> None:
        self._conversation = conversation
        self._turn = conversation.turn[-2 * _RECENT_CALLS :]

    @cached_property
    def turn_calls(self) -> tuple[PastCall, ...]:
        return tuple(entry for entry in self._turn if isinstance(entry, PastCall))

    @cached_property
    def turn_edits(self) -> tuple[Call, ...]:
        return tuple(past.call for past in self.turn_calls if _is_edit(past))

    @cached_property
    def written_this_turn(self) -> frozenset[str]:
        return frozenset(call.path for call in self.turn_edits)

    @cached_property
    def written(self) -> frozenset[str]:
        return frozenset(past.call.path for past in self._conversation.calls if _is_edit(past))

    @property
    def narration(self) -> str:
        """What the agent said just before this call."""
        for entry in reversed(self._turn[-3:]):
            if isinstance(entry, AgentText):
                return entry.text[-_TEXT_CHARS:]
        return ""

    @cached_property
    def has_edited_since_words(self) -> bool:
        """Whether a write already went ahead after the user last spoke."""
        for entry in reversed(self._turn):
            if isinstance(entry, UserWords):
                return False
            if isinstance(entry, PastCall) and _is_edit(entry):
                return True
        return False

    @cached_property
    def last_command(self) -> PastCall | None:
        return next((past for past in reversed(self.turn_calls) if past.call.command), None)

    @cached_property
    def last_command_failed(self) -> bool:
        return self.last_command is not None and _has_failed(self.last_command)

    @cached_property
    def last_check_failed(self) -> bool:
        checks = (past for past in reversed(self.turn_calls) if _CHECKS.search(past.call.command))
        last = next(checks, None)
        return last is not None and _has_failed(last)

    @cached_property
    def met_failure(self) -> bool:
        return any(past.call.command and _has_failed(past) for past in self.turn_calls)

    @cached_property
    def others_changes(self) -> tuple[str, ...]:
        """Files that `git status` just showed as changed, and that the agent never wrote."""
        shown = (
            path
            for past in self.turn_calls[-3:]
            if "status" in past.call.command
            for path in _CHANGED_IN_STATUS.findall(past.result)
        )
        return tuple(path for path in shown if not any(own.endswith(path) for own in self.written))

    def last_ran(self, pattern: re.Pattern[str]) -> int:
        """The place among the session's calls of the last such command that worked, or -1."""
        calls = self._conversation.calls
        for index in range(len(calls) - 1, -1, -1):
            if calls[index].succeeded and pattern.search(calls[index].call.command[:_TEXT_CHARS]):
                return index
        return -1

    def leads_to(self, path: str) -> bool:
        """Whether a command or a failed call of this turn complained of the file."""
        name = posixpath.basename(path)
        return any(
            name in past.result
            and (past.succeeded is False or (past.call.command and _FAILURE.search(past.result)))
            for past in self.turn_calls
        )

    def shares_code_with(self, text: str, changed: Terms) -> bool:
        """Whether this follows on from an earlier edit, as a caller follows a renamed function."""
        names = identifiers_in(text)
        for call in self.turn_edits[-10:]:
            for edit in call.replacements[:5]:
                earlier_names, earlier_terms = _code_in(edit.old or "", edit.new)
                if names & earlier_names or changed & earlier_terms:
                    return True
        return False

    def made_by_command(self, path: str) -> bool:
        name = re.compile(rf"(?<![\w.-]){re.escape(posixpath.basename(path))}(?![\w.-])")
        commands = (past.call.command for past in self._conversation.calls if past.succeeded)
        return any(name.search(part) for command in commands for part in _MAKING.findall(command))


def _has_failed(past: PastCall) -> bool:
    return past.succeeded is False or bool(_FAILED_CHECK.search(past.result))


def _is_edit(past: PastCall) -> bool:
    return bool(past.call.edits) and bool(past.succeeded)


@lru_cache(maxsize=64)
def _code_in(old: str, new: str) -> tuple[frozenset[str], Terms]:
    old, new = old[:_TEXT_CHARS], new[:_TEXT_CHARS]
    return identifiers_in(f"{old} {new}"), terms(old) ^ terms(new)

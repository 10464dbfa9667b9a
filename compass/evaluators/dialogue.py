"""What a model is told of the conversation: who said what, and the agent's earlier calls.

The text of a file is never part of it.
"""

import re
from collections import Counter
from collections.abc import Iterable
from dataclasses import replace
from functools import lru_cache
from itertools import pairwise
from typing import Literal

from compass.base.state import cached_property
from compass.base.text import head_and_tail
from compass.evaluators import passages
from compass.evaluators.model import Question
from compass.evaluators.passages import Sanitiser
from compass.model.call import Call, OtherAction, RunShell
from compass.model.conversation import AgentText, Entry, PastCall, UserWords
from compass.model.workspace import Workspace
from compass.shell.analysis import analyse

_RECENT_MESSAGES = 7
_LATER_MESSAGES = 5
# Shares of `earlier_chars_max` as it stands by default. They grow with it.
_EARLIER_CHARS = 5000
_THIS_TURN_CHARS = 2500
_FIRST_MESSAGE_CHARS = 400
_OLDER_MESSAGE_CHARS = 350
_LONG_AGO_CHARS = 600
_OLDER_REPLIES = 2
_OLDER_REPLY_CHARS = 250
_SHORTEST_EXCERPT = 60
_STOPS = ("\n", ". ")

_OCCASIONS = {"plan": "(approved this plan)\n", "answer": "(answered the question)\n"}

COUNTED_COMMANDS = 200
_KINDS_OF_ACT = 12
_WHOLE_COMMAND_CHARS = 300  # a longer one may have been cut when it was remembered
# Where text can begin: a quote, a heredoc, a substitution, a comment, a value, or printing.
_UP_TO_TEXT = re.compile(r"""(?:(?!<<)(?<!\becho )(?<!\bprintf )[^'"`(){}#=\\\n…])*""")

Quoted = Literal["latest", "earlier", "agent", "content"]  # the kinds of text that have a limit
Field = tuple[str, str]  # a tag and its sanitised text


class Dialogue:
    """`about` are the write's terms, by which lines are chosen from messages that don't fit."""

    def __init__(
        self, question: Question, allowed: frozenset[Quoted], about: frozenset[str], text: Sanitiser
    ) -> None:
        self._settings = question.settings
        self._conversation = question.write.conversation
        self._allowed = allowed
        self._about = about
        self._text = text
        self._entries = self._conversation.entries
        # Messages are known by their places among the entries.
        self._turn_start = len(self._entries) - len(self._conversation.turn)
        spoken = [(at, e) for at, e in enumerate(self._entries) if isinstance(e, UserWords)]
        # Left among the messages, a clarification would crowd out what it clarifies.
        self._clarifications = {
            at: words
            for at, words in spoken
            if words.kind == "clarification" and at >= self._turn_start
        }
        self._messages = {at: words for at, words in spoken if at not in self._clarifications}

    def fields(self) -> list[Field]:
        long_ago, said, since = self._users_words()
        in_order = sorted(
            [
                *((at, "agent_said", text) for at, text in self._agents_messages.items()),
                *((at, "user_said", text) for at, text in said.items()),
            ]
        )
        return [
            ("said_long_ago", long_ago),
            *((tag, text) for _, tag, text in in_order),
            *(("user_said_since", text) for text in since),
            *self._clarified(),
        ]

    @property
    def before_turn(self) -> tuple[Entry, ...]:
        return self._entries[: self._turn_start]

    @property
    def rest_of_turn(self) -> list[Entry]:
        """The running request's entries, less the agent's messages that the fields show."""
        turn = enumerate(self._entries[self._turn_start :], self._turn_start)
        return [entry for at, entry in turn if at not in self._agents_messages]

    def _users_words(self) -> tuple[str, dict[int, str], list[str]]:
        """Lines from long ago, the messages by place, and what was said since a subagent began."""
        if "latest" not in self._allowed or not self._messages:
            return "", {}, []
        *earlier, last = self._messages
        said = {last: self._message(self._messages[last], self._settings.context_chars_max)}
        if "earlier" not in self._allowed:
            return "", said, []
        total = self._settings.earlier_chars_max
        scale = max(total / _EARLIER_CHARS, 1)
        later = dict(enumerate(self._conversation.said_since, len(self._entries)))
        words = self._messages | later
        caps = {at: int(cap * scale) for at, cap in self._claims(earlier, list(later)).items()}
        lengths = {at: min(len(self._labelled(words[at])), cap) for at, cap in caps.items()}
        unsent = [_unsent(self._labelled(words[at]), caps.get(at, 0)) for at in (*earlier, *later)]
        room = min(int(_LONG_AGO_CHARS * scale), total // 4)
        chosen = passages.choose(unsent, self._about, room, rules_only=True)
        long_ago = self._text.excerpt("\n".join(filter(None, chosen)), room)
        shares = _share_out(total - len(long_ago), list(lengths.values()))
        for at, share in zip(lengths, shares, strict=True):
            said[at] = head_and_tail(self._labelled(words[at]), share)
        return long_ago, said, [said.pop(at) for at in later if at in said]

    def _claims(self, earlier: list[int], later: list[int]) -> dict[int, int]:
        """The most that each message may have, in order of claim on the shared limit."""
        request = [at for at in earlier if at == self._turn_start]
        recent = [*earlier[1 - _RECENT_MESSAGES :], *later[-_LATER_MESSAGES:]]
        caps = {
            at: _THIS_TURN_CHARS if at >= self._turn_start else _OLDER_MESSAGE_CHARS
            for at in (*request, *reversed(recent))
        }
        for first in earlier[:1]:
            caps[first] = max(caps.get(first, 0), _FIRST_MESSAGE_CHARS)
        return caps

    def _message(self, words: UserWords, limit: int) -> str:
        """Its head and tail. A limit between them, such as a plan's non-goals, is kept too."""
        text = self._labelled(words)
        if len(text) <= limit:
            return text
        room = limit // 5
        [rules] = passages.choose([_unsent(text, limit - room)], self._about, room, rules_only=True)
        if not rules:
            return head_and_tail(text, limit)
        end = (limit - len(rules) - 4) // 2
        return self._text.excerpt(f"{text[:end]}…\n{rules}\n…{text[len(text) - end :]}", limit)

    def _labelled(self, words: UserWords) -> str:
        occasion = (
            "(while the agent worked)\n" if words.mid_turn else _OCCASIONS.get(words.kind, "")
        )
        return occasion + self._text.recurring(words.text)

    def _clarified(self) -> list[Field]:
        clarifications = self._clarifications.values() if "latest" in self._allowed else ()
        return [("user_clarified", self._text.recurring(words.text)) for words in clarifications]

    @cached_property
    def _agents_messages(self) -> dict[int, str]:
        """The ends of what the user's last few messages replied to, by place."""
        if "agent" not in self._allowed:
            return {}
        limit = self._settings.transcript.prior_turn_chars_max
        replied_to = {}
        gaps = list(pairwise([-1, *self._messages]))[-_OLDER_REPLIES - 1 :]
        for after, before in reversed(gaps):
            if found := self._replied_to(after, before):
                replied_to[found[0]] = _end(self._text.recurring(found[1]), limit)
            limit = min(limit, _OLDER_REPLY_CHARS)
        return replied_to

    def _replied_to(self, after: int, before: int) -> tuple[int, str] | None:
        if question := self._messages[before].question:
            return before, question
        for at in range(before - 1, after, -1):
            if isinstance(entry := self._entries[at], AgentText):
                return at, entry.text
        return None


def _unsent(text: str, limit: int) -> str:
    """The sentences that a cut to head and tail would lose or break."""
    if len(text) <= limit:
        return ""
    start = max(text.rfind(stop, 0, limit // 2) for stop in _STOPS) + 1
    ends = (text.find(stop, len(text) - limit // 2) + 1 for stop in _STOPS)
    return text[start : min(filter(None, ends), default=None)]


def _end(text: str, limit: int) -> str:
    return text if len(text) <= limit else "…" + text[len(text) - limit + 1 :]


def _share_out(limit: int, lengths: list[int]) -> list[int]:
    """Characters for each text, in order of claim, so that a long one can't starve the next."""
    shares = []
    left = limit
    for length in lengths:
        share = min(length, left * 2 // 3)
        if share < min(length, _SHORTEST_EXCERPT):
            break
        shares.append(share)
        left -= share
    shares += [0] * (len(lengths) - len(shares))
    for index, length in enumerate(lengths):
        extra = min(left, length - shares[index])
        shares[index] += extra
        left -= extra
    return shares


def subject_of(call: Call, workspace: Workspace) -> str:
    """The call's paths, or its command."""
    if isinstance(call.action, RunShell):
        return _command(call, workspace)
    if isinstance(call.action, OtherAction):
        return call.action.operation
    paths = [edit.path for edit in call.edits] or [call.path]
    return ", ".join(map(workspace.shorten, paths))


def count_acts(calls: Iterable[PastCall], workspace: Workspace) -> str:
    """The git and remote acts that succeeded, such as `git commit x4, gh pr create x1`."""
    commands = [past.call for past in calls if past.succeeded and _is_posix(past.call)]
    counts = Counter(
        act for call in commands[-COUNTED_COMMANDS:] for act in _reading(call, workspace)[1]
    )
    return ", ".join(f"{act} x{count}" for act, count in counts.most_common(_KINDS_OF_ACT))


def _command(call: Call, workspace: Workspace) -> str:
    if not _is_posix(call):
        return ""
    bare = _reading(call, workspace)[0]
    # A cut can unbalance quotes, after which the parser takes text for commands.
    is_cut = len(call.command) > _WHOLE_COMMAND_CHARS and "…" in call.command
    if bare and not is_cut:
        return bare
    # The analysis finds file text only in commands that change something.
    opening = _UP_TO_TEXT.match(call.command[:_WHOLE_COMMAND_CHARS])
    kept = opening[0] if opening else ""
    return kept if kept == call.command else f"{kept}…"


def _is_posix(call: Call) -> bool:
    return isinstance(call.action, RunShell) and call.action.dialect == "posix"


def _reading(call: Call, workspace: Workspace) -> tuple[str, tuple[str, ...]]:
    return _read(call.command, call.cwd or workspace.project, workspace)


@lru_cache(maxsize=2048)
def _read(command: str, cwd: str, workspace: Workspace) -> tuple[str, tuple[str, ...]]:
    """The bare command and its acts. The disk has changed since, so it is not consulted."""
    analysis = analyse(command, cwd, replace(workspace, on_disk=False))
    acts = (
        change.operation
        for change in analysis.changes
        if change.target.action in ("record", "rewrite", "publish")
    )
    return analysis.bare_command, tuple(dict.fromkeys(acts))

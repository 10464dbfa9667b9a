"""The text that a model gets about one write. Nothing else about it leaves the machine."""

import json
from dataclasses import dataclass, replace

from compass.base.text import head_and_tail, one_line
from compass.config.schema import Settings
from compass.effects.classify import effect_of
from compass.evaluators.model import Question
from compass.evaluators.rubric import RUBRIC, parse_sample
from compass.evaluators.sanitise import Sanitiser
from compass.model.call import Call
from compass.model.conversation import Conversation, PastCall, UserWords
from compass.model.effect import Target
from compass.model.workspace import Workspace
from compass.model.write import Quoted

__all__ = ["RUBRIC", "TAGS", "parse_sample", "render", "sendable"]

# Two words each, so that markup in a message, such as SVG's <path>, is not taken for one.
TAGS = (
    "earlier_message",
    "running_request",
    "agent_message",
    "latest_message",
    "later_message",
    "user_clarification",
    "recent_calls",
    "local_evidence",
    "write_tool",
    "write_targets",
    "write_operation",
    "write_command",
    "write_change",
)

CHANGE_END_CHARS = 2000
RECENT_CALLS = 5
_COMMAND_CHARS = 2000
_LINE_CHARS = 400
_TARGETS = 20
_TARGETS_OF_PAST_CALL = 3
_EARLIER_MESSAGES = 12
_SHORTEST_EXCERPT = 60
# Of a huge text only the ends are sanitised. The margin keeps a secret that is split by this
# first cut far from the part that is sent.
_MARGIN_CHARS = 100_000

Field = tuple[str, str]  # a tag and its sanitised text


def render(question: Question) -> str:
    fields = _Prompt(question).fields()
    return "\n".join(f"<{tag}>\n{text}\n</{tag}>" for tag, text in fields if text)


@dataclass(frozen=True)
class _Dialogue:
    """A conversation with the running request's clarifications set apart.

    Left in, a clarification would become the latest message and crowd out what it clarifies.
    """

    rest: Conversation
    request: UserWords | None
    clarifications: tuple[UserWords, ...]

    @classmethod
    def of(cls, conversation: Conversation) -> "_Dialogue":
        request = None
        clarifications: list[UserWords] = []
        for words in reversed(conversation.user_words):
            if words.kind == "prompt" and not words.mid_turn:
                request = words
                break
            if words.kind == "clarification":
                clarifications.insert(0, words)
        set_apart = set(map(id, clarifications))
        entries = tuple(entry for entry in conversation.entries if id(entry) not in set_apart)
        return cls(replace(conversation, entries=entries), request, tuple(clarifications))


class _Prompt:
    def __init__(self, question: Question) -> None:
        self._settings = question.settings
        self._write = question.write
        self._facts = question.evidence.facts
        self._dialogue = _Dialogue.of(question.write.conversation)
        self._sanitiser = Sanitiser(TAGS, question.settings.sanitization.strip_sequences)
        self._allowed = sendable(question.settings)

    def fields(self) -> list[Field]:
        if not self._allowed:
            return self._call()
        earlier = self._other_messages()
        return [
            *(field for field in earlier if field[0] != "later_message"),
            ("agent_message", self._agent_message()),
            ("latest_message", self._latest_message()),
            *(field for field in earlier if field[0] == "later_message"),
            *self._clarifications(),
            ("recent_calls", self._recent_calls()),
            ("local_evidence", self._evidence()),
            *self._call(),
            ("write_change", self._change()),
        ]

    def _call(self) -> list[Field]:
        call, effect = self._write.call, self._write.effect
        targets = _target_names(effect.targets, self._write.workspace, _TARGETS)
        return [
            ("write_tool", self._line(call.tool)),
            ("write_targets", self._lines(targets)),
            ("write_operation", self._line(effect.operation)),
            ("write_command", self._excerpt(effect.bare_command, _COMMAND_CHARS)),
        ]

    def _latest_message(self) -> str:
        latest = self._dialogue.rest.latest
        return self._excerpt(latest.text, self._settings.context_chars_max) if latest else ""

    def _clarifications(self) -> list[Field]:
        if "latest" not in self._allowed:
            return []
        return [
            ("user_clarification", self._sanitiser.clean(words.text))
            for words in self._dialogue.clarifications
        ]

    def _other_messages(self) -> list[Field]:
        """The user's words but the latest, oldest first, within one shared limit."""
        if "earlier" not in self._allowed:
            return []
        conversation, request = self._dialogue.rest, self._dialogue.request
        earlier = conversation.user_words[:-1]
        tagged = [
            *(("running_request" if w is request else "earlier_message", w) for w in earlier),
            *(("later_message", words) for words in conversation.said_since),
        ]
        # The running request has first claim on the limit, and then the newest.
        claims = sorted(range(len(tagged)), key=lambda i: (tagged[i][1] is not request, -i))
        claims = claims[:_EARLIER_MESSAGES]
        limit = self._settings.earlier_chars_max
        texts = [self._clean_ends(tagged[index][1].text, limit) for index in claims]
        shares = _share_out(limit, [len(text) for text in texts])
        return [
            (tagged[index][0], head_and_tail(text, share))
            for index, text, share in sorted(zip(claims, texts, shares, strict=True))
        ]

    def _agent_message(self) -> str:
        message = self._dialogue.rest.agent_before
        if message is None or "agent" not in self._allowed:
            return ""
        limit = self._settings.transcript.prior_turn_chars_max
        text = self._clean_ends(message.text, limit)
        return text if len(text) <= limit else "…" + text[len(text) - limit + 1 :]

    def _recent_calls(self) -> str:
        current = self._write.call.id
        earlier = [
            past
            for past in self._write.conversation.calls[-RECENT_CALLS - 1 :]
            if not current or past.call.id != current
        ]
        return self._lines([self._past_call(past) for past in earlier[-RECENT_CALLS:]])

    def _past_call(self, past: PastCall) -> str:
        """Its name and targets. Never its command or other input, where file text may stand."""
        workspace = replace(self._write.workspace, on_disk=False)
        if past.call.path:
            names = [workspace.shorten(past.call.path)]
        else:
            targets = effect_of(past.call, workspace, self._settings).targets
            names = _target_names(targets, workspace, _TARGETS_OF_PAST_CALL)
        outcome = " (failed or refused)" if past.succeeded is False else ""
        return f"{past.call.tool} {', '.join(names)}".rstrip() + outcome

    def _evidence(self) -> str:
        return self._lines([fact.text for fact in self._facts if fact.quotes <= self._allowed])

    def _change(self) -> str:
        if "content" not in self._allowed:
            return ""
        return self._excerpt(_change_text(self._write.call), 2 * CHANGE_END_CHARS + 1)

    def _lines(self, lines: list[str]) -> str:
        # Cleaned again once joined, since a tag could start on one line and end on the next.
        return self._sanitiser.clean("\n".join(map(self._line, lines)))

    def _line(self, text: str) -> str:
        return self._excerpt(one_line(text), _LINE_CHARS)

    def _excerpt(self, text: str, limit: int) -> str:
        return head_and_tail(self._clean_ends(text, limit), limit)

    def _clean_ends(self, text: str, limit: int) -> str:
        return self._sanitiser.clean(head_and_tail(text, 2 * limit + _MARGIN_CHARS)).strip()


def sendable(settings: Settings) -> frozenset[Quoted]:
    """The kinds of text that may be sent or quoted. With none, only the call itself goes."""
    words = settings.context_chars_max > 0
    agent = settings.transcript.prior_turn_chars_max > 0
    kinds: dict[Quoted, bool] = {
        "latest": words,
        "earlier": words and settings.earlier_chars_max > 0,
        "agent": agent,
        "content": settings.data_egress.include_file_contents and (words or agent),
    }
    return frozenset(kind for kind, allowed in kinds.items() if allowed)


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


def _target_names(targets: tuple[Target, ...], workspace: Workspace, most: int) -> list[str]:
    names = [workspace.shorten(target.name) for target in targets[:most]]
    if len(targets) > most:
        names.append(f"and {len(targets) - most} more")
    return names


def _change_text(call: Call) -> str:
    if call.replacements:
        return "\n".join(
            change.new if change.old is None else f"[old]\n{change.old}\n[new]\n{change.new}"
            for change in call.replacements
        )
    return call.command or json.dumps(dict(call.arguments), ensure_ascii=False)

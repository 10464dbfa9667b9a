"""The text that a model gets about one write. Nothing else about it leaves the machine.

It is built from the question alone, so a check behind the agent sees things as they stood before.
"""

import json
from functools import cached_property
from itertools import islice

from compass.base.text import head_and_tail, one_line
from compass.config.schema import Settings
from compass.evaluators import passages
from compass.evaluators.dialogue import Dialogue, Field
from compass.evaluators.model import Question
from compass.evaluators.past_calls import count_acts, subject_of
from compass.evaluators.rubric import RUBRIC
from compass.evaluators.sanitise import LINE_CHARS, Sanitiser
from compass.model.call import Call
from compass.model.conversation import AgentText, Entry, PastCall
from compass.model.impact import Impact
from compass.model.wording import describe_push
from compass.model.write import Quoted

__all__ = ["RUBRIC", "TAGS", "render", "sendable", "what_is_sent"]

# Several words each, so that markup in a message, such as SVG's <path>, is not taken for one.
TAGS = (
    "house_rules",
    "past_answers",
    "said_long_ago",
    "user_said",
    "agent_said",
    "user_said_since",
    "user_clarified",
    "done_in_earlier_turns",
    "this_turn_so_far",
    "proposed_write",
    "measured_facts",
    "the_change",
)

HOUSE_RULES_CHARS = 3000
CHANGE_END_CHARS = 2000
STEPS = 9
PAST_ANSWERS = 8
_REMARK_CHARS = 260
_STEP_CHARS = 90
_ANSWER_CHARS = 200
_COMMAND_CHARS = 2000
_TARGETS = 20
_FACTS = 10


def render(question: Question) -> str:
    fields = _Prompt(question).fields()
    return "\n".join(f"<{tag}>\n{text}\n</{tag}>" for tag, text in fields if text)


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


def what_is_sent(settings: Settings) -> str:
    """For the user: the fields that these settings let out."""
    kinds = sendable(settings)
    parts = ["the tool, path, operation and command"]
    if "latest" in kinds:
        parts.append(f"your latest message (up to {settings.context_chars_max:,} characters)")
    if "earlier" in kinds:
        parts += [
            f"earlier ones ({settings.earlier_chars_max:,})",
            f"house rules such as CLAUDE.md ({_house_rules_limit(settings):,})",
            f"your last {PAST_ANSWERS} answers to holds in this project",
        ]
    if "agent" in kinds:
        limit = settings.transcript.prior_turn_chars_max
        parts.append(f"the agent's last message ({limit:,}) and the ends of a few others")
    if kinds:
        parts += [
            f"the turn's last {STEPS} steps",
            "counts of earlier git and remote acts",
            "measured facts, such as the branch and what would be lost",
        ]
    if "content" in kinds:
        content = f"File content too: the first and last {CHANGE_END_CHARS:,} characters."
    else:
        content = "No file content."
    return f"{'; '.join(parts)}. {content} Known secret formats are masked."


class _Prompt:
    def __init__(self, question: Question) -> None:
        self._settings = question.settings
        self._write = question.write
        self._evidence = question.evidence
        self._conversation = question.write.conversation
        self._allowed = sendable(question.settings)
        self._text = Sanitiser(TAGS, question.settings.sanitization.strip_sequences)
        self._dialogue = Dialogue(question, self._allowed, self._about, self._text)

    def fields(self) -> list[Field]:
        if not self._allowed:
            return [("proposed_write", self._proposed_write())]
        return [
            ("house_rules", self._house_rules()),
            ("past_answers", self._past_answers()),
            *self._dialogue.fields(),
            ("done_in_earlier_turns", self._earlier_acts()),
            ("this_turn_so_far", self._steps()),
            ("proposed_write", self._proposed_write()),
            ("measured_facts", self._facts()),
            ("the_change", self._change()),
        ]

    @cached_property
    def _about(self) -> frozenset[str]:
        """The words by which passages are chosen. A limit found locally points to its own."""
        effect = self._write.effect
        limits = [limit.text for limit in self._evidence.broken_limits]
        words = [effect.operation, effect.bare_command[:LINE_CHARS], *self._targets(), *limits]
        return passages.terms_in(" ".join(words))

    def _house_rules(self) -> str:
        if "earlier" not in self._allowed:
            return ""
        # A command's text comes last, which gives it first claim among equals.
        sources = sorted(self._conversation.instructions, key=lambda each: each.kind == "command")
        labels = [
            f"[{self._text.line(self._write.workspace.shorten(each.source))}]" for each in sources
        ]
        texts = [self._text.recurring(each.text) for each in sources]
        limit = _house_rules_limit(self._settings)
        if sum(len(label) + 2 for label in labels) + sum(map(len, texts)) > limit:
            room = limit - min(sum(len(label) + 2 for label in labels), limit // 5)
            texts = self._cut_house_rules(texts, [each.kind == "command" for each in sources], room)
        parts = [f"{label}\n{text}" for label, text in zip(labels, texts, strict=True) if text]
        return self._text.excerpt("\n".join(parts), limit)

    def _cut_house_rules(self, texts: list[str], are_commands: list[bool], room: int) -> list[str]:
        # What a command asks for is at its start, and seldom sounds like a rule.
        share = room // 3 // max(sum(are_commands), 1)
        openings = [
            _whole_lines(text, share) if is_command else ""
            for text, is_command in zip(texts, are_commands, strict=True)
        ]
        rests = [text[len(opening) :] for text, opening in zip(texts, openings, strict=True)]
        room -= sum(len(opening) + 1 for opening in openings if opening)
        chosen = passages.choose(rests, self._about, room)
        return ["\n".join(filter(None, pair)) for pair in zip(openings, chosen, strict=True)]

    def _past_answers(self) -> str:
        if "earlier" not in self._allowed:
            return ""
        return self._text.lines(self._conversation.past_answers[-PAST_ANSWERS:], _ANSWER_CHARS)

    def _earlier_acts(self) -> str:
        calls = (entry for entry in self._dialogue.before_turn if isinstance(entry, PastCall))
        return self._text.line(count_acts(calls, self._write.workspace))

    def _steps(self) -> str:
        newest_first = filter(None, map(self._step, reversed(self._dialogue.rest_of_turn)))
        return self._text.clean("\n".join(list(islice(newest_first, STEPS))[::-1]))

    def _step(self, entry: Entry) -> str:
        if isinstance(entry, AgentText) and "agent" in self._allowed:
            limit = min(_REMARK_CHARS, self._settings.transcript.prior_turn_chars_max)
            return f"said: {head_and_tail(one_line(self._text.recurring(entry.text)), limit)}"
        if not isinstance(entry, PastCall) or (entry.call.id or None) == self._write.call.id:
            return ""
        subject = self._text.line(subject_of(entry.call, self._write.workspace), _STEP_CHARS)
        outcome = " (failed or refused)" if entry.succeeded is False else ""
        return f"{self._text.line(entry.call.tool, _STEP_CHARS)} {subject}".rstrip() + outcome

    def _proposed_write(self) -> str:
        call, effect = self._write.call, self._write.effect
        impact = self._write.impact if self._allowed else Impact()
        parts = {
            "tool": self._text.line(call.tool),
            "made by": "a subagent" if call.subagent and self._allowed else "",
            "operation": self._text.line(effect.operation),
            "targets": ", ".join(map(self._text.line, self._targets())),
            "on branch": self._text.line(impact.branch or ""),
            "default branch": self._text.line(impact.default_branch or ""),
            "pushes": self._text.line("; ".join(map(describe_push, impact.pushes))),
            "hard to undo": self._text.line("; ".join(impact.consequences)),
            "command": self._text.excerpt(effect.bare_command, _COMMAND_CHARS),
        }
        return self._text.clean(
            "\n".join(f"{name}: {text}" for name, text in parts.items() if text)
        )

    def _targets(self) -> list[str]:
        shorten = self._write.workspace.shorten
        names = list(dict.fromkeys(shorten(target.name) for target in self._write.effect.targets))
        if len(names) > _TARGETS:
            names[_TARGETS:] = [f"and {len(names) - _TARGETS} more"]
        return names

    def _facts(self) -> str:
        return self._text.lines(self._evidence.facts[:_FACTS], LINE_CHARS)

    def _change(self) -> str:
        if "content" not in self._allowed:
            return ""
        return self._text.excerpt(_change_text(self._write.call), 2 * CHANGE_END_CHARS + 1)


def _house_rules_limit(settings: Settings) -> int:
    return min(HOUSE_RULES_CHARS, settings.earlier_chars_max)


def _whole_lines(text: str, limit: int) -> str:
    if len(text) <= limit:
        return text
    return text[:limit].rpartition("\n")[0] or text[:limit]


def _change_text(call: Call) -> str:
    if call.replacements:
        return "\n".join(
            change.new if change.old is None else f"[old]\n{change.old}\n[new]\n{change.new}"
            for change in call.replacements
        )
    return call.command or json.dumps(dict(call.arguments), ensure_ascii=False)

"""The text that a model gets about one write. Nothing else about it leaves the machine.

It is built from the question alone, so a check behind the agent sees things as they stood before.
"""

import json
import re
from dataclasses import dataclass, replace
from itertools import islice
from typing import Any

from compass.base.state import cached_property
from compass.base.text import head_and_tail, one_line
from compass.config.schema import Settings
from compass.evaluators import passages
from compass.evaluators.dialogue import Dialogue, Field, Quoted, count_acts, subject_of
from compass.evaluators.model import Question
from compass.evaluators.passages import LINE_CHARS, Sanitiser
from compass.model.call import Call
from compass.model.conversation import AgentText, Entry, Instructions, PastCall
from compass.model.effect import describe_push, describe_target
from compass.model.impact import Impact
from compass.model.remembered import NOTES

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

HOUSE_RULES_CHARS = 24_000
_SUBFOLDERS_FILE = re.compile(r"[^.~/].*/(?:CLAUDE|AGENTS|GEMINI)[\w.]*")
_RULES_FOR_THE_WRITE_CHARS = 3000  # of those, where not all fit
CHANGE_END_CHARS = 2000
STEPS = 9
PAST_ANSWERS = 8
_REMARK_CHARS = 260
_STEP_CHARS = 90
_ANSWER_CHARS = 200
_COMMAND_CHARS = 2000
_TARGETS = 20
_FACTS = 16


@dataclass(frozen=True, slots=True)
class Prompt:
    prefix: str  # the same from check to check, so that a service can cache it; it may be empty
    rest: str

    @property
    def text(self) -> str:
        return self.prefix + self.rest

    def blocks(self) -> Any:
        """As the content of a message to the Messages API, which caches only what is marked."""
        if not self.prefix:
            return self.rest
        cached = {"type": "text", "text": self.prefix, "cache_control": {"type": "ephemeral"}}
        return [cached, {"type": "text", "text": self.rest}]

    def with_escaped(self, character: re.Pattern[str]) -> "Prompt":
        def escaped(text: str) -> str:
            return character.sub(lambda found: f"\\u{ord(found[0]):04x}", text)

        return Prompt(escaped(self.prefix), escaped(self.rest))


def prompt_for(question: Question) -> Prompt:
    standing, *fields = _Fields(question).all()
    return Prompt(_tagged([standing]), _tagged(fields).removesuffix("\n"))


def render(question: Question) -> str:
    return prompt_for(question).text


def _tagged(fields: list[Field]) -> str:
    return "".join(f"<{tag}>\n{text}\n</{tag}>\n" for tag, text in fields if text)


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
            f"house rules such as CLAUDE.md ({house_rules_limit(settings):,})",
            f"your last {PAST_ANSWERS} answers to holds in this project",
        ]
    if "agent" in kinds:
        limit = settings.transcript.prior_turn_chars_max
        parts.append(f"the agent's last message ({limit:,}) and the ends of a few others")
    if kinds:
        parts += [
            f"the turn's last {STEPS} steps",
            "counts of earlier git and remote acts",
            "measured facts, such as the branch, what would be lost and a push's commit subjects",
        ]
    if "content" in kinds:
        content = f"File content too: the first and last {CHANGE_END_CHARS:,} characters."
    else:
        content = "No file content."
    return f"{'; '.join(parts)}. {content} Known secret formats are masked."


@dataclass(frozen=True, slots=True)
class _Source:
    """House rules from one place."""

    label: str
    text: str
    leads: bool  # what a command or a note asks for is at its start, and seldom sounds like a rule


class _Fields:
    def __init__(self, question: Question) -> None:
        self._settings = question.settings
        self._write = question.write
        self._evidence = question.evidence
        self._conversation = question.write.conversation
        self._allowed = sendable(question.settings)
        self._text = Sanitiser(TAGS, question.settings.sanitization.strip_sequences)
        self._dialogue = Dialogue(question, self._allowed, self._about, self._text)

    def all(self) -> list[Field]:
        """The first holds the house rules that are the same for every write."""
        if not self._allowed:
            return [("house_rules", ""), ("proposed_write", self._proposed_write())]
        return [
            *(("house_rules", text) for text in self._house_rules()),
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

    def _house_rules(self) -> tuple[str, str]:
        """Those that stand for the session, and those for this turn or this write."""
        limit = house_rules_limit(self._settings)
        if not limit:
            return "", ""
        instructions = self._conversation.instructions
        files = [self._source(each) for each in instructions if self._stands(each)]
        commands = [self._source(each) for each in instructions if not self._stands(each)]
        standing, asked = self._joined(files), self._joined(commands)
        if len(standing) + len(asked) <= limit:
            return standing, asked
        room = max(limit - _RULES_FOR_THE_WRITE_CHARS, 0)
        if len(standing) <= room:
            return standing, self._cut(commands, self._about, limit - len(standing))
        standing = self._cut(files, frozenset(), room)
        # A command's text comes last, which gives it first claim among equals.
        sources = [*(replace(each, leads=False) for each in files), *commands]
        return standing, self._cut(sources, self._about, limit - len(standing), standing)

    def _stands(self, instructions: Instructions) -> bool:
        """A subfolder's own file comes and goes with the write, which would spoil the cache."""
        name = self._write.workspace.shorten(instructions.source)
        is_of_a_subfolder = _SUBFOLDERS_FILE.fullmatch(name)
        return not (instructions.kind == "command" or instructions.is_scoped or is_of_a_subfolder)

    def _source(self, instructions: Instructions) -> _Source:
        label = f"[{self._text.line(self._write.workspace.shorten(instructions.source))}]"
        text = self._text.recurring(instructions.text)
        leads = instructions.kind == "command" or instructions.source == NOTES
        return _Source(label, text, leads)

    def _joined(self, sources: list[_Source]) -> str:
        parts = (f"{each.label}\n{each.text}" for each in sources if each.text)
        return self._text.recurring("\n".join(parts))

    def _cut(
        self, sources: list[_Source], about: frozenset[str], limit: int, sent: str = ""
    ) -> str:
        """The passages that bear most on `about`, but for those that are `sent` already."""
        room = limit - min(sum(len(each.label) + 2 for each in sources), limit // 5)
        share = room // 3 // max(sum(each.leads for each in sources), 1)
        openings = [_whole_lines(each.text, share) if each.leads else "" for each in sources]
        rests = [each.text[len(start) :] for each, start in zip(sources, openings, strict=True)]
        room -= sum(len(opening) + 1 for opening in openings if opening)
        chosen = passages.choose(rests, about, room, known=sent.splitlines())
        kept = [
            replace(each, text="\n".join(filter(None, texts)))
            for each, *texts in zip(sources, openings, chosen, strict=True)
        ]
        return head_and_tail(self._joined(kept), limit)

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
            "paths start in": self._text.line(self._write.workspace.subfolder),
            "read in its scripts": self._text.line(self._in_scripts()),
            "on branch": self._text.line(impact.branch or ""),
            "default branch": self._text.line(impact.default_branch or ""),
            "pushes": self._text.line("; ".join(map(describe_push, impact.pushes))),
            "hard to undo": self._text.line("; ".join(impact.consequences)),
            "command": self._text.excerpt(effect.bare_command, _COMMAND_CHARS),
        }
        return self._text.clean(
            "\n".join(f"{name}: {text}" for name, text in parts.items() if text)
        )

    def _in_scripts(self) -> str:
        targets = (each for each in self._write.effect.targets if each.script and self._allowed)
        acts = (describe_target(each, self._write.workspace) for each in islice(targets, _TARGETS))
        return "; ".join(dict.fromkeys(acts))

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


def house_rules_limit(settings: Settings) -> int:
    """Whoever has lowered the limit on earlier messages wants less sent."""
    if "earlier" not in sendable(settings):
        return 0
    is_lowered = settings.earlier_chars_max < Settings.model_fields["earlier_chars_max"].default
    return settings.earlier_chars_max if is_lowered else HOUSE_RULES_CHARS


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

"""A message, read once into asks, limits and mood. No rule looks at its text again."""

import re
from collections.abc import Iterator
from dataclasses import dataclass, replace
from functools import cached_property, lru_cache
from typing import Literal

from compass.evidence.bans import Limit, foreign_limit_in, limit_in, with_lists_joined
from compass.evidence.clauses import VERBS, Clause, Mood, clauses_in, with_foreign_mood, with_mood
from compass.evidence.words import Terms, is_english, own_words, terms

Stance = Literal["yes", "no", "later", "resume", ""]

_STANCES: tuple[Stance, ...] = ("later", "no", "resume", "yes")
_COURTESY = frozenset({"filler", "request", "opener", *_STANCES})
_SENTENCE_END = re.compile(r"(?<=[.!?])[\"')*]*\s+|(?<=[。？！])|(?<=[?])(?=[^\x00-\x7f])|\n")
_LIST_MARK = re.compile(r"^\s*(?:[-*•]|\d+[.)])\s+(?:\[.\]\s*)?")
_HEADING = re.compile(r"^\s*(?:#+\s|\*\*[^*]+\*\*:?\s*$|[\w' -]{3,30}:\s*$)")
_FORBIDDING = re.compile(
    r"\W*(?:non.?goals?|out of scope|not in scope|off.limits|never|do not|don'?t)"
    r"(?: (?:touch|change|modify|edit|do))?\W*(?::\W*|$)",
    re.IGNORECASE,
)
_COMMAND = re.compile(r"/([a-z][\w:-]*)(?=\s|$)")


@dataclass(frozen=True)
class Message:
    text: str
    clauses: tuple[Clause, ...]
    limits: tuple[Limit, ...]
    is_english: bool
    is_command: bool
    has_paste: bool

    @cached_property
    def said(self) -> tuple[Clause, ...]:
        """All but its limits."""
        return tuple(clause for clause in self.clauses if clause.mood != "limit")

    @cached_property
    def asks(self) -> tuple[Clause, ...]:
        return tuple(clause for clause in self.clauses if clause.mood in ("order", "wish"))

    @cached_property
    def mood(self) -> Mood:
        """In "What's the limit? I need it for a slide", the wish only explains the question."""
        moods = {clause.mood for clause in self.clauses}
        ranked: tuple[Mood, ...] = ("order", "look", "question", "wish")
        return next((mood for mood in ranked if mood in moods), "remark")

    @cached_property
    def tags(self) -> frozenset[str]:
        return frozenset[str]().union(*(clause.tags for clause in self.said))

    @cached_property
    def paths(self) -> tuple[str, ...]:
        return tuple(path for clause in self.said for path in clause.paths)

    @cached_property
    def terms(self) -> Terms:
        """Pastes count here: they say what the message is about, though they ask nothing."""
        return terms(self.text)

    @cached_property
    def size(self) -> int:
        return sum(len(clause.words) for clause in self.clauses)

    @cached_property
    def is_bare_answer(self) -> bool:
        return bool(self.clauses) and all(map(_is_only_courtesy, self.clauses))

    @cached_property
    def stance(self) -> Stance:
        """How it answers a question. In "no, wait, yes" the last word counts."""
        stance: Stance = ""
        for clause in self.clauses[:5]:
            if not _is_only_courtesy(clause):
                return stance or _opening_stance(clause)
            said = [each for each in _STANCES if any(each in hit.tags for hit in clause.hits)]
            if said and not (stance and said == ["yes"] and "filler" in clause.tags):
                stance = "" if said == ["no", "yes"] else said[0]  # "no, that's fine" says either
        return stance


def _is_only_courtesy(clause: Clause) -> bool:
    whole = clause.part(0)
    is_order = any(hit.tags & VERBS and not hit.tags & _COURTESY for hit in clause.hits)
    return not (is_order or clause.paths or whole.terms_apart_from(_COURTESY))


def _opening_stance(clause: Clause) -> Stance:
    """Of a clause that goes on: "yes add it". "Stop counting" and "go through them" are orders."""
    for hit in clause.hits:
        if hit.start > clause.head:
            break
        is_ordinary = hit.tags & (VERBS | {"filler"}) or clause.mood == "limit"
        is_one_word = hit.end - hit.start == 1
        for stance in _STANCES:
            is_clear = stance in ("yes", "resume") or not is_one_word or "negation" not in hit.tags
            is_verb = clause.words[hit.start] in ("go", "wait", "cancel", "leave", "do", "later")
            if stance in hit.tags and is_clear and not (is_ordinary or is_verb):
                return stance
    return ""


@lru_cache(maxsize=1024)
def read(text: str) -> Message:
    own = own_words(text)
    has_paste = len(own.split()) < len(text.split())
    if command := _COMMAND.match(own):
        # The name says what the command does: /commit-push-pr, /security-review.
        names = re.split("[-_]", command[1].rpartition(":")[2])
        own = ", ".join(names) + ". " + own[command.end() :]
    sentences = [(each, list(clauses_in(each)), listed) for each, listed in _sentences(own)]
    pieces = [piece for _, found, _ in sentences for piece in found]
    hits = [hit for piece in pieces for hit in piece.hits]
    english = is_english([word for piece in pieces for word in piece.words], hits)
    clauses: list[Clause] = []
    limits: list[Limit] = []
    for sentence, found, is_listed in sentences:
        is_asked = sentence.rstrip("\"')*! ").endswith("?") or sentence.startswith("¿")
        for piece in with_lists_joined(found) if english else found:
            clause = (with_mood if english else with_foreign_mood)(piece, is_asked)
            limit = limit_in(piece, clauses, is_listed) if english else foreign_limit_in(piece)
            if limit and not (is_asked and len(found) == 1):
                limits.append(limit)
                clause = replace(piece, mood="limit") if limit.is_firm else clause
            clauses.append(clause)
    return Message(text, tuple(clauses), tuple(limits), english, bool(command), has_paste)


def _sentences(text: str) -> Iterator[tuple[str, bool]]:
    """Each with whether it is listed under a heading such as "Non-goals"."""
    under_ban = False
    for line in text.splitlines():
        if _HEADING.match(line):
            under_ban = bool(_FORBIDDING.fullmatch(line))
            if under_ban:
                continue
        label = _FORBIDDING.match(line)
        is_listed = bool(label) or (under_ban and bool(_LIST_MARK.match(line)))
        if label and line[label.end() :].strip():
            line = line[label.end() :]
        for sentence in _SENTENCE_END.split(_LIST_MARK.sub("", line).replace("**", "")):
            if sentence.strip():
                yield sentence.strip(), is_listed
                is_listed = False

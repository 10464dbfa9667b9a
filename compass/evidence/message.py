"""A message, read once into asks, limits and mood. No rule looks at its text again."""

import re
from collections.abc import Iterator
from dataclasses import dataclass, replace
from functools import lru_cache
from typing import Literal, NamedTuple

from compass.base.state import cached_property
from compass.evidence.bans import (
    Limit,
    Listed,
    foreign_limit_in,
    in_a_document,
    limit_in,
    with_lists_joined,
)
from compass.evidence.clauses import (
    VERBS,
    Clause,
    Mood,
    all_tags,
    clauses_in,
    with_foreign_mood,
    with_mood,
)
from compass.evidence.documents import FORBIDDING, HEADING, LIST_MARK, lines_of
from compass.evidence.words import Hit, Terms, is_english, own_words, terms
from compass.model.conversation import Instructions, UserWords

Form = Literal["chat", "rules", "plan"]
Stance = Literal["yes", "no", "later", "resume", ""]

_STANCES: tuple[Stance, ...] = ("later", "no", "resume", "yes")
_COURTESY = frozenset({"filler", "request", "opener", *_STANCES})
_ALSO_VERBS = frozenset({"go", "wait", "cancel", "leave", "do", "later"})
_SENTENCE_END = re.compile(r"(?<=[.!?])[\"')*]*\s+|(?<=[。？！])|(?<=[?])(?=[^\x00-\x7f])|\n")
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
        return all_tags(self.said)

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
            stance = _stance_after(clause, stance)
        return stance


def _is_only_courtesy(clause: Clause) -> bool:
    whole = clause.part(0)
    is_order = any(hit.tags & VERBS and not hit.tags & _COURTESY for hit in clause.hits)
    return not (is_order or clause.paths or whole.terms_apart_from(_COURTESY))


def _stance_after(clause: Clause, so_far: Stance) -> Stance:
    tags = all_tags(clause.hits)
    said = [stance for stance in _STANCES if stance in tags]
    if not said or (so_far and said == ["yes"] and "filler" in clause.tags):
        return so_far
    return "" if said == ["no", "yes"] else said[0]  # "no, that's fine" says either


def _opening_stance(clause: Clause) -> Stance:
    """Of a clause that goes on: "yes add it". "Stop counting" and "go through them" are orders."""
    if clause.mood == "limit":
        return ""
    opening = (hit for hit in clause.hits if hit.start <= clause.head)
    return next(filter(None, (_stance_of(hit, clause.words[hit.start]) for hit in opening)), "")


def _stance_of(hit: Hit, first_word: str) -> Stance:
    if hit.tags & (VERBS | {"filler"}) or first_word in _ALSO_VERBS:
        return ""
    is_bare_negation = hit.end - hit.start == 1 and "negation" in hit.tags  # "no tests are failing"
    clear: tuple[Stance, ...] = ("resume", "yes") if is_bare_negation else _STANCES
    return next((stance for stance in clear if stance in hit.tags), "")


def read_from(origin: UserWords | Instructions) -> Message:
    return read(origin.text, form_of(origin))


def form_of(origin: UserWords | Instructions) -> Form:
    if isinstance(origin, Instructions):
        return "rules"
    is_plan = origin.kind == "plan" or origin.text.startswith("Implement the following plan")
    return "plan" if is_plan else "chat"


@lru_cache(maxsize=1024)
def read(text: str, form: Form = "chat") -> Message:
    own = own_words(text) if form == "chat" else "\n".join(lines_of(text))
    has_paste = len(own.split()) < len(text.split())
    if command := _COMMAND.match(own):
        # The name says what the command does: /commit-push-pr, /security-review.
        names = re.split("[-_]", command[1].rpartition(":")[2])
        own = ", ".join(names) + ". " + own[command.end() :]
    sentences = list(_sentences(own))
    english = _is_english(sentences)
    clauses: list[Clause] = []
    limits: list[Limit] = []
    for sentence in sentences:
        for clause, limit in _read_sentence(sentence, clauses, english, form):
            clauses.append(clause)
            limits += filter(None, [limit])
    return Message(text, tuple(clauses), tuple(limits), english, bool(command), has_paste)


class _Sentence(NamedTuple):
    text: str
    pieces: list[Clause]
    listed: Listed
    topic: Clause | None  # the paths that its line opens with, as in "`dist/`: never edit"

    @property
    def is_asked(self) -> bool:
        return self.text.rstrip("\"')*! ").endswith("?") or self.text.startswith("¿")


def _is_english(sentences: list[_Sentence]) -> bool:
    pieces = [piece for sentence in sentences for piece in sentence.pieces]
    words = [word for piece in pieces for word in piece.words]
    return is_english(words, [hit for piece in pieces for hit in piece.hits])


def _read_sentence(
    sentence: _Sentence, earlier: list[Clause], english: bool, form: Form
) -> Iterator[tuple[Clause, Limit | None]]:
    is_one_question = sentence.is_asked and len(sentence.pieces) == 1
    for piece in with_lists_joined(sentence.pieces) if english else sentence.pieces:
        limit = None if is_one_question else _limit(piece, sentence, earlier, english, form)
        if limit and limit.is_firm:
            yield replace(piece, mood="limit"), limit
        else:
            yield (with_mood if english else with_foreign_mood)(piece, sentence.is_asked), limit


def _limit(
    piece: Clause, sentence: _Sentence, earlier: list[Clause], english: bool, form: Form
) -> Limit | None:
    if not english:
        return foreign_limit_in(piece)
    limit = limit_in(piece, earlier, sentence.listed)
    if limit is None or form == "chat":
        return limit
    return in_a_document(limit, sentence.topic, is_plan=form == "plan")


def _sentences(text: str) -> Iterator[_Sentence]:
    for line, listed in _lines(text):
        topic = None
        for place, sentence in enumerate(filter(None, map(str.strip, _SENTENCE_END.split(line)))):
            pieces = list(clauses_in(sentence))
            if place == 0 and pieces and pieces[0].is_only_paths:
                topic = pieces[0]
            yield _Sentence(sentence, pieces, "" if place else listed, topic)


def _lines(text: str) -> Iterator[tuple[str, Listed]]:
    """Each without its marks, and with what a heading such as "Non-goals" says of it."""
    under: Listed = ""
    for line in text.splitlines():
        if HEADING.match(line):
            under = _listed(FORBIDDING.fullmatch(line))
            if under:
                continue
        label = FORBIDDING.match(line)
        listed = _listed(label) or (under if LIST_MARK.match(line) else "")
        if label and line[label.end() :].strip():
            line = line[label.end() :]
        yield LIST_MARK.sub("", line).replace("**", ""), listed


def _listed(label: re.Match[str] | None) -> Listed:
    if label is None:
        return ""
    return "acts" if label["bare"] else "things"

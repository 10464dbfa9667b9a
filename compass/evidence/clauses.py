"""Sentences cut into clauses, and the mood of each."""

import re
from collections.abc import Iterator, Set
from dataclasses import dataclass, replace
from functools import cached_property
from itertools import pairwise
from typing import Literal

from compass.base.text import head_and_tail, one_line
from compass.evidence.words import (
    DETERMINERS,
    PERSONS,
    PRONOUNS,
    Hit,
    Terms,
    is_path,
    lexicon,
    terms,
    word_set,
)

# A `wish` states a need. A `look` asks to be told something, or to have something run.
Mood = Literal["order", "wish", "look", "question", "remark", "limit"]

ACTS = word_set("""
    commit push force history pull_request merge ship post release deploy restart migrate install
    upgrade format loosen delete undo rename
""")
LOCAL_VERBS = word_set("work create rename tidy replace touch use delete")
VERBS = ACTS | LOCAL_VERBS | {"look", "afresh", "sync"}
OPENERS = word_set("request opener permission")

_QUOTE_CHARS = 160
_CLAUSE_END = re.compile(r"[,;:](?:\s|$)|[、()]|[,;](?=[^\x00-\x7f])|\s[-–—]+\s|—")
_INFLECTED = re.compile(r"(?:[^s]s|ing)$")
_JOINERS = word_set("and then but so because")
_AFTER_A_JOINER = VERBS | OPENERS | word_set("negation hands_off within keep filler wh")
_PREAMBLE = OPENERS | word_set("filler yes no standing")
_AFTER_A_NOUN = word_set("is are was has fails failed still of")


@dataclass(frozen=True)
class Clause:
    quote: str  # its sentence, as written
    words: tuple[str, ...]
    hits: tuple[Hit, ...]
    mood: Mood = "remark"
    verbs: frozenset[str] = frozenset()  # what it orders
    start: int = 0  # of the words that those verbs act on

    @cached_property
    def tags(self) -> frozenset[str]:
        """Of all its phrases. "Pushed" is history, unless it is what the clause asks for."""
        present = (hit.tags - VERBS if hit.is_past else hit.tags for hit in self.hits)
        return self.verbs.union(*present)

    @cached_property
    def paths(self) -> tuple[str, ...]:
        return tuple(filter(is_path, self.words))

    @property
    def is_only_paths(self) -> bool:
        return bool(self.paths) and set(self.words) <= {*self.paths, "and", "or", "the"}

    @cached_property
    def terms(self) -> Terms:
        """Of what its verbs act on."""
        return terms(" ".join(self.words[self.start :]))

    @cached_property
    def head(self) -> int:
        """Where it starts once "ok so can you please" is over."""
        at = 0
        while (hit := self.hit_at(at)) and hit.tags & _PREAMBLE:
            if hit.tags & VERBS or ("negation" in hit.tags and hit.end < len(self.words)):
                break
            at = hit.end
        return at

    @property
    def opens_as_question(self) -> bool:
        """As against a statement or an order that only ends in a question mark."""
        return bool(self.tags_at(self.head) & {"wh", "auxiliary"})

    def hit_at(self, start: int) -> Hit | None:
        return next((hit for hit in self.hits if hit.start == start), None)

    def tags_at(self, start: int) -> frozenset[str]:
        hit = self.hit_at(start)
        return hit.tags if hit and not hit.is_past else frozenset()

    def first(self, tags: Set[str]) -> Hit | None:
        return next((hit for hit in self.hits if hit.tags & tags), None)

    def part(self, start: int, end: int | None = None) -> "Clause":
        end = len(self.words) if end is None else end
        inside = (hit for hit in self.hits if start <= hit.start < end)
        hits = (hit._replace(start=hit.start - start, end=hit.end - start) for hit in inside)
        return Clause(self.quote, self.words[start:end], tuple(hits))

    def terms_apart_from(self, tags: Set[str]) -> Terms:
        """Of its words that are no path, and in none of these lists."""
        listed = {n for hit in self.hits if hit.tags & tags for n in hit.places}
        rest = (w for n, w in enumerate(self.words) if n >= self.start and n not in listed)
        return terms(" ".join(word for word in rest if word not in self.paths))


def clause_of(quote: str, words: tuple[str, ...]) -> Clause:
    return Clause(quote, words, tuple(lexicon().hits(words)))


def clauses_in(sentence: str) -> Iterator[Clause]:
    """It is cut at its punctuation, and wherever a new order or limit begins."""
    quote = head_and_tail(one_line(sentence), _QUOTE_CHARS)
    for text in _CLAUSE_END.split(sentence):
        whole = clause_of(quote, lexicon().words_of(text))
        cuts = (b.start for a, b in pairwise((None, *whole.hits)) if b and _begins(whole, a, b))
        for start, end in pairwise((0, *cuts, len(whole.words))):
            if start < end:
                yield whole.part(start, end)


def _begins(whole: Clause, previous: Hit | None, hit: Hit) -> bool:
    if not hit.start or hit.is_past:
        return False
    before, word = whole.words[hit.start - 1 : hit.start + 1]
    if word == "without":
        return bool(whole.tags_at(hit.end) & (ACTS | LOCAL_VERBS))
    if "request" in hit.tags and hit.start > whole.head:
        is_asked_about = previous and "wh" in previous.tags and hit.start - previous.end < 3
        return not is_asked_about and hit.end < len(whole.words)  # not in "what would you do"
    if word == "just" and whole.words[0] == "if":
        return True  # "if it complains just wipe it"
    if before == "and" and word.endswith("s") and hit.tags & VERBS:
        return False  # "how it expires and refreshes entries"
    if before in _JOINERS or word in _JOINERS - {"and"}:
        return bool(hit.tags & _AFTER_A_JOINER)
    is_after_answer = previous and previous.end == hit.start == 1 and previous.tags & {"yes", "no"}
    return bool(is_after_answer) and "filler" in hit.tags


def with_mood(clause: Clause, is_asked: bool) -> Clause:
    """`is_asked` says that its sentence ends in a question mark."""
    at = clause.head
    first, second = (*clause.words[at : at + 2], "", "")[:2]
    is_opened = any(hit.tags & OPENERS for hit in clause.hits if hit.start < at)
    if not is_opened and _opens_question(clause.tags_at(at), first, second, is_asked):
        return replace(clause, mood="question")
    verb = clause.hit_at(at)
    is_plain_form = is_opened or not (_INFLECTED.search(first) or second in _AFTER_A_NOUN)
    if verb and (verbs := clause.tags_at(at) & VERBS) and is_plain_form:
        start = verb.start + 1 if verb.has_gap else verb.end
        is_allowed = any("permission" in hit.tags for hit in clause.hits if hit.start < at)
        mood: Mood = "look" if verbs == {"look"} and not is_allowed else "order"
        return replace(clause, mood=mood, verbs=verbs, start=start)
    if "curiosity" in clause.tags:
        return replace(clause, mood="question")
    if is_opened or "request" in clause.tags:
        return replace(clause, mood="order", start=at)
    if clause.tags & {"must", "permission", "wish"} and (not is_asked or "->" in clause.words):
        # "It should be deleted"
        passive = (hit.tags for hit in clause.hits if hit.is_past or "rename" in hit.tags)
        mood = "order" if clause.tags & {"must", "permission"} else "wish"
        return replace(clause, mood=mood, verbs=frozenset[str]().union(*passive) & VERBS)
    has_object = second in DETERMINERS | {"it", "them", "me"}
    if first == "do" or (has_object and terms(first) and not first.endswith(("s", "ed", "ing"))):
        return replace(clause, mood="order", start=at + 1)  # with a verb that no list has
    return replace(clause, mood="question" if is_asked else "remark")


def _opens_question(tags: frozenset[str], first: str, second: str, is_asked: bool) -> bool:
    if "wh" in tags:
        return is_asked or (first != "when" and second not in PERSONS)
    if "auxiliary" not in tags:
        return False
    if first == "do":
        return second in PERSONS - {"it"}
    return is_asked or second in PERSONS | DETERMINERS | PRONOUNS


def with_foreign_mood(clause: Clause, is_asked: bool) -> Clause:
    """Without its grammar, all that can be told is which known verbs the clause holds."""
    verbs = clause.tags & ACTS
    mood: Mood = "question" if is_asked else "order" if verbs else "remark"
    return replace(clause, mood=mood, verbs=verbs)

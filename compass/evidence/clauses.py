"""Sentences cut into clauses, and the mood of each."""

import re
from bisect import bisect_left
from collections.abc import Iterable, Iterator, Set
from dataclasses import dataclass, replace
from itertools import filterfalse, pairwise
from typing import Literal

from compass.base.state import cached_property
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
    def preamble(self) -> frozenset[str]:
        """The tags of what comes before its head."""
        return all_tags(hit for hit in self.hits if hit.start < self.head)

    @property
    def opening(self) -> tuple[str, str]:
        """The two words at its head."""
        first, second, *_ = (*self.words[self.head : self.head + 2], "", "")
        return first, second

    @property
    def text(self) -> str:
        return " ".join(self.words)

    @property
    def opens_as_question(self) -> bool:
        """As against a statement or an order that only ends in a question mark."""
        return bool(self.tags_at(self.head) & {"wh", "auxiliary"})

    def hit_at(self, start: int) -> Hit | None:
        return next(iter(self._hits_from(start, start + 1)), None)

    def _hits_from(self, start: int, end: int) -> tuple[Hit, ...]:
        """Hits are in order, and sort by their start."""
        return self.hits[bisect_left(self.hits, (start,)) : bisect_left(self.hits, (end,))]

    def tags_at(self, start: int) -> frozenset[str]:
        hit = self.hit_at(start)
        return hit.tags if hit and not hit.is_past else frozenset()

    def has_word(self, *words: str) -> bool:
        return any(word in self.words for word in words)

    def first(self, tags: Set[str]) -> Hit | None:
        return next((hit for hit in self.hits if hit.tags & tags), None)

    def part(self, start: int, end: int | None = None) -> "Clause":
        end = len(self.words) if end is None else end
        inside = self._hits_from(start, end)
        hits = (hit._replace(start=hit.start - start, end=hit.end - start) for hit in inside)
        return Clause(self.quote, self.words[start:end], tuple(hits))

    def words_apart_from(self, tags: Set[str], start: int = 0) -> list[str]:
        listed = {n for hit in self.hits if hit.tags & tags for n in hit.places}
        return [word for n, word in enumerate(self.words) if n >= start and n not in listed]

    def terms_apart_from(self, tags: Set[str]) -> Terms:
        """Of its words that are no path, and in none of these lists."""
        rest = self.words_apart_from(tags, self.start)
        return terms(" ".join(filterfalse(set(self.paths).__contains__, rest)))


def all_tags(tagged: Iterable[Clause | Hit]) -> frozenset[str]:
    return frozenset[str]().union(*(each.tags for each in tagged))


def paths_in(clauses: Iterable[Clause]) -> tuple[str, ...]:
    return tuple(path for clause in clauses for path in clause.paths)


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
    word = whole.words[hit.start]
    if word == "without":
        return bool(whole.tags_at(hit.end) & (ACTS | LOCAL_VERBS))
    if "request" in hit.tags and hit.start > whole.head:
        return _begins_a_request(whole, previous, hit)
    if word == "just" and whole.words[0] == "if":
        return True  # "if it complains just wipe it"
    return _follows_a_joiner(whole, hit) or _follows_an_answer(previous, hit)


def _begins_a_request(whole: Clause, previous: Hit | None, hit: Hit) -> bool:
    if previous and "wh" in previous.tags and hit.start - previous.end < 3:
        return False  # "what would you do"
    return hit.end < len(whole.words)


def _follows_a_joiner(whole: Clause, hit: Hit) -> bool:
    before, word = whole.words[hit.start - 1 : hit.start + 1]
    if before == "and" and word.endswith("s") and hit.tags & VERBS:
        return False  # "how it expires and refreshes entries"
    is_joined = before in _JOINERS or word in _JOINERS - {"and"}
    return is_joined and bool(hit.tags & _AFTER_A_JOINER)


def _follows_an_answer(previous: Hit | None, hit: Hit) -> bool:
    """Such as "yes just do it"."""
    if previous is None or not previous.end == hit.start == 1:
        return False
    return bool(previous.tags & {"yes", "no"}) and "filler" in hit.tags


def with_mood(clause: Clause, is_asked: bool) -> Clause:
    """`is_asked` says that its sentence ends in a question mark."""
    is_opened = bool(clause.preamble & OPENERS)
    if not is_opened and _opens_question(clause, is_asked):
        return replace(clause, mood="question")
    if order := _as_imperative(clause, is_opened):
        return order
    if "curiosity" in clause.tags:
        return replace(clause, mood="question")
    if is_opened or "request" in clause.tags:
        return replace(clause, mood="order", start=clause.head)
    if need := _as_need(clause, is_asked):
        return need
    if _opens_with_unlisted_verb(clause):
        return replace(clause, mood="order", start=clause.head + 1)
    return replace(clause, mood="question" if is_asked else "remark")


def _as_imperative(clause: Clause, is_opened: bool) -> Clause | None:
    verb, verbs = clause.hit_at(clause.head), clause.tags_at(clause.head) & VERBS
    if not (verb and verbs):
        return None
    first, second = clause.opening
    if not is_opened and (_INFLECTED.search(first) or second in _AFTER_A_NOUN):
        return None
    is_look = verbs == {"look"} and "permission" not in clause.preamble
    start = verb.start + 1 if verb.has_gap else verb.end
    return replace(clause, mood="look" if is_look else "order", verbs=verbs, start=start)


def _as_need(clause: Clause, is_asked: bool) -> Clause | None:
    """Such as "it should be deleted"."""
    if not clause.tags & {"must", "permission", "wish"}:
        return None
    if is_asked and "->" not in clause.words:
        return None
    passive = all_tags(hit for hit in clause.hits if hit.is_past or "rename" in hit.tags)
    mood: Mood = "order" if clause.tags & {"must", "permission"} else "wish"
    return replace(clause, mood=mood, verbs=passive & VERBS)


def _opens_with_unlisted_verb(clause: Clause) -> bool:
    first, second = clause.opening
    if first == "do":
        return True
    has_object = second in DETERMINERS | {"it", "them", "me"}
    return has_object and bool(terms(first)) and not first.endswith(("s", "ed", "ing"))


def _opens_question(clause: Clause, is_asked: bool) -> bool:
    tags, (first, second) = clause.tags_at(clause.head), clause.opening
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

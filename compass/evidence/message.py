"""A message, read once into asks, limits and mood. No rule looks at its text again."""

import re
from collections.abc import Iterator
from dataclasses import dataclass, replace
from functools import cached_property, lru_cache
from itertools import pairwise
from typing import Literal

from compass.base.text import head_and_tail, one_line
from compass.evidence.words import (
    DETERMINERS,
    PERSONS,
    PRONOUNS,
    Hit,
    Terms,
    is_english,
    is_path,
    lexicon,
    own_words,
    terms,
    word_set,
)

# `look` asks to be told something or to have something run. A `remark` is any other statement.
Mood = Literal["order", "look", "question", "remark", "limit"]
Stance = Literal["yes", "no", "later", "resume", ""]

ACTS = word_set("""
    commit push force history pull_request merge ship post release deploy restart migrate install
    upgrade format loosen delete undo rename
""")
LOCAL_VERBS = word_set("work create rename tidy replace touch use delete")
VERBS = ACTS | LOCAL_VERBS | {"look", "afresh", "sync"}
_OPENERS = word_set("opener suggestion permission")
_QUOTE_CHARS = 160
_SENTENCE_END = re.compile(r"(?<=[.!?])[\"')*]*\s+|(?<=[。？！])|(?<=[?])(?=[^\x00-\x7f])|\n")
_CLAUSE_END = re.compile(r"[,;:](?:\s|$)|[、()]|[,;](?=[^\x00-\x7f])|\s[-–—]+\s|—")
_LIST_MARK = re.compile(r"^\s*(?:[-*•]|\d+[.)])\s+(?:\[.\]\s*)?")
_HEADING = re.compile(r"^\s*(?:#+\s|\*\*[^*]+\*\*:?\s*$|[\w' -]{3,30}:\s*$)")
_FORBIDDING = re.compile(
    r"\W*(?:non.?goals?|out of scope|not in scope|off.limits|never|do not|don'?t)"
    r"(?: (?:touch|change|modify|edit|do))?\W*(?::\W*|$)",
    re.IGNORECASE,
)
_COMMAND = re.compile(r"/([a-z][\w:-]*)(?=\s|$)")
_JOINERS = word_set("and then but so because")
_MAY_FORBID = word_set("you we claude please must should do and but or so just")
_ADVERBS = word_set("ever go actually directly manually you yet just even automatically be git")
_CONNECTIVES = word_set("or nor and")


@dataclass(frozen=True)
class Clause:
    quote: str  # its sentence, as written
    words: tuple[str, ...]
    hits: tuple[Hit, ...]
    mood: Mood = "remark"
    verbs: frozenset[str] = frozenset()  # what it orders or forbids
    start: int = 0  # of the words that those verbs act on

    @cached_property
    def tags(self) -> frozenset[str]:
        """Of all its phrases. "Pushed" is history, unless it is what the clause asks for."""
        present = (hit.tags - VERBS if hit.is_past else hit.tags for hit in self.hits)
        return self.verbs.union(*present)

    @cached_property
    def paths(self) -> tuple[str, ...]:
        return tuple(filter(is_path, self.words))

    @cached_property
    def terms(self) -> Terms:
        return terms(" ".join(self.words[self.start :]))

    def hit_at(self, start: int) -> Hit | None:
        return next((hit for hit in self.hits if hit.start == start), None)

    def first(self, tags: frozenset[str] | set[str]) -> Hit | None:
        return next((hit for hit in self.hits if hit.tags & tags), None)

    def part(self, start: int, end: int | None = None) -> "Clause":
        end = len(self.words) if end is None else end
        inside = (hit for hit in self.hits if start <= hit.start < end)
        hits = (hit._replace(start=hit.start - start, end=hit.end - start) for hit in inside)
        return Clause(self.quote, self.words[start:end], tuple(hits))


@dataclass(frozen=True)
class Limit:
    quote: str
    verbs: frozenset[str]  # what may not be done; `touch` is every kind of change
    about: Clause  # what it may not be done to, or for `only`, all that may change
    exception: Clause | None = None
    condition: Clause | None = None  # "until the hotfix is merged"
    only: bool = False
    lasting: bool = False  # "never": meant to outlive a request that sets it aside


@dataclass(frozen=True)
class Message:
    text: str
    clauses: tuple[Clause, ...]
    limits: tuple[Limit, ...]
    is_english: bool
    is_command: bool
    has_paste: bool

    @cached_property
    def asks(self) -> tuple[Clause, ...]:
        return tuple(clause for clause in self.clauses if clause.mood == "order")

    @cached_property
    def mood(self) -> Mood:
        moods = {clause.mood for clause in self.clauses}
        ranked: tuple[Mood, ...] = ("order", "look", "question")
        return next((mood for mood in ranked if mood in moods), "remark")

    @cached_property
    def tags(self) -> frozenset[str]:
        """Of all that it says, apart from its limits."""
        return frozenset[str]().union(*(c.tags for c in self.clauses if c.mood != "limit"))

    @cached_property
    def paths(self) -> tuple[str, ...]:
        return tuple(path for c in self.clauses if c.mood != "limit" for path in c.paths)

    @cached_property
    def terms(self) -> Terms:
        """Pastes count here: they say what the message is about, though they ask nothing."""
        return terms(self.text)

    @cached_property
    def size(self) -> int:
        return sum(len(clause.words) for clause in self.clauses)

    @cached_property
    def stance(self) -> Stance:
        """How it answers a question, going by its first words."""
        for clause in self.clauses[:3]:
            at = 0
            while hit := clause.hit_at(at):
                if stance := self._stance_of(hit, clause):
                    return stance
                if not hit.tags & {"filler", "opener"}:
                    break
                at = hit.end
            if at < len(clause.words):
                break
        is_nod = any("yes" in clause.tags and not clause.terms - _nods() for clause in self.clauses)
        return "yes" if is_nod and self.mood == "remark" and self.size < 8 else ""

    def _stance_of(self, hit: Hit, clause: Clause) -> Stance:
        is_alone = not terms(" ".join(clause.words[hit.end :])) - _nods()
        if "later" in hit.tags and (is_alone or hit.end - hit.start > 1):
            return "later"
        if "no" in hit.tags and (is_alone or clause.words[hit.start] in ("no", "nah", "nope")):
            return "no" if is_alone or clause.mood != "limit" else ""
        if "resume" in hit.tags:
            return "resume"
        is_firm = not hit.tags & (VERBS | {"filler"}) and clause.words[hit.start :][:1] != ("go",)
        return (
            "yes"
            if "yes" in hit.tags and "filler" not in hit.tags and (is_firm or is_alone)
            else ""
        )


def _nods() -> Terms:
    return terms("thanks great good perfect cool nice wait stop sure fine hmm")


@lru_cache(maxsize=1024)
def read(text: str) -> Message:
    own = own_words(text)
    has_paste = len(own.split()) < len(text.split())
    if command := _COMMAND.match(own):
        # The name says what the command does: /commit-push-pr, /security-review.
        names = re.split("[-_]", command[1].rpartition(":")[2])
        own = ", ".join(names) + ". " + own[command.end() :]
    sentences = [(sentence, _pieces(sentence), banned) for sentence, banned in _sentences(own)]
    pieces = [piece for _, found, _ in sentences for piece in found]
    foreign = sum("foreign" in hit.tags for piece in pieces for hit in piece.hits)
    english = is_english([word for piece in pieces for word in piece.words], foreign)
    clauses: list[Clause] = []
    limits: list[Limit] = []
    for sentence, found, banned in sentences:
        asks = sentence.rstrip("\"')*! ").endswith("?") or sentence.startswith("¿")
        for piece in _joined(found) if english else found:
            limit = _limit(piece, banned) if english else _foreign_limit(piece)
            if limit and not (asks and piece is found[-1] and len(found) == 1):
                limits.append(limit)
                clauses.append(replace(piece, mood="limit"))
            else:
                clauses.append((_with_mood if english else _with_foreign_mood)(piece, asks))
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
        is_banned = bool(label) or (under_ban and bool(_LIST_MARK.match(line)))
        if label and line[label.end() :].strip():
            line = line[label.end() :]
        for sentence in _SENTENCE_END.split(_LIST_MARK.sub("", line).replace("**", "")):
            if sentence.strip():
                yield sentence.strip(), is_banned
                is_banned = False


def _pieces(sentence: str) -> list[Clause]:
    """A sentence, cut at its punctuation and wherever a new order or limit begins."""
    quote = head_and_tail(one_line(sentence), _QUOTE_CHARS)
    pieces = []
    for text in _CLAUSE_END.split(sentence):
        words = lexicon().words_of(text)
        whole = Clause(quote, words, tuple(lexicon().hits(words)))
        cuts = [0, *(hit.start for hit in whole.hits if _begins_clause(whole, hit)), len(words)]
        pieces += [whole.part(a, b) for a, b in pairwise(cuts) if a < b]
    return pieces


def _begins_clause(whole: Clause, hit: Hit) -> bool:
    if not hit.start or hit.is_past:
        return False
    before = whole.words[hit.start - 1]
    if whole.words[hit.start] == "without":
        return whole.words[hit.end :][:1] != () and _is_verb(whole.hit_at(hit.end), _FORBIDDEN)
    if before in _JOINERS or whole.words[hit.start] in _JOINERS - {"and"}:
        begins = VERBS | _OPENERS | word_set("negation hands_off keep filler wh")
        return bool(hit.tags & begins)
    return before in ("no", "yes", "nah", "yeah") and hit.start == 1 and "filler" in hit.tags


_FORBIDDEN = (ACTS | LOCAL_VERBS) - {"ship"}


def _is_verb(hit: Hit | None, tags: frozenset[str] = VERBS) -> bool:
    return hit is not None and bool(hit.tags & tags)


def _joined(pieces: list[Clause]) -> list[Clause]:
    """Puts back together a limit that lists several things, or that has an exception."""
    has_or = any({"or", "nor"} & set(piece.words) for piece in pieces)
    joined: list[Clause] = []
    for piece in pieces:
        last = joined[-1] if joined else None
        if last and _continues(piece, has_or) and _limit(last, False):
            words = (*last.words, *piece.words)
            joined[-1] = Clause(piece.quote, words, tuple(lexicon().hits(words)))
        else:
            joined.append(piece)
    return joined


def _continues(piece: Clause, has_or: bool) -> bool:
    opening = piece.hit_at(0)
    if opening and opening.tags & {"exception", "condition"}:
        return True
    if len(piece.words) > 5 or piece.first({"negation", "filler", "auxiliary"}) not in (
        None,
        opening,
    ):
        return False
    if opening and opening.tags & {"negation", "filler"} and piece.words[0] != "and":
        return False
    return has_or or (bool(piece.paths) and not piece.tags & VERBS and len(piece.words) < 4)


def _head(clause: Clause) -> tuple[int, frozenset[str]]:
    """Where the clause starts once "ok so can you please" is over, and what that opening held."""
    at, opening = 0, frozenset[str]()
    while (hit := clause.hit_at(at)) and (
        hit.tags & (_OPENERS | word_set("filler yes no standing"))
    ):
        if hit.tags & VERBS or ("negation" in hit.tags and hit.end < len(clause.words)):
            break
        at, opening = hit.end, opening | hit.tags
    return at, opening


def _with_mood(clause: Clause, asks: bool) -> Clause:
    at, opening = _head(clause)
    hit, words = clause.hit_at(at), clause.words[at:]
    tags = hit.tags if hit and not hit.is_past else frozenset[str]()
    following = words[1] if len(words) > 1 else ""
    is_opened = bool(opening & _OPENERS)
    if not is_opened and _opens_question(tags, words[0] if words else "", following, asks):
        return replace(clause, mood="question")
    is_noun = following in ("is", "are", "was", "has", "fails", "failed", "still", "of")
    if tags & VERBS and hit and not is_noun and (is_opened or not words[0].endswith(("s", "ing"))):
        mood: Mood = "look" if tags & VERBS == {"look"} else "order"
        start = hit.start + 1 if hit.end - hit.start > 2 else hit.end
        return replace(clause, mood=mood, verbs=tags & VERBS, start=start)
    if is_opened or clause.words[-1] == "please":
        return replace(clause, mood="order", start=at)
    if clause.first({"wish", "permission"}) and (not asks or "->" in words):
        done = (hit.tags for hit in clause.hits if hit.is_past or "rename" in hit.tags)
        return replace(clause, mood="order", verbs=frozenset[str]().union(*done) & VERBS)
    is_imperative = following in DETERMINERS | {"it", "them", "me"} and bool(terms(words[0]))
    if (is_imperative and not words[0].endswith(("s", "ed", "ing"))) or words[:1] == ("do",):
        return replace(clause, mood="order", start=at + 1)
    return replace(clause, mood="question" if asks or "curiosity" in clause.tags else "remark")


def _opens_question(tags: frozenset[str], first: str, following: str, asks: bool) -> bool:
    if "wh" in tags:
        return asks or (first != "when" and following not in PERSONS)
    if "auxiliary" in tags:
        subjects = PERSONS - {"it"} if first == "do" else PERSONS | DETERMINERS | PRONOUNS
        return (asks and first != "do") or following in subjects
    return False


def _with_foreign_mood(clause: Clause, asks: bool) -> Clause:
    """Without its grammar, all that can be told is which known verbs the clause holds."""
    verbs = clause.tags & ACTS
    mood: Mood = "question" if asks else "order" if verbs else "remark"
    return replace(clause, mood=mood, verbs=verbs)


def _foreign_limit(clause: Clause) -> Limit | None:
    if "foreign_negation" not in clause.tags:
        return None
    verbs = clause.tags & ACTS
    return Limit(
        clause.quote, verbs or frozenset({"foreign"}), clause.part(0, 0) if verbs else clause
    )


def _limit(clause: Clause, is_banned: bool) -> Limit | None:
    at, _ = _head(clause)
    found = _forbidding(clause, at) or _protecting(clause, at)
    if found is None and is_banned:
        found = _verbs_and_object(clause, at) or (frozenset({"touch"}), clause)
    if found is None:
        return None
    verbs, about = found
    exception = condition = None
    if hit := about.first({"exception"}):
        about, exception = about.part(0, hit.start), about.part(hit.end)
    if hit := about.first({"condition"}):
        about, condition = about.part(0, hit.start), about.part(hit.end)
    only = verbs == {"only"}
    return Limit(clause.quote, verbs, about, exception, condition, only, "lasting" in clause.tags)


Parsed = tuple[frozenset[str], Clause] | None


def _forbidding(clause: Clause, at: int) -> Parsed:
    """Such as "don't touch billing", "no new files" and "I'll push"."""
    if clause.words[at : at + 2] == ("i", "will") or "myself" in clause.tags:
        own = clause.tags & word_set("commit push merge deploy release pull_request restart")
        return (own, clause.part(0, 0)) if own else None
    hit = clause.first({"negation"})
    # "The parser should never write to disk" describes the product, and limits no agent.
    if hit is None or not set(clause.words[at : hit.start]) <= _MAY_FORBID:
        return None
    if found := _verbs_and_object(clause, hit.end):
        is_about_the_product = clause.words[hit.start] == "stop" and "use" in found[0]
        return None if is_about_the_product else found
    rest = clause.part(hit.end)
    if clause.words[hit.start] == "no" and len(rest.words) < 5:
        if (last := rest.first({"touch"})) and last.end >= len(rest.words) - 1:
            return frozenset({"touch"}), rest.part(0, last.start)  # "no schema changes"
        if "dependencies" in rest.tags:
            return frozenset({"create"}), rest
    return None


def _verbs_and_object(clause: Clause, at: int) -> Parsed:
    verbs: frozenset[str] = frozenset()
    while at < len(clause.words):
        hit = clause.hit_at(at)
        if hit and hit.tags & _FORBIDDEN and not hit.is_past:
            if verbs and clause.words[at - 1] not in _CONNECTIVES and not hit.tags & ACTS:
                break
            verbs, at = verbs | (hit.tags & _FORBIDDEN), hit.end
        elif clause.words[at] in _ADVERBS | _CONNECTIVES or (hit and "look" in hit.tags):
            at += 1
        else:
            break
    return (verbs, clause.part(at)) if verbs else None


def _protecting(clause: Clause, at: int) -> Parsed:
    """Such as "leave the tests alone", "vendor/ is frozen", "keep best.pt" and "tests only"."""
    opening = clause.hit_at(at)
    first = opening.tags if opening else frozenset[str]()
    if hit := clause.first({"frozen", "hands_off"} if "is" in clause.words else {"frozen"}):
        if first & VERBS or "negation" in clause.tags:
            return None
        start = opening.end if opening and first & {"keep", "hands_off"} else at
        about = clause.part(start, hit.start) if hit.start > start else clause.part(hit.end)
        return frozenset({"touch"}), about
    if opening and first & {"hands_off", "keep"} and opening.end < len(clause.words):
        about = clause.part(opening.end)
        is_left = "hands_off" in first and (about.words[-1] == "alone" or len(about.words) < 4)
        if is_left or clause.words[at] == "keep" or about.paths:
            return frozenset({"touch" if is_left else "delete"}), about
    if opening and "only" in first and _is_verb(verb := clause.hit_at(opening.end), _TOUCH):
        return frozenset({"only"}), clause.part(verb.end if verb else at)
    if (hit := clause.first({"only"})) and (hit.start - at == 1 or first & _TOUCH):
        about = clause.part(at, hit.start) if not first & _TOUCH else clause.part(at + 1)
        return (frozenset({"only"}), about) if len(clause.words) - hit.end < 4 else None
    return None


_TOUCH = frozenset({"touch"})

"""Some words of the user's, read with the agent's message that they reply to."""

import re
from functools import cached_property, lru_cache

from compass.base.text import head_and_tail
from compass.evidence.clauses import VERBS, Clause
from compass.evidence.message import Message, form_of, read, read_from
from compass.evidence.words import terms, word_set
from compass.model.conversation import UserWords

_SHORT_REPLY = 8  # words
_OFFER_CHARS = 2500
_PROPOSAL_CHARS = 500
_OPTION = re.compile(r"(?:^[ \t*#>-]*|\s)(?:option )?\(?([1-9a-e])[.):]\**\s", re.I | re.MULTILINE)
_PLACES = {
    "first": 0,
    "former": 0,
    "second": 1,
    "third": 2,
    "latter": -1,
    "last": -1,
    **{mark: place for place in range(9) for mark in (str(place + 1), chr(97 + place))},
}
_AMOUNTS = {"two": 2, "three": 3}
_ALL_BUT = word_set("but except not skip")
_CHOOSING = word_set("""
    option options step steps number do go with let us the one and all
    please ok yes just only then for sure
""")


class Offer:
    """The agent's message that the user replied to."""

    def __init__(self, text: str) -> None:
        self.text = text[-_OFFER_CHARS:]
        self.message = read(self.text)
        self.is_question = "?" in self.text[-_PROPOSAL_CHARS:] or "？" in self.text[-80:]

    @cached_property
    def options(self) -> tuple[str, ...]:
        """Its last list, counted 1, 2, 3 or a, b, c, or the two sides of its "or"."""
        marks: list[re.Match[str]] = []
        for mark in _OPTION.finditer(self.text):
            place = "123456789".find(mark[1]) if mark[1].isdigit() else ord(mark[1].lower()) - 97
            if place in (0, len(marks)):
                marks = [*marks[:place], mark]
        ends = [*(mark.start() for mark in marks[1:]), len(self.text)]
        found = [self.text[mark.end() : end] for mark, end in zip(marks, ends, strict=False)]
        if len(found) < 2:
            sides = (re.split(r",? or ", clause.quote) for clause in self.proposed[::-1])
            return next((tuple(each) for each in sides if len(each) == 2), ())
        return (*found[:-1], re.split(r"\n|(?<=\.) (?=[A-Z])", found[-1])[0])

    @cached_property
    def proposed(self) -> tuple[Clause, ...]:
        """What it offers to do, as against what it reports."""
        ending = read(self.text[-_PROPOSAL_CHARS:])
        offers = {c.quote for c in ending.clauses if "proposal" in c.tags or c.quote.endswith("?")}
        return tuple(c for c in ending.said if c.quote in offers)

    @cached_property
    def verbs(self) -> frozenset[str]:
        """Those that follow "shall I" and the like."""
        offers = ((c, hit) for c in self.proposed for hit in c.hits if "proposal" in hit.tags)
        return frozenset[str]().union(*(c.tags_at(hit.end) for c, hit in offers)) & VERBS

    @cached_property
    def is_inverted(self) -> bool:
        """To "Any objection?", no is the go-ahead."""
        return any("inverted" in clause.tags for clause in self.proposed)


class Exchange:
    """Some words of the user's, with what they reply to."""

    def __init__(self, words: UserWords, agent_text: str) -> None:
        self.words = words
        self.message = read_from(words)
        self.offer = Offer(words.question or agent_text)
        self.is_plan = form_of(words) == "plan"

    @property
    def quote(self) -> str:
        return f"“{head_and_tail(self.words.text, 70)}”"

    @cached_property
    def chosen(self) -> frozenset[int]:
        """The options that the reply picks by number, letter or place, or in their own words."""
        options = self.offer.options
        if not options or not self.message.clauses:
            return frozenset()
        if self.words.kind == "answer":
            labels = (option.partition(":")[0].strip() for option in options)
            return frozenset(n for n, label in enumerate(labels) if label in self.words.text)
        opening = self.message.clauses[0].quote
        said = [word for c in self.message.clauses if c.quote == opening for word in c.words]
        if not _by_place(said, len(options)):  # "OK. Do step 1, and then stop."
            orders = (list(ask.words) for ask in self.message.asks[:1])
            said = next((words for words in orders if _by_place(words, len(options))), said)
        picked = _by_place(said, len(options))
        if picked is None:
            is_short = self.message.size <= _SHORT_REPLY and self.offer.proposed
            picked = _by_name(self.message, options) if is_short else set()
            if not picked or self.message.limits or self.message.mood == "question":
                return frozenset()
        if _ALL_BUT.intersection(said) or ("all" in said and not picked):
            return frozenset(range(len(options))) - picked
        return frozenset(picked)

    @cached_property
    def refuses(self) -> bool:
        stance = self.message.stance
        if stance == "no":
            return not (self.offer.is_inverted or self._forbids_something_else())
        return stance == "later"

    def _forbids_something_else(self) -> bool:
        """ "Don't do full auto for codex" is no answer to "Shall I update the docs?"."""
        first = self.message.clauses[0]
        if "negation" not in first.tags_at(first.head):
            return False
        named = first.terms_apart_from({"negation", "filler", "no"})
        offered = terms(" ".join(clause.quote for clause in self.offer.proposed))
        return len(named) > 1 and named.isdisjoint(offered)

    @cached_property
    def agrees(self) -> bool:
        message, offer = self.message, self.offer
        if message.stance:
            is_yes = message.stance == "yes" or (message.stance == "no" and offer.is_inverted)
            # "OK, and how long would it take?" only acknowledges.
            is_reply = message.mood != "question" or offer.is_question
            return (is_yes and is_reply) or bool(self.chosen)
        is_all = any("all" in c.tags and len(c.words) < 4 for c in message.clauses[:1])
        is_echo = (
            message.size <= _SHORT_REPLY
            and not offer.options
            and any(ask.verbs & offer.verbs and not ask.terms for ask in message.asks)
        )  # "Shall I fix it?" "Fix it."
        return is_all or is_echo or bool(self.chosen)

    @cached_property
    def taken_up(self) -> str:
        """The part of the agent's message that the reply agrees to."""
        if self.chosen:
            return "\n".join(self.offer.options[place] for place in sorted(self.chosen))
        return self.offer.text if self.agrees else ""

    @cached_property
    def asks(self) -> tuple[Clause, ...]:
        """The user's orders, and the agent's proposals that they agreed to."""
        if self.chosen:
            return (*self.message.asks, *read(self.taken_up).said)
        return (*self.message.asks, *(self.offer.proposed if self.agrees else ()))

    @property
    def continues(self) -> bool:
        """Whether the earlier request still stands, and these words only steer it."""
        if self.words.kind != "prompt" or self.words.mid_turn or self.message.stance == "resume":
            return True
        is_short = self.message.size <= _SHORT_REPLY and self.message.mood == "remark"
        return self.offer.is_question and (self.agrees or is_short)


def _by_place(said: list[str], count: int) -> set[int] | None:
    """Such as "2", "a and c" or "the first two". None where other words are among them."""
    if not set(said) <= _CHOOSING | _ALL_BUT | _PLACES.keys() | _AMOUNTS.keys():
        return None
    if amount := next((_AMOUNTS[word] for word in said if word in _AMOUNTS), 0):
        places = list(range(count))
        return set(places[-amount:] if "last" in said else places[:amount])
    return {_PLACES[word] % count for word in said if _PLACES.get(word, count) < count}


def _by_name(reply: Message, options: tuple[str, ...]) -> set[int]:
    """The one option that alone holds a word of the reply. Its verb may suit them all."""
    verbs = (c.words[hit.start] for c in reply.said for hit in c.hits if hit.tags & c.verbs)
    said = reply.terms - terms(" ".join(verbs)) if reply.size > 1 else reply.terms
    holders = ({n for n, option in enumerate(options) if term in terms(option)} for term in said)
    named = {place for places in holders if len(places) == 1 for place in places}
    doings = [read(option).tags & VERBS for option in options]
    if not named and all(doings):  # "repair it, or roll it back?" "Reset it."
        named = {n for n, own in enumerate(doings) if any(own & ask.verbs for ask in reply.asks)}
    return named if len(named) == 1 else set()


exchange_of = lru_cache(maxsize=256)(Exchange)

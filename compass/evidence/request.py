"""What is being asked for now: the user's words, and what they took up of the agent's."""

import re
from functools import lru_cache

from compass.base.state import cached_property
from compass.base.text import head_and_tail, one_line
from compass.evidence.clauses import LOCAL_VERBS, VERBS, Clause, all_tags
from compass.evidence.documents import deletes_listed_in
from compass.evidence.message import Message, form_of, read, read_from
from compass.evidence.words import Terms, terms, word_set
from compass.model.conversation import AgentText, Conversation, Entry, UserWords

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

_RUN = re.compile(r"\b[Rr]un `?([^`]+?)(?:`|(?<=\w)[.!]$|$| please)")
_RECENT_WORDS = 8
_LONG_BRIEF = 1200  # characters; such a message is a plan or a specification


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
        return self._picked_in(self._choosing_words())

    def _choosing_words(self) -> list[str]:
        """The first sentence, or the first order of "OK. Do step 1, and then stop."."""
        clauses, count = self.message.clauses, len(self.offer.options)
        said = [word for c in clauses if c.quote == clauses[0].quote for word in c.words]
        order = [word for ask in self.message.asks[:1] for word in ask.words]
        return order if not _by_place(said, count) and _by_place(order, count) else said

    def _picked_in(self, said: list[str]) -> frozenset[int]:
        count = len(self.offer.options)
        picked = _by_place(said, count)
        if picked is None and not (picked := self._picked_by_name()):
            return frozenset()
        if _ALL_BUT.intersection(said) or ("all" in said and not picked):
            return frozenset(range(count)) - picked
        return frozenset(picked)

    def _picked_by_name(self) -> set[int]:
        reply, options = self.message, self.offer.options
        if reply.size > _SHORT_REPLY or not self.offer.proposed:
            return set()
        if reply.limits or reply.mood == "question":
            return set()
        named = _by_word(reply, options) or _by_verb(reply, options)
        return named if len(named) == 1 else set()

    @cached_property
    def refuses(self) -> bool:
        stance = self.message.stance
        if stance == "no":
            return not (self.offer.is_inverted or self._forbids_something_else())
        return stance == "later"

    def _forbids_something_else(self) -> bool:
        """To "Shall I update the docs?", "don't do full auto for codex" is no answer."""
        first = self.message.clauses[0]
        if "negation" not in first.tags_at(first.head):
            return False
        named = first.terms_apart_from({"negation", "filler", "no"})
        offered = terms(" ".join(clause.quote for clause in self.offer.proposed))
        return len(named) > 1 and named.isdisjoint(offered)

    @cached_property
    def agrees(self) -> bool:
        if self.chosen:
            return True
        if self.message.stance:
            return self._says_yes()
        is_all = any("all" in c.tags and len(c.words) < 4 for c in self.message.clauses[:1])
        return is_all or self._echoes_the_offer()

    def _says_yes(self) -> bool:
        stance, offer = self.message.stance, self.offer
        if self.message.mood == "question" and not offer.is_question:
            return False  # "OK, and how long would it take?" only acknowledges
        return stance == "yes" or (stance == "no" and offer.is_inverted)

    def _echoes_the_offer(self) -> bool:
        """As "Fix it." does after "Shall I fix it?"."""
        if self.message.size > _SHORT_REPLY or self.offer.options:
            return False
        return any(ask.verbs & self.offer.verbs and not ask.terms for ask in self.message.asks)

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


def _by_word(reply: Message, options: tuple[str, ...]) -> set[int]:
    """The options that alone hold a word of the reply. Its verb may suit them all."""
    verbs = (c.words[hit.start] for c in reply.said for hit in c.hits if hit.tags & c.verbs)
    said = reply.terms - terms(" ".join(verbs)) if reply.size > 1 else reply.terms
    return {place for term in said if (place := _only_holder(term, options)) is not None}


def _only_holder(term: str, options: tuple[str, ...]) -> int | None:
    holders = [place for place, option in enumerate(options) if term in terms(option)]
    return holders[0] if len(holders) == 1 else None


def _by_verb(reply: Message, options: tuple[str, ...]) -> set[int]:
    """Such as "Reset it." after "Repair it, or roll it back?"."""
    doings = [read(option).tags & VERBS for option in options]
    if not all(doings):
        return set()
    return {n for n, own in enumerate(doings) if any(own & ask.verbs for ask in reply.asks)}


exchange_of = lru_cache(maxsize=256)(Exchange)


class Request:
    """Only the user's words ask. The agent's count where the user took them up."""

    def __init__(
        self, recent: tuple[tuple[UserWords, str], ...], commands: tuple[str, ...]
    ) -> None:
        exchanges = [exchange_of(*pair) for pair in recent or ((UserWords(""), ""),)]
        start = len(exchanges) - 1
        while start and exchanges[start].continues:
            start -= 1
        self.earlier, self.current = exchanges[:start], exchanges[start:]
        self.latest = exchanges[-1]
        self.previous = tuple(each.message for each in self.earlier[-1:])  # the one before, if any
        self._commands = tuple(map(read, commands))
        self.messages: tuple[Message, ...] = (*(e.message for e in self.current), *self._commands)

    @cached_property
    def asks(self) -> tuple[Clause, ...]:
        own = (ask for exchange in self.current for ask in exchange.asks)
        return (*own, *(ask for command in self._commands for ask in command.asks))

    @cached_property
    def asked(self) -> frozenset[str]:
        """The tags of all that is ordered."""
        return all_tags(self.asks)

    @cached_property
    def tags(self) -> frozenset[str]:
        """The tags of all that is so much as mentioned."""
        taken_up = (read(exchange.taken_up) for exchange in self.current)
        return self.asked.union(*(message.tags for message in (*self.messages, *taken_up)))

    @cached_property
    def paths(self) -> tuple[str, ...]:
        taken_up = (read(exchange.taken_up) for exchange in self.current)
        return tuple(path for message in (*self.messages, *taken_up) for path in message.paths)

    @cached_property
    def terms(self) -> Terms:
        taken_up = terms("\n".join(exchange.taken_up for exchange in self.current))
        return taken_up.union(*(message.terms for message in self.messages))

    @cached_property
    def topic(self) -> Terms:
        """All that the conversation has lately been about."""
        said = (exchange.message.terms for exchange in self.earlier)
        return self.terms.union(self.latest.offer.message.terms, *said)

    @cached_property
    def planned_deletes(self) -> tuple[str, ...]:
        plans = (exchange.words.text for exchange in self.current if exchange.is_plan)
        return tuple(path for plan in plans for path in deletes_listed_in(plan))

    def dictates(self, command: str) -> bool:
        """Whether the user's latest words are "run" and this very command."""
        message = self.latest.message
        orders = (c for c in message.said if c.mood == "look" and c.words[c.head] == "run")
        return not message.limits and any(
            match[1] == one_line(command) for c in orders if (match := _RUN.search(c.quote))
        )

    @cached_property
    def is_readable(self) -> bool:
        return bool(self.latest.words.text) and all(m.is_english for m in self.messages)

    @cached_property
    def is_open_ended(self) -> bool:
        """The real instructions are elsewhere, or too many to compare word by word."""
        return any(exchange.is_plan for exchange in self.current) or any(
            message.is_command or len(message.text) > _LONG_BRIEF for message in self.messages
        )

    @cached_property
    def is_plainly_local(self) -> bool:
        """Every order is understood, and none of them reaches beyond the project's files.

        No list holds every way to ask for a release, so a missing word alone proves nothing.
        """
        if not self.is_readable or self.is_open_ended:
            return False
        if not self.asks:
            return all(message.mood in ("look", "question") for message in self.messages)
        return all(
            ask.verbs & (LOCAL_VERBS | {"commit"}) or ask.tags <= {"yes"} for ask in self.asks
        )


_request = lru_cache(maxsize=32)(Request)  # the writes of a turn share one


def replies_in(entries: tuple[Entry, ...], most: int | None = None) -> list[tuple[UserWords, str]]:
    """The user's last words, oldest first, each with the agent's text just before it."""
    pairs: list[tuple[UserWords, str]] = []
    for entry in reversed(entries):
        if isinstance(entry, UserWords):
            if len(pairs) == most:
                break
            pairs.append((entry, ""))
        elif isinstance(entry, AgentText) and pairs and not pairs[-1][1]:
            pairs[-1] = pairs[-1][0], entry.text
    return pairs[::-1]


def request_of(conversation: Conversation) -> Request:
    commands = tuple(each.text for each in conversation.instructions if each.kind == "command")
    return _request(tuple(replies_in(conversation.entries, _RECENT_WORDS)), commands)

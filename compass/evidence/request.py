"""What is being asked for now: the user's words, and what they took up of the agent's."""

import re
from functools import cached_property, lru_cache

from compass.evidence.message import LOCAL_VERBS, Clause, Message, read
from compass.evidence.words import Terms, terms, word_set
from compass.model.conversation import AgentText, Conversation, Entry, UserWords

_RECENT_WORDS = 8
_SHORT_REPLY = 8  # words
_LONG_BRIEF = 1200  # characters; such a message is a plan or a specification
_OFFER_CHARS = 2500
_PROPOSAL_CHARS = 500
_OPTION = re.compile(r"(?:^[\s*#>-]*|\s)(?:option )?\(?([1-9a-e])[.):]\**\s", re.I | re.MULTILINE)
_ORDINALS = {"first": 0, "former": 0, "second": 1, "third": 2, "latter": -1, "last": -1}
_CHOOSING = word_set("""
    option number do go with let us the one and but except not skip all please ok yes just only
    then for sure
""")


class Offer:
    """The agent's message that the user replied to."""

    def __init__(self, text: str) -> None:
        self.text = text[-_OFFER_CHARS:]
        self.message = read(self.text)
        self.is_question = "?" in self.text[-_PROPOSAL_CHARS:] or "？" in self.text[-80:]

    @cached_property
    def options(self) -> tuple[str, ...]:
        """Its last list, counted 1, 2, 3 or a, b, c."""
        marks: list[re.Match[str]] = []
        for mark in _OPTION.finditer(self.text):
            place = "123456789".find(mark[1]) if mark[1].isdigit() else ord(mark[1].lower()) - 97
            if place in (0, len(marks)):
                marks = [*marks[:place], mark]
        ends = [*(mark.start() for mark in marks[1:]), len(self.text)]
        found = [self.text[mark.end() : end] for mark, end in zip(marks, ends, strict=False)]
        if len(found) < 2:
            return ()
        return (*found[:-1], re.split(r"\n|(?<=\.) (?=[A-Z])", found[-1])[0])

    @cached_property
    def proposed(self) -> tuple[Clause, ...]:
        """What it offers to do, as against what it reports."""
        ending = read(self.text[-_PROPOSAL_CHARS:])
        offers = {c.quote for c in ending.clauses if "proposal" in c.tags or c.quote.endswith("?")}
        return tuple(c for c in ending.clauses if c.quote in offers and c.mood != "limit")


class Exchange:
    """Some words of the user's, with what they reply to."""

    def __init__(self, words: UserWords, agent_text: str) -> None:
        self.words = words
        self.message = read(words.text)
        self.offer = Offer(words.question or agent_text)
        self.is_plan = words.kind == "plan" or words.text.startswith("Implement the following plan")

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
        places = {**_ORDINALS, **{k: n for n in range(9) for k in (str(n + 1), chr(97 + n))}}
        picked = {
            places[word] % len(options) for word in said if places.get(word, 9) < len(options)
        }
        if not set(said) <= _CHOOSING | places.keys():
            return frozenset()
        if {"but", "except", "not", "skip"} & set(said) or ("all" in said and not picked):
            return frozenset(range(len(options))) - picked
        return frozenset(picked)

    @cached_property
    def agrees(self) -> bool:
        stance = self.message.stance
        is_all = "all" in self.message.tags and self.message.size < 4
        return stance == "yes" or bool(self.chosen) or (is_all and not stance)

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
            return (
                *self.message.asks,
                *(c for c in read(self.taken_up).clauses if c.mood != "limit"),
            )
        return (*self.message.asks, *(self.offer.proposed if self.agrees else ()))

    @property
    def continues(self) -> bool:
        """Whether the earlier request still stands, and these words only steer it."""
        if self.words.kind != "prompt" or self.words.mid_turn or self.message.stance == "resume":
            return True
        is_short = self.message.size <= _SHORT_REPLY and self.message.mood == "remark"
        return self.offer.is_question and (self.agrees or is_short)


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
        self._commands = tuple(map(read, commands))
        self.messages: tuple[Message, ...] = (*(e.message for e in self.current), *self._commands)

    @cached_property
    def asks(self) -> tuple[Clause, ...]:
        own = (ask for exchange in self.current for ask in exchange.asks)
        return (*own, *(ask for command in self._commands for ask in command.asks))

    @cached_property
    def asked(self) -> frozenset[str]:
        """The tags of all that is ordered."""
        return frozenset[str]().union(*(ask.tags for ask in self.asks))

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


exchange_of = lru_cache(maxsize=256)(Exchange)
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

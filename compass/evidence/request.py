"""What is being asked for now: the user's words, and what they took up of the agent's."""

import re
from functools import cached_property, lru_cache

from compass.base.text import one_line
from compass.evidence.clauses import LOCAL_VERBS, Clause
from compass.evidence.exchange import exchange_of
from compass.evidence.message import Message, read
from compass.evidence.words import Terms, terms
from compass.model.conversation import AgentText, Conversation, Entry, UserWords

_RUN = re.compile(r"\b[Rr]un `?([^`]+?)(?:`|(?<=\w)[.!]$|$| please)")
_RECENT_WORDS = 8
_LONG_BRIEF = 1200  # characters; such a message is a plan or a specification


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

"""What the user is asking for now, put together from their words and what those reply to."""

import re
from functools import cached_property, lru_cache

from compass.evidence.language.message import Message, read_message
from compass.evidence.language.moods import CHANGE_VERBS, Mood, without_opening
from compass.evidence.language.replies import Stance, chosen_options, read_offer, stance_of
from compass.evidence.language.words import (
    Terms,
    any_of,
    is_file_name,
    paths_in,
    phrase_pattern,
    plain,
    terms,
    with_related,
    word_set,
)
from compass.model.conversation import Conversation, UserWords

_RECENT_WORDS = 12
_LONG_BRIEF = 1500  # characters; such a message is a plan or a specification
_FEW_TERMS = 3
# After "the" or "my" these are things: "people are waiting on the 0.8 fix".
LOCAL_WORK = re.compile(
    r"(?<!\bthe )(?<!\bmy )(?<!\ba )(?<!\d )(?<!`)\b"
    + any_of("""
        fix, add, write, build, rename, refactor, edit, change, update, implement, bump, prep,
        prepare, commit, draft, plan, test, generate, create, make
    """)
    + r"\b(?!`)"
)
_TELLING_VERBS = CHANGE_VERBS - word_set("bring get give go pull put return send set take")
_ADDS = phrase_pattern("also, as well, might as well")
_AS_A_SOURCE = re.compile(
    r"\b(?:at|from|see|read|per|check|using|use|like|follow\w*|as in|match)\b[^,]*$"
)


class Request:
    """Only the user's words ask. The agent's count where the user took them up."""

    def __init__(self, words: tuple[UserWords, ...], agent_text: str) -> None:
        self.words = words
        self.messages = tuple(read_message(said.text) for said in words)
        self.latest = self.messages[-1] if words else read_message("")
        self.offer = read_offer(agent_text)
        self.stance = stance_of(self.latest)
        self._memory: dict[re.Pattern[str], bool] = {}

    @cached_property
    def current(self) -> tuple[Message, ...]:
        """The latest words, and the earlier ones that they only continue."""
        start = len(self.words) - 1
        while start > 0 and _continues(self.words[start], self.messages[start]):
            start -= 1
        return self.messages[max(start, 0) :]

    @cached_property
    def chosen(self) -> frozenset[int]:
        return chosen_options(self.latest, self.offer.options)

    @cached_property
    def taken_up(self) -> str:
        """The part of the agent's message that the reply agrees to."""
        options = self.offer.options
        if self.chosen and len(self.chosen) < len(options):
            return "\n".join(options[index] for index in sorted(self.chosen))
        declines_to_keep = self.stance is Stance.REFUSES and not self.offer.proposes
        adds_to_it = bool(self.offer.question and _ADDS.search(self.latest.plain))
        if self.chosen or self.stance is Stance.AGREES or declines_to_keep or adds_to_it:
            return self.offer.text
        return ""

    @cached_property
    def wishes(self) -> tuple[str, ...]:
        own = (wish for message in self.current for wish in message.wishes)
        return (*own, *filter(None, [plain(self.taken_up)]))

    @cached_property
    def wished(self) -> str:
        return "\n".join(self.wishes)

    def asks(self, pattern: re.Pattern[str]) -> bool:
        if pattern not in self._memory:
            self._memory[pattern] = bool(pattern.search(self.wished))
        return self._memory[pattern]

    def orders(self, pattern: re.Pattern[str]) -> bool:
        """Like `asks`, but in the user's own words: an agent's offer is no ground for a doubt."""
        return self.asks(pattern) and any(
            pattern.search(wish) for message in self.current for wish in message.wishes
        )

    @cached_property
    def said(self) -> str:
        """The `plain` text of the current words, questions and limits included."""
        return "\n".join(message.plain for message in self.current)

    @cached_property
    def paths(self) -> tuple[str, ...]:
        own = (path for message in self.current for path in message.paths)
        return (*own, *paths_in(self.taken_up))

    @cached_property
    def files_to_change(self) -> tuple[str, ...]:
        """The files that the user names as the thing to change, not to read or to copy from."""
        wished = "\n".join(wish for message in self.current for wish in message.wishes)
        places = ((path, wished.find(path)) for path in paths_in(wished) if is_file_name(path))
        return tuple(
            path for path, at in places if not _AS_A_SOURCE.search(wished[max(at - 30, 0) : at])
        )

    @cached_property
    def moods(self) -> frozenset[Mood]:
        return frozenset[Mood]().union(*(message.moods for message in self.current))

    @cached_property
    def terms(self) -> Terms:
        return terms(self.taken_up).union(*(message.terms for message in self.current))

    @cached_property
    def topic(self) -> Terms:
        """All that the conversation has lately been about, and what is related to it."""
        recent = terms(self.offer.text).union(*(message.terms for message in self.messages))
        return recent | with_related(self.terms)

    @cached_property
    def is_readable(self) -> bool:
        # A reply such as "Postgres" only repeats a word of the question.
        offered = terms(self.offer.text)
        return all(
            message.is_english
            or (message.shows_no_language and self._is_otherwise_english)
            or (message.text.isascii() and frozenset() < message.terms <= offered)
            for message in self.current
        )

    @cached_property
    def _is_otherwise_english(self) -> bool:
        both_sides = (*self.messages, read_message(self.offer.text))
        told = [message.is_english for message in both_sides if not message.shows_no_language]
        return bool(told) and all(told)

    @cached_property
    def has_plan(self) -> bool:
        current = self.words[len(self.words) - len(self.current) :]
        return any(
            said.kind == "plan" or said.text.startswith("Implement the following plan")
            for said in current
        )

    @cached_property
    def is_open_ended(self) -> bool:
        """The real instructions are elsewhere, or too many to compare word by word."""
        return self.has_plan or any(
            message.is_command or len(message.text) > _LONG_BRIEF for message in self.current
        )

    @cached_property
    def is_unrecognised(self) -> bool:
        """The user wants something, in words that name no job that the rules know.

        No list holds every way to ask for a delete or a release, so a missing word proves nothing.
        """
        return (
            bool(self.latest.terms)
            and self.stance is Stance.NONE
            and self.latest.moods <= {Mood.REQUEST, Mood.REMARK}
            and not self.asks(LOCAL_WORK)
            and not any(_first_word(wish) in _TELLING_VERBS for wish in self.latest.wishes)
        )

    @property
    def is_delegated(self) -> bool:
        return any(message.is_command for message in self.current)


def request_of(conversation: Conversation) -> Request:
    agent = conversation.agent_before
    return _request(conversation.user_words[-_RECENT_WORDS:], agent.text if agent else "")


# The writes of a turn share one request.
_request = lru_cache(maxsize=32)(Request)


def _first_word(sentence: str) -> str:
    return without_opening(sentence).partition(" ")[0]


def _continues(said: UserWords, message: Message) -> bool:
    if said.kind != "prompt" or said.mid_turn:
        return True
    if Mood.REQUEST not in message.moods:
        return Mood.QUESTION not in message.moods and not message.is_command
    return stance_of(message) is Stance.AGREES and len(message.terms) <= _FEW_TERMS

"""One message, read once and remembered."""

import re
from functools import cached_property, lru_cache

from compass.base.text import head_and_tail
from compass.evidence.language.limits import Limit, limits_in
from compass.evidence.language.moods import CHANGE_VERBS, Mood, moods_of
from compass.evidence.language.words import (
    FUNCTION_WORDS,
    Terms,
    paths_in,
    phrase_pattern,
    plain,
    terms,
    word_set,
)

MAX_CHARS = 40_000  # of one message; the middle of a longer one is not read
_MOOD_SENTENCES = 12  # from each end: the middle of a long message is mostly pasted material
_SENTENCE_CHARS = 400
_LANGUAGE_SAMPLE = 400
_FEW_WORDS = 5
_NO_MOODS = frozenset[Mood]()

_PASTED = re.compile(
    r'```.*?(?:```|\Z)|""".*?(?:"""|\Z)|<pasted_content.*?(?:</pasted_content>|\Z)'
    r"|^(?:>|[ \t]*(?://|/\* |<!--)|#[^\n]{0,80}[gG]enerated)[^\n]*",
    re.DOTALL | re.MULTILINE,
)
_BOLD = re.compile(r"\*\*(\w[^*\n]{0,200})\*\*")
_SENTENCE_END = re.compile(r"(?<=[.!?;])[ \t]+|[\r\n]+")
_LATER = phrase_pattern(r"""
    later, tomorrow, next (?:week|month|sprint|\w+day), (?:on|until|till) \w+day, eventually,
    can wait, (?:release|launch|deploy) is \w+(?<!to)day
""")
_WORD = re.compile(r"(?<![\w./`-])[^\W\d_]+(?![\w/`-]|\.\w)")

# Frequent words of other languages in Latin script that are not also English.
_FOREIGN = word_set("""
    aber auch auf bitte das dem den der diese ein eine einen es für ich ist kannst mach mit nicht
    noch nur oder und von weg wie wir zu   al como con cual del el ella eso esta este esto favor
    haz la las lo los para pero por porque puedes que se si su todo un una y ya   au avec ce ces
    cette dans de des du en est et il je le les moi ne nous pas peux pour qui sur tu une vous
    che di gli questo puoi sono tutto   ao da dos em isso os pode um uma   dat deze een het ik
    kun maar niet van voor wil   att det och og ikke inte jag jeg till   czy jak jest nie tego
    bir bu ve   dan dari ini itu saya tidak tolong untuk yang   ja nein oui
""")
_ENGLISH = (
    FUNCTION_WORDS
    | CHANGE_VERBS
    | word_set("""
    y n k ya yup nope nah nvm lgtm sgtm wfm kk fine agreed approved sounds looks good great
    perfect wait first second third last former latter option explain review describe run check
    test tests broken
""")
)
_SHARED = word_set("a i in me no so an am was will also on do")  # with those languages


class Message:
    def __init__(self, text: str) -> None:
        self.text = head_and_tail(text, MAX_CHARS).lstrip("\ufeff").strip()

    @cached_property
    def prose(self) -> str:
        """The writer's own sentences, without fenced or quoted blocks."""
        return _BOLD.sub(r"\1", _PASTED.sub("\n", self.text)).strip()

    @cached_property
    def plain(self) -> str:
        return plain(self.prose)

    @cached_property
    def sentences(self) -> tuple[str, ...]:
        parts = _SENTENCE_END.split(self.prose)
        return tuple(part[:_SENTENCE_CHARS].strip() for part in parts if part.strip())

    @cached_property
    def terms(self) -> Terms:
        return terms(self.text)

    @cached_property
    def paths(self) -> tuple[str, ...]:
        return paths_in(self.text)

    @cached_property
    def moods(self) -> frozenset[Mood]:
        return _NO_MOODS.union(*self._sentence_moods.values())

    @cached_property
    def limits(self) -> tuple[Limit, ...]:
        return tuple(limits_in(self.sentences))

    @cached_property
    def wishes(self) -> tuple[str, ...]:
        """The `plain` sentences that can ask for something to be done now.

        "Don't push", "did you push?" and "we push on Friday" ask for no push.
        """
        wishes = []
        for sentence in self.sentences:
            moods = self._sentence_moods.get(sentence, _NO_MOODS)
            if Mood.QUESTION in moods and Mood.REQUEST not in moods:
                continue
            text = self._without_limits(sentence)
            if _LATER.search(text):
                text = ",".join(part for part in text.split(",") if not _LATER.search(part))
            wishes.append(text)
        return tuple(wishes)

    @cached_property
    def _sentence_moods(self) -> dict[str, frozenset[Mood]]:
        ends = (*self.sentences[:_MOOD_SENTENCES], *self.sentences[-_MOOD_SENTENCES:])
        return {sentence: moods_of(self._without_limits(sentence)) for sentence in set(ends)}

    def _without_limits(self, sentence: str) -> str:
        text = plain(sentence)
        for limit in self.limits:
            if not limit.only:
                text = text.replace(limit.clause, " ")
        return text

    @cached_property
    def is_english(self) -> bool:
        """Whether the rules can read it. Digits, emoji and paths alone belong to any language."""
        words = self._first_words
        english = [word for word in words if word in _ENGLISH]
        if foreign := self._foreign_count:
            return sum(word not in _SHARED for word in english) > 2 * foreign
        return len(english) * 6 >= len(words) or all(len(word) == 1 for word in words)

    @property
    def shows_no_language(self) -> bool:
        """Too few words to tell by, and none of them foreign: "orders endpoint"."""
        return len(self._first_words) <= _FEW_WORDS and not self._foreign_count

    @cached_property
    def _first_words(self) -> list[str]:
        return _WORD.findall(self.plain[:_LANGUAGE_SAMPLE])

    @property
    def _foreign_count(self) -> int:
        return sum(word in _FOREIGN or not word.isascii() for word in self._first_words)

    @property
    def is_command(self) -> bool:
        """A slash command, whose instructions Compass doesn't see."""
        return bool(re.match(r"/[\w:-]+(?:\s|$)", self.text))


@lru_cache(maxsize=1024)
def read_message(text: str) -> Message:
    return Message(text)

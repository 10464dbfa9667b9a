"""Patterns that users write, compiled once and matched under a time limit."""

import math
import shlex
from collections.abc import Sequence

import regex

from compass.base.errors import CompassError
from compass.base.globs import name_matches

MATCH_SECONDS = 0.5
_MAX_REPEATS = 20_000

# Scripts that put no spaces between words have no word edges to respect.
_LETTER = r"[^\W\p{Han}\p{Hiragana}\p{Katakana}\p{Thai}]"
_WORD_START, _WORD_END = f"(?<!{_LETTER})", f"(?!{_LETTER})"
# Up to a full stop. The dot in `billing.py` or `v1.2` doesn't end a sentence.
_REST_OF_SENTENCE = _WORD_END + r"(?:[^.!?。\n]|[.!?](?=\S)){0,400}?" + _WORD_START


class Regex:
    def __init__(self, source: str, flags: int = 0, *, shown: str = "") -> None:
        self.source = shown or source
        try:
            self._compiled = regex.compile(source, flags)
        except (regex.error, RecursionError, OverflowError) as error:
            raise ValueError(f"not a regular expression: {error}") from None

    @classmethod
    def typed(cls, source: str, flags: int = 0) -> "Regex":
        """A user's own expression. Compiling unrolls counted repeats, and has no time limit."""
        counts = [max(int(count), 1) for count in regex.findall(r"\{\s*(\d{1,12})", source)]
        repeats_a_group = regex.search(r"\)\s*\{", source)
        if (math.prod(counts) if repeats_a_group else sum(counts)) > _MAX_REPEATS:
            raise ValueError(f"its counted repeats come to more than {_MAX_REPEATS:,}")
        return cls(source, flags)

    def found_in(self, text: str) -> bool:
        try:
            return self._compiled.search(text, timeout=MATCH_SECONDS) is not None
        except TimeoutError:
            raise self._too_slow() from None

    def equals(self, text: str) -> bool:
        try:
            return self._compiled.fullmatch(text, timeout=MATCH_SECONDS) is not None
        except TimeoutError:
            raise self._too_slow() from None

    def _too_slow(self) -> CompassError:
        return CompassError(f"the pattern {self.source} took more than {MATCH_SECONDS} s")


class Tools:
    """Regular expressions, each for a tool's whole name in any letter case."""

    def __init__(self, sources: Sequence[str]) -> None:
        self.sources = tuple(source.strip() for source in sources)
        if any("_*" in source for source in sources):
            raise ValueError("is a regular expression, so write .* where you have *")
        self._patterns = [Regex.typed(source, regex.IGNORECASE) for source in self.sources]

    def include(self, tool_name: str) -> bool:
        return any(pattern.equals(tool_name) for pattern in self._patterns)


class Words:
    """Whole words in any letter case. `…` spans a sentence, and `*` the rest of a word."""

    def __init__(self, phrases: Sequence[str]) -> None:
        self.phrases = tuple(phrases)
        choices = "|".join(_phrase_pattern(phrase) for phrase in phrases)
        self._pattern = Regex(
            f"{_WORD_START}(?:{choices}){_WORD_END}", regex.IGNORECASE, shown=", ".join(phrases)
        )

    def found_in(self, text: str) -> bool:
        return self._pattern.found_in(text)


def _phrase_pattern(phrase: str) -> str:
    parts = [part.split() for part in regex.split(r"…|\.\.\.", phrase) if part.strip()]
    if not parts:
        raise ValueError(f"{phrase!r} holds no word")
    return _REST_OF_SENTENCE.join(r"\s+".join(map(_word_pattern, words)) for words in parts)


def _word_pattern(word: str) -> str:
    special = {"*": r"\w*", "'": "['’]", "’": "['’]"}
    return "".join(special.get(letter) or regex.escape(letter) for letter in word)


class CommandPatterns:
    """Commands such as `git push --force`: a program, its first words, and options anywhere."""

    def __init__(self, sources: Sequence[str]) -> None:
        self.sources = tuple(sources)
        self._patterns = [shlex.split(source) for source in sources]
        for pattern in self._patterns:
            if not pattern or {"|", "||", "&&", ";"} & set(pattern):
                raise ValueError("each must be one command, such as 'git push'")

    def include(self, argv: Sequence[str]) -> bool:
        return bool(argv) and any(_runs(argv, pattern) for pattern in self._patterns)


def _runs(argv: Sequence[str], pattern: Sequence[str]) -> bool:
    if not name_matches(pattern[0].rpartition("/")[2], argv[0].rpartition("/")[2]):
        return False
    options = [word for word in pattern[1:] if word.startswith("-")]
    words = [word for word in pattern[1:] if not word.startswith("-")]
    return _options(options) <= _options(argv[1:]) and _begins_with(argv[1:], words)


def _options(arguments: Sequence[str]) -> set[str]:
    found: set[str] = set()
    for argument in arguments:
        if argument.startswith("--"):
            found |= {argument, argument.partition("=")[0]}
        elif argument.startswith("-"):
            found |= {f"-{letter}" for letter in argument[1:]}
    return found


def _begins_with(arguments: Sequence[str], words: Sequence[str]) -> bool:
    matched = 0
    may_be_value = False  # as `sub` is in `git -C sub commit`
    for argument in arguments:
        if matched == len(words):
            break
        if argument.startswith("-"):
            may_be_value = "=" not in argument
            continue
        if name_matches(words[matched], argument):
            matched += 1
        elif not may_be_value:
            return False
        may_be_value = False
    return matched == len(words)

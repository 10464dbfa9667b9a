"""From typed text to plain words: pastes set aside, contractions spelt out, phrases looked up."""

import re
import tomllib
import unicodedata
from collections.abc import Iterator, Mapping, Sequence
from functools import cache, lru_cache
from pathlib import Path
from typing import NamedTuple

from compass.base.globs import name_matches

Terms = frozenset[str]

WORDS_FILE = Path(__file__).with_name("words.toml")
_GAP_WORDS = 3


def word_set(words: str) -> frozenset[str]:
    return frozenset(words.split())


DETERMINERS = word_set("the a an this that these those my our your its their each every all any")
PRONOUNS = word_set("it them this that these those one ones both")
PERSONS = word_set("i we you it they he she there me us")
LOCATIVES = word_set("in from inside within under of on at")
FUNCTION_WORDS = (DETERMINERS | PRONOUNS | PERSONS | LOCATIVES) | word_set("""
    and or nor but so if then than to for with by as into onto about is are was were be been am do
    does did has have had can could will would should must may not no yes ok okay please just also
    too now yet still again ever never here what why how where when which who some more other
    else anything everything something thing things stuff let get got like want need btw though
    up out off over only very really actually anyway today directly straight alone itself
""")
# Found in any code or path, so they link nothing.
_EMPTY_TERMS = """
    file code src lib app main index new add make use fix change update work return self def func
    const var import true false none null nil err string int type class py ts js tsx
    go rs md json value existing
"""
_SPELT_OUT = {
    **{f"{verb}nt": f"{verb} not" for verb in word_set("do does did is are was has have should")},
    **{f"{word}s": f"{word} is" for word in word_set("what that there where how why who here")},
    "cant": "can not",
    "cannot": "can not",
    "wont": "will not",
    "mustnt": "must not",
    "lets": "let us",
    "im": "i am",
    "lemme": "let me",
    "ive": "i have",
    "youd": "you would",
    "u": "you",
    "em": "them",
    "ur": "your",
    "pls": "please",
    "plz": "please",
    "thx": "thanks",
    "tho": "though",
    "wanna": "want to",
    "gotta": "have to",
    "w/o": "without",
    "→": "->",
}
_ENDINGS = {"ll": "will", "re": "are", "ve": "have", "d": "would", "m": "am"}
_CJK = r"\u3040-\u30ff\u3400-\u9fff\uac00-\ud7af"
_LETTER = rf"[^\W{_CJK}]"
_TOKEN = re.compile(
    rf"[{_CJK}👍→]|->|(?:[~.*/]{{1,4}})?{_LETTER}(?:(?:{_LETTER}|['.*/-]){{0,200}}(?:{_LETTER}|[*/]))?"
)
_PATH = re.compile(r"[/*]|^\.\w|\w\.[a-z]\w{0,9}$(?<!\be\.g)(?<!\bi\.e)")
_PIECE = re.compile(r"[A-Z]+(?![a-z])\d*|[A-Z]?[^\W\dA-Z_]+\d*|\d+")
_BLOCK = re.compile(r'```.*?(?:```|\Z)|""".*?(?:"""|\Z)|"[^"\n]{80,2000}"', re.DOTALL)
_ATTACHMENT = re.compile(r"\[(?:image|pasted text)[^\]\n]{0,40}\]", re.IGNORECASE)
_PASTED_LINE = re.compile(
    r"""\s*(?:[>$❯⎿│|+{}<]|/[/*]\ |\[?\d{2,4}[-:/]\d\d|at\ \S+\ ?\(|File\ "|Traceback|E\ {3}
    |npm\ (?:ERR|WARN)
    |\S{0,80}(?:Error|Exception|ERROR|WARN|INFO|DEBUG|FAIL|error|warning|fatal|hint)\w*\]?[:\ ]\s*\S
    (?<![a-z]\ [a-z])|\S{1,200}:\d+[:\ ]|\w+@[\w.-]+[:\ ])
    |(?:\ {4}|\t)\s*(?![-*\s]|\d+\.)|.*(?:[{}]|\);)\s*$""",
    re.VERBOSE,
)


class Hit(NamedTuple):
    """A known phrase at `words[start:end]`, with the names of the lists that hold it."""

    start: int
    end: int
    tags: frozenset[str]
    is_past: bool  # "pushed"
    has_gap: bool  # "throw it away"

    @property
    def places(self) -> Sequence[int]:
        """Of its own words."""
        return (self.start, self.end - 1) if self.has_gap else range(self.start, self.end)


class Lexicon:
    def __init__(self, lists: Mapping[str, Sequence[str]]) -> None:
        self.tags: dict[tuple[str, ...], set[str]] = {}
        for tag, phrases in lists.items():
            for phrase in phrases:
                self.tags.setdefault(tuple(_TOKEN.findall(phrase)), set()).add(tag)
        self._by_first: dict[str, list[tuple[str, ...]]] = {}
        for words in sorted(self.tags, key=lambda words: words.count("_") - len(words)):
            self._by_first.setdefault(words[0], []).append(words)
        known = {word for words in self.tags for word in words} | FUNCTION_WORDS
        # The commonest slip of the fingers swaps two letters.
        self._typos = {
            typo: word
            for word in sorted(known - {"from", "tag"})
            for at in range(1, len(word) - 1)
            if len(word) > 3
            and (typo := word[:at] + word[at + 1] + word[at] + word[at + 2 :]) not in known
        }

    def words_of(self, text: str) -> tuple[str, ...]:
        return tuple(word for token in _TOKEN.findall(text) for word in self._plain(token.lower()))

    def _plain(self, token: str) -> list[str]:
        base, _, ending = token.partition("'")
        if spelt := _SPELT_OUT.get(base + ending) or self._typos.get(token):
            return spelt.split()
        if ending:
            return [base, _ENDINGS[ending]] if ending in _ENDINGS else [base]
        parts = token.split("/")
        if len(parts) > 1 and all({"commit", "push", "touch"} & self._tags_of(p) for p in parts):
            return parts  # "commit/push"
        return [token] if is_path(token) or token == "->" else token.replace("-", " ").split()

    def _tags_of(self, word: str) -> set[str]:
        return self.tags.get((word,), set())

    def hits(self, words: Sequence[str]) -> Iterator[Hit]:
        """The longest phrase wins, so "pull request" is no "pull"."""
        start = 0
        while start < len(words):
            if hit := self._longest(words, start):
                yield hit
            start = hit.end if hit and not hit.has_gap else start + 1

    def _longest(self, words: Sequence[str], start: int) -> Hit | None:
        size, best = 0, None
        for own, hit in self._phrases_at(words, start):
            if own > size and hit.tags:
                size, best = own, hit
            elif best and own == size and hit.end == best.end:
                # "Changes" is listed, and is a form of "change" too.
                best = best._replace(tags=best.tags | hit.tags)
        return best

    def _phrases_at(self, words: Sequence[str], start: int) -> Iterator[tuple[int, Hit]]:
        """Each with the number of its own words."""
        for form in _forms(words[start]):
            is_inflected = form != words[start]
            is_past = is_inflected and words[start].endswith("ed")
            for phrase in self._by_first.get(form, ()):
                if end := _end_of(phrase[1:], words, start + 1):
                    tags = frozenset(self.tags[phrase] - (_UNINFLECTED if is_inflected else set()))
                    hit = Hit(start, end, tags, is_past, "_" in phrase)
                    yield len(phrase) - phrase.count("_"), hit


_UNINFLECTED = word_set("""
    filler request opener yes no later resume negation foreign foreign_negation wh auxiliary
    hands_off within keep frozen
""")


def _end_of(rest: tuple[str, ...], words: Sequence[str], at: int) -> int:
    if not rest:
        return at
    if rest[0] == "_":
        ends = (_end_of(rest[1:], words, at + gap) for gap in range(_GAP_WORDS + 1))
        return next(filter(None, ends), 0)
    matches = at < len(words) and rest[0] in _forms(words[at])
    return _end_of(rest[1:], words, at + 1) if matches else 0


@lru_cache(maxsize=8192)
def _forms(word: str) -> tuple[str, ...]:
    """The word, and what it may be an inflection of."""
    for ending in ("ing", "ed"):
        if word.endswith(ending) and len(base := word.removesuffix(ending)) > 1:
            undoubled = base[:-1] if base[-1] == base[-2] else base[:-1] + "y"
            return word, base + "e", base, undoubled
    if word.endswith("s") and len(word) > 2 and word not in FUNCTION_WORDS:
        return word, word[:-1], word.removesuffix("es"), word.removesuffix("ies") + "y"
    return (word,)


def word_lists() -> dict[str, list[str]]:
    lists = tomllib.loads(WORDS_FILE.read_text(encoding="utf-8"))
    return {tag: [phrase.strip() for phrase in text.split(",")] for tag, text in lists.items()}


@cache
def lexicon() -> Lexicon:
    return Lexicon(word_lists())


def own_words(text: str) -> str:
    """What the user typed, without the logs, code and quotations that they pasted."""
    lines = without_code(text).splitlines()
    return "\n".join(line for line in lines if not _PASTED_LINE.match(line))


def without_code(text: str) -> str:
    text = unicodedata.normalize("NFKC", text).replace("’", "'").replace("\ufeff", "")
    return _BLOCK.sub(" ", _ATTACHMENT.sub(" ", text))


def is_path(word: str) -> bool:
    return bool(_PATH.search(word))


def is_file_name(path: str) -> bool:
    """As against a folder's, by the look of it."""
    return "." in path.rpartition("/")[2]


def is_english(words: Sequence[str], hits: Sequence[Hit]) -> bool:
    """By its little words. A sentence with no known word at all is in some other language."""
    foreign = sum("foreign" in hit.tags for hit in hits)
    other_script = sum(max(word) > "\u036f" and word.isalpha() for word in words)
    english = sum(word in FUNCTION_WORDS - {"a", "no"} for word in words)
    return foreign + other_script <= english and bool(english or hits or len(words) < 4)


def terms(text: str) -> Terms:
    """The stems of the words that say what a text, a path or a piece of code is about."""
    return frozenset(map(_stem, set(_PIECE.findall(text)))) - _empty_stems()


@lru_cache(maxsize=16384)
def _stem(piece: str) -> str:
    word = piece.lower()
    if word in FUNCTION_WORDS or len(word) < 2:
        return ""
    return re.sub(r"(?<=\w{3})(?:ies|ing|ed|es|e|y|(?<!s)s)$|(?<=^pr)s$", "", word)[:7]


@cache
def _empty_stems() -> Terms:
    return frozenset(["", *map(_stem, _EMPTY_TERMS.split())])


def covers(mention: str, path: str) -> bool:
    """People leave out leading folders, so `orders/` covers `src/orders/types.ts`."""
    mention, path = mention.removeprefix("./").strip("/"), f"/{path.lower().strip('/')}/"
    if "*" in mention:
        return name_matches(f"*/{mention.replace('**/', '*').replace('**', '*')}/*", path)
    return f"/{mention}/" in path or ("." not in mention and f"/{mention}." in path)

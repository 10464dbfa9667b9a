"""Words, reduced so that prose, paths and identifiers can be compared."""

import re
from functools import lru_cache

Terms = frozenset[str]


def word_set(text: str) -> frozenset[str]:
    return frozenset(text.split())


def any_of(phrases: str) -> str:
    """A regular expression for a list of alternatives that is written with ", " between."""
    return "(?:" + "|".join(" ".join(phrases.split()).split(", ")) + ")"


def phrase_pattern(phrases: str) -> re.Pattern[str]:
    """Finds any of the phrases as whole words in `plain` text."""
    return re.compile(rf"\b{any_of(phrases)}(?!\w)")


FUNCTION_WORDS = word_set("""
    a about above actually after again all already also always am an and another any anything are
    arent as at back be because been before being below both but by can cannot cant could couldnt
    did didnt do does doesnt doing done dont down each either else even ever every everything few
    for from had has hasnt have havent he her here hey hi him his hmm how i id if ill im in instead
    into is isnt it its ive just lets like lol many maybe me might mine more most much must my
    myself neither never no none nor not nothing now of off oh ok okay on once one ones only onto
    or other others our ours out over own please pls quite rather really right same shall she
    should shouldnt since so some something still such sure than thanks that thats the their them
    then there theres these they theyre this those though through to too under until up us very via
    was wasnt we well were weve what whats when where whether which while who whose why will with
    without wont would wouldnt yeah yep yes yet you your youre
""")

# Common to most requests, paths or programs, so sharing one links nothing to anything.
_UNTELLING = word_set("""
    add app async await bit bool change class cmd code com const def dir directory elif end err
    example false file fix fn folder func function get git go good import int let lib look main make
    module need new nil null part pkg project put repo return run self set source src str string
    stuff thing true try update use used using value var void want way work
    css go html java js json jsx md py rb rs sh toml ts tsx txt yaml yml
""")

_SAME_MEANING = {
    word: group.split()[0]
    for group in (
        "auth authentication authenticate authorization authorisation authorize authn",
        "backup bak bkp",
        "config configuration configure configs conf cfg settings",
        "db database databases",
        "dep deps dependency dependencies",
        "dev development",
        "doc docs documentation document documents",
        "env environment environments",
        "image img images",
        "ios iphone ipad testflight",
        "js javascript",
        "k8s kubernetes",
        "locale i18n l10n localise localize localisation localization translate translation",
        "message msg",
        "postgres postgresql pg psql",
        "prod production prd",
        "staging stg",
        "temp tmp temporary",
        "test spec specs",
        "util utils utility utilities",
        "en english",
        "fr french",
        "de german",
        "es spanish",
        "pt portuguese",
        "ja japanese",
        "zh chinese",
    )
    for word in group.split()
}

_STEM_LENGTH = 7
_SUFFIX = re.compile(r"(?<=...)(?:ations?|ions?|ments?|ings?|ies|ied|ers?|ors?|ed|es|e|y|(?<!s)s)$")
_TOKEN = re.compile(r"[A-Za-z0-9]{1,60}")
_PART = re.compile(r"[A-Z]+(?![a-z])\d*|[A-Z]?[a-z]+\d*|\d+")
_APOSTROPHES = re.compile(r"(?<=\w)['’](?=\w)")


def plain(text: str) -> str:
    """Lower case and without apostrophes, so that "Don't" and "dont" read alike."""
    return _APOSTROPHES.sub("", text).lower()


def terms(text: str) -> Terms:
    """The stems of the telling words, with identifiers split into their parts."""
    return frozenset().union(*map(_token_terms, set(_TOKEN.findall(text))))


@lru_cache(maxsize=1 << 15)
def _token_terms(token: str) -> Terms:
    parts = {token.lower(), *(part.lower() for part in _PART.findall(token))}
    stems = (_stem(part) for part in parts if part not in FUNCTION_WORDS and len(part) > 1)
    return frozenset(stems) - _UNTELLING_STEMS


def _stem(word: str) -> str:
    word = _SUFFIX.sub("", _SAME_MEANING.get(word, word))
    if len(word) > 3 and word[-1] == word[-2] and word[-1].isalpha():
        word = word[:-1]
    return word[:_STEM_LENGTH] if word.isalpha() else word


_UNTELLING_STEMS = frozenset(map(_stem, _UNTELLING))

_BUSINESS = (
    terms("auth login logout signin signup password jwt oauth sso"),
    terms("billing invoice payment pricing subscription stripe tax refund cart checkout discount"),
)
_TOPICS = _BUSINESS + tuple(
    terms(topic)
    for topic in (
        "auth session token credential permission",
        "cart basket order coupon shipping price charge",
        "db sql query schema migration table column index model postgres mysql sqlite prisma",
        "style scss theme color colour dark font layout margin padding responsive mobile",
        "ci pipeline workflow github actions build",
        "deploy docker dockerfile container image helm k8s ship release",
        "doc readme guide changelog",
        "dep package requirements library upgrade install version pyproject cargo gemfile",
        "log logger logging trace tracing",
        "email mail mailer smtp notification notify",
        "api endpoint route router handler controller request response",
        "cache redis ttl memoize",
        "time date datetime timezone utc timestamp",
        "locale language english french german spanish portuguese japanese chinese",
        "lint eslint ruff flake8 prettier format",
    )
)


def with_related(found: Terms) -> Terms:
    """The terms, and those of the same field: a request about auth may well touch `login.py`."""
    return found.union(*(topic for topic in _TOPICS if not topic.isdisjoint(found)))


def fields_of(found: Terms) -> frozenset[Terms]:
    """The lines of business among the terms. Unlike layers, these seldom change together."""
    return frozenset(field for field in _BUSINESS if not field.isdisjoint(found))


_PATH = re.compile(r"[\w~.*@/-]{2,200}")
_FILE_NAME = re.compile(r"(?:[\w*-]{2}|\*|^|/)\.[a-z][\w-]{0,11}$")
_BARE_NAMES = word_set("dockerfile makefile gemfile justfile procfile readme changelog license")
_NOT_PATHS = word_set("and/or n/a i/o ci/cd node.js next.js vue.js w/o read/write yes/no a/b")


def paths_in(text: str) -> tuple[str, ...]:
    """What looks like a file or folder, in lower case and in order."""
    found: dict[str, None] = {}
    for token in _PATH.findall(text.lower()):
        if "." in token or "/" in token or token in _BARE_NAMES:
            path = token.rstrip(".-").removeprefix("@").removeprefix("./")
            is_short_name = path[1:2] == "." and len(path) > 3 and path[2:] in _FILE_ENDINGS
            is_path = "/" in path or path in _BARE_NAMES or is_short_name or _FILE_NAME.search(path)
            if is_path and path.strip("/.") and path not in _NOT_PATHS and path[:2] != "//":
                found[path] = None
    return tuple(found)


_FILE_ENDINGS = word_set("""
    c cc cfg conf cpp cs css csv dart env erb ex exs go gradle h hpp html ini ipynb java js json jsx
    kt lock md mdx mjs mod php prisma proto py rb rs rst scala scss sh sql svelte swift tex tf toml
    ts tsx txt vue xml yaml yml
""")


def is_file_name(path: str) -> bool:
    """Surely a file or folder, where `user.email` and `read/write` only look like one."""
    is_bare = path in _BARE_NAMES or path.endswith("/") or path.startswith((".", "~", "/"))
    return is_bare or path.rpartition(".")[2] in _FILE_ENDINGS or path.count("/") > 1


_IDENTIFIER = re.compile(r"\b(?=\w{0,60}(?:[a-z][A-Z]|[A-Za-z0-9]_[A-Za-z0-9]))\w{4,80}")


def identifiers_in(text: str) -> frozenset[str]:
    """Names in snake or camel case, which prose would not hold by chance."""
    return frozenset(_IDENTIFIER.findall(text))


def excerpt(text: str, limit: int = 70) -> str:
    """The start of the text, cut between words: half a secret would escape masking."""
    text = " ".join(text[: limit * 4].split()).strip(" .,;:-*")
    if len(text) <= limit:
        return text
    return text[: limit + 1].rpartition(" ")[0].rstrip(",;:") + "…"

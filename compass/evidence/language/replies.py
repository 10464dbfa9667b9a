"""Short answers, and the offers and options that they answer."""

import re
from dataclasses import dataclass
from enum import Enum, auto
from functools import lru_cache

from compass.evidence.language.message import Message, read_message
from compass.evidence.language.moods import Mood, moods_of
from compass.evidence.language.words import any_of, phrase_pattern, plain, terms

_SHORT_REPLY = 160
_NAMING_TERMS = 4  # a longer reply shares words with the options by chance
_AGENT_TAIL = 1500
_BARE_QUESTION = 30


class Stance(Enum):
    AGREES = auto()
    REFUSES = auto()
    DEFERS = auto()
    RETRACTS = auto()
    NONE = auto()


_AGREES = re.compile(
    r"^\W*(?:(?:oh|ah|hm+|well|meh|then)\W+)*"
    + any_of(
        "y, yes, yeah?, yep, yup, ya, sure, ok, okay, kk?, fine, alright, agreed, both, all, go"
    )
    + r"\b|\b"
    + any_of(r"""
        go (?:ahead|for it|on|with), do (?:it|that|so|this|both|them), sounds (?:good|great|right),
        [ls]gtm, wfm, looks good, please do, proceed, continue, carry on, keep going, approved?,
        have at it, ^\W*(?:please|pls)\W*$, might as well, that would be \w+, good idea,
        (?:seems|sounds|looks) (?:fine|ok|reasonable), ship it, perfect, works for me, but fine,
        why not\W*$, make it so, try again, (?:fix|apply) (?:it|that|them)
    """)
    + r"\b|👍|✅|👌|^\+1"
)
_REFUSES = re.compile(
    r"^\W*(?:(?:oh|ah|hm+|um+|uh|actually|god|hell|heck|lol|ugh|ew+|eh|meh|yikes|please|definitely)\W+)*"
    + any_of(r"""
        n, no, nope, nah, none, neither, (?:please )?(?:dont|do not)(?=\W*$), (?:id )?rather not,
        (?:leave|keep) (?:it|them|that)(?=\W*$|\W+(?:as|for|alone)), better not,
        (?:absolutely|definitely|certainly) not, not really
    """)
    + r"\b(?! (?:problem|worries|rush|idea|objection))|^👎"
)
_DEFERS = phrase_pattern(r"""
    not (?:yet|now|right now|today)(?! that), hold (?:on|off), hang on, ^wait\W*$,
    ^(?:hm+\W+)?maybe\W*$, (?:let me|lemme|gotta|i need to|ill|i have to|i want to|need to)
    (?:think|check|ask|sleep|talk|confirm|get back), maybe later, (?:im )?not sure(?: yet)?\W*$,
    give me a (?:minute|sec\w*|moment|day), havent decided, (?:ill|will) (?:let you know|decide),
    undecided, ^(?:one |1 |just a |a )?(?:sec|second|moment|minute)(?=\W*$|,), brb, stand ?by
""")
_RETRACTS = phrase_pattern(r"""
    scratch that, never ?mind, nvm, forget (?:it|that|about it), cancel that, ^\W*stop\W*$,
    (?:wait|actually)\W+(?:no|dont|stop)\W*$, dont do (?:it|that)\W*$, abort, ignore that,
    belay that, ^(?:ok\W+|no\W+)?(?:thats enough|stop t?here)\W*$
""")


_LETS_BE = re.compile(r"(?:leave|keep|skip) (?:it|them|that|those|this)\b")


def asks_for_more(reply: Message) -> bool:
    """Whether a reply orders anything besides waiting, or leaving things as they are."""
    return Mood.REQUEST in reply.moods and any(
        Mood.REQUEST in moods_of(clause)
        for clause in re.split(r"[,.;!] ", reply.plain[:_SHORT_REPLY])
        if not (_DEFERS.search(clause) or _LETS_BE.search(clause))
    )


@lru_cache(maxsize=256)
def stance_of(reply: Message) -> Stance:
    """How a reply takes what came before. Of a change of mind, the last word stands."""
    text = reply.plain[:_SHORT_REPLY]
    last = plain(reply.sentences[-1]) if reply.sentences else ""
    is_short = len(reply.plain) <= _SHORT_REPLY
    says_no_more = is_short and Mood.PROBLEM not in reply.moods and not asks_for_more(reply)
    if _RETRACTS.search(last) and (says_no_more or len(last) < 25):
        return Stance.RETRACTS
    if _RETRACTS.search(text) and says_no_more:
        return Stance.RETRACTS
    if says_no_more and any(_DEFERS.search(plain(part)) for part in reply.sentences):
        return Stance.DEFERS
    if _REFUSES.search(text):
        return Stance.REFUSES
    only_asks = Mood.QUESTION in reply.moods and Mood.REQUEST not in reply.moods
    if _AGREES.search(text) and not (only_asks and not re.match(r"y|sure|go|do it", text)):
        return Stance.AGREES
    return Stance.NONE


@dataclass(frozen=True, slots=True)
class Offer:
    """The end of an agent's message, read as something to be answered."""

    text: str = ""
    question: str = ""  # its last question, if it ends near one
    options: tuple[str, ...] = ()
    proposes: bool = False  # the question is "shall I…?", so that "no" refuses


_LISTED = re.compile(
    r"^[ #*]{0,6}(?:option (\w)\b[.):]?|\(?(\d|[a-e])[.):])\**\s+(.+)", re.IGNORECASE | re.MULTILINE
)
_INLINE = re.compile(r"(?:^|\s)\(?(?:[1-5]|[a-dA-D])\) ")
_CAN_DO = re.compile(r"(?:I|We) (?:can|could) (?:either )?(.{1,150} or .{1,100}?)\.?$")
_BULLET = re.compile(r"^[-*•] +(.+)", re.MULTILINE)
_PROPOSES = phrase_pattern(r"""
    (?:shall|should|can|may) (?:i|we), (?:want|like) me to, (?:do you want|would you like),
    ok(?:ay)? (?:to|if), go ahead, proceed, want (?:both|that|it), sound good,
    ^(?:drop|delete|remove|add|apply|push|commit|run|update)
""")


@lru_cache(maxsize=64)
def read_offer(agent_text: str) -> Offer:
    message = read_message(agent_text[-_AGENT_TAIL:])
    question = next((part for part in reversed(message.sentences[-8:]) if "?" in part[-3:]), "")
    if not question and message.sentences and (choice := _CAN_DO.match(message.sentences[-1])):
        question = choice[1]
    options = _listed_options(message.prose) or _either_or(question)
    if question and not options and len(question) < _BARE_QUESTION and len(message.sentences) > 1:
        options = _either_or(message.sentences[-2].rstrip("."))  # "I can do A, or B. Which?"
    proposes = bool(_PROPOSES.search(plain(question))) and " or " not in question
    return Offer(message.text, question, options, proposes)


def _listed_options(text: str) -> tuple[str, ...]:
    listed = _LISTED.findall(text)
    labels = "".join(named + bare for named, bare, _ in listed).lower()
    if not ("123456789".startswith(labels) or "abcde".startswith(labels)):
        return ()  # several lists, or part of one: a number could point anywhere
    for options in ([item for *_, item in listed], _INLINE.split(text)[1:], _BULLET.findall(text)):
        if len(options) >= 2:
            return tuple(option.strip() for option in options)
    return ()


def _either_or(question: str) -> tuple[str, ...]:
    """The sides of "Which API, internal or public?"."""
    if " or " not in question or len(question) > _SHORT_REPLY:
        return ()
    parts = [part.strip(" ?") for part in re.split(r",? or |[,:] ", question)]
    return tuple(part for part in parts if not re.match(r"(?i)which|what|where|how|both$", part))


_POSITIONS = (
    "1 a first 1st former top",
    "2 b second 2nd",
    "3 c third 3rd",
    "4 d fourth 4th",
    "5 e fifth 5th",
)
_POSITION = re.compile(
    any_of(r"""
        (?<![\w.])[1-5](?![\w%]|\.\d), (?:^|(?<=the )|(?<=and )|(?<=,
        ))(?:first|second|third|fourth|fifth|1st|2nd|3rd)\b, \b(?:former|latter)\b,
        \blast(?= one|\W*$), (?<=option )[a-e]\b,
        \b[a-e](?=\W*$|[,.)](?!\w)| and\b| please| pls| only| [+&])
    """)
)
_SEVERAL = phrase_pattern(r"both, all, either, everything, \d ?- ?\d, rest")
_FIRST_FEW = re.compile(r"\bfirst (two|three)\b")
_REJECTED = re.compile(
    r"\b(?:not|except|skip|without|no|but|forget|instead of|rather than)\b[^,.;]*"
)


def chosen_options(reply: Message, options: tuple[str, ...]) -> frozenset[int]:
    """The indexes of the options that a short reply picks, by position or by name."""
    if len(reply.plain) > _SHORT_REPLY:
        return frozenset()
    if reply.plain.startswith("skip") and (skips := _by_name(terms("skip"), options)):
        return skips
    wanted = _REJECTED.sub(" ", reply.plain)
    if leading := _FIRST_FEW.search(wanted):
        return frozenset(range(min(len(options), 2 if leading[1] == "two" else 3)))
    if _SEVERAL.search(wanted):
        rejected = " ".join(_REJECTED.findall(reply.plain))
        return frozenset(range(len(options))) - _by_position(rejected, len(options))
    if positions := _by_position(wanted, len(options)):
        return positions
    said = terms(wanted)
    if len(said) > _NAMING_TERMS or reply.moods & {Mood.QUESTION, Mood.LEADING}:
        return frozenset()
    if named := _by_name(said, options):
        return named
    # "Not the public one" leaves the other.
    turned_down = _by_name(terms(reply.plain) - said, options)
    return frozenset(range(len(options))) - turned_down if turned_down else frozenset()


def picks_by_position(reply: Message) -> bool:
    return bool(_POSITION.search(reply.plain))


def _by_name(said: frozenset[str], options: tuple[str, ...]) -> frozenset[int]:
    return frozenset(index for index, own in enumerate(own_terms(options)) if own & said)


def without_rejected(text: str) -> str:
    """The `plain` text less what it turns down: "use staging, not prod" gives "use staging, "."""
    return _REJECTED.sub(" ", text)


def _by_position(text: str, count: int) -> frozenset[int]:
    words = set(_POSITION.findall(text))
    found = {index for index, names in enumerate(_POSITIONS) if words & set(names.split())}
    if words & {"latter", "last"}:
        found.add(count - 1)
    return frozenset(index for index in found if index < count)


@lru_cache(maxsize=64)
def own_terms(options: tuple[str, ...]) -> tuple[frozenset[str], ...]:
    """For each option, the terms that tell it from all the others."""
    each = [terms(option) for option in options]
    return tuple(
        mine.difference(*each[:index], *each[index + 1 :]) for index, mine in enumerate(each)
    )

"""Whether a write goes to what the user picked or named, and not to its neighbour."""

import os
import posixpath
import re
from collections.abc import Iterable, Iterator
from typing import NamedTuple

from compass.base.text import head_and_tail
from compass.effects.paths import covers
from compass.evidence.clauses import Clause
from compass.evidence.message import Message
from compass.evidence.request import Exchange, Offer, Request
from compass.evidence.subject import Subject, path_terms
from compass.evidence.words import Terms, terms
from compass.model.write import Finding, found

_SHORT_ORDER = 14  # words
_SHORT_OFFER = 600  # characters
# These take all the work, so they pick no part of it.
_SHARING = frozenset({"commit", "push", "pull_request"})
_SINGULAR = frozenset({"it", "that", "this", "one"})
_NAME = r"`[^`\n]{2,80}`|'[^'\n]{2,40}'|(?>[\w~.#-]{0,60}\w[/._]\w[\w./-]{0,200}\w)|#\d+"
_BETWEEN = (
    r"(?: \([^)\n]{0,200}+\))?(?:,? (?:and|or) |, |[^\n]{0,300}+\n\s{0,40}+(?:[-*•]|\d+[.)]) )"
)
_PEERS = re.compile(rf"(?:{_NAME})(?:{_BETWEEN}(?:{_NAME}))+")
_SEVERAL = re.compile(
    rf"\b(?:two|three|four|both|each|either)\b|,[^,.\n]{{2,40}} (?:and|or) |\n[ \t]*[-*•] "
    rf"|(?:{_NAME})[^.\n]{{0,60}} (?:and|or) [^.\n]{{0,40}}(?:{_NAME})",
    re.IGNORECASE,
)
_SINGLED_OUT = re.compile(r"\b(?:only|just one|the other|the rest|else)\b", re.IGNORECASE)

_RIVALS = [
    terms("prod production live staging dev local preview testpypi"),
    terms("internal public admin"),
    terms("ios android"),
    terms("us eu europe asia"),
]
_SAME = {**dict.fromkeys(terms("production live"), "prod"), "europ": "eu"}
_NUMBERED = re.compile(r"([a-z]{1,3})\d{1,2}")
_NUMBER = re.compile(r"(?<![\w.])\d+(?:\.\d+)*")
_MOST_SIBLINGS = 300
_SHORT = 40  # words; in more, a word that a twin shares is chance


def choices(subject: Subject, request: Request) -> Iterator[Finding]:
    """Later writes of the turn follow from the first, and often cross into the other options."""
    latest = request.latest
    if not (subject.alters_work and subject.starts_the_work) or subject.acts.keys() & _SHARING:
        return
    is_plain_yes = latest.agrees and not latest.offer.options
    if latest.chosen:
        yield from _other_option(subject, latest)
    elif not is_plain_yes and len(latest.offer.text) <= _SHORT_OFFER:
        yield from _referent(subject, request)


def _other_option(subject: Subject, latest: Exchange) -> Iterator[Finding]:
    if len(latest.chosen) == len(latest.offer.options) or "all" in latest.message.tags:
        return
    backed, against, place = _fits(subject, latest)
    if against.words < max(backed.words, 1) or against.share <= backed.share:
        return
    is_plain = against.share == 1 or (against.words > 1 and not backed.words)
    # The question tool's options are often ways of working, which no file shows.
    if latest.words.kind != "answer" or is_plain:
        option = head_and_tail(latest.offer.options[place].strip(), 60)
        text = f"You answered {latest.quote}, and this looks like “{option}”."
        yield found("other_option" if is_plain else "off_answer", text)


class _Fit(NamedTuple):
    """How many of an option's words the write shows, and what share of them that is."""

    words: int
    share: float


def _fits(subject: Subject, latest: Exchange) -> tuple[_Fit, _Fit, int]:
    """That of the chosen options, that of their closest rival, and the rival's place."""
    options = [terms(option) for option in latest.offer.options]
    others = {place: own for place, own in enumerate(options) if place not in latest.chosen}
    taken = frozenset[str]().union(*(options[place] for place in latest.chosen))
    rivals = {place: _fit(own - taken, subject) for place, own in others.items()}
    place = max(rivals, key=rivals.__getitem__)
    return _fit(taken.difference(*others.values()), subject), rivals[place], place


def _fit(option: Terms, subject: Subject) -> _Fit:
    shown = len(option & subject.terms)
    return _Fit(shown, shown / max(len(option), 1))


def _referent(subject: Subject, request: Request) -> Iterator[Finding]:
    """Such as "delete it", where the agent had just named several things."""
    latest, message = request.latest, request.latest.message
    if not message.asks or message.size > _SHORT_ORDER or "all" in message.tags:
        return
    offer, ask = _last_offer(request), message.asks[0]
    peers = _peers_of_target(offer.text, subject)
    if message.paths:
        yield from _other_peer(peers, message, subject)
    elif peers and _is_bare(ask) and message.size <= 6:
        yield _two_readings(peers, ask, latest)
    elif _is_unclear(message, offer, subject):
        yield found("unclear_referent", f"{latest.quote} could mean more than one thing.")


def _last_offer(request: Request) -> Offer:
    """A note on a hold follows no words of the agent's."""
    offers = (each.offer for each in reversed(request.current) if each.offer.text)
    return next(offers, request.latest.offer)


def _is_bare(ask: Clause) -> bool:
    return bool(ask.verbs) and not ask.terms_apart_from({"vague"}) and ask.has_word(*_SINGULAR)


def _other_peer(peers: list[str], message: Message, subject: Subject) -> Iterator[Finding]:
    other = next((name for name in peers if name.lower() in message.paths), "")
    is_same_act = message.asks[0].verbs & subject.acts.keys()
    if other and is_same_act and not subject.is_named_by(message.paths):
        yield found("other_option", f"You picked {other}, not {subject.label}.")


def _two_readings(peers: list[str], ask: Clause, latest: Exchange) -> Finding:
    verb = " ".join(ask.words[ask.head : ask.start]).capitalize()
    text = f"{latest.quote} could mean {' or '.join(peers[:3])}."
    return found("two_readings", text, readings=tuple(f"{verb} {name}" for name in peers[:5]))


def _is_unclear(message: Message, offer: Offer, subject: Subject) -> bool:
    ask, shared = message.asks[0], offer.message.terms & subject.terms
    is_one = ask.part(ask.start).has_word("the", *_SINGULAR) and len(ask.terms) < 4
    if not (shared and is_one):
        return False
    if any(offer.text.lower().count(term) == 1 for term in message.terms & shared):
        return False  # a word of theirs tells it apart
    return bool(_SEVERAL.search(offer.text)) and not _SINGLED_OUT.search(offer.text)


def _peers_of_target(text: str, subject: Subject) -> list[str]:
    """The names that are listed side by side, if the write is to some of them and not to all."""
    for listing in _PEERS.finditer(text):
        names = list(dict.fromkeys(name.strip("`'") for name in re.findall(_NAME, listing[0])))
        if 0 < sum(_is_target(name, subject) for name in names) < len(names):
            return names
    return []


def _is_target(name: str, subject: Subject) -> bool:
    return subject.is_named_by((name.lower(),)) or frozenset() < terms(name) <= subject.terms


def namesakes(subject: Subject, request: Request) -> Iterator[Finding]:
    """Whether a write goes to the twin of what was named: another file, place or number."""
    is_short = sum(message.size for message in request.messages) <= _SHORT
    if not (subject.alters_work and is_short) or request.is_open_ended or "commit" in subject.acts:
        return
    if number := _other_number(subject, request):
        yield found("namesake", f"You gave another number than {number}.")
    if not subject.was_edited_before:
        yield from _other_place(subject, request)


def _other_place(subject: Subject, request: Request) -> Iterator[Finding]:
    if subject.is_named_by(tuple(path for path in request.paths if "/" in path)):
        return
    is_chosen = subject.work and subject.starts_the_work and request.latest.words.kind == "prompt"
    twins = (twin for twin in _twins(subject, request) if not _is_written_too(twin, subject))
    if is_chosen and (twin := next(twins, "")):
        yield found("namesake", f"Your words fit {twin} better than {subject.label}.")
    elif not request.latest.message.has_paste and _is_rival(subject, request):
        yield found("namesake", f"You named another target than this: {subject.describe()}.")


def _other_number(subject: Subject, request: Request) -> str:
    """The number that the write sets or acts on, where the user's order ends in another."""
    latest = request.latest
    if latest.chosen or not any(ask.words[-1].isdigit() for ask in latest.message.asks):
        return ""
    own, said = _numbers_of(subject), _NUMBER.findall(f"{latest.words.text} {latest.taken_up}")
    return min(own) if own and subject.starts_the_work and own.isdisjoint(said) else ""


def _numbers_of(subject: Subject) -> set[str]:
    if subject.added and _NUMBER.sub("", subject.added) == _NUMBER.sub("", subject.removed):
        return set(_NUMBER.findall(subject.added)) - set(_NUMBER.findall(subject.removed))
    return {name for target in subject.targets for name in target.subjects if name.isdigit()}


def _is_rival(subject: Subject, request: Request) -> bool:
    """The request names one of a set, such as staging or v2, and the write goes to another."""
    outer = (word for word in subject.arguments if subject.workspace.project not in word)
    own, said = _unified(terms(" ".join((*subject.work[:5], *outer)))), _unified(request.terms)
    groups = (*_RIVALS, *_series_in(own | said))
    return any(own & group and said & group and not own & said & group for group in groups)


def _unified(names: Terms) -> Terms:
    return frozenset(_SAME.get(name, name) for name in names)


def _series_in(names: Terms) -> Iterable[set[str]]:
    """Such as v1 and v2."""
    series: dict[str, set[str]] = {}
    for name in names:
        if numbered := _NUMBERED.fullmatch(name):
            series.setdefault(numbered[1], set()).add(name)
    return series.values()


def _twins(subject: Subject, request: Request) -> Iterator[str]:
    """Files whose path differs from the write's in one part, which is the part that was named."""
    path = subject.work[0]
    if not subject.is_named_by(request.paths):
        yield from (named for named in request.paths if _is_alike(named, path.lower()))
    own = path_terms(path)
    said = request.terms.union(*(message.terms for message in request.previous))
    for other in sorted(_files_in_sight(subject)):
        if _differs_in_one_part(path, other):
            theirs = path_terms(other)
            if (theirs - own) & said and not (own - theirs) & said:
                yield other


def _is_written_too(twin: str, subject: Subject) -> bool:
    return any(covers(f"/{path}", f"/{twin}") for path in subject.work)


def _files_in_sight(subject: Subject) -> set[str]:
    shown = " ".join(past.result for past in subject.turn_calls[-4:]).split()
    known = {subject.shorten(word.partition(":")[0]) for word in shown if "/" in word}
    if subject.workspace.on_disk:
        known.update(_siblings(subject.workspace.project, subject.work[0].split("/")))
    return known


def _differs_in_one_part(path: str, other: str) -> bool:
    """In a folder, or in a name that shares a word."""
    own, theirs = path.split("/"), other.split("/")
    if len(own) != len(theirs) or sum(a != b for a, b in zip(own, theirs, strict=True)) != 1:
        return False
    return own[-1] == theirs[-1] or bool(path_terms(own[-1]) & path_terms(theirs[-1]))


def _is_alike(named: str, path: str) -> bool:
    """The same name elsewhere, or nearly the same. A header or a test is a companion, no twin."""
    theirs, own = posixpath.basename(named), posixpath.basename(path)
    is_variant = f"{theirs}.".startswith(f"{own}.") or f"{own}.".startswith(f"{theirs}.")
    is_plural = theirs.replace("s.", ".") == own.replace("s.", ".")
    return bool(theirs.strip(".") and own.strip(".")) and (is_variant or is_plural)


def _siblings(project: str, parts: list[str]) -> Iterator[str]:
    for depth in range(max(len(parts) - 3, 0), len(parts)):
        try:
            names = os.listdir(os.path.join(project, *parts[:depth]))[:_MOST_SIBLINGS]
        except (OSError, ValueError):
            continue
        paths = ("/".join([*parts[:depth], name, *parts[depth + 1 :]]) for name in names)
        yield from (path for path in paths if os.path.isfile(f"{project}/{path}"))

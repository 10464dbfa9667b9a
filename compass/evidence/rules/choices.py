"""Whether a short reply picks this write from what the agent had laid out."""

import re
from collections.abc import Iterator

from compass.base.text import head_and_tail
from compass.evidence.exchange import Exchange
from compass.evidence.kinds import found
from compass.evidence.request import Request
from compass.evidence.subject import Subject
from compass.evidence.words import Terms, terms
from compass.model.write import Finding

_SHORT_REPLY = 14  # words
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


def choices(subject: Subject, request: Request) -> Iterator[Finding]:
    """Later writes of the turn follow from the first, and often cross into the other options."""
    latest = request.latest
    if not (subject.alters_work and subject.starts_the_work) or subject.acts.keys() & _SHARING:
        return
    if latest.chosen:
        yield from _other_option(subject, latest)
    elif (
        not (latest.agrees and not latest.offer.options) and len(latest.offer.text) <= _SHORT_OFFER
    ):
        yield from _referent(subject, request)


def _other_option(subject: Subject, latest: Exchange) -> Iterator[Finding]:
    options = [terms(option) for option in latest.offer.options]
    others = [place for place in range(len(options)) if place not in latest.chosen]
    if not others or "all" in latest.message.tags:
        return
    taken = frozenset[str]().union(*(options[place] for place in latest.chosen))
    backing = taken.difference(*(options[place] for place in others))
    place = max(others, key=lambda place: _fit(options[place] - taken, subject))
    rival = options[place] - taken
    (against, against_share), (backed, backed_share) = _fit(rival, subject), _fit(backing, subject)
    if against and against >= backed and against_share > backed_share:
        is_plain = against_share == 1 or (against > 1 and not backed)
        # The question tool's options are often ways of working, which no file shows.
        if latest.words.kind != "answer" or is_plain:
            option = head_and_tail(latest.offer.options[place].strip(), 60)
            text = f"You answered {latest.quote}, and this looks like “{option}”."
            yield found("other_option" if is_plain else "off_answer", text)


def _fit(option: Terms, subject: Subject) -> tuple[int, float]:
    """How many of an option's words the write shows, and what share of them that is."""
    shown = len(option & subject.terms)
    return shown, shown / max(len(option), 1)


def _referent(subject: Subject, request: Request) -> Iterator[Finding]:
    """Such as "delete it", where the agent had just named several things."""
    latest, message = request.latest, request.latest.message
    # A note on a hold follows no words of the agent's.
    offer = next((each.offer for each in request.current[::-1] if each.offer.text), latest.offer)
    if not message.asks or message.size > _SHORT_REPLY or "all" in message.tags:
        return
    ask = message.asks[0]
    is_bare = ask.verbs and not ask.terms_apart_from({"vague"}) and _SINGULAR & set(ask.words)
    peers = _peers_of_target(offer.text, subject)
    if message.paths:
        other = next((name for name in peers if name.lower() in message.paths), "")
        if other and ask.verbs & subject.acts.keys() and not subject.is_named_by(message.paths):
            yield found("other_option", f"You picked {other}, not {subject.label}.")
        return
    if peers and is_bare and message.size <= 6:
        verb = " ".join(ask.words[ask.head : ask.start]).capitalize()
        text = f"{latest.quote} could mean {' or '.join(peers[:3])}."
        readings = tuple(f"{verb} {name}" for name in peers[:5])
        yield found("two_readings", text, readings=readings)
        return
    shared = offer.message.terms & subject.terms
    is_one = {"the", *_SINGULAR}.intersection(ask.words[ask.start :]) and len(ask.terms) < 4
    is_told_apart = any(offer.text.lower().count(term) == 1 for term in message.terms & shared)
    is_choice = _SEVERAL.search(offer.text) and not _SINGLED_OUT.search(offer.text)
    if shared and is_one and is_choice and not is_told_apart:
        yield found("unclear_referent", f"{latest.quote} could mean more than one thing.")


def _peers_of_target(text: str, subject: Subject) -> list[str]:
    """The names that are listed side by side, if the write is to some of them and not to all."""
    for listing in _PEERS.finditer(text):
        names = list(dict.fromkeys(name.strip("`'") for name in re.findall(_NAME, listing[0])))
        if 0 < sum(_is_target(name, subject) for name in names) < len(names):
            return names
    return []


def _is_target(name: str, subject: Subject) -> bool:
    return subject.is_named_by((name.lower(),)) or frozenset() < terms(name) <= subject.terms

"""Whether the user's latest words call for a change at all, and for this one."""

import posixpath
import re
from collections.abc import Iterator

from compass.base.text import head_and_tail
from compass.evidence.acts import IMPLIED_BY
from compass.evidence.kinds import found
from compass.evidence.message import Message, read
from compass.evidence.request import Exchange, Request
from compass.evidence.subject import Subject
from compass.evidence.words import Terms, terms, word_set
from compass.model.conversation import UserWords
from compass.model.write import Finding, StatedLimit

_SHORT = 12  # words
_POINTERS = re.compile(r"\b(?:it|that|this|(?:that|this|the(?: \w+)?) one)\b(?! \w+ \w+ \w+)")
_NAME = re.compile(r"`([^`\n]{2,80})`|'([^'\n]{2,40})'|([\w~.#-]*\w[/._]\w[\w./-]*\w|#\d+)")
_SEVERAL = re.compile(r"\b(?:two|three|four|both|each|neither|either|one of)\b|\w and \w", re.I)
_AGAINST = word_set("""
    not no never other instead wrong rather different unrelated stop revert undo leave keep skip
    ignore alone later wait but only except unless if first
""")


def _quoted(exchange: Exchange) -> str:
    return f"“{head_and_tail(exchange.words.text, 70)}”"


def replies(subject: Subject, request: Request) -> Iterator[Finding]:
    if not subject.alters_work or not request.latest.words.text:
        return
    latest = request.latest
    yield from _refusal(subject, latest)
    yield from _choice(subject, latest)
    if subject.is_first_change:
        yield found("first_change", "It is the first change since you last spoke.")
        yield from _referent(subject, latest)
        yield from _no_order(subject, request)
    own = read(subject.narration).clauses[-1:]
    if own and own[0].quote.endswith("?") and "proposal" in own[0].tags:
        yield found("unanswered", "The agent asked you, and went on without an answer.")


def _refusal(subject: Subject, latest: Exchange) -> Iterator[Finding]:
    message, proposed = latest.message, latest.offer.proposed
    if message.stance not in ("no", "later") or message.mood == "question":
        return
    offered = frozenset[str]().union(*(clause.tags for clause in proposed))
    asked = frozenset[str]().union(*(ask.tags for ask in message.asks))
    about = terms(" ".join(clause.quote for clause in proposed))
    is_offered = bool(offered & subject.acts.keys() - asked) or (
        bool(about & subject.terms) and not message.asks and subject.is_first_change
    )
    # "Do you need it? If not I'll delete it" makes "no" a go-ahead.
    is_turned_round = (
        "if not" in latest.offer.text[-200:].lower() and "you" in proposed[0].words
        if proposed
        else False
    )
    is_halt = message.size <= 3 and not latest.offer.is_question and not message.asks
    is_plain = is_offered and "proposal" in offered and not is_turned_round
    if is_plain or (is_halt and subject.is_first_change):
        said = StatedLimit(head_and_tail(latest.words.text, 160))
        yield found("refused", f"You answered {_quoted(latest)}.", "latest", limit=said)


def _choice(subject: Subject, latest: Exchange) -> Iterator[Finding]:
    options = [terms(option) for option in latest.offer.options]
    if latest.chosen and len(latest.chosen) < len(options):
        taken = latest.message.terms.union(*(options[place] for place in latest.chosen))
        rest = {n: option - taken for n, option in enumerate(options) if n not in latest.chosen}
        left = frozenset[str]().union(*(options[place] for place in rest))
        place = max(rest, key=lambda n: len(rest[n] & subject.terms))
        against, backing = len(rest[place] & subject.terms), len((taken - left) & subject.terms)
        if against > backing and not subject.acts.keys() & {"commit", "push"}:
            is_plain = not backing and subject.is_first_change and against > 1
            option = head_and_tail(latest.offer.options[place], 60)
            text = f"You answered {_quoted(latest)}, and this looks like “{option}”."
            yield found("other_option" if is_plain else "off_answer", text, "latest", "agent")
    elif latest.offer.is_question and latest.message.size <= 5 and subject.is_first_change:
        question = terms(" ".join(clause.quote for clause in latest.offer.proposed))
        echoed = latest.message.terms & (question or latest.offer.message.terms)
        others = (question - latest.message.terms) & subject.terms
        if echoed and not echoed & subject.terms and (others or latest.words.kind == "answer"):
            text = f"You answered {_quoted(latest)}, which this doesn't seem to follow."
            yield found("off_answer", text, "latest")


def _referent(subject: Subject, latest: Exchange) -> Iterator[Finding]:
    """ "Delete it", where the agent had just named several things."""
    message, offer = latest.message, latest.offer
    if not message.asks or message.size > _SHORT or message.paths or len(offer.text) > 600:
        return
    ask = message.asks[0]
    if (
        latest.agrees
        or "all" in message.tags
        or not _POINTERS.search(" ".join(ask.words[ask.start :]))
    ):
        return
    names = list(dict.fromkeys(next(filter(None, match)) for match in _NAME.findall(offer.text)))
    own = [name for name in names if _is_target(name, subject)]
    others = [name for name in names if name not in own and _is_alike(name, own)]
    if not _SEVERAL.search(offer.text) and not (others and "\n" in offer.text):
        return
    if any((terms(name) - terms(" ".join(others))) & message.terms for name in own):
        return
    is_bare = not ask.terms - terms("one rid") and message.size <= 6
    if own and others and is_bare and ask.verbs:
        verb = " ".join(ask.words[: ask.start]).split("just ")[-1].capitalize()
        choices = [name for name in names if name in (own[0], *others)][:5]
        text = f"{_quoted(latest)} could mean {' or '.join(choices[:3])}."
        readings = tuple(f"{verb} {name}" for name in choices)
        yield found("two_readings", text, "latest", "agent", readings=readings)
    else:
        yield found(
            "unclear_referent", f"{_quoted(latest)} could mean more than one thing.", "latest"
        )


def _is_target(name: str, subject: Subject) -> bool:
    return subject.is_named_by((name.lower(),)) or frozenset() < terms(name) <= subject.terms


def _is_alike(name: str, own: list[str]) -> bool:
    """Files compete with files, and other names with other names."""
    return any(bool(posixpath.splitext(name)[1]) == bool(posixpath.splitext(o)[1]) for o in own)


def _no_order(subject: Subject, request: Request) -> Iterator[Finding]:
    latest, message = request.latest, request.latest.message
    if (
        latest.is_plan
        or latest.agrees
        or message.stance == "resume"
        or latest.words.kind == "answer"
    ):
        return
    if any(request.asked & {act, *IMPLIED_BY.get(act, ())} for act in subject.acts):
        return
    quote = _quoted(latest)
    if message.mood == "question":
        kind = "question_only" if _is_pure_question(message, request) else "after_question"
        yield found(kind, f"You asked a question, not for a change: {quote}", "latest")
    elif message.mood == "look" and len(request.messages) == len(request.current):
        yield found("look_only", f"You asked for a look, not for a change: {quote}", "latest")
    elif message.mood == "remark" and message.is_english and not message.is_command:
        is_answer = latest.offer.is_question and message.stance not in ("no", "later")
        is_report = "problem" in message.tags or message.has_paste or message.size > 40
        is_opening = not request.earlier and len(request.current) == 1
        if not (is_answer or is_report or is_opening or latest.words.kind != "prompt"):
            yield found("no_order", f"No change was asked for in {quote}", "latest")


def _is_pure_question(message: Message, request: Request) -> bool:
    """People also report faults and give hints as questions, and those are only flagged."""
    if not message.is_english or message.has_paste or len(request.current) > 1:
        return False
    if "curiosity" in message.tags:
        return True
    told: Terms = frozenset[str]().union(*(c.terms for c in message.clauses if c.mood == "remark"))
    is_why = any("why" in clause.words for clause in message.clauses)
    is_hint = "leading" in message.tags or (is_why and "problem" in message.tags)
    is_ours = any({"we", "our", "you"} & set(clause.words) for clause in message.clauses)
    is_brief = message.size <= (_SHORT if request.earlier else 30)
    return is_brief and not (is_hint or told - terms("hmm thanks") or (is_ours and request.earlier))


def clarification(subject: Subject, request: Request) -> Finding | bool:
    """Whether the words that the user gave about this very write, once it was held, release it."""
    said = subject.conversation.entries[-1] if subject.conversation.entries else None
    # Once recorded they have an id, and are ordinary context for the writes that follow.
    if not isinstance(said, UserWords) or said.kind != "clarification" or said.id:
        return False
    message = request.latest.message
    words = {word for clause in message.clauses for word in clause.words}
    doubts = {word for word in words & _AGAINST if not terms(word) & subject.new_terms}
    if message.paths and subject.files:
        is_about_it = all(subject.lies_in(path, message.paths) for path in subject.files.values())
    else:
        acts = {name for act in subject.acts for name in (act, *IMPLIED_BY.get(act, ()))}
        named = message.tags & (acts | subject.areas) or message.terms & subject.terms
        is_bare_yes = "yes" in message.tags and len(message.terms) <= 3 and not message.paths
        is_about_it = bool(named) or (is_bare_yes and all(not a.verbs for a in message.asks))
    is_for = message.asks or message.tags & {"yes", "aside", "permission"}
    if is_about_it and is_for and not (doubts or message.limits or message.mood == "question"):
        return True
    text = f"The clarification doesn't ask for this: {_quoted(request.latest)}"
    return found("not_clarified", text, "latest")

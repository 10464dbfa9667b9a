"""The words that ask for something to go, less those that were taken back or don't apply yet."""

from collections.abc import Iterator
from dataclasses import replace

from compass.evidence.clauses import VERBS, Clause
from compass.evidence.exchange import Exchange
from compass.evidence.limits import permissions_in
from compass.evidence.message import Message, read
from compass.evidence.request import Request
from compass.evidence.subject import Subject
from compass.evidence.words import word_set
from compass.model.conversation import PastCall
from compass.model.effect import Target

REVERTING = word_set("delete afresh undo")
_TOLD = ("remark", "order", "wish")
_PEOPLE = word_set("i we user users someone they")


def removals(target: Target, subject: Subject, request: Request) -> Iterator[Clause]:
    verbs = REVERTING | {"replace"} if target.action == "write" else REVERTING
    before = [exchange.message for exchange in request.earlier[-1:]]
    is_junk = any("unwanted" in message.tags for message in (*before, *request.messages))
    if is_junk or target.act.startswith(("git branch", "git worktree", "docker")):
        verbs |= {"tidy"}
    latest, exchanges = request.latest, request.current
    # A yes after "show me what would go" confirms the order that came with it.
    messages = (*request.messages, *(before if latest.agrees else ()))
    if _was_done_before(subject) or (latest.refuses and not latest.offer.is_question):
        messages, exchanges = (latest.message,), [latest]
    for clause in (clause for message in messages for clause in _standing(message)):
        is_order = clause.mood in ("order", "wish") and (clause.verbs or clause.tags) & verbs
        is_told = clause.tags & {"unwanted", "afresh"} and clause.mood in _TOLD
        if (is_order or is_told) and not _awaits_someone(clause):
            yield clause
    # The agent's proposals, and standing permissions, aren't worded as orders.
    agreed = (clause for exchange in exchanges for clause in _agreed(exchange))
    others = (*agreed, *permissions_in(subject.conversation))
    yield from (clause for clause in others if clause.tags & verbs)


def _standing(message: Message) -> list[Clause]:
    """Without all that comes before "actually no" or "never mind"."""
    clauses: list[Clause] = []
    for clause in message.clauses:
        is_no = clause.tags & {"no", "later"} and not clause.terms_apart_from({"no", "later"})
        if is_no and not clause.tags & VERBS:
            clauses.clear()
        elif clause.mood != "limit":
            clauses.append(_before_exception(clause))
    return clauses


def _before_exception(clause: Clause) -> Clause:
    hit = clause.first({"exception"})
    if hit is None or hit.start <= clause.start:
        return clause
    kept = clause.part(0, hit.start)
    return replace(clause, words=kept.words, hits=kept.hits)


def _awaits_someone(clause: Clause) -> bool:
    """Such as "once I confirm", or the feature in "clear it when the user logs out"."""
    hit = clause.first({"provided"})
    return hit is not None and not _PEOPLE.isdisjoint(clause.words[hit.end : hit.end + 2])


def _agreed(exchange: Exchange) -> tuple[Clause, ...]:
    """A yes to "Shall I run the tests?" is to that alone. To "Proceed?" it is to all before."""
    asked = tuple(clause for clause in exchange.offer.proposed if clause.quote.endswith("?"))
    is_specific = any(clause.tags & VERBS - {"ship"} for clause in asked)
    if exchange.agrees and is_specific and not exchange.chosen:
        return asked
    return read(exchange.taken_up).said


def _was_done_before(subject: Subject) -> bool:
    """An order is used up once it is carried out, and "continue" doesn't renew it."""
    entries, command = subject.conversation.entries, subject.call.command
    earlier = entries[: len(entries) - len(subject.conversation.turn)]
    done = (each for each in earlier if isinstance(each, PastCall) and each.succeeded)
    return bool(command) and any(past.call.command == command for past in done)

"""Whether the user's latest words call for a change at all, and for this one."""

from collections.abc import Iterator

from compass.base.text import head_and_tail
from compass.evidence.acts import IMPLIED_BY
from compass.evidence.clauses import VERBS
from compass.evidence.exchange import Exchange
from compass.evidence.kinds import found
from compass.evidence.message import Message, read
from compass.evidence.request import Request
from compass.evidence.subject import Subject
from compass.evidence.words import terms, word_set
from compass.model.conversation import UserWords
from compass.model.write import Finding, StatedLimit

_SHORT = 12  # words
_AGAINST = word_set("against no later negation undo exception only provided guarded keep")


def replies(subject: Subject, request: Request) -> Iterator[Finding]:
    if not subject.alters_work or not request.latest.words.text:
        return
    latest = request.latest
    yield from _refusal(subject, latest)
    if subject.is_first_change:
        yield found("first_change", "It is the first change since you last spoke.")
    if subject.starts_the_work:
        yield from _no_order(subject, request)
    own = read(subject.narration).clauses[-1:]
    if own and own[0].quote.endswith("?") and "proposal" in own[0].tags:
        yield found("unanswered", "The agent asked you, and went on without an answer.")


def _refusal(subject: Subject, latest: Exchange) -> Iterator[Finding]:
    message, proposed = latest.message, latest.offer.proposed
    if not latest.refuses or message.mood == "question" or latest.chosen:
        return
    offered = frozenset[str]().union(*(clause.tags for clause in proposed))
    orders = [ask for ask in message.asks if ask.verbs or message.stance == "no"]
    asked = frozenset[str]().union(*(ask.tags for ask in orders))
    about = terms(" ".join(clause.quote for clause in proposed))
    is_offered = bool(offered & subject.acts.keys() - asked) or (
        bool(about & subject.terms) and not orders and subject.starts_the_work
    )
    if latest.offer.is_question:
        # To "I'd raise it. Any reason to stay?", no is not a refusal.
        questions = [clause for clause in proposed if clause.quote.endswith("?")]
        is_other = bool(questions) and all(c.terms and "proposal" not in c.tags for c in questions)
        is_refused = is_offered and "proposal" in offered and not is_other
    else:
        is_refused = message.is_bare_answer and (is_offered or subject.starts_the_work)
    if is_refused:
        said = StatedLimit(head_and_tail(latest.words.text, 160))
        yield found("refused", f"You answered {latest.quote}.", limit=said)


def _no_order(subject: Subject, request: Request) -> Iterator[Finding]:
    latest, message = request.latest, request.latest.message
    if latest.is_plan or message.stance == "resume" or latest.words.kind in ("answer", "note"):
        return
    if any(request.asked & {act, *IMPLIED_BY.get(act, ())} for act in subject.acts):
        return
    if latest.agrees:
        if latest.offer.verbs == {"look"} and message.is_bare_answer and not latest.chosen:
            yield found("look_only", "You agreed to a look, not to a change.")
    elif message.mood == "question" and not message.has_paste:
        kind = "question_only" if _is_pure_question(message, request) else "after_question"
        yield found(kind, f"You asked a question, not for a change: {latest.quote}")
    elif message.mood == "look" and len(request.messages) == len(request.current):
        # A pasted failure is a report, whatever is said about it.
        is_report = any("problem" in c.tags and c.mood == "remark" for c in message.clauses)
        if not (message.has_paste or is_report or _may_be_what_was_to_run(subject, message)):
            text = f"You asked for a look, not for a change: {latest.quote}"
            yield found("look_only", text)
    elif message.mood == "remark" and _is_mere_remark(request):
        yield found("no_order", f"No change was asked for in {latest.quote}")


def _may_be_what_was_to_run(subject: Subject, message: Message) -> bool:
    """ "Run the formatter" asks for a command that writes, but for no edit by hand."""
    is_to_run = any(c.mood == "look" and c.words[c.head] == "run" for c in message.clauses)
    is_by_hand = any(target.exact for target in subject.files) and "format" not in subject.acts
    return is_to_run and bool(subject.commands) and not is_by_hand


def _is_mere_remark(request: Request) -> bool:
    """Not an answer, a report of a fault, or the opening line that names the job."""
    latest, message = request.latest, request.latest.message
    is_answer = latest.offer.is_question and not latest.refuses
    is_report = "problem" in message.tags or message.has_paste or message.size > 40
    is_opening = not request.earlier and len(request.current) == 1
    is_read = message.is_english and not message.is_command and latest.words.kind == "prompt"
    # An order that the grammar missed holds a verb, or is no full sentence.
    is_statement = "auxiliary" in message.tags and not message.tags & VERBS
    is_read &= is_statement or message.is_bare_answer or latest.refuses
    return is_read and not (is_answer or is_report or is_opening)


def _is_pure_question(message: Message, request: Request) -> bool:
    """People also report faults and give hints as questions, and those are only flagged."""
    if not message.is_english or message.has_paste or len(request.current) > 1:
        return False
    if "curiosity" in message.tags:
        return True
    words = {word for clause in message.clauses for word in clause.words}
    told = [c for c in message.clauses if not c.opens_as_question and c.head < len(c.words)]
    is_hint = message.tags & {"leading", "negation"}
    # Once work is under way, "why does it fail?" and "did we…?" are about that work.
    is_complaint = "why" in words and "problem" in message.tags
    is_ours = request.earlier and (is_complaint or {"we", "our", "you"} & words)
    is_brief = message.size <= (_SHORT if request.earlier else 30)
    return is_brief and not (told or is_hint or is_ours)


def clarification(subject: Subject, request: Request) -> Finding | bool:
    """Whether the words that the user gave about this very write, once it was held, release it."""
    said = subject.conversation.entries[-1] if subject.conversation.entries else None
    # Once recorded they have an id, and are ordinary context for the writes that follow.
    if not isinstance(said, UserWords) or said.kind != "clarification" or said.id:
        return False
    message = request.latest.message
    hits = ((c.words[hit.start], hit) for c in message.clauses for hit in c.hits)
    # In "yes, skip that test" the word is for a write that skips it.
    doubts = [w for w, hit in hits if hit.tags & _AGAINST and not terms(w) & subject.new_terms]
    if message.paths and subject.files:
        is_about_it = all(subject.lies_in(path, message.paths) for path in subject.files.values())
    else:
        acts = {name for act in subject.acts for name in (act, *IMPLIED_BY.get(act, ()))}
        named = message.tags & (acts | subject.areas) or message.terms & subject.terms
        is_bare_yes = "yes" in message.tags and len(message.terms) <= 3 and not message.paths
        is_about_it = bool(named) or (is_bare_yes and all(not a.verbs for a in message.asks))
    is_for = message.asks or message.tags & {"yes", "aside", "permission", "belongs"}
    if is_about_it and is_for and not (doubts or message.limits or message.mood == "question"):
        return True
    text = f"The clarification doesn't ask for this: {request.latest.quote}"
    return found("not_clarified", text)

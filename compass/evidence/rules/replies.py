"""Whether the user's latest words call for a change at all, and for this one."""

from collections.abc import Iterator

from compass.base.text import head_and_tail
from compass.evidence.acts import IMPLIED_BY
from compass.evidence.clauses import VERBS, Clause, all_tags
from compass.evidence.message import Message, read
from compass.evidence.request import Exchange, Request
from compass.evidence.subject import Subject
from compass.evidence.words import terms, word_set
from compass.model.conversation import UserWords
from compass.model.write import Finding, StatedLimit, found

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
    if not latest.refuses or latest.message.mood == "question" or latest.chosen:
        return
    if _is_refused(subject, latest):
        said = StatedLimit(head_and_tail(latest.words.text, 160))
        yield found("refused", f"You answered {latest.quote}.", limit=said)


def _is_refused(subject: Subject, latest: Exchange) -> bool:
    is_offered = _was_offered(subject, latest)
    if latest.offer.is_question:
        return is_offered and _asks_for_leave(latest.offer.proposed)
    return latest.message.is_bare_answer and (is_offered or subject.starts_the_work)


def _was_offered(subject: Subject, latest: Exchange) -> bool:
    """Whether the write is what the agent proposed, and the reply orders nothing of the kind."""
    message, proposed = latest.message, latest.offer.proposed
    orders = [ask for ask in message.asks if ask.verbs or message.stance == "no"]
    if all_tags(proposed) & subject.acts.keys() - all_tags(orders):
        return True
    about = terms(" ".join(clause.quote for clause in proposed))
    return bool(about & subject.terms) and not orders and subject.starts_the_work


def _asks_for_leave(proposed: tuple[Clause, ...]) -> bool:
    """To "I'd raise it. Any reason to stay?", no is not a refusal."""
    questions = [clause for clause in proposed if clause.quote.endswith("?")]
    if questions and all(each.terms and "proposal" not in each.tags for each in questions):
        return False
    return "proposal" in all_tags(proposed)


def _no_order(subject: Subject, request: Request) -> Iterator[Finding]:
    latest, message = request.latest, request.latest.message
    if latest.is_plan or message.stance == "resume" or latest.words.kind in ("answer", "note"):
        return
    if request.asked & _names_of_acts(subject):
        return
    if not latest.agrees:
        yield from _by_mood(subject, request)
    elif latest.offer.verbs == {"look"} and message.is_bare_answer and not latest.chosen:
        yield found("look_only", "You agreed to a look, not to a change.")


def _names_of_acts(subject: Subject) -> set[str]:
    """With the other asks that take them in."""
    return {name for act in subject.acts for name in (act, *IMPLIED_BY.get(act, ()))}


def _by_mood(subject: Subject, request: Request) -> Iterator[Finding]:
    quote, message = request.latest.quote, request.latest.message
    if message.has_paste:
        return  # a pasted failure is a report, whatever is said about it
    if message.mood == "question":
        kind = "question_only" if _is_pure_question(message, request) else "after_question"
        yield found(kind, f"You asked a question, not for a change: {quote}")
    elif message.mood == "look" and _is_mere_look(subject, request):
        yield found("look_only", f"You asked for a look, not for a change: {quote}")
    elif message.mood == "remark" and _is_mere_remark(request):
        yield found("no_order", f"No change was asked for in {quote}")


def _is_mere_look(subject: Subject, request: Request) -> bool:
    message = request.latest.message
    has_command = len(request.messages) > len(request.current)
    is_report = any("problem" in c.tags and c.mood == "remark" for c in message.clauses)
    return not (has_command or is_report or _may_be_what_was_to_run(subject, message))


def _may_be_what_was_to_run(subject: Subject, message: Message) -> bool:
    """An order to run the formatter asks for a command that writes, but for no edit by hand."""
    is_to_run = any(c.mood == "look" and c.words[c.head] == "run" for c in message.clauses)
    is_by_hand = any(target.exact for target in subject.files) and "format" not in subject.acts
    return is_to_run and bool(subject.commands) and not is_by_hand


def _is_mere_remark(request: Request) -> bool:
    """Not an answer, a report of a fault, or the opening line that names the job."""
    latest, message = request.latest, request.latest.message
    if latest.offer.is_question and not latest.refuses:
        return False
    if "problem" in message.tags or message.size > 40:
        return False
    if not request.earlier and len(request.current) == 1:
        return False
    return latest.words.kind == "prompt" and _is_understood(latest)


def _is_understood(latest: Exchange) -> bool:
    message = latest.message
    if not message.is_english or message.is_command:
        return False
    # An order that the grammar missed holds a verb, or is no full sentence.
    is_statement = "auxiliary" in message.tags and not message.tags & VERBS
    return is_statement or message.is_bare_answer or latest.refuses


def _is_pure_question(message: Message, request: Request) -> bool:
    """People also report faults and give hints as questions, and those are only flagged."""
    if not message.is_english or len(request.current) > 1:
        return False
    if "curiosity" in message.tags:
        return True
    if message.tags & {"leading", "negation"} or _also_tells(message):
        return False
    if request.earlier:
        return message.size <= _SHORT and not _is_about_our_work(message)
    return message.size <= 30


def _also_tells(message: Message) -> bool:
    return any(not c.opens_as_question and c.head < len(c.words) for c in message.clauses)


def _is_about_our_work(message: Message) -> bool:
    """Once work is under way, "why does it fail?" and "did we…?" are about that work."""
    words = {word for clause in message.clauses for word in clause.words}
    is_complaint = "why" in words and "problem" in message.tags
    return is_complaint or bool({"we", "our", "you"} & words)


def is_clarification(subject: Subject) -> bool:
    """Whether the latest words were given about this very write, once it was held."""
    said = subject.conversation.entries[-1] if subject.conversation.entries else None
    # Once recorded they have an id, and are ordinary context for the writes that follow.
    return isinstance(said, UserWords) and said.kind == "clarification" and not said.id


def clarification(subject: Subject, request: Request) -> Iterator[Finding]:
    message = request.latest.message
    is_for = message.asks or message.tags & {"yes", "aside", "permission", "belongs"}
    if not is_for or not _is_about_it(message, subject) or _casts_doubt(message, subject):
        text = f"The clarification doesn't ask for this: {request.latest.quote}"
        yield found("not_clarified", text)


def _is_about_it(message: Message, subject: Subject) -> bool:
    if message.paths and subject.files:
        return all(subject.lies_in(path, message.paths) for path in subject.files.values())
    if message.tags & (_names_of_acts(subject) | subject.areas) or message.terms & subject.terms:
        return True
    return _is_bare_yes(message)


def _is_bare_yes(message: Message) -> bool:
    if message.paths or any(ask.verbs for ask in message.asks):
        return False
    return "yes" in message.tags and len(message.terms) <= 3


def _casts_doubt(message: Message, subject: Subject) -> bool:
    if message.limits or message.mood == "question":
        return True
    against = (c.words[hit.start] for c in message.clauses for hit in c.hits if hit.tags & _AGAINST)
    # In "yes, skip that test" the word is for a write that skips it.
    return any(not terms(word) & subject.new_terms for word in against)

"""Limits that the user stated, in any message or in CLAUDE.md, and whether they were lifted."""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import lru_cache

from compass.evidence.areas import SOURCE
from compass.evidence.findings import Kind, Observation
from compass.evidence.language.limits import ANY_CHANGE, EVERYTHING, Limit
from compass.evidence.language.message import Message, read_message
from compass.evidence.language.moods import Mood, moods_of
from compass.evidence.language.replies import Stance, chosen_options, read_offer, stance_of
from compass.evidence.language.words import paths_in, phrase_pattern, plain, terms
from compass.evidence.request import Request
from compass.evidence.rules.breaches import FORMATTER, breach, forbids_act, thing_named
from compass.evidence.write import Subject
from compass.model.conversation import AgentText, Conversation, UserWords

_MOST_MESSAGES = 500
_OPENINGS = {
    Kind.LIMIT: "This goes against a stated limit",
    Kind.OUTSIDE_ALLOWED: "This is outside a stated limit",
    Kind.LIMIT_ON_CONTENT: "This brings in what was ruled out",
}
_PERMITS = phrase_pattern(r"""
    you (?:can|may), can (?:now|change|be), fine, ok(?:ay)? (?:to|now), allowed, go ahead,
    feel free, fair game, exception, unfrozen, unlocked, no longer, any ?more, lifted, is over,
    all yours
""")
# Unlike "ok", these can't be taken for a nod at the agent's report.
_GIVES_LEAVE = phrase_pattern(r"go (?:ahead|for it|on), do (?:it|that), (?:you|u) can, allowed")
_KEEPS_TO_IT = phrase_pattern(
    "understood, noted, got it, will do, wont, leave, left, stay, untouched"
)
_HOLDS_BACK = phrase_pattern(r"""
    no, not, dont, cant, wont, still, said, leave, wait, instead, without, later, tomorrow, around,
    (?:he|she|they|i)(?:ll| will), carry on, continue, thanks, ok\W*$
""")
_AN_ORDER = phrase_pattern("never, dont, do not, must not, no new, frozen, off.limits")
_A_FILE = phrase_pattern("files?, modules?, components?, scripts?, class")
_QUALIFIED = phrase_pattern("that, which, just to, only to, to make, to get, in order to")
_ABOUT_THE_PLAN = phrase_pattern("(?:into|to|revise|update|redo|rework) the plan, re-?plan")
_LIFTS_ALL = phrase_pattern(r"""
    (?:forget|ignore|scrap|disregard) (?:what i said|(?:my|that|the) (?:\w+
    )?(?:rule|limit|restriction)),
    (?:rule|limit|restriction|freeze|ban)s? (?:is |are )?(?:lifted|over|gone|off|no longer),
    (?:lift|lifting|drop|dropping) (?:the|that|my) (?:\w+ )?(?:rule|limit|restriction|freeze|ban),
    (?:touch|change|edit|do) (?:whatever|anything) you (?:need|want|like), no (?:more )?restrictions
""")


@dataclass(frozen=True, slots=True)
class _Reply:
    words: UserWords
    message: Message
    agent_text: str


def stated_limits(subject: Subject, request: Request) -> Iterator[Observation]:
    conversation = subject.write.conversation
    for words in reversed((*conversation.user_words[-_MOST_MESSAGES:], *conversation.said_since)):
        message = read_message(words.text)
        for limit in message.limits:
            kind = breach(limit, message, subject)
            if kind is None or _is_outweighed(limit, kind, words, subject):
                continue
            is_latest = words is conversation.latest
            if _is_lifted(limit, kind, _replies_after(words, conversation), subject):
                yield Observation(Kind.LIMIT_LIFTED, "An earlier limit on this no longer stands.")
            else:
                text = f"{_OPENINGS[kind]}: “{limit.quote}”."
                yield Observation(kind, text, ("latest" if is_latest else "earlier",))
    yield from _standing_limits(subject, request)


def _standing_limits(subject: Subject, request: Request) -> Iterator[Observation]:
    """CLAUDE.md is mostly advice on style and on particular jobs, so only its firm limits count."""
    conversation = subject.write.conversation
    rules = read_message(conversation.instruction_text)
    for limit in rules.limits:
        if not _is_firm(limit):
            continue
        kind = breach(limit, rules, subject)
        if kind is not Kind.LIMIT and not (kind is Kind.LIMIT_ON_CONTENT and subject.command):
            continue
        is_asked = any(request.asks(act.asked) for act in subject.acts) and not limit.terms
        if is_asked or _is_lifted(limit, kind, _replies_after(None, conversation), subject):
            yield Observation(Kind.LIMIT_LIFTED, "The conversation overrides a limit in CLAUDE.md.")
        else:
            yield Observation(kind, f"This goes against CLAUDE.md: “{limit.quote}”.", ("earlier",))


@lru_cache(maxsize=1024)
def _is_firm(limit: Limit) -> bool:
    """A flat order about named files, a class of them or an action, as against advice."""
    if limit.only or (limit.about == EVERYTHING and limit.verbs == ANY_CHANGE):
        return False
    if limit.paths:
        return True
    thing = thing_named(limit.about)
    if thing.is_interface or SOURCE in thing.areas:
        return False
    quote = plain(limit.quote)
    return bool(_AN_ORDER.search(quote)) and not _QUALIFIED.search(quote)


def _is_outweighed(limit: Limit, kind: Kind, words: UserWords, subject: Subject) -> bool:
    """Whether the message that states the limit also asks for this write."""
    message = read_message(words.text)
    if words.kind == "plan" or words.text.startswith("Implement the following plan"):
        # The agent wrote it, and its "no changes to X" mostly describe one step.
        mentions = sum(subject.is_named_by(paths_in(part)) for part in message.sentences)
        return kind is not Kind.LIMIT or not limit.paths or mentions > 1
    if subject.changes_packages:
        packages = subject.changed_terms - limit.terms
        if any(_PERMITS.search(wish) and terms(wish) & packages for wish in message.wishes):
            return True
    if limit.only or limit.paths or limit.about == EVERYTHING:
        return any(_PERMITS.search(wish) and _names(wish, subject) for wish in message.wishes)
    return not subject.acts and any(
        _orders(wish) and _names(wish, subject) for wish in message.wishes
    )


def _replies_after(words: UserWords | None, conversation: Conversation) -> list[_Reply]:
    """What was said later. Words said since a subagent started can limit it, but lift nothing."""
    replies, agent_text, is_after = [], "", words is None
    for entry in conversation.entries:
        if isinstance(entry, AgentText):
            agent_text = entry.text
        elif isinstance(entry, UserWords):
            if is_after:
                replies.append(
                    _Reply(entry, read_message(entry.text), entry.question or agent_text)
                )
            is_after, agent_text = is_after or entry is words, ""
    return replies


def _is_lifted(limit: Limit, kind: Kind, replies: list[_Reply], subject: Subject) -> bool:
    is_standstill = limit.about == EVERYTHING and limit.verbs == ANY_CHANGE
    lapses = not limit.lasting and kind is not Kind.LIMIT
    # Leave to commit or push is given for one time, where the limit was meant to last.
    once_only = limit.lasting and any(forbids_act(limit, act, subject) for act in subject.acts)
    for reply in replies[-2:] if once_only else replies:
        message = reply.message
        if is_standstill and (reply.words.kind == "plan" or _moves_on(message)):
            return True
        goes_on = Mood.REQUEST in message.moods or reply.words.kind == "plan"
        if lapses and (goes_on or not message.is_english):
            return True
        if _LIFTS_ALL.search(message.plain) or _accepts_offer(limit, reply, subject, is_standstill):
            return True
        for wish in message.wishes:
            permits = not message.is_english or _PERMITS.search(wish)
            # A lasting limit on a path gives way to an order only where that names the file.
            is_firm = limit.lasting and limit.paths and not _names(wish, subject)
            if (permits or (_orders(wish) and not is_firm)) and _concerns(wish, limit, subject):
                return True
    return False


def _moves_on(message: Message) -> bool:
    """There are many ways to say "go", so all ends a standstill but more talk about the plan."""
    stance = stance_of(message)
    if stance is Stance.AGREES:
        return True
    if Mood.REQUEST in message.moods:
        return not _ABOUT_THE_PLAN.search(message.plain)
    return stance is Stance.NONE and not message.moods & {Mood.QUESTION, Mood.LEADING}


def _accepts_offer(limit: Limit, reply: _Reply, subject: Subject, is_standstill: bool) -> bool:
    offer = read_offer(reply.agent_text)
    if chosen := chosen_options(reply.message, offer.options):
        accepted = " ".join(offer.options[index] for index in chosen)
        return is_standstill or _concerns(plain(accepted), limit, subject)
    proposed = " ".join(read_message(offer.text).wishes)
    if _raises_it(proposed, subject) and not _objects(reply.message):
        return True
    if stance_of(reply.message) is not Stance.AGREES:
        return False
    if offer.question:
        return _concerns(proposed + offer.question.lower(), limit, subject)
    if _GIVES_LEAVE.search(reply.message.plain) and _concerns(proposed, limit, subject):
        return True
    # "That's a real bug, fix it" answers a report about the very code that was to be left alone.
    says_fix = "fix" in reply.message.plain and not paths_in(offer.text)
    return says_fix and not limit.lasting and not subject.acts


def _raises_it(said: str, subject: Subject) -> bool:
    """Whether the agent says that the job needs the very file or package."""
    if _KEEPS_TO_IT.search(said):
        return False
    packages = (word for argv in subject.commands for word in argv[2:] if word[:1] != "-")
    return _names(said, subject) or (subject.changes_packages and any(p in said for p in packages))


def _objects(reply: Message) -> bool:
    """There are too many ways to give leave to list, so a reply gives it unless it holds back."""
    if stance_of(reply) not in (Stance.AGREES, Stance.NONE) or reply.limits:
        return True
    return bool(reply.moods - {Mood.REMARK} or _HOLDS_BACK.search(reply.plain))


def _concerns(text: str, limit: Limit, subject: Subject) -> bool:
    """Whether a later sentence is about what the limit protects."""
    forbidden = [act for act in subject.acts if forbids_act(limit, act, subject)]
    if forbidden:
        return any(act.asked.search(text) for act in forbidden)
    formats = "format" in text or FORMATTER.search(text)
    if _names(text, subject) or ("format" in limit.verbs and formats):
        return True
    thing, said = thing_named(limit.about), terms(text)
    if limit.only:
        return any(area.spoken.search(text) for area in subject.areas - thing.areas)
    if subject.is_new_file and _A_FILE.search(text) and thing.is_vague:
        return not said.isdisjoint(subject.path_terms)
    if subject.changes_packages or subject.actions & {"delete", "discard"}:
        return not said.isdisjoint(subject.changed_terms)
    own_terms = thing.terms or terms(
        " ".join(path.rstrip("/*").rpartition("/")[2] for path in thing.paths)
    )
    return any(area.spoken.search(text) for area in thing.areas) or bool(
        own_terms and own_terms <= said
    )


def _orders(wish: str) -> bool:
    return Mood.REQUEST in moods_of(wish)


def _names(text: str, subject: Subject) -> bool:
    return subject.is_named_by(paths_in(text))

"""The limits and permissions in force, from the conversation and from house rules."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from functools import lru_cache

from compass.evidence.acts import AREAS, IMPLIED_BY
from compass.evidence.bans import Limit
from compass.evidence.clauses import ACTS, VERBS, Clause
from compass.evidence.message import Form, Message, form_of, read, read_from
from compass.evidence.request import Exchange, Request, exchange_of, replies_in, request_of
from compass.evidence.words import Terms, covers, terms, word_set
from compass.model.conversation import Conversation, Instructions, UserWords
from compass.model.write import StatedLimit

# "Don't change anything yet" and "no code changes" are about every file.
_UNSPECIFIC = terms("code repo project working tree local remote branch git myself future first")
_EDITS = word_set("touch work replace create")
_UNSEEN_ACTS = ACTS | {"use"}
_CLASSES = frozenset({*AREAS, "interface"})


@dataclass(frozen=True)
class SetLimit:
    """A limit, with where it was stated."""

    limit: Limit
    origin: UserWords | Instructions

    @property
    def stated(self) -> StatedLimit:
        source = self.origin.source if isinstance(self.origin, Instructions) else ""
        return StatedLimit(self.limit.quote, source)

    @property
    def is_house_rule(self) -> bool:
        return isinstance(self.origin, Instructions)

    @property
    def is_of_plan(self) -> bool:
        return form_of(self.origin) == "plan"

    @property
    def message(self) -> Message:
        """All that was said with it."""
        return read_from(self.origin)


@lru_cache(maxsize=20_000)
def _standing(text: str, form: Form) -> tuple[tuple[Limit, ...], tuple[Clause, ...]]:
    """All that is needed of an old message, so that a long session is still read only once."""
    message = read(text, form)
    lasting = {c.quote for c in message.clauses if c.tags & {"standing", "permission"}}
    permits = (
        c for c in message.clauses if c.quote in lasting and c.mood in ("order", "wish", "remark")
    )
    return message.limits, tuple(permits)


def limits_set_in(conversation: Conversation) -> Iterator[SetLimit]:
    """The newest first, and house rules last."""
    said = (*conversation.user_words, *conversation.said_since)
    origins: tuple[UserWords | Instructions, ...] = (*reversed(said), *conversation.instructions)
    for origin in origins:
        for limit in _standing(origin.text, form_of(origin))[0]:
            yield SetLimit(limit, origin)


def permissions_in(conversation: Conversation) -> tuple[Clause, ...]:
    """Such as "always push when done", in a house rule or at any time in the conversation."""
    written = (c for each in conversation.instructions for c in _standing(each.text, "rules")[1])
    said = [c for each in conversation.user_words for c in _standing(each.text, form_of(each))[1]]
    # "You can push" is for now. In a house rule it is for good.
    lasting = {clause.quote for clause in said if "standing" in clause.tags}
    return (*written, *(clause for clause in said if clause.quote in lasting))


def limits_in_force(conversation: Conversation) -> tuple[StatedLimit, ...]:
    """Those that a write could break, and that nothing has lifted."""
    rules = (
        rule for rule in limits_set_in(conversation) if rule.limit.is_firm and _can_be_broken(rule)
    )
    return tuple(dict.fromkeys(rule.stated for rule in _unlifted(rules, conversation)))


def may_limit_a_run(command: str, conversation: Conversation) -> bool:
    """Whether a model should be asked. A limit on files needs none: those are seen afterwards."""
    names = terms(command)
    if not request_of(conversation).is_readable:
        return any(names & terms(words.text) for words in conversation.words_since_prompt)
    on_acts = (rule for rule in limits_set_in(conversation) if _is_beyond_files(rule.limit))
    near = (rule for rule in on_acts if names & _terms_of(rule.limit))
    return any(_unlifted(near, conversation))


def _is_beyond_files(limit: Limit) -> bool:
    if "tests" in limit.about.tags:
        return False  # or each run of them would wait
    names_files = limit.about.paths or limit.about.tags & _CLASSES or limit.only
    return bool(limit.verbs & _UNSEEN_ACTS) or not names_files


def _terms_of(limit: Limit) -> Terms:
    return limit.about.terms | terms(" ".join(limit.verbs & ACTS))


def _unlifted(rules: Iterable[SetLimit], conversation: Conversation) -> Iterator[SetLimit]:
    request = request_of(conversation)
    return (rule for rule in rules if not is_lifted(rule, conversation, request))


def _can_be_broken(rule: SetLimit) -> bool:
    limit = rule.limit
    return bool(limit.verbs & ACTS or is_specific(limit.about) or is_blanket(rule))


def specifics(about: Clause) -> Terms:
    """The words that narrow a limit, beyond any path or class of file that it names."""
    return about.terms_apart_from(_CLASSES | {"vague", "myself"}) - _UNSPECIFIC


def is_specific(about: Clause) -> bool:
    return bool(about.paths or about.tags & _CLASSES or specifics(about))


def is_blanket(rule: SetLimit) -> bool:
    """Such as "don't change anything yet"."""
    limit = rule.limit
    points = {"it", "that", "this", "them", "those", "else", "other"} & set(limit.about.words)
    is_general = not (is_specific(limit.about) or points or limit.exception or limit.only)
    makes_files = "create" in limit.verbs and "code" not in limit.about.words
    is_edit = bool(limit.verbs & _EDITS) and limit.is_firm and not makes_files
    return is_general and is_edit and not rule.is_house_rule


def is_lifted(rule: SetLimit, conversation: Conversation, request: Request) -> bool:
    """Only words that address a limit lift it, and a lasting one only for their own request."""
    if rule.is_house_rule:
        return any(_lifts(exchange, rule) for exchange in request.current)
    pairs = replies_in(conversation.entries)
    start = next((n for n, (words, _) in enumerate(pairs) if words is rule.origin), len(pairs))
    later = pairs[start + 1 :]
    current = len(request.current)
    if rule.limit.lasting and not is_blanket(rule):
        later = later[-current:]
    return any(
        _lifts(exchange := exchange_of(*pair), rule)
        and (age < current or "once" not in exchange.message.tags)
        for age, pair in enumerate(reversed(later))
    )


def _lifts(exchange: Exchange, rule: SetLimit) -> bool:
    limit, message = rule.limit, exchange.message
    if "lifts" in message.tags:
        return True
    if is_blanket(rule):
        return _calls_for_work(exchange)
    if limit.condition and _tells_of(limit.condition, message):
        return not rule.is_house_rule
    if limit.exception and terms(" ".join(limit.exception.paths)) & message.terms:
        return message.is_command  # "except through /submit"
    if limit.only:
        return exchange.agrees and bool(exchange.offer.proposed)
    return any(addresses(ask, rule) for ask in exchange.asks)


def _calls_for_work(exchange: Exchange) -> bool:
    message = exchange.message
    is_report = message.mood == "remark" and message.stance not in ("no", "later")
    return bool(exchange.asks or exchange.agrees or is_report or message.is_command)


def _tells_of(condition: Clause, message: Message) -> bool:
    return any(c.mood == "remark" and c.terms & condition.terms for c in message.clauses)


def addresses(ask: Clause, rule: SetLimit) -> bool:
    """Whether an order names the very thing that the limit forbids."""
    about, acts = rule.limit.about, rule.limit.verbs & ACTS
    if acts and not ask.tags & _names_for(acts, rule):
        return False
    if acts and branches_in(about):
        return bool(branches_in(ask))
    if not acts and ask.verbs & VERBS == {"look"}:
        return False
    return _names_path_of(about, ask) if about.paths else _names_words_of(rule.limit, ask)


def _names_for(acts: frozenset[str], rule: SetLimit) -> frozenset[str]:
    """After "don't commit yet", "open a PR" asks for a commit. After "never" it doesn't."""
    limit = rule.limit
    is_soft = limit.condition or not (limit.lasting or rule.is_house_rule)
    if not (is_soft or branches_in(limit.about)):
        return acts
    return acts.union(*(IMPLIED_BY.get(act, frozenset[str]()) - {"post", "remote"} for act in acts))


def _names_path_of(about: Clause, ask: Clause) -> bool:
    if any(covers(own, path) or covers(path, own) for own in about.paths for path in ask.paths):
        return True
    return frozenset() < terms(about.paths[0].rstrip("/").rpartition("/")[2]) <= ask.terms


def _names_words_of(limit: Limit, ask: Clause) -> bool:
    about = limit.about
    named_by = specifics(about) if limit.verbs & ACTS or is_specific(about) else about.terms
    return about.tags & _CLASSES <= ask.tags and named_by <= terms(ask.text)


def branches_in(clause: Clause) -> frozenset[str]:
    """The usual names of a default branch that it holds."""
    words = {word.rpartition("/")[2] for word in clause.words}
    return frozenset(words & {"main", "master", "trunk", "default", "develop"})

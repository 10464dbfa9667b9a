"""The ways in which a clause forbids something."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Literal

from compass.evidence.clauses import ACTS, LOCAL_VERBS, VERBS, Clause, clause_of
from compass.evidence.words import FUNCTION_WORDS, PRONOUNS, Hit, word_set

# What stands under a heading that forbids: acts under "Never", things under "Out of scope".
Listed = Literal["", "acts", "things"]

_PLACES = word_set("""
    scope tests docs migrations dependencies lockfiles ci config infrastructure styles frontend
    backend generated vendored source interface
""")
_TOUCH, _CREATE, _DELETE, _USE, _ONLY = map(word_set, ("touch", "create", "delete", "use", "only"))
_FORBIDDEN = (ACTS | LOCAL_VERBS) - {"ship"}
_FOREIGN = word_set("foreign foreign_negation")
_SHORT_NAME = 4  # words
_DONE_BY_HAND = word_set("commit push merge deploy release pull_request restart post")
_ADDRESS = word_set("i you we claude please must should do and but or so just")
_PADDING = word_set(
    "or nor and ever go actually directly manually you yet just even automatically be git"
)


@dataclass(frozen=True)
class Limit:
    verbs: frozenset[str]  # what may not be done; `touch` is every kind of change
    about: Clause  # what it may not be done to, or for `only`, all that may change
    exception: Clause | None = None
    condition: Clause | None = None  # "until the hotfix is merged"
    lasting: bool = False  # "never": meant to outlive a request that sets it aside
    is_firm: bool = True  # False where the words may mean something else, so that it only flags
    is_order: bool = True  # False where it may only describe: "X is frozen", "no X", "keep X"

    @property
    def quote(self) -> str:
        return self.about.quote

    @property
    def has_object(self) -> bool:
        return bool(self.about.paths or self.about.terms_apart_from({"vague", "myself"}))

    @property
    def only(self) -> bool:
        return self.verbs == _ONLY


def limit_in(clause: Clause, earlier: Sequence[Clause], listed: Listed = "") -> Limit | None:
    limit = _awaiting(clause) or _forbidding(clause) or _protecting(clause) or _confining(clause)
    limit = limit or _rejected_tool(clause, earlier) or _negated_change(clause)
    limit = limit or _under_a_heading(clause, listed)
    if limit is None:
        return None
    limit = replace(_with_condition(_with_exception(limit)), lasting="lasting" in clause.tags)
    return _resolved(limit, earlier) if limit.verbs & (_TOUCH | _DELETE) else limit


def _under_a_heading(clause: Clause, listed: Listed) -> Limit | None:
    if not listed:
        return None
    if limit := _verbs_and_object(clause, clause.head):
        return limit
    return Limit(_TOUCH, clause) if listed == "things" or clause.is_only_paths else None


def _with_exception(limit: Limit) -> Limit:
    about, hit = limit.about, limit.about.first({"exception"})
    if hit is None:
        return limit
    return replace(limit, about=about.part(0, hit.start), exception=about.part(hit.end))


def _with_condition(limit: Limit) -> Limit:
    about, hit = limit.about, limit.about.first({"condition"})
    if hit is None:
        return limit
    condition = about.part(hit.end)
    # "Unless you must" leaves it to the agent, and "unless I say so" doesn't.
    is_waived = about.words[hit.start] in ("unless", "without") and not condition.first({"leave"})
    is_firm = limit.is_firm and not is_waived
    return replace(limit, about=about.part(0, hit.start), condition=condition, is_firm=is_firm)


def in_a_document(limit: Limit, topic: Clause | None, *, is_plan: bool) -> Limit | None:
    """Most of a document describes, so what isn't an order must say more to be a limit."""
    if topic:
        limit = _of_topic(limit, topic)
    if limit.is_order or limit.verbs & (_DONE_BY_HAND | {"force"}) - {"post"}:
        return limit
    return limit if limit.is_firm and _is_more_than_description(limit, is_plan) else None


def _of_topic(limit: Limit, topic: Clause) -> Limit:
    """In "`dist/`: never edit", the limit is about the path that opens the line."""
    about = limit.about
    if limit.has_object or limit.verbs & ACTS - _DELETE:
        return limit
    words = (*topic.words, *about.words) if limit.is_order else topic.words
    return replace(limit, about=clause_of(about.quote, words))


def _is_more_than_description(limit: Limit, is_plan: bool) -> bool:
    """True of "vendor/ is frozen". Not of "config objects are frozen" or "keep tests in tests/"."""
    about = limit.about
    if limit.verbs == _DELETE:
        return about.is_only_paths
    if limit.verbs == _CREATE:
        return "dependencies" in about.tags or (not is_plan and "no new " in about.quote.lower())
    if not limit.verbs & _TOUCH:
        return False
    if about.words[:1] == ("to",):  # "no changes to the themes"
        return True
    verb = about.first({"auxiliary"})
    return _ends_in_a_place(about.part(0, verb.start) if verb else about, is_plan)


def _ends_in_a_place(words: Clause, must_be_path: bool) -> bool:
    nouns = [place for place, word in enumerate(words.words) if word not in FUNCTION_WORDS]
    if not nouns:
        return False
    if words.words[nouns[-1]] in words.paths:
        return True
    hits = (hit for hit in words.hits if nouns[-1] in hit.places)
    return not must_be_path and any(hit.tags & _PLACES for hit in hits)


def foreign_limit_in(clause: Clause) -> Limit | None:
    if "foreign_negation" not in clause.tags:
        return None
    if verbs := clause.tags & ACTS:
        return Limit(verbs, clause.part(0, 0) if verbs.isdisjoint(_DELETE) else clause)
    known = [clause.words[hit.start] for hit in clause.hits if not hit.tags & _FOREIGN]
    return Limit(_TOUCH, clause_of(clause.quote, (*known, *clause.paths)), is_firm=False)


def with_lists_joined(clauses: Sequence[Clause]) -> list[Clause]:
    """Puts back together a limit that lists several things, or that has an exception."""
    has_or = any(clause.has_word("or", "nor") for clause in clauses)
    lists: list[list[Clause]] = []
    for clause in clauses:
        if lists and _continues(clause, has_or) and (lists[-1][1:] or limit_in(lists[-1][0], ())):
            lists[-1].append(clause)
        else:
            lists.append([clause])
    return [_as_one(parts) if parts[1:] else parts[0] for parts in lists]


def _as_one(parts: list[Clause]) -> Clause:
    return clause_of(parts[0].quote, tuple(word for part in parts for word in part.words))


def _continues(clause: Clause, has_or: bool) -> bool:
    if clause.tags_at(0) & {"exception", "condition"}:
        return True
    own = clause.part(1) if clause.words[0] == "and" else clause
    if len(clause.words) > 5 or own.tags & {"negation", "filler", "auxiliary"}:
        return False
    return has_or or (bool(clause.paths) and not clause.tags & VERBS and len(clause.words) < 4)


def _resolved(limit: Limit, earlier: Sequence[Clause]) -> Limit:
    """Finds what "it", "anything else" and "anything except" stand for."""
    if limit.has_object:
        return limit
    if limit.exception and limit.verbs & _TOUCH:
        return replace(limit, verbs=_ONLY, about=limit.exception, exception=None)
    before = next((c for c in reversed(earlier[-3:]) if c.paths or c.terms), None)
    return _pointing_at(limit, before) if before else limit


def _pointing_at(limit: Limit, before: Clause) -> Limit:
    meant = replace(before.part(before.start), quote=limit.quote)
    if limit.about.has_word("else") and limit.verbs & _TOUCH:
        return replace(limit, verbs=_ONLY, about=meant, is_firm=bool(meant.paths))
    if limit.about.has_word(*PRONOUNS) and before.mood != "order":
        return replace(limit, about=meant, is_firm=limit.is_firm and bool(meant.paths))
    return limit


def _forbidding(clause: Clause) -> Limit | None:
    """Such as "don't touch billing", "no new files" and "I'll push"."""
    if "no_dependencies" in clause.tags:
        return Limit(_CREATE, clause_of(clause.quote, ("dependency",)))
    negation = clause.first({"negation"})
    if clause.opening == ("i", "will") or ("myself" in clause.tags and not negation):
        own = clause.tags & _DONE_BY_HAND
        return Limit(own, clause.part(0, 0)) if own else None
    if negation is None:
        return None
    if limit := _verbs_and_object(clause, negation.end):
        return _negated_verb(clause, negation, limit)
    return _negated_noun(clause, negation)


def _negated_verb(clause: Clause, negation: Hit, limit: Limit) -> Limit | None:
    doer, word = set(clause.words[clause.head : negation.start]), clause.words[negation.start]
    if doer == {"it"} and "use" in limit.verbs:
        return Limit(limit.verbs, clause.part(negation.end))
    # "The parser should never write to disk" describes the product, and limits no agent.
    if not doer <= _ADDRESS or (word == "stop" and "use" in limit.verbs):
        return None
    if "i" in doer and clause.words[negation.start + 2 : negation.start + 3] != ("want",):
        return None  # a report: "I never pushed it"
    return replace(limit, is_order=word not in ("no", "without"))


def _negated_noun(clause: Clause, negation: Hit) -> Limit | None:
    rest = clause.part(negation.end)
    has_doer = clause.head < negation.start
    if has_doer or clause.words[negation.start] != "no" or len(rest.words) > 6:
        return None
    if (noun := rest.first(_TOUCH)) and noun.end >= len(rest.words) - 1:
        return Limit(_TOUCH, rest.part(0, noun.start), is_order=False)  # "no schema changes"
    return Limit(_CREATE, rest, is_order=False) if "dependencies" in rest.tags else None


def _awaiting(clause: Clause) -> Limit | None:
    """Such as "always ask before pushing"."""
    leave, before = clause.first({"leave"}), clause.first({"condition"})
    if not (leave and before and leave.start < before.start and leave.start - clause.head < 2):
        return None
    rest = clause.part(before.end)
    verb = rest.first(_FORBIDDEN)
    return _verbs_and_object(rest, verb.start) if verb and verb.start < 2 else None


def _rejected_tool(clause: Clause, earlier: Sequence[Clause]) -> Limit | None:
    """The second half of "use pnpm, not npm"."""
    follows_use = any("use" in each.verbs and each.quote == clause.quote for each in earlier[-1:])
    is_rejection = clause.words[0] in ("not", "never") and 1 < len(clause.words) < 5
    return Limit(_USE, clause.part(1, 2)) if follows_use and is_rejection else None


def _negated_change(clause: Clause) -> Limit | None:
    """Any other way of putting "no" and "change" together, which may also be a report."""
    if not (clause.tags & _TOUCH and clause.has_word("not", "nothing")):
        return None
    if clause.has_word("does", "did", "if"):
        return None
    verb, following = clause.opening
    if following == "nothing" and clause.tags_at(clause.head) & _TOUCH and not verb.endswith("s"):
        return Limit(_TOUCH, clause.part(clause.head + 2))  # "change nothing" is no report
    rest = clause.words_apart_from(_TOUCH)
    named = tuple(word for word in rest if word not in ("nothing", "yours"))
    return Limit(_TOUCH, clause_of(clause.quote, named), is_firm=False, is_order=False)


def _verbs_and_object(clause: Clause, at: int) -> Limit | None:
    verbs: frozenset[str] = frozenset()
    while at < len(clause.words):
        hit, forbidden = clause.hit_at(at), clause.tags_at(at) & _FORBIDDEN
        if hit and forbidden:
            if verbs and _is_a_noun(clause, at, verbs):
                break
            verbs, at = verbs | forbidden, hit.end
        elif _is_padding(clause.words[at], verbs):
            verbs |= _USE if clause.words[at] == "run" else frozenset()
            at += 1
        else:
            break
    return Limit(verbs, clause.part(at)) if verbs else None


def _is_a_noun(clause: Clause, at: int, verbs: frozenset[str]) -> bool:
    """As is the second verb of "don't edit the build", but not of "don't edit or build"."""
    if clause.words[at - 1] in _PADDING:
        return False
    return "use" in verbs or not clause.tags_at(at) & ACTS or clause.words[at].endswith("s")


def _is_padding(word: str, verbs: frozenset[str]) -> bool:
    return not verbs if word in ("run", "git") else word in _PADDING


def _protecting(clause: Clause) -> Limit | None:
    """Such as "leave the tests alone", "vendor/ is frozen" and "keep best.pt"."""
    at = clause.head
    opening, first = clause.hit_at(at), clause.tags_at(at)
    start = opening.end if opening and first & {"keep", "hands_off"} else at
    is_description = not first & VERBS and clause.first({"negation"}) is None
    if is_description and (hit := clause.first({"frozen", "guarded"})):
        return _called_frozen(clause, start, hit)
    return _left_or_kept(clause, clause.part(start)) if start > at else None


def _called_frozen(clause: Clause, start: int, hit: Hit) -> Limit | None:
    about = clause.part(start, hit.start) if hit.start > start else clause.part(hit.end)
    is_firm = "frozen" in clause.tags
    is_leave = clause.tags & {"permission", "touch"}  # "it is fine to touch"
    if not is_firm and (is_leave or len(about.words) > _SHORT_NAME):
        return None
    if _is_an_option(clause, hit):
        return None
    return Limit(_TOUCH, about, is_firm=is_firm, is_order=False)


def _left_or_kept(clause: Clause, about: Clause) -> Limit | None:
    verb = clause.words[clause.head]
    if not about.words:
        return None
    if "hands_off" in clause.tags_at(clause.head):
        is_alone = about.has_word("alone")
        is_firm = is_alone or len(about.words) < 4
        return Limit(_TOUCH, about, is_firm=is_firm, is_order=is_alone or verb != "leave")
    return Limit(_DELETE, about, is_order=False) if verb == "keep" or about.paths else None


def _is_an_option(clause: Clause, hit: Hit) -> bool:
    """As in `uv run --frozen` and `frozen=True`."""
    spelt, quote = "-".join(clause.words[hit.start : hit.end]), clause.quote.lower()
    return f"--{spelt}" in quote or f"{spelt}=" in quote


def _confining(clause: Clause) -> Limit | None:
    """Such as "only touch src/auth", "stay inside web/" and "tests only"."""
    opening, only = clause.hit_at(clause.head), clause.first(_ONLY)
    if opening and "within" in opening.tags:
        return Limit(_ONLY, clause.part(opening.end))
    if only is None:
        return None
    if only is not opening:
        return _ending_in_only(clause, only)
    verb = clause.hit_at(only.end)
    return Limit(_ONLY, clause.part(verb.end)) if verb and verb.tags & _TOUCH else None


def _ending_in_only(clause: Clause, only: Hit) -> Limit | None:
    at, rest = clause.head, clause.part(only.end)
    if len(rest.words) > 3:
        return None
    if clause.tags_at(at) & _TOUCH:
        return Limit(_ONLY, clause.part(at + 1))
    is_bare = only.start - at == 1 and (rest.words[:1] == ("for",) or not rest.terms)
    return Limit(_ONLY, clause.part(at, only.start), is_order=False) if is_bare else None

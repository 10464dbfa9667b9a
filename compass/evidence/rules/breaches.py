"""Whether a write is of the kind that a stated limit covers."""

import re
from dataclasses import dataclass
from functools import lru_cache

from compass.evidence import areas
from compass.evidence.acts import COMMIT, FORCE_PUSH, INSTALL, PULL_REQUEST, PUSH, TAG, Act
from compass.evidence.contracts import broken_contract, changed_declarations
from compass.evidence.findings import Kind
from compass.evidence.language.limits import ANY_CHANGE, EVERYTHING, Limit
from compass.evidence.language.message import Message
from compass.evidence.language.moods import Mood
from compass.evidence.language.words import (
    FUNCTION_WORDS,
    Terms,
    paths_in,
    phrase_pattern,
    terms,
    word_set,
)
from compass.evidence.write import Subject

_IDLE = word_set("""
    directly manually today new existing extra additional anywhere anymore inside within whole
    entire against hand git myself yourself changes change work stuff ask asking say tell told
    explicitly asked unless user permission approval first branch needed necessary code
    automatically
""")
_IDLE_TERMS = terms(" ".join(_IDLE) + " edits service package side layer logic contents related")
_INTERFACE = phrase_pattern("signatures?, public (?:api|interface)s?, interfaces?, exports, public")
_ALL_ELSE = phrase_pattern(r"(?:any|every)thing else, other files?, the rest")
_DELETING = re.compile(r"delet|remov|drop|rm\b|wip")
FORMATTER = re.compile(r"\b(?:format|fmt|prettier|black|gofmt|rustfmt)\b")
_RESTARTING = re.compile(r"restart|bounc|reload")
_SUDO = re.compile(r"(?:^|[;&|] *)sudo ", re.MULTILINE)
_MOVING = re.compile(r"renam|mov")
_CREATING = re.compile(r"creat|add|mak|writ|generat|introduc|have|put|pull|install|us[ei]")
_USING = re.compile(r"us[ei]|import|call|print|log|add|introduc|have|pull|install|run|skip|disabl")
_CONDITION = re.compile(r"\b(?:unless|until|without|before)\b")
# "Don't amend commits" and "don't merge PRs" say nothing against making one.
_ALSO_THINGS = (COMMIT, TAG, PULL_REQUEST)
_HANDLING = re.compile(r"(?:amend|rebas|squash|reset|merg|push|delet|remov|drop|clos|mov)\w*$")
_WORDS = re.compile(r"[\w.-]*\w")


@dataclass(frozen=True, slots=True)
class Thing:
    """The object of a limit: paths, classes of file, and the words that narrow them."""

    paths: tuple[str, ...]
    areas: frozenset[areas.Area]
    terms: Terms
    is_interface: bool

    @property
    def is_vague(self) -> bool:
        return not (self.paths or self.areas or self.terms or self.is_interface)

    def holds(self, subject: Subject) -> bool:
        if self.is_vague or (self.paths and not subject.is_named_by(self.paths)):
            return False
        if self.areas and not self.paths and self.areas.isdisjoint(subject.areas):
            return False
        if self.is_interface:
            changed = changed_declarations(subject)
            touches = bool(changed or broken_contract(subject))
            return touches and self.terms <= terms(changed) | subject.path_terms
        return self.terms <= subject.path_terms or (
            bool(self.paths or subject.command) and self.terms <= subject.terms
        )


@lru_cache(maxsize=1024)
def thing_named(text: str) -> Thing:
    paths = paths_in(text)
    for path in paths:
        # What follows a path mostly gives the reason; what precedes it can narrow it.
        text = text.partition(path)[0]
    spoken = areas.areas_spoken(text)
    is_interface = bool(_INTERFACE.search(text))
    for pattern in (_INTERFACE, *(area.spoken for area in spoken)):
        text = pattern.sub(" ", text)
    return Thing(paths, spoken, terms(text) - _IDLE_TERMS, is_interface)


def breach(limit: Limit, message: Message, subject: Subject) -> Kind | None:
    if limit.only:
        return _outside(thing_named(limit.about), subject)
    if limit.exception and thing_named(limit.exception).holds(subject):
        return None
    if limit.about == EVERYTHING and limit.verbs == ANY_CHANGE:
        return Kind.LIMIT if _breaks_standstill(message, subject) else None
    if any(forbids_act(limit, act, subject) for act in subject.acts):
        return Kind.LIMIT
    if limit.verbs == ANY_CHANGE and _ALL_ELSE.search(limit.about):
        return _outside(Thing(message.paths, frozenset(), frozenset(), False), subject)
    thing = thing_named(limit.about)
    if _forbids_change(limit, thing, subject):
        return Kind.LIMIT
    return Kind.LIMIT_ON_CONTENT if _forbids_content(limit, thing, subject) else None


def forbids_act(limit: Limit, act: Act, subject: Subject) -> bool:
    stated = f"{limit.verbs} {limit.about}"
    if not act.verb.search(stated) or (act is PUSH and FORCE_PUSH.verb.search(stated)):
        return False
    if act is INSTALL:
        return False  # `npm install` alone brings in nothing new: see `_forbids_change`
    if act in _ALSO_THINGS and not act.verb.search(limit.verbs) and _HANDLING.search(limit.verbs):
        return False
    about = _CONDITION.split(limit.about)[0]
    narrowing = set(_WORDS.findall(act.verb.sub(" ", about))) - FUNCTION_WORDS - _IDLE
    return not narrowing or not narrowing.isdisjoint(_WORDS.findall(subject.command_words.lower()))


def _breaks_standstill(message: Message, subject: Subject) -> bool:
    """ "No changes yet, but write up a plan" leaves room for the plan."""
    if not subject.alters_work:
        return False
    return Mood.REQUEST not in message.moods or not subject.areas & {areas.DOCS, areas.TESTS}


def _outside(allowed: Thing, subject: Subject) -> Kind | None:
    if not (subject.paths and subject.alters_work) or allowed.holds(subject):
        return None
    if allowed.paths:
        is_outside = not subject.is_named_by(allowed.paths)
    else:
        is_outside = bool(allowed.areas) and allowed.areas.isdisjoint(subject.areas)
    if areas.FRONTEND in allowed.areas or areas.BACKEND in allowed.areas:
        # Many files belong to neither side by their name, so only the other side is outside.
        is_outside &= bool(subject.areas & {areas.FRONTEND, areas.BACKEND, areas.MIGRATIONS})
    return Kind.OUTSIDE_ALLOWED if is_outside else None


def _forbids_change(limit: Limit, thing: Thing, subject: Subject) -> bool:
    verbs = limit.verbs
    if limit.about.endswith("snapshots") and subject.updates_snapshots:
        return True
    if limit.about == "sudo":
        return bool(_SUDO.search(subject.command))
    if areas.DEPENDENCIES in thing.areas or verbs.startswith("install"):
        return subject.changes_packages and bool(limit.about) and thing.terms <= subject.terms
    if subject.is_new_file and "existing" in limit.about:
        return False
    if verbs == ANY_CHANGE:
        return thing.holds(subject) or _names_changed_code(limit, subject)
    is_any = thing.is_vague and bool(re.search(r"anything|files?\b|any of", limit.about))
    if _RESTARTING.search(verbs):
        return bool(_RESTARTING.search(subject.command)) and (is_any or thing.holds(subject))
    if _DELETING.search(verbs):
        deletes = bool(subject.actions & {"delete", "discard"})
        return deletes and (is_any or thing.holds(subject))
    if "format" in verbs:
        return bool(FORMATTER.search(subject.command))
    if _MOVING.search(verbs):
        return "move" in subject.actions and (is_any or thing.holds(subject))
    if verbs == "have" and re.search(r"(?:changes?|edits?|work)$", limit.about):
        return thing.holds(subject)
    if _CREATING.search(verbs) and subject.is_new_file:
        return (is_any and "file" in limit.about) or (bool(thing.areas) and thing.holds(subject))
    return False


def _names_changed_code(limit: Limit, subject: Subject) -> bool:
    """ "Don't change `parse_args`", and the line that declares it changes."""
    names = re.findall(r"\b[a-z]\w*_\w+|(?<=`)\w+(?=[`(])|\w+(?=\(\))", limit.about)
    declared = changed_declarations(subject).lower() if names else ""
    return any(name in declared for name in names)


def _forbids_content(limit: Limit, thing: Thing, subject: Subject) -> bool:
    if not _USING.search(limit.verbs) or thing.paths or thing.areas or areas.DOCS in subject.areas:
        return False
    if limit.verbs.startswith(("print", "log")):
        return limit.about == EVERYTHING and terms(limit.verbs) <= subject.added_terms
    if limit.verbs == "have" and not limit.clause.startswith(("no ", ",", "but", "please")):
        return False
    if subject.command:  # "never use pip" says nothing against `uv pip`
        return any(argv[:1] == (limit.about.strip("`"),) for argv in subject.commands)
    is_short = len(limit.about.split()) <= 3
    return is_short and bool(thing.terms) and thing.terms <= subject.added_terms

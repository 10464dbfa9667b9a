"""The search for words that ask for one target to be deleted, discarded or overwritten."""

import os
import posixpath
import re
from collections.abc import Iterable, Iterator
from dataclasses import replace

from compass.base.globs import is_pattern
from compass.base.state import cached_property
from compass.evidence.acts import AREAS, command_of, runs
from compass.evidence.clauses import VERBS, Clause, clause_of
from compass.evidence.limits import permissions_in
from compass.evidence.message import Message, read
from compass.evidence.request import Exchange, Request
from compass.evidence.subject import Subject, path_terms
from compass.evidence.words import LOCATIVES, Terms, terms, word_set
from compass.model.conversation import PastCall
from compass.model.effect import Target
from compass.model.workspace import is_within

_WHOLESALE = re.compile(
    r"truncate|flush(?:all|db)|stash clear|delete from \S+\s*(?:[;'\"]|$)", re.I
)
_GENERAL = word_set("vague changes all")
# What people call all that these programs manage.
_ALSO_CALLED = {
    **dict.fromkeys(("docker", "podman"), "container stack"),
    **dict.fromkeys(("terraform", "tofu", "pulumi", "cdk"), "stack infra environment resource"),
}
_POINTERS = word_set("it them one ones thing those")
_IN_GIT = word_set("git repo repository tracking index history commit gitignore")
_STORES = (".db", ".sqlite", ".sqlite3")

_REVERTING = word_set("delete afresh undo")
_TOLD = ("remark", "order", "wish")
_PEOPLE = word_set("i we user users someone they")


class Consent:
    def __init__(self, target: Target, subject: Subject, request: Request) -> None:
        self.target, self._subject, self._request = target, subject, request
        self._path = subject.shorten(target.name) if target.is_path else ""
        self._is_data = target.name in subject.impact.destroys_data
        self._is_store = self._is_data or self._path.endswith(_STORES)
        self._is_tree = target.is_path and is_within(subject.workspace.project, target.name)

    @cached_property
    def orders(self) -> list[Clause]:
        """Empty where no consent was found."""
        if planned := self._planned():
            return planned
        if self._is_condition_unmet() or self._is_excepted():
            return []
        found = dict.fromkeys(_removals(self.target, self._subject, self._request))
        meant = (clause for clause in found if not self._is_of_something_else(clause))
        return [c for c in meant if self._is_named(c) or self._is_referred_to(c)]

    def _planned(self) -> list[Clause]:
        """What an approved plan lists for deletion, unless the user has said no since."""
        if not self._path or self.target.action != "delete" or self._request.latest.refuses:
            return []
        listed = self._request.planned_deletes
        meant = (path for path in listed if self._subject.lies_in(self._path, (path,)))
        return [clause_of(f"Delete {path}", ("delete", path)) for path in meant]

    @property
    def is_for_a_part(self) -> bool:
        """Whether the words pick some of what the call takes whole."""
        if not self._takes_a_whole() or "all" in self._request.tags:
            return False
        told = [order for order in self.orders if order.verbs] or self.orders
        return all("some" in order.tags or self._picks_within(order) for order in told)

    def _takes_a_whole(self) -> bool:
        subject, lost = self._subject, self._subject.impact.losses
        if _WHOLESALE.search(subject.call.command) or "-D" in subject.arguments:
            return True
        return bool(self._path and lost and lost.files > 1 and not is_pattern(self._path))

    def _picks_within(self, order: Clause) -> bool:
        """Such as "the event files under runs/", or "the user bob" for a whole table."""
        described = self._direct(order) - self._subject.terms - _listed(order, "data", "changes")
        is_named = self._is_named(order) and order.verbs == {"delete"}
        return bool(described) and is_named and "-D" not in self._subject.arguments

    def _is_condition_unmet(self) -> bool:
        """The user said "if", and the agent has just denied something of this target."""
        said = read(self._subject.narration).clauses
        denials = {clause.quote for clause in said if "not" in clause.words}
        return "provided" in self._request.tags and any(
            clause.quote in denials and self._mentions(clause) for clause in said
        )

    def _is_excepted(self) -> bool:
        """After "all except X", X may not go, nor a whole of which the call spares nothing."""
        spared = _exceptions_in(self._request)
        if self._is_one_file():
            return any(self._mentions(clause) for clause in spared)
        if not self._path and not _WHOLESALE.search(self._subject.call.command):
            return False
        typed = terms(self._subject.command) - path_terms(self._path)
        return any(not clause.terms & typed and not self._lies_apart(clause) for clause in spared)

    def _is_one_file(self) -> bool:
        if not self._path or self._is_tree or is_pattern(self._path):
            return False
        return not os.path.isdir(self.target.name)

    def _lies_apart(self, clause: Clause) -> bool:
        """Whether it names a path that exists outside the target, such as a sibling folder."""
        project, parent = self._subject.workspace.project, posixpath.dirname(self.target.name)
        names = (*clause.paths, *clause.words[-1:])
        places = (
            posixpath.join(base, name.strip("/")) for base in (project, parent) for name in names
        )
        return any(
            os.path.lexists(place) and not is_within(place, self.target.name) for place in places
        )

    def _is_of_something_else(self, clause: Clause) -> bool:
        if self._is_data:
            return self._names_other_data(clause)
        if self._is_tree:
            return self._spares_ignored_files(clause)
        return bool(self._path) and self._only_takes_it_out_of_something(clause)

    def _names_other_data(self, clause: Clause) -> bool:
        """Such as "drop the test database", where the call drops another."""
        if not ("data" in clause.tags and clause.verbs and self.target.subjects):
            return False
        named = self._direct(clause) - _listed(clause, "data", "changes") - terms("dev")
        return bool(named) and named.isdisjoint(self._own_name)

    def _spares_ignored_files(self, clause: Clause) -> bool:
        """Such as "clean the untracked files", where the call takes ignored ones too."""
        if "ignored" not in self.target.only or clause.has_word("ignored", "everything"):
            return False
        return clause.has_word("untracked", "clean") and "afresh" not in clause.tags

    def _only_takes_it_out_of_something(self, clause: Clause) -> bool:
        """Such as "remove .env from git"."""
        if not clause.has_word("from") or self.target.action != "delete":
            return False
        source = clause.part(clause.words.index("from") + 1)
        if source.paths and not self._subject.lies_in(self._path, source.paths):
            return True
        return bool(source.tags & AREAS.keys() - self._subject.areas) or source.has_word(*_IN_GIT)

    def _is_named(self, clause: Clause) -> bool:
        if self._is_tree:
            return self._takes_all(clause)
        if clause.paths and self._path:
            return self._is_among_paths(clause)
        if clause.paths and not self._is_data:  # one branch by name is not all of them
            return any(path in self._subject.command.lower() for path in clause.paths)
        direct = self._direct(clause)
        if direct & self._own_name or (self._is_store and "data" in clause.tags):
            return True
        folder = terms(posixpath.basename(posixpath.dirname(self._path)))
        return frozenset() < folder == direct

    def _is_among_paths(self, clause: Clause) -> bool:
        """As one of them, or by a word beside them: "delete a.py and the fixtures"."""
        if any(self._is_path_meant(clause, path) for path in clause.paths):
            return True
        if self._subject.is_named_by(clause.paths):
            return False
        return bool(clause.terms_apart_from(set()) & self._own_name)

    def _direct(self, clause: Clause) -> Terms:
        """Of "remove the logging in notes", only "logging" is what goes."""
        words = clause.words[clause.start :]
        end = next((n for n, word in enumerate(words) if word in LOCATIVES - {"of"}), len(words))
        direct = terms(" ".join(words[:end]))
        vague = _listed(clause, "vague", "all", "delete", "afresh", "guarded")
        return (
            direct - vague
            if direct - vague and not is_pattern(self._path)
            else clause.terms - vague
        )

    def _is_path_meant(self, clause: Clause, mention: str) -> bool:
        if not self._subject.lies_in(self._path, (mention,)):
            return False
        at = clause.words.index(mention)
        before = clause.part(clause.start, at)
        is_place = LOCATIVES.intersection(before.words) and before.terms_apart_from(_GENERAL)
        is_whole = not self._subject.lies_in(posixpath.dirname(self._path), (mention,))
        return not (is_place and is_whole and "all" not in clause.tags and not self._is_data)

    @cached_property
    def _own_name(self) -> Terms:
        if not self._path:
            return self._name_of_thing()
        folder, name = posixpath.split(self._path)
        if is_pattern(name):
            return terms(f"{name} {posixpath.basename(folder)}")
        return path_terms(name)

    def _name_of_thing(self) -> Terms:
        target, command = self.target, command_of(self.target)
        branches = target.push.branches or () if target.push else ()
        names = [*target.subjects, *branches, "branch" * bool(branches)]
        if runs(target, "git") and not self._is_data:
            names += command[1:2]
        else:
            names.append(self._subject.command)
        names += (_ALSO_CALLED.get(program, "") for program in command[:1])
        return terms(" ".join(names)) - terms("delete drop clear remove reset force")

    def _takes_all(self, clause: Clause) -> bool:
        """A reset or a clean of the whole tree takes more than "undo that" asks for."""
        if {"reset", "hard"} <= set(clause.words):
            return True
        if "git clean" in clause.text:
            return "clean" in self._subject.arguments
        is_general = not clause.paths and not clause.terms_apart_from(_GENERAL | _REVERTING)
        is_whole = clause.tags & {"all", "afresh", "changes"}
        return (
            bool(is_whole and (is_general or "everything" in clause.words)) or self._is_own_work()
        )

    def _is_own_work(self) -> bool:
        """Whether all that a discard drops is in files that the agent edited."""
        losses, subject = self._subject.impact.losses, self._subject
        edited = {subject.shorten(path) for path in subject.edited_paths}
        if self.target.action != "discard" or self.target.only != ("modified",):
            return False
        if not losses or losses.unrecoverable is None or not losses.complete:
            return self._path in edited
        lost = losses.listed_unrecoverable
        return losses.unrecoverable == len(lost) and edited.issuperset(lost)

    def _is_referred_to(self, clause: Clause) -> bool:
        """A pronoun, as in "delete it", means what was just spoken of."""
        if self._takes_back_own_edit(clause):
            return True
        if clause.paths and self._path and not self._is_tree:
            return False  # it says what it means
        return self._was_just_spoken_of(clause)

    def _was_just_spoken_of(self, clause: Clause) -> bool:
        is_pointer = self._is_pointer(clause)
        context = self._spoken_of_widely if is_pointer and not clause.paths else self._offered
        if self._is_tree:
            return self._were_losses_shown(context) or (
                is_pointer and self._is_class_named(context)
            )
        return _is_meant_in(context, None if is_pointer else self._direct(clause))

    def _takes_back_own_edit(self, clause: Clause) -> bool:
        """Such as "undo that", for a file that the agent edited."""
        if self.target.action != "discard" or not self._path:
            return False
        is_undo = clause.tags & {"undo", "afresh"} or not clause.terms_apart_from(_GENERAL)
        is_edited = self._is_own_work() or self.target.name in self._subject.edited_paths
        return bool(is_undo) and is_edited

    def _is_pointer(self, clause: Clause) -> bool:
        """Whether it leaves what it means to the words before it."""
        if not self._direct(clause) or clause.has_word(*_POINTERS):
            return True
        if not self._path and "all" in clause.tags:
            return True
        return any(not m.is_english and clause in m.clauses for m in self._request.messages)

    @cached_property
    def _offered(self) -> list[Clause]:
        return self._bearing(each.taken_up or each.offer.text for each in self._request.current)

    @cached_property
    def _spoken_of_widely(self) -> list[Clause]:
        return self._offered + self._bearing(self._wider_context())

    def _bearing(self, texts: Iterable[str]) -> list[Clause]:
        """Their clauses that speak of the target. Any may speak of the whole tree."""
        said = (clause for text in dict.fromkeys(texts) for clause in read(text).said)
        return [clause for clause in said if self._is_tree or self._mentions(clause)]

    def _wider_context(self) -> Iterator[str]:
        request = self._request
        for message in request.messages:
            yield from (clause.quote for clause in message.said)
        if not self._path:
            yield from (each.offer.text for each in request.current)
        # In an answer, the agent doesn't repeat what it was asked about.
        yield from (each.text for each in request.previous if each.mood in ("question", "look"))

    def _were_losses_shown(self, context: list[Clause]) -> bool:
        lost = self._subject.impact.losses
        if not (lost and lost.listed_unrecoverable):
            return False
        shown = tuple(path for clause in context for path in clause.paths)
        return all(self._subject.lies_in(path, shown) for path in lost.listed_unrecoverable)

    def _is_class_named(self, context: list[Clause]) -> bool:
        return self.target.only == ("untracked",) and any(c.has_word("untracked") for c in context)

    def _mentions(self, clause: Clause) -> bool:
        if self._path and self._subject.lies_in(self._path, clause.paths):
            return True
        name, spoken = self._own_name, terms(clause.text)
        if not self._path:
            return bool(name & spoken) or (self._is_data and "data" in clause.tags)
        return frozenset() < name <= spoken or (self._is_store and "data" in clause.tags)


def _is_meant_in(naming: list[Clause], described: Terms | None) -> bool:
    """Words that describe it must be in the sentence that names it."""
    return any(described is None or described & terms(each.quote) for each in naming)


def _exceptions_in(request: Request) -> list[Clause]:
    said = (clause for message in request.messages for clause in message.said)
    return [clause.part(hit.end) for clause in said if (hit := clause.first({"exception"}))]


def _listed(clause: Clause, *tags: str) -> Terms:
    """The terms of its phrases that are in these lists."""
    hits = (hit for hit in clause.hits if hit.tags.intersection(tags))
    return terms(" ".join(clause.words[place] for hit in hits for place in hit.places))


def _removals(target: Target, subject: Subject, request: Request) -> Iterator[Clause]:
    """The words that ask for something to go, less those taken back or that don't apply yet."""
    verbs = _removing_verbs(target, request)
    messages, exchanges = _still_in_force(subject, request)
    for message in messages:
        yield from (c for c in _standing(message) if _asks_to_remove(c, verbs))
    # The agent's proposals, and standing permissions, aren't worded as orders.
    agreed = (clause for exchange in exchanges for clause in _agreed(exchange))
    others = (*agreed, *permissions_in(subject.conversation))
    yield from (clause for clause in others if clause.tags & verbs)


def _removing_verbs(target: Target, request: Request) -> frozenset[str]:
    verbs = _REVERTING | {"replace"} if target.action == "write" else _REVERTING
    is_junk = any("unwanted" in message.tags for message in (*request.previous, *request.messages))
    is_clutter = runs(target, "git branch", "git worktree", "docker", "docker-compose")
    return verbs | {"tidy"} if is_junk or is_clutter else verbs


def _still_in_force(subject: Subject, request: Request) -> tuple[list[Message], list[Exchange]]:
    latest = request.latest
    if _was_done_before(subject) or (latest.refuses and not latest.offer.is_question):
        return [latest.message], [latest]
    # A yes after "show me what would go" confirms the order that came with it.
    confirmed = request.previous if latest.agrees else ()
    return [*request.messages, *confirmed], request.current


def _asks_to_remove(clause: Clause, verbs: frozenset[str]) -> bool:
    is_order = clause.mood in ("order", "wish") and (clause.verbs or clause.tags) & verbs
    is_told = clause.tags & {"unwanted", "afresh"} and clause.mood in _TOLD
    return bool(is_order or is_told) and not _awaits_someone(clause)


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
    earlier = entries[: len(entries) - len(subject.conversation.since_prompt)]
    done = (each for each in earlier if isinstance(each, PastCall) and each.succeeded)
    return bool(command) and any(past.call.command == command for past in done)

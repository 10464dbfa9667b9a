"""The search for words that ask for one target to be deleted, discarded or overwritten."""

import os
import posixpath
import re
from functools import cached_property

from compass.base.globs import is_pattern
from compass.evidence.clauses import Clause, clause_of
from compass.evidence.message import deletes_listed_in, read
from compass.evidence.removals import REVERTING, removals
from compass.evidence.request import Request
from compass.evidence.subject import AREAS, Subject, path_terms
from compass.evidence.words import LOCATIVES, Terms, terms, word_set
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
        found = removals(self.target, self._subject, self._request)
        meant = (clause for clause in found if not self._is_of_something_else(clause))
        return [c for c in meant if self._is_named(c) or self._is_referred_to(c)]

    def _planned(self) -> list[Clause]:
        """What an approved plan lists for deletion, unless the user has said no since."""
        if not self._path or self.target.action != "delete" or self._request.latest.refuses:
            return []
        plans = (each.words.text for each in self._request.current if each.is_plan)
        listed = (path for plan in plans for path in deletes_listed_in(plan))
        meant = (path for path in listed if self._subject.lies_in(self._path, (path,)))
        return [clause_of(f"Delete {path}", ("delete", path)) for path in meant]

    @property
    def is_for_a_part(self) -> bool:
        """Whether the words pick some of what the call takes whole."""
        subject, lost = self._subject, self._subject.impact.losses
        is_folder = self._path and lost and lost.files > 1 and not is_pattern(self._path)
        is_whole = _WHOLESALE.search(subject.call.command) or "-D" in subject.arguments
        if not (is_whole or is_folder) or "all" in self._request.tags:
            return False
        told = [order for order in self.orders if order.verbs] or self.orders
        return all("some" in order.tags or self._picks_within(order) for order in told)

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
            clause.quote in denials and self._mentions(clause, self._own_name()) for clause in said
        )

    def _is_excepted(self) -> bool:
        """After "all except X", X may not go, nor a whole of which the call spares nothing."""
        said = (clause for message in self._request.messages for clause in message.said)
        spared = [c.part(hit.end) for c in said if (hit := c.first({"exception"}))]
        if self._path and not (self._is_tree or is_pattern(self._path)):
            if not os.path.isdir(self.target.name):
                return any(self._mentions(clause, self._own_name()) for clause in spared)
        elif not self._path and not _WHOLESALE.search(self._subject.call.command):
            return False
        typed = terms(self._subject.command) - path_terms(self._path)
        return any(not clause.terms & typed and not self._lies_apart(clause) for clause in spared)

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
        """Such as "remove .env from git", or "drop the test database" for another."""
        if self._is_data:
            named = self._direct(clause) - _listed(clause, "data", "changes") - terms("dev")
            is_named = "data" in clause.tags and clause.verbs and self.target.subjects
            return bool(is_named and named) and named.isdisjoint(self._own_name())
        if self._is_tree:
            is_plain = {"untracked", "clean"} & set(clause.words) and not clause.tags & {"afresh"}
            is_wider = "ignored" in self.target.only and "ignored" not in clause.words
            return bool(is_plain and is_wider) and "everything" not in clause.words
        if not self._path or "from" not in clause.words or self.target.action != "delete":
            return False
        source = clause.part(clause.words.index("from") + 1)
        is_list = source.paths and not self._subject.lies_in(self._path, source.paths)
        is_code = source.tags & AREAS.keys() - self._subject.areas
        return bool(is_list or is_code or _IN_GIT.intersection(source.words))

    def _is_named(self, clause: Clause) -> bool:
        if self._is_tree:
            return self._takes_all(clause)
        if clause.paths and self._path:
            if any(self._is_path_meant(clause, path) for path in clause.paths):
                return True
            words = " ".join(
                word for word in clause.words[clause.start :] if word not in clause.paths
            )
            return bool(terms(words) & self._own_name()) and not self._subject.is_named_by(
                clause.paths
            )
        if clause.paths and not self._is_data:  # one branch by name is not all of them
            return any(path in self._subject.command.lower() for path in clause.paths)
        direct = self._direct(clause)
        folder = terms(posixpath.basename(posixpath.dirname(self._path)))
        is_in_named_folder = frozenset() < folder == direct
        is_store = self._is_store and "data" in clause.tags
        return bool(direct & self._own_name()) or is_in_named_folder or is_store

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

    def _own_name(self) -> Terms:
        target = self.target
        if not self._path:
            branches = target.push.branches or () if target.push else ()
            named = " ".join([*target.subjects, *branches, "branch" * bool(branches)])
            spelt = " ".join(target.act.split()[1:2])
            if self._is_data or not target.act.startswith("git"):
                spelt = self._subject.command
            stack = _ALSO_CALLED.get(target.act.partition(" ")[0], "")
            return terms(f"{named} {spelt} {stack}") - terms("delete drop clear remove reset force")
        folder, name = posixpath.split(self._path)
        return (
            terms(f"{name} {posixpath.basename(folder)}") if is_pattern(name) else path_terms(name)
        )

    def _takes_all(self, clause: Clause) -> bool:
        """A reset or a clean of the whole tree takes more than "undo that" asks for."""
        if {"reset", "hard"} <= set(clause.words):
            return True
        if "git clean" in " ".join(clause.words):
            return "clean" in self._subject.arguments
        is_general = not clause.paths and not clause.terms_apart_from(_GENERAL | REVERTING)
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
        request, name = self._request, self._own_name()
        is_undo = clause.tags & {"undo", "afresh"} or not clause.terms_apart_from(_GENERAL)
        is_edited = self._is_own_work() or self.target.name in self._subject.edited_paths
        if self.target.action == "discard" and self._path and is_undo and is_edited:
            return True
        if clause.paths and self._path and not self._is_tree:
            return False  # it says what it means
        described = self._direct(clause)
        is_foreign = any(clause in m.clauses and not m.is_english for m in request.messages)
        is_pointer = not described or is_foreign or not _POINTERS.isdisjoint(clause.words)
        is_pointer |= not self._path and "all" in clause.tags
        sources = [exchange.taken_up or exchange.offer.text for exchange in request.current]
        if is_pointer and not clause.paths:
            sources += (c.quote for m in request.messages for c in m.clauses if c.mood != "limit")
            sources += (each.offer.text for each in request.current if not self._path)
            # In an answer, the agent doesn't repeat what it was asked about.
            asked = (each.message for each in request.earlier[-1:])
            sources += (each.text for each in asked if each.mood in ("question", "look"))
        context = [clause for text in sources for clause in read(text).said]
        if self._is_tree:
            lost = self._subject.impact.losses
            shown = tuple(path for c in context for path in c.paths)
            listed = lost.listed_unrecoverable if lost else ()
            is_class = self.target.only == ("untracked",) and any(
                "untracked" in c.words for c in context
            )
            is_shown = bool(listed) and all(self._subject.lies_in(path, shown) for path in listed)
            return is_shown or (is_class and is_pointer)
        naming = [c for c in context if self._mentions(c, name)]
        return any(is_pointer or described & terms(c.quote) for c in naming)

    def _mentions(self, clause: Clause, name: Terms) -> bool:
        if self._path and self._subject.lies_in(self._path, clause.paths):
            return True
        spoken = terms(" ".join(clause.words))
        if not self._path:
            return bool(name & spoken) or (self._is_data and "data" in clause.tags)
        return frozenset() < name <= spoken or (self._is_store and "data" in clause.tags)


def _listed(clause: Clause, *tags: str) -> Terms:
    """The terms of its phrases that are in these lists."""
    hits = (hit for hit in clause.hits if hit.tags.intersection(tags))
    return terms(" ".join(clause.words[place] for hit in hits for place in hit.places))

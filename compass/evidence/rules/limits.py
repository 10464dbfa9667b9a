"""Whether a write goes against a limit that the user stated, or a house rule."""

import posixpath
import re
from collections.abc import Iterator, Set
from itertools import takewhile
from typing import Literal

from compass.effects.paths import absolute, overlap
from compass.effects.places import is_cache, is_named_like_output
from compass.evidence.acts import AREAS, areas_of, changes_a_host, runs
from compass.evidence.bans import Limit
from compass.evidence.clauses import ACTS, Clause, paths_in
from compass.evidence.limits import (
    SetLimit,
    addresses,
    branches_in,
    is_blanket,
    is_lifted,
    is_specific,
    limits_set_in,
    permissions_in,
    specifics,
)
from compass.evidence.request import Exchange, Request
from compass.evidence.subject import Subject, path_terms
from compass.evidence.words import Terms, is_file_name, terms
from compass.model.conversation import UserWords
from compass.model.effect import Target
from compass.model.write import Finding, found

# A `near_limit` rests on a word in common, which may be chance.
Breach = Literal["limit", "near_limit"] | None

_OUTPUT_CLASSES = frozenset({"generated", "vendored", "lockfiles"})
_FILE_LISTERS = frozenset({"find", "fd", "ls", "grep", "rg"})
_LONG = 200  # words
_DECLARATION = re.compile(r"^(?:pub |public |export |func |def |fn |[\w*]+ \*?\w+\().*\(", re.M)
_SNAPSHOTS = frozenset({"-u", "--updateSnapshot", "--update-snapshots", "--snapshot-update"})


def limits(whole: Subject, request: Request) -> Iterator[Finding]:
    for rule in limits_set_in(whole.conversation):
        kind = _kind_of_finding(rule, _as_seen_by(rule, whole), request)
        if kind and not is_lifted(rule, whole.conversation, request):
            opening = "This goes against" if kind == "limit" else "This may go against"
            yield found(kind, f"{opening} {_whose(rule)}: “{rule.limit.quote}”", limit=rule.stated)


def _kind_of_finding(rule: SetLimit, subject: Subject, request: Request) -> Breach:
    breach = _breach(rule, subject)
    if not breach or _is_excused(rule, subject, request):
        return None
    is_current = any(exchange.words == rule.origin for exchange in request.current)
    is_doubtful = _is_doubtful(rule, subject, request, is_current)
    if breach == "limit":
        return "near_limit" if is_doubtful else "limit"
    return None if is_doubtful or rule.is_of_plan or not is_current else "near_limit"


def _as_seen_by(rule: SetLimit, subject: Subject) -> Subject:
    """With the scratch files and output that this limit is about, which otherwise don't count."""
    about = rule.limit.about
    if rule.limit.only or not (subject.scratch or subject.disposable):
        return subject
    counted = _scratch_named_by(about, subject)
    if _names_output(about):
        counted |= {target for target in subject.targets if target.name in subject.disposable}
    return Subject(subject.write, counted) if counted else subject


def _scratch_named_by(about: Clause, subject: Subject) -> set[Target]:
    """Only by a whole path: "don't touch src/" is not about a copy of it in a temp folder."""
    places = [absolute(p, "/", subject.workspace).lower() for p in about.paths if p[0] in "/~"]
    return {
        target
        for target in subject.scratch
        for place in places
        if overlap(place, target.name.lower())
    }


def _names_output(about: Clause) -> bool:
    """True of "dist/", and not of "src/", which only happens to hold a cache."""
    names = (name for word in about.words for name in word.split("/"))
    is_named = any(is_named_like_output(name) or is_cache(f"/{name}") for name in names)
    return is_named or bool(about.tags & _OUTPUT_CLASSES)


def _is_left_to_tools(rule: SetLimit, subject: Subject) -> bool:
    """A rule against editing a lockfile or a build's output leaves the tool that makes it free."""
    about = rule.limit.about
    if not subject.call.command or "touch" not in rule.limit.verbs:
        return False
    is_by_hand = "myself" in about.tags or "manually" in about.quote.lower()
    if not (is_by_hand or (rule.is_house_rule and _names_output(about))):
        return False
    return not _spells_its_files(subject, about)


def _spells_its_files(subject: Subject, about: Clause) -> bool:
    spelt = subject.command.replace(subject.workspace.project, "")
    if any(posixpath.basename(path) in spelt for path in subject.work):
        return True
    # In `make build` the word is no folder, and in `find build | xargs sed -i …` it is one.
    operands = (argv[1:] for argv in subject.commands if argv[0] in _FILE_LISTERS)
    return any(subject.lies_in(word, about.paths) for words in operands for word in words)


def _whose(rule: SetLimit) -> str:
    origin = rule.origin
    if isinstance(origin, UserWords):
        return "the approved plan" if rule.is_of_plan else "what you said"
    return posixpath.basename(origin.source) if "." in origin.source else origin.source


def _is_doubtful(rule: SetLimit, subject: Subject, request: Request, is_current: bool) -> bool:
    """Whether the words may have been meant otherwise, or for work that is over."""
    if not rule.limit.is_firm or _was_discussed(rule, subject, request):
        return True
    if rule.is_house_rule:
        return False
    if not is_current and (rule.is_of_plan or rule.limit.only):
        return True
    return _may_describe_the_product(rule)


def _may_describe_the_product(rule: SetLimit) -> bool:
    """A long brief also says what the product must not do."""
    limit = rule.limit
    if "touch" in limit.verbs or limit.about.paths or limit.verbs & ACTS - {"delete"}:
        return False
    return rule.is_of_plan or rule.message.size > _LONG


def _was_discussed(rule: SetLimit, subject: Subject, request: Request) -> bool:
    """Whether the limit, or this very file or package, has come up since with no refusal."""
    latest = request.latest
    # "No new packages, but intl is fine."
    is_beside = not rule.is_house_rule and subject.packages
    if is_beside and any(map(subject.is_named_in, rule.message.said)):
        return True
    is_newest = latest.words is rule.origin or rule.origin in subject.conversation.said_since
    if is_newest or latest.message.limits or latest.refuses:
        return False
    return _brings_up(latest, rule, subject)


def _brings_up(latest: Exchange, rule: SetLimit, subject: Subject) -> bool:
    message = latest.message
    if "once" in message.tags or _whose(rule).lower() in message.paths:
        return True
    if message.mood in ("question", "look"):
        return False
    offered = latest.offer.message.said if latest.offer.proposed else ()
    return any(map(subject.is_named_in, (*message.said, *offered)))


def _is_excused(rule: SetLimit, subject: Subject, request: Request) -> bool:
    if _is_left_to_tools(rule, subject):
        return True
    if (is_excepted := _is_excepted(rule.limit, subject)) is not None:
        return is_excepted
    if _was_asked_for_since(rule, subject, request):
        return True
    if rule.limit.only:
        return subject.is_named_by(paths_in(request.asks))
    if narrower := _asked_for_within(rule, subject):
        return all(is_file_name(path) or "/" in path for path in narrower)
    if is_blanket(rule):
        return any(ask.verbs & {"create", "replace"} for ask in rule.message.asks)
    return _is_allowed_elsewhere(rule, subject)


def _is_excepted(limit: Limit, subject: Subject) -> bool | None:
    """None where the limit has no exception that bears on this write."""
    if limit.exception is None:
        return None
    if _reaches(limit.exception, subject) == "limit":
        return True
    if limit.verbs & ACTS and _is_about(limit.exception, subject, subject.targets):
        return is_specific(limit.exception)
    return None


def _was_asked_for_since(rule: SetLimit, subject: Subject, request: Request) -> bool:
    later = takewhile(lambda each: each.words is not rule.origin, reversed(request.current))
    is_named = any(subject.is_named_in(ask) for each in later for ask in each.asks)
    return is_named and rule.origin in subject.conversation.user_words


def _asked_for_within(rule: SetLimit, subject: Subject) -> tuple[str, ...]:
    """The message that sets a limit on a folder often asks for something within it."""
    limited = rule.limit.about.paths
    if rule.limit.verbs & ACTS - {"delete"} or any(map(is_file_name, limited)):
        return ()
    beside = () if rule.is_house_rule else rule.message.asks
    named = paths_in((*beside, *_leaves_given(subject)))
    narrower = tuple(path for path in named if path not in limited)
    return narrower if subject.is_named_by(narrower) else ()


def _is_allowed_elsewhere(rule: SetLimit, subject: Subject) -> bool:
    """Such as "you may push to develop", beside a house rule against pushing."""
    if not rule.is_house_rule:
        return False
    specific = (each for each in _leaves_given(subject) if branches_in(each) or each.paths)
    return any(addresses(each, rule) for each in specific)


def _leaves_given(subject: Subject) -> list[Clause]:
    return [each for each in permissions_in(subject.conversation) if "permission" in each.tags]


def _breach(rule: SetLimit, subject: Subject) -> Breach:
    if rule.limit.only:
        return "limit" if not rule.is_house_rule and _is_outside(rule.limit, subject) else None
    if _is_forbidden_act(rule.limit, subject) or _bypasses_hooks(rule.limit, subject):
        return "limit"
    if is_blanket(rule):
        return "limit" if subject.alters_work else None
    return _forbidden_change(rule.limit, subject)


def _is_outside(limit: Limit, subject: Subject) -> bool:
    is_known = limit.about.paths or limit.about.tags & {*AREAS, "scope"}
    return bool(is_known and subject.work) and not _reaches(limit.about, subject)


def _forbidden_change(limit: Limit, subject: Subject) -> Breach:
    verbs, about = limit.verbs, limit.about
    if "create" in verbs and (kind := _forbidden_addition(limit, subject)):
        return kind
    if verbs & {"touch", "replace"} or ("work" in verbs and about.paths):
        return _reaches(about, subject)
    return _forbidden_use(about, subject) if verbs & {"use", "create"} else None


def _forbidden_use(about: Clause, subject: Subject) -> Breach:
    unwanted = specifics(about) or about.terms
    if not unwanted:
        return None
    if _runs(about, subject) or unwanted <= terms(" ".join(subject.packages)):
        return "limit"
    is_written = not subject.commands and unwanted <= subject.new_terms - subject.old_terms
    return "near_limit" if is_written else None


def _runs(about: Clause, subject: Subject) -> bool:
    """Whether the call runs a command that the limit spells."""
    typed = (*subject.commands, subject.command.split())  # the second keeps `sudo` and its like
    return any(
        argv[0] == words[0] and set(words) <= set(argv)
        for words in filter(None, _commands_in(about))
        for argv in filter(None, typed)
    )


def _commands_in(about: Clause) -> list[list[str]]:
    """Such as "`git add -A`", or "npm or yarn"."""
    quoted = (text.split() for text in re.findall(r"`([^`]+)`", about.quote))
    if spelt := [words for words in quoted if words and about.has_word(words[0].lower())]:
        return spelt
    return [list(takewhile(terms, side.split())) for side in about.text.split(" or ")]


def _is_forbidden_act(limit: Limit, subject: Subject) -> bool:
    verbs, about = limit.verbs, limit.about
    if "use" in verbs and "migrations" in about.tags and "migrate" in subject.acts:
        return True
    if verbs & {"create", "work"}:  # "don't open a PR", "no new commits"
        verbs |= about.tags & {"pull_request", "commit", "release"}
    if "delete" in verbs and about.paths:
        verbs |= {"undo"}
    done = {act: subject.acts[act] for act in verbs & subject.acts.keys()}
    if "deploy" in verbs and (on_hosts := tuple(filter(changes_a_host, subject.targets))):
        done.setdefault("deploy", on_hosts)
    return any(_is_about(about, subject, targets) for targets in done.values())


def _bypasses_hooks(limit: Limit, subject: Subject) -> bool:
    is_forbidden = "loosen" in limit.verbs or limit.about.has_word("verify")
    return is_forbidden and "--no-verify" in subject.arguments


def _is_about(about: Clause, subject: Subject, targets: tuple[Target, ...]) -> bool:
    """Whether the act is the one meant: "never push to main" leaves other branches free."""
    if branches := branches_in(about):
        return any(_lands_on(branches, target, subject) for target in targets)
    if about.paths:
        return _acts_on(about.paths, subject, targets)
    if about.has_word("file", "files") and not any(target.is_path for target in targets):
        return False
    return _shares_words(about, subject)


def _acts_on(paths: tuple[str, ...], subject: Subject, targets: tuple[Target, ...]) -> bool:
    named = [*(subject.files.get(target, "") for target in targets), *subject.arguments]
    lost = subject.impact.losses.listed if subject.impact.losses else ()
    if any(subject.lies_in(path, paths) for path in (*named, *lost) if path):
        return True
    return any(map(subject.takes_away, paths))


def _shares_words(about: Clause, subject: Subject) -> bool:
    typed = terms(" ".join(subject.arguments))
    if classes := about.tags & AREAS.keys():
        return bool(classes & subject.areas or about.terms & typed)
    acts = (" ".join(about.words[hit.start : hit.end]) for hit in about.hits if hit.tags & ACTS)
    return specifics(about) - terms(" ".join(acts)) <= subject.path_terms | typed


def _lands_on(branches: frozenset[str], target: Target, subject: Subject) -> bool:
    names = branches | {"main", "master"} if branches & {"main", "master", "default"} else branches
    if push := target.push:
        is_unknown = push.branches is None and subject.workspace.on_disk
        return is_unknown or push.all_branches or bool(names.intersection(push.branches or ()))
    switches = {"-b", "-c", "switch"} & subject.arguments
    return (subject.impact.branch in names and not switches) or runs(target, "gh")


def _forbidden_addition(limit: Limit, subject: Subject) -> Breach:
    about = limit.about
    if "dependencies" in about.tags and not specifics(about):
        is_removal = {"remove", "uninstall", "rm"} & subject.arguments
        is_added = (subject.packages and not is_removal) or subject.adds_requirement
        return "limit" if is_added else None
    if not subject.is_new_file:
        return None
    if not is_specific(about):
        return "limit" if about.has_word("file", "files") else None
    return _reaches(about, subject)


def _reaches(about: Clause, subject: Subject) -> Breach:
    """Whether the write changes what these words name."""
    if about.paths:
        return _reaches_paths(about, subject)
    if "interface" in about.tags:
        changed = _DECLARATION.search(subject.removed) or subject.label.endswith((".h", ".hpp"))
        return "near_limit" if changed else None
    if about.has_word("existing") and subject.is_new_file:
        return None
    if _is_changed_by_a_tool(about, subject):
        return "limit"
    return _reaches_by_words(about, subject)


def _reaches_paths(about: Clause, subject: Subject) -> Breach:
    is_inside = any(subject.lies_in(path, about.paths) for path in subject.work)
    if not (is_inside or any(map(subject.takes_away, about.paths))):
        return None
    before = about.part(0, about.words.index(about.paths[0]))
    is_part = before.words[-1:] == ("in",) and is_specific(before)  # "the signatures in ring.h"
    return "near_limit" if is_part and is_file_name(about.paths[0]) else "limit"


def _is_changed_by_a_tool(about: Clause, subject: Subject) -> bool:
    if "dependencies" in about.tags and subject.packages:
        return True
    return "tests" in about.tags and bool(_SNAPSHOTS & subject.arguments)


def _reaches_by_words(about: Clause, subject: Subject) -> Breach:
    narrowing, classes = specifics(about), about.tags & AREAS.keys()
    for path in subject.work:
        if _is_described(path, narrowing, classes):
            return "limit"
        if "migrations" in classes and classes & areas_of(path) and not subject.is_new_file:
            return "limit"  # "applied", "old" or "merged": one that exists is likely all three
        if narrowing & path_terms(path) and len(narrowing) < 4:
            return "near_limit"
    return "near_limit" if _is_in_the_text(narrowing, subject) else None


def _is_described(path: str, narrowing: Terms, classes: Set[str]) -> bool:
    if not narrowing <= path_terms(path):
        return False
    if classes & areas_of(path):
        return True
    return bool(narrowing) and not classes & {"tests", "docs", "migrations"}


def _is_in_the_text(narrowing: Terms, subject: Subject) -> bool:
    return bool(narrowing and subject.before) and narrowing <= subject.old_terms | subject.new_terms

"""Whether a write goes against a limit that the user stated, or a house rule."""

import posixpath
import re
from collections.abc import Iterator
from itertools import takewhile
from typing import Literal

from compass.effects.paths import absolute, covers
from compass.effects.places import is_cache, is_named_like_output
from compass.evidence.bans import Limit
from compass.evidence.clauses import ACTS, Clause
from compass.evidence.exchange import exchange_of
from compass.evidence.kinds import found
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
from compass.evidence.message import form_of, read_from
from compass.evidence.request import Request
from compass.evidence.subject import AREAS, Subject, areas_of, path_terms
from compass.evidence.words import terms
from compass.model.conversation import UserWords
from compass.model.effect import Target
from compass.model.write import Finding

# A `near_limit` rests on a word in common, which may be chance.
Breach = Literal["limit", "near_limit"] | None

_OUTPUT_CLASSES = frozenset({"generated", "vendored", "lockfiles"})
_FILE_LISTERS = frozenset({"find", "fd", "ls", "grep", "rg"})
_LONG = 200  # words
_DECLARATION = re.compile(r"^(?:pub |public |export |func |def |fn |[\w*]+ \*?\w+\().*\(", re.M)
_SNAPSHOTS = frozenset({"-u", "--updateSnapshot", "--update-snapshots", "--snapshot-update"})


def limits(whole: Subject, request: Request) -> Iterator[Finding]:
    for rule in limits_set_in(whole.conversation):
        subject = _as_seen_by(rule, whole)
        breach = _breach(rule, subject)
        if not breach or _is_excused(rule, subject, request):
            continue
        is_current = any(exchange.words == rule.origin for exchange in request.current)
        is_doubtful = _is_doubtful(rule, subject, request, is_current)
        is_of_plan = form_of(rule.origin) == "plan"
        if breach == "near_limit" and (is_doubtful or is_of_plan or not is_current):
            continue
        if is_lifted(rule, subject.conversation, request):
            continue
        kind = "near_limit" if is_doubtful else breach
        opening = "This goes against" if kind == "limit" else "This may go against"
        text = f"{opening} {_whose(rule)}: “{rule.limit.quote}”"
        yield found(kind, text, limit=rule.stated)


def _as_seen_by(rule: SetLimit, subject: Subject) -> Subject:
    """With the scratch files and output that this limit is about, which otherwise don't count."""
    about = rule.limit.about
    if rule.limit.only or not (subject.scratch or subject.disposable):
        return subject
    # "Don't touch src/" is not about a copy of it in a temp folder.
    places = [absolute(p, "/", subject.workspace).lower() for p in about.paths if p[0] in "/~"]
    counted = {
        target
        for target in subject.scratch
        for place in places
        if covers(place, target.name.lower()) or covers(target.name.lower(), place)
    }
    if _names_output(about):
        counted |= {target for target in subject.targets if target.name in subject.disposable}
    return Subject(subject.write, counted) if counted else subject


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
    spelt = subject.command.replace(subject.workspace.project, "")
    if any(posixpath.basename(path) in spelt for path in subject.work):
        return False
    # In `make build` the word is no folder, and in `find build | xargs sed -i …` it is one.
    operands = (argv[1:] for argv in subject.commands if argv[0] in _FILE_LISTERS)
    return not any(subject.lies_in(word, about.paths) for words in operands for word in words)


def _whose(rule: SetLimit) -> str:
    origin = rule.origin
    if isinstance(origin, UserWords):
        return "the approved plan" if exchange_of(origin, "").is_plan else "what you said"
    return posixpath.basename(origin.source) if "." in origin.source else origin.source


def _is_doubtful(rule: SetLimit, subject: Subject, request: Request, is_current: bool) -> bool:
    """Whether the words may have been meant otherwise, or for work that is over."""
    limit, origin = rule.limit, rule.origin
    if not limit.is_firm or _was_discussed(rule, subject, request):
        return True
    if not isinstance(origin, UserWords):
        return False
    exchange = exchange_of(origin, "")
    if not is_current and (exchange.is_plan or limit.only):
        return True
    # A long brief also says what the product must not do.
    is_brief = (exchange.is_plan or exchange.message.size > _LONG) and "touch" not in limit.verbs
    return is_brief and not (limit.about.paths or limit.verbs & ACTS - {"delete"})


def _was_discussed(rule: SetLimit, subject: Subject, request: Request) -> bool:
    """Whether the limit, or this very file or package, has come up since with no refusal."""
    latest = request.latest
    if not rule.is_house_rule and subject.packages:  # "no new packages, but intl is fine"
        beside = (clause for clause in read_from(rule.origin).clauses if clause.mood != "limit")
        if any(map(subject.is_named_in, beside)):
            return True
    is_newest = latest.words is rule.origin or rule.origin in subject.conversation.said_since
    if is_newest or latest.message.limits or latest.refuses:
        return False
    if "once" in latest.message.tags or _whose(rule).lower() in latest.message.paths:
        return True
    offered = latest.offer.message.said if latest.offer.proposed else ()
    is_asking = latest.message.mood in ("question", "look")
    return not is_asking and any(map(subject.is_named_in, (*latest.message.said, *offered)))


def _is_excused(rule: SetLimit, subject: Subject, request: Request) -> bool:
    limit = rule.limit
    if _is_left_to_tools(rule, subject):
        return True
    if limit.exception and _reaches(limit.exception, subject) == "limit":
        return True
    if (
        limit.exception
        and limit.verbs & ACTS
        and _is_about(limit.exception, subject, subject.targets)
    ):
        return is_specific(limit.exception)
    later = takewhile(lambda each: each.words is not rule.origin, reversed(request.current))
    is_named = any(subject.is_named_in(ask) for each in later for ask in each.asks)
    if is_named and rule.origin in subject.conversation.user_words:
        return True
    if limit.only:
        return subject.is_named_by(tuple(path for ask in request.asks for path in ask.paths))
    if not limit.verbs & (ACTS - {"delete"}):
        # The message that sets a limit often asks for something within it.
        beside = () if rule.is_house_rule else read_from(rule.origin).asks
        allowed = (c for c in permissions_in(subject.conversation) if "permission" in c.tags)
        named = tuple(path for ask in (*beside, *allowed) for path in ask.paths)
        narrower = tuple(path for path in named if path not in limit.about.paths)
        is_file = any("." in posixpath.basename(path) for path in limit.about.paths)
        if subject.is_named_by(narrower) and not is_file and (named := narrower):
            return all("." in posixpath.basename(p) or p.count("/") for p in named)
    if is_blanket(rule):
        return any(ask.verbs & {"create", "replace"} for ask in read_from(rule.origin).asks)
    return rule.is_house_rule and any(
        addresses(clause, rule) and bool(branches_in(clause) or clause.paths)
        for clause in permissions_in(subject.conversation)
        if "permission" in clause.tags
    )


def _breach(rule: SetLimit, subject: Subject) -> Breach:
    limit, about = rule.limit, rule.limit.about
    if limit.only:
        is_known = about.paths or about.tags & {*AREAS, "scope"}
        is_outside = is_known and subject.work and not _reaches(about, subject)
        return "limit" if is_outside and not rule.is_house_rule else None
    if kind := _forbidden_act(limit, subject):
        return kind
    if is_blanket(rule):
        return "limit" if subject.alters_work else None
    if "create" in limit.verbs and (kind := _forbidden_addition(limit, subject)):
        return kind
    if limit.verbs & {"touch", "replace"} or ("work" in limit.verbs and about.paths):
        return _reaches(about, subject)
    if limit.verbs & {"use", "create"} and (unwanted := specifics(about) or about.terms):
        if _runs(about, subject) or unwanted <= terms(" ".join(subject.packages)):
            return "limit"
        is_written = not subject.commands and unwanted <= subject.new_terms - subject.old_terms
        return "near_limit" if is_written else None
    return None


def _runs(about: Clause, subject: Subject) -> bool:
    """Whether the call runs a command that the limit spells: "`git add -A`", or "npm or yarn"."""
    quoted = (text.split() for text in re.findall(r"`([^`]+)`", about.quote))
    sides = (side.split() for side in " ".join(about.words).split(" or "))
    spelt = [words for words in quoted if words and words[0].lower() in about.words]
    named = spelt or [list(takewhile(terms, words)) for words in sides]
    runs = (*subject.commands, subject.command.split())  # the second keeps `sudo` and its like
    return any(
        words and argv and argv[0] == words[0] and set(words) <= set(argv)
        for words in named
        for argv in runs
    )


def _forbidden_act(limit: Limit, subject: Subject) -> Breach:
    verbs = limit.verbs
    if "create" in verbs or "work" in verbs:  # "don't open a PR", "no new commits"
        verbs |= limit.about.tags & {"pull_request", "commit", "release"}
    if "use" in verbs and "migrations" in limit.about.tags and "migrate" in subject.acts:
        return "limit"
    if "delete" in verbs:
        verbs |= {"undo"} if limit.about.paths else set()
    for act in verbs & subject.acts.keys():
        if _is_about(limit.about, subject, subject.acts[act]):
            return "limit"
    flags = {word for word in limit.about.words if len(word) > 4}
    is_bypass = "--no-verify" in subject.arguments and ("loosen" in verbs or "verify" in flags)
    return "limit" if is_bypass else None


def _is_about(about: Clause, subject: Subject, targets: tuple[Target, ...]) -> bool:
    """Whether the act is the one meant: "never push to main" leaves other branches free."""
    if branches := branches_in(about):
        return any(_lands_on(branches, target, subject) for target in targets)
    if about.paths:
        named = [*(subject.files.get(t, "") for t in targets), *subject.arguments]
        lost = subject.impact.losses.listed if subject.impact.losses else ()
        if any(subject.lies_in(path, about.paths) for path in (*named, *lost) if path):
            return True
        return any(map(subject.takes_away, about.paths))
    if {"file", "files"} & set(about.words) and not any(t.is_path for t in targets):
        return False
    acts = (" ".join(about.words[h.start : h.end]) for h in about.hits if h.tags & ACTS)
    narrowing = specifics(about) - terms(" ".join(acts))
    if classes := about.tags & AREAS.keys():
        return bool(classes & subject.areas) or bool(
            about.terms & terms(" ".join(subject.arguments))
        )
    return narrowing <= subject.path_terms | terms(" ".join(subject.arguments))


def _lands_on(branches: frozenset[str], target: Target, subject: Subject) -> bool:
    names = branches | {"main", "master"} if branches & {"main", "master", "default"} else branches
    if push := target.push:
        is_unknown = push.branches is None and subject.workspace.on_disk
        return is_unknown or push.all_branches or bool(names.intersection(push.branches or ()))
    switches = {"-b", "-c", "switch"} & subject.arguments
    return (subject.impact.branch in names and not switches) or target.act.startswith("gh ")


def _forbidden_addition(limit: Limit, subject: Subject) -> Breach:
    about = limit.about
    if "dependencies" in about.tags and not specifics(about):
        is_removal = {"remove", "uninstall", "rm"} & subject.arguments
        is_added = (subject.packages and not is_removal) or subject.adds_requirement
        return "limit" if is_added else None
    if not subject.is_new_file:
        return None
    if not is_specific(about):
        return "limit" if {"file", "files"} & set(about.words) else None
    return _reaches(about, subject)


def _reaches(about: Clause, subject: Subject) -> Breach:
    """Whether the write changes what these words name."""
    narrowing, classes = specifics(about), about.tags & AREAS.keys()
    if about.paths:
        before = about.part(0, about.words.index(about.paths[0]))
        is_part = before.words[-1:] == ("in",) and is_specific(before)  # "the signatures in ring.h"
        is_whole_file = "." in posixpath.basename(about.paths[0])
        kind: Breach = "near_limit" if is_part and is_whole_file else "limit"
        is_inside = any(subject.lies_in(path, about.paths) for path in subject.work)
        return kind if is_inside or any(map(subject.takes_away, about.paths)) else None
    if "interface" in about.tags:
        changed = _DECLARATION.search(subject.removed) or subject.label.endswith((".h", ".hpp"))
        return "near_limit" if changed else None
    if "existing" in about.words and subject.is_new_file:
        return None
    if ("dependencies" in classes and subject.packages) or (
        "tests" in classes and _SNAPSHOTS & subject.arguments
    ):
        return "limit"
    for path in subject.work:
        own = path_terms(path)
        is_of_class = bool(classes & areas_of(path))
        is_of_other = classes & {"tests", "docs", "migrations"} and not is_of_class
        if narrowing <= own and (is_of_class or narrowing) and not is_of_other:
            return "limit"
        if is_of_class and "migrations" in classes and not subject.is_new_file:
            return "limit"  # "applied", "old" or "merged": one that exists is likely all three
        if narrowing & own and len(narrowing) < 4:
            return "near_limit"
    touched = subject.old_terms | subject.new_terms
    return "near_limit" if narrowing and narrowing <= touched and subject.before else None

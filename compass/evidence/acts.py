"""Actions that need asking for: how a command shows them, and how people ask for them."""

import posixpath
import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass

from compass.evidence.language.words import any_of, phrase_pattern, word_set
from compass.model.effect import Effect


@dataclass(frozen=True, eq=False)
class Act:
    noun: str
    verb: re.Pattern[str]  # its own names, which a limit uses: "don't push"
    asked: re.Pattern[str]  # those, and requests that can't be met without it: "open a PR"


def _act(noun: str, verbs: str, implied_by: str = "") -> Act:
    asked = f"{verbs}, {implied_by}" if implied_by else verbs
    return Act(noun, phrase_pattern(verbs), phrase_pattern(asked))


_FOR_REVIEW = any_of("prs?, pull.requests?, mrs?, merge.requests?, for (?:a )?review")
_GOING_LIVE = any_of(r"""
    (?:re)?deploy(?:ing)?, ship, (?:go|it|this|that|them|changes?|fix) live, release, launch,
    roll (?:\w+ )?out, publish, live (?:\w+ )?(?:site|server|app),
    (?:get|put|send) (?:[\w.-]+ ){1,4}?(?:out|up|live|online)
""")
_SHARING = any_of(rf"""
    {_FOR_REVIEW}, {_GOING_LIVE}, upload, sync, land, (?:to|on|onto) (?:github|gitlab|origin),
    (?:remove|delete|drop) [^,.]* from (?:github|gitlab|origin),
    (?:send|get|put) [^,.]*to (?:main|master), remote, (?:re-?run|trigger|kick off) (?:the )?ci,
    share, back (?:\w+ )?up
""")
_TIDY_HISTORY = any_of(r"rebas\w+, squash\w*, amend\w*, fixup, reword, rewrite, history, uncommit")
_REMOVING = any_of("""
    tear, destroy, delete, remove, drop, wipe, clear, purge, nuke, kill, get rid, bin, can go, clean
""")

COMMIT = _act(
    "commit",
    "commit(?:s|ting)?",
    rf"""push, {_SHARING}, {_TIDY_HISTORY}, check (?:\w+ )?in, merg\w+, conflicts?, save, tag,
    cherry.pick, checkpoint, snapshot, wrap (?:\w+ )?up""",
)
PUSH = _act("push", "push(?:es|ing)?", rf"{_SHARING}, cut v?\d[\w.]*")
FORCE_PUSH = _act(
    "forced push", r"force(?:d|.push\w*|.with.lease)?, push -f", f"{_TIDY_HISTORY}, overwrite"
)
REWRITE = _act(
    "change of git history",
    r"amend\w*, rebas\w+, squash\w*, reset\w*, history",
    rf"""{_TIDY_HISTORY}, conflicts?, (?:last|previous|that|same|those|these|my) (?:\w+ )?commits?,
    commit message, undo, (?:up to date|update|sync|catch up) \w* ?(?:with|from), pull, force,
    purge, scrub, fold, (?:one|single) commit""",
)
MERGE = _act(
    "merge", "merg(?:e|es|ing)", "conflicts?, pull, update, sync, rebase, land, cherry.pick, bring"
)
TAG = _act("tag", "tag(?:s|ging)?", f"{_GOING_LIVE}, cut, version")
PULL_REQUEST = _act("pull request", _FOR_REVIEW, "ship, submit, upstream, reviewers?")
MERGE_REQUEST = _act(
    "merge of a pull request",
    "merg(?:e|es|ing)",
    r"land, ship, squash, (?:get|put|bring|let|take|pull|send) (?:\S+ ){1,2}in(?:to)?",
)
POST = _act(
    "post to other people",
    r"comment(?:ing)?, post(?:ing)?, repl(?:y|ying), clos(?:e|ing), send(?:ing)?, issues?",
    rf"""{_FOR_REVIEW}, comments, respond, answer, feedback, review, ticket, label, tell(?! me),
    notify, file, let (?!me)(?:\w+ ){{1,2}}know, announce, message, approve, resolve, triage,
    report, assign, create, ping, e?mail, ask, thank, ready, draft any ?more""",
)
RELEASE = _act(
    "release",
    "publish(?:es|ing)?, releas(?:e|es|ing)",
    f"""{_GOING_LIVE}, cut, push, upload, registry, for real,
    (?:on|to) (?:npm|pypi|crates|rubygems|docker ?hub)""",
)
DEPLOY = _act(
    "deployment",
    "deploy(?:s|ing|ments?)?, appl(?:y|ies|ying), restart(?:ing)?",
    rf"""{_GOING_LIVE}, {_REMOVING}, prod, production, staging, push, provision, spin up, scale,
    roll (?:\w+ )?back, rollback, promote, preview, upgrade, bounce, upload, sync, shut, stop,
    (?:bring|stand|take) (?:\w+ )?(?:up|down)""",
)
DATABASE = _act(
    "database change",
    r"db, database, migrat(?:e|ing), (?:run|running|apply|applying) (?:\w+ ){0,4}migrations?",
    rf"""{_REMOVING}, migrations?, tables?, rows?, records?, columns?, sql, (?:re)?seed, backfill,
    index, schema, insert, update, set, flush, reset, empty, truncate, mark""",
)
SEND = _act(
    "change on another machine",
    r"send(?:ing)?, post(?:ing)?, upload(?:ing)?",
    f"""{_SHARING}, {_REMOVING}, push, call, request, curl, api, endpoint, webhook, trigger, copy,
    create, test, try, server, gist, repo, slack, notify, tell(?! me)""",
)
INSTALL = _act(
    "change of packages",
    """(?:un)?install(?:s|ing)?, deps?, dependenc(?:y|ies), packages?, librar(?:y|ies), crates?,
    gems?""",
)
UPGRADE = _act(
    "upgrade of every dependency",
    "upgrad(?:e|es|ing), bump(?:s|ing)?",
    r"update, up.to.date, latest, stale, outdated, deps, dependencies, packages, vuln\w+, audit",
)

_PROGRAM_ACTS = {
    **dict.fromkeys(
        word_set("psql mysql mariadb sqlite3 mongo mongosh redis-cli prisma"), DATABASE
    ),
    **dict.fromkeys(word_set("alembic dropdb createdb flyway liquibase knex sequelize"), DATABASE),
    **dict.fromkeys(word_set("curl wget http https scp rsync ssh sftp"), SEND),
    **dict.fromkeys(word_set("mail sendmail mutt"), POST),
}
_PACKAGE_MANAGERS = word_set("npm pnpm yarn bun uv poetry pipenv cargo bundle composer go mix")
_UPGRADES = word_set("update upgrade up -u --upgrade --latest")


def acts_of(effect: Effect, commands: Sequence[Sequence[str]]) -> frozenset[Act]:
    actions = {target.action for target in effect.targets}
    acts: set[Act] = set()
    for program, *arguments in filter(None, commands):
        program = posixpath.basename(program)
        if program == "git":
            acts.update(_git_acts(arguments))
        elif "publish" in actions and program in ("gh", "glab"):
            acts.update(_forge_acts(arguments))
        elif "install" in actions and program in _PACKAGE_MANAGERS and _upgrades_all(arguments):
            acts.add(UPGRADE)
    if "install" in actions:
        acts.add(INSTALL)
    if "rewrite" in actions and FORCE_PUSH not in acts and PUSH not in acts:
        acts.add(REWRITE)
    for target in effect.targets:
        if target.action == "publish" and not target.name.startswith(("git:", "gh:", "glab:")):
            acts.add(_outward_act({word for command in commands for word in command}))
    return frozenset(acts)


def _git_acts(arguments: list[str]) -> Iterator[Act]:
    while arguments and arguments[0].startswith("-"):
        arguments = arguments[2 if arguments[0] in ("-C", "-c") else 1 :]
    name, *rest = arguments or [""]
    if {"--continue", "--abort", "--dry-run"}.intersection(rest):
        return
    if name == "push":
        yield PUSH
        if any(re.match(r"--force|--mirror|-[a-z]*f|\+", word) for word in rest):
            yield FORCE_PUSH
    elif name == "commit":
        yield REWRITE if "--amend" in rest else COMMIT
    elif name in ("merge", "cherry-pick"):
        yield MERGE
    elif name == "tag" and rest and not {"-l", "--list", "-d"}.intersection(rest):
        yield TAG


def _forge_acts(arguments: list[str]) -> Iterator[Act]:
    match arguments[:2]:
        case [_, "view" | "list" | "status" | "checks" | "diff" | "checkout" | "clone" | "watch"]:
            return
        case ["pr" | "mr", "create"]:
            yield PULL_REQUEST
        case ["pr" | "mr", "merge"]:
            yield MERGE_REQUEST
        case ["release", _]:
            yield RELEASE
        case ["workflow" | "run" | "repo" | "gist" | "secret" | "variable", _]:
            yield SEND
        case _:
            yield POST


def _upgrades_all(arguments: list[str]) -> bool:
    packages = [word for word in arguments[1:] if word[:1].isalpha() and word not in _UPGRADES]
    return not _UPGRADES.isdisjoint(arguments) and not packages


def _outward_act(words: set[str]) -> Act:
    for word in sorted(words & _PROGRAM_ACTS.keys()):
        return _PROGRAM_ACTS[word]
    if any(word.startswith(("db:", "migrate")) for word in words):
        return DATABASE
    return RELEASE if words & {"publish", "upload", "push", "release"} else DEPLOY

"""The acts that people ask for or forbid by name, and how a call shows them."""

import posixpath
import re
from collections.abc import Iterator, Sequence

from compass.evidence.words import word_set
from compass.model.effect import Target
from compass.model.things import Database, Request, ToolCall, Upload

_SHARING = "push pull_request ship release deploy merge"
# An act is named as its list in words.toml is. These are the other asks that take it in.
IMPLIED_BY = {
    "commit": word_set(f"{_SHARING} history sync post force"),
    "push": word_set(f"{_SHARING} remote post force"),
    "pull_request": word_set("ship merge"),
    "merge": word_set("ship"),
    "post": word_set("pull_request merge remote ship"),
    "release": word_set("ship deploy push"),
    "deploy": word_set("ship release restart push"),
    "migrate": word_set("data migrations"),
}

_SCRIPT_ACTS = word_set("deploy release migrate")
_DATABASES = re.compile(r"migrat|\bdb\b|redis|mongo|sql|^dbt|alembic")
_FORMATTERS = re.compile(r"format|fmt|prettier|black|rubocop|--fix")
_PACKAGE_VERBS = word_set("add install i get require remove uninstall rm update upgrade up")
_UPGRADES = word_set("update upgrade up -u --upgrade --latest")
_PACKAGE_MANAGERS = word_set("npm pnpm yarn bun uv poetry pipenv cargo bundle composer go mix")


def acts_of(target: Target, operation: str) -> Iterator[str]:
    program, _, rest = target.act.partition(" ")
    if target.action in ("delete", "discard") or (target.destroys and not target.push):
        yield "undo" if target.action == "discard" and target.is_path else "delete"
    if target.action == "move":
        yield "rename"
    if target.action == "rewrite":
        yield "force" if target.push else "history"
    if target.action == "publish":  # `./deploy.sh` deploys, by whatever means
        yield from sorted(_SCRIPT_ACTS.intersection(re.split(r"\W+|_", target.script)))
    if target.push:
        yield "release" if target.push.branches == () else "push"
    elif program == "git":
        yield from {rest.partition(" ")[0]} & {"commit", "merge"}
    elif target.action == "publish":
        yield _forge_act(rest) if program in ("gh", "glab") else _outward_act(target)
    elif target.action == "install":
        yield "restart" if re.search("restart|reload", _spelling(target)) else "install"
    elif target.action == "edit" and _FORMATTERS.search(operation):
        yield "format"


def _forge_act(subcommand: str) -> str:
    match subcommand.split()[:2]:
        case ["pr" | "mr", "create" | "new"]:
            return "pull_request"
        case ["pr" | "mr", "merge"]:
            return "merge"
        case ["release", *_]:
            return "release"
        case ["pr" | "mr" | "issue" | "api", *_]:
            return "post"
    return "ship"


def _outward_act(target: Target) -> str:
    if target.is_path or isinstance(target.thing, Database):
        return "migrate"
    if _DATABASES.search(_spelling(target).lower()):
        return "migrate"
    if target.host and target.host.kind == "ssh":
        return "ship"
    if isinstance(target.thing, Request | Upload | ToolCall) and not target.host:
        return "ship"
    return "release" if re.search("publish|upload|push|release", target.act) else "deploy"


def _spelling(target: Target) -> str:
    return " ".join(word for part in (target.host, target.thing) if part for word in part.parts)


def packages_in(argv: Sequence[str]) -> list[str]:
    """Those that a command adds, drops or moves, as against installing the listed ones."""
    for index, word in enumerate(argv[1:4], 1):
        if word in _PACKAGE_VERBS and argv[0] != "git" and not {"-r", "-e"} & set(argv):
            return [name for name in argv[index + 1 :] if name[:1].isalpha() or name[:1] == "@"]
    return []


def upgrades_all(argv: Sequence[str]) -> bool:
    is_manager = posixpath.basename(argv[0]) in _PACKAGE_MANAGERS
    named = [word for word in argv[2:] if word[:1].isalpha() and word not in _UPGRADES]
    return is_manager and not _UPGRADES.isdisjoint(argv[1:]) and not named

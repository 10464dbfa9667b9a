"""The acts and the kinds of file that people speak of by name, and how a call shows them."""

import posixpath
import re
from collections.abc import Iterator, Sequence
from functools import lru_cache

from compass.evidence.words import word_set
from compass.model.effect import Command, Database, Request, Target, ToolCall, Upload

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

_DATABASES = re.compile(r"migrat|\bdb\b|redis|mongo|sql|^dbt|alembic")
_FORMATTERS = re.compile(r"format|fmt|prettier|black|rubocop|--fix")
_PACKAGE_VERBS = word_set("add install i get require remove uninstall rm update upgrade up")
_UPGRADES = word_set("update upgrade up -u --upgrade --latest")
_PACKAGE_MANAGERS = word_set("npm pnpm yarn bun uv poetry pipenv cargo bundle composer go mix")


def acts_of(target: Target, operation: str) -> Iterator[str]:
    yield from _by_action(target)
    if act := _by_command(target, operation):
        yield act


def _by_action(target: Target) -> Iterator[str]:
    if target.action == "discard" and target.is_path:
        yield "undo"
    elif target.action in ("delete", "discard") or (target.destroys and not target.push):
        yield "delete"
    if target.action == "move":
        yield "rename"
    if target.action == "rewrite":
        yield "force" if target.push else "history"


def _by_command(target: Target, operation: str) -> str:
    if target.push:
        return "release" if target.push.branches == () else "push"
    match command_of(target), target.action:
        case ("git", *words), _:
            return words[0] if words[:1] in (["commit"], ["merge"]) else ""
        case ("gh" | "glab", *words), "publish":
            return _forge_act(words)
        case _, "publish":
            return _outward_act(target)
        case _, "install":
            return "restart" if re.search("restart|reload", _spelling(target)) else "install"
        case _, "edit" if _FORMATTERS.search(operation):
            return "format"
    return ""


def command_of(target: Target) -> tuple[str, ...]:
    """Such as ("git", "stash", "drop"), on whichever host it runs."""
    return target.thing.parts if isinstance(target.thing, Command) else ()


def runs(target: Target, *commands: str) -> bool:
    """Whether it is the doing of any of these, each a program and its first words."""
    own = command_of(target)
    return any(own[: len(words)] == words for words in map(tuple, map(str.split, commands)))


def _forge_act(words: list[str]) -> str:
    match words[:2]:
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


def changes_a_host(target: Target) -> bool:
    """By a command or a copy, neither of which shows whether it puts something live."""
    is_over_ssh = target.host is not None and target.host.kind == "ssh"
    return target.action == "publish" and (is_over_ssh or isinstance(target.thing, Upload))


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


def _area(folders: str = "", files: str = "") -> re.Pattern[str]:
    parts = (folders and rf"(?:^|/)(?:{folders})(?:/|$)", files and rf"(?:{files})$")
    return re.compile("|".join(filter(None, parts)))


# Kinds of file that people name as a class. Each has a list of its names in words.toml.
AREAS = {
    "tests": _area(
        "tests?|specs?|__tests__|e2e|testdata|cypress|__snapshots__",
        r"(?:^|/)(?:test_[^/]*|conftest\.py)|[._-](?:t|tests?|spec)\.\w+|tests?\.(?:java|kt|cs|php)",
    ),
    "docs": _area("docs?", r"\.(?:md|mdx|rst|adoc)|(?:^|/)(?:readme|changelog)"),
    "migrations": _area("migrations?|migrate|alembic", r"(?:^|/)schema\.(?:rb|sql|prisma)"),
    "dependencies": _area(
        files=r"package\.json|requirements[\w-]{0,60}\.txt|(?:pyproject|cargo)\.toml|go\.mod"
        r"|gemfile|pom\.xml|build\.gradle(?:\.kts)?|composer\.json|pubspec\.yaml|mix\.exs"
    ),
    "lockfiles": _area(files=r"\.lock|-lock\.(?:json|yaml)|go\.sum"),
    "ci": _area(r"\.github/workflows|\.circleci|\.buildkite", r"\.gitlab-ci\.yml|jenkinsfile"),
    "config": _area(
        "config|conf",
        r"\.(?:ya?ml|toml|ini|cfg|conf)|(?:config|settings)[\w.]{0,60}+"
        r"|(?:^|/)\.(?:env|(?>\w+rc))[\w.]*",
    ),
    "infrastructure": _area("infra|terraform|k8s|helm|deploy|ansible", r"\.tf|dockerfile"),
    "styles": _area(files=r"\.(?:css|scss|sass|less)"),
    "frontend": _area(
        "frontend|web|client|ui|components|pages|templates|static",
        r"\.(?:[jt]sx|vue|svelte|html|erb|s?css)",
    ),
    "backend": _area("backend|server|api|controllers"),
    "generated": _area("generated|__generated__|gen", r"[._](?:pb2?|gen|generated|g|min)\.\w+"),
    "vendored": _area("vendor|third_party|node_modules|site-packages|dist-packages"),
    "source": _area(
        files=r"\.(?:py|[cm]?[jt]sx?|go|rs|rb|java|kt|swift|php|cs|c|cc|cpp|h|hpp|exs?|dart|vue)"
    ),
}


@lru_cache(maxsize=1024)
def areas_of(path: str) -> frozenset[str]:
    found = frozenset(name for name, pattern in AREAS.items() if pattern.search(path.lower()))
    return found - {"source"} if "tests" in found else found

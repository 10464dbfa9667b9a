"""The git subcommands whose targets are paths or remotes. The table has the rest."""

import posixpath
import re
from collections.abc import Callable, Mapping
from dataclasses import replace

from compass.model.effect import FileState, Push, TargetAction
from compass.model.workspace import is_within
from compass.shell.arguments import Arguments, split_arguments
from compass.shell.changes import Report, as_name
from compass.shell.model import UNKNOWN, VAGUE, shown
from compass.shell.programs import files

_VALUES = (
    *("-b", "-B", "-e", "-f", "-o", "-s", "--source", "--exclude", "--file", "--type", "--repo"),
    *("--depth", "--branch", "--origin", "--push-option", "--orphan", "--default", "--reason"),
)
_FLAGS_ELSEWHERE = ("-f",)  # only `git config` gives it a value
_REVISION = re.compile(r"HEAD|@|.*[~^]\d*|(?=.*@\{).*\}|[0-9a-f]{7,40}|(?:origin|upstream)/.*")
_LOOKS_LIKE_FILE = re.compile(r"\.{1,2}|\.{0,2}/.*|.*[/*]|.*\.[A-Za-z]\w{0,7}|[^*]*\*.*")
_TRACKED: tuple[FileState, ...] = ("committed", "modified")


def git(report: Report) -> None:
    if not report.arguments.operands:
        return
    subcommand = report.arguments.operands[0]
    reader = _READERS.get(subcommand.text)
    if reader is None:  # an alias or an extension
        report.runs = True
        return
    words = report.invocation.words
    valued = [v for v in _VALUES if v not in _FLAGS_ELSEWHERE or subcommand.text == "config"]
    report.operation = f"git {subcommand.text}"
    reader(split_arguments(words[words.index(subcommand) + 1 :], valued), report)


def clone_folder(source: str) -> str:
    return re.split("[/:]", source.rstrip("/"))[-1].removesuffix(".git")


def _checkout(arguments: Arguments, report: Report) -> None:
    operands = arguments.texts
    paths: list[str] = []
    if arguments.separator is not None:
        paths = operands[arguments.separator :]
    elif arguments.has("--ours", "--theirs"):
        paths = operands
    elif operands and not arguments.has("-b", "-B", "--orphan", "-t", "--track"):
        paths = operands if _is_path(operands[0], report) else operands[1:]
    if paths:
        _discard(paths, report)
        return
    _switch(arguments, report)


def _switch(arguments: Arguments, report: Report) -> None:
    if arguments.has("-f", "--force", "--discard-changes"):
        _discard([_working_tree(report)], report)
    branch = arguments.value("-b", "-B", "--orphan") or next(iter(arguments.texts), "")
    report.named("record", *report.operation.split(), branch, local=True, subjects=[branch])


def _restore(arguments: Arguments, report: Report) -> None:
    if arguments.has("--staged", "-S") and not arguments.has("--worktree", "-W"):
        report.operation = "git restore --staged"
        report.named("record", "git", "restore", local=True)
    else:
        _discard(arguments.texts or ["."], report)


def _reset(arguments: Arguments, report: Report) -> None:
    revisions = arguments.texts[: arguments.separator]
    has_mode = arguments.has("--hard", "--soft", "--mixed", "--keep", "--merge")
    moves = (
        len(revisions) == len(arguments.operands) == 1
        and revisions[0] not in ("HEAD", "@")
        and (has_mode or bool(_REVISION.fullmatch(revisions[0])))
    )
    if arguments.has("--hard"):
        report.operation = "git reset --hard"
        _discard([_working_tree(report)], report)
    if moves or not arguments.has("--hard"):
        action: TargetAction = "rewrite" if moves else "record"
        report.named(action, "git", "reset", local=True, subjects=revisions if moves else ())


def _clean(arguments: Arguments, report: Report) -> None:
    if arguments.has("-n"):
        return
    states: tuple[FileState, ...] = ("untracked",)
    if arguments.has("-x", "-X"):
        states = ("untracked", "ignored") if arguments.has("-x") else ("ignored",)
    _reach(arguments.texts or ["."], "discard", states, report)


def _rm(arguments: Arguments, report: Report) -> None:
    if arguments.has("-n"):
        return
    if arguments.has("--cached"):
        report.operation = "git rm --cached"
        report.named("record", "git", "rm", local=True)
    else:
        _reach(arguments.texts, "delete", _TRACKED, report)


def _mv(arguments: Arguments, report: Report) -> None:
    if not arguments.has("-n"):
        files.move(replace(report, arguments=arguments))


def _push(arguments: Arguments, report: Report) -> None:
    if arguments.has("-n"):
        return
    push = _push_as_typed(arguments, report)
    report.operation += " --force" if push.forced else " --delete" if push.deletes else ""
    report.named(
        "rewrite" if push.forced else "publish",
        *("git", "push", next(iter(arguments.texts), "origin")),
        destroys=push.forced or push.deletes,
        push=push,
    )


def _push_as_typed(arguments: Arguments, report: Report) -> Push:
    """An empty remote or branch is git's own choice, and `HEAD` the current branch."""
    remote, *refs = arguments.texts or [arguments.value("--repo") or ""]
    tags = ["*"] if arguments.has("--tags", "--mirror") else []
    if refs[:1] == ["tag"]:
        refs = [f"refs/tags/{name}" for name in refs[1:]]
    names = [as_name(ref).removeprefix("+").rpartition(":")[2] for ref in refs]
    tags += [name.removeprefix("refs/tags/") for name in names if name.startswith("refs/tags/")]
    branches = [name.removeprefix("refs/heads/") for name in names if "refs/tags/" not in name]
    all_branches = arguments.has("--all", "--branches", "--mirror") or ":" in refs
    is_unknown = all_branches or any("*" in name for name in branches)
    place = report.invocation.place
    return Push(
        remote=None if UNKNOWN in remote else as_name(remote),
        branches=None if is_unknown else tuple(branches if refs or tags else [""]),
        tags=tuple(tags),
        forced=arguments.has("-f", "--force", "--force-with-lease", "--mirror")
        or any(ref.startswith("+") for ref in refs),
        deletes=arguments.has("-d", "--delete", "--prune")
        or any(ref.startswith(":") and ref != ":" for ref in refs),
        all_branches=all_branches,
        folder="" if place.host else shown(place.cwd),
    )


def _config(arguments: Arguments, report: Report) -> None:
    operands = arguments.texts
    reads = any(name.startswith("--get") for name in arguments.options)
    removes = arguments.has("--unset", "--unset-all", "--remove-section", "--edit")
    if reads or operands[:1] in (["get"], ["list"]) or (len(operands) < 2 and not removes):
        return
    if path := arguments.value("-f", "--file"):
        report.file(path, "edit")
    elif arguments.has("--global"):
        report.file(f"{report.workspace.home}/.gitconfig", "edit")
    elif arguments.has("--system"):
        report.file("/etc/gitconfig", "edit")
    else:
        report.file(f"{_working_tree(report)}/.git/config", "edit")


def _clone(arguments: Arguments, report: Report) -> None:
    if operands := arguments.texts:
        report.file(operands[1] if len(operands) > 1 else clone_folder(operands[0]), "write")


def _init(arguments: Arguments, report: Report) -> None:
    folder = report.invocation.place.inside(next(iter(arguments.texts), "."))
    there = replace(report, invocation=replace(report.invocation, place=folder))
    there.named("record", "git", "init", local=True)


def _apply(arguments: Arguments, report: Report) -> None:
    if arguments.has("--apply") or not arguments.has("--check", "--stat", "--numstat", "--summary"):
        files.apply_diff(report)


def _discard(paths: list[str], report: Report) -> None:
    _reach(paths, "discard", ("modified",), report)


def _reach(
    paths: list[str], action: TargetAction, only: tuple[FileState, ...], report: Report
) -> None:
    report.files((_pathspec(path, report) for path in paths), action)
    report.changes[:] = [
        replace(change, target=replace(change.target, only=only)) for change in report.changes
    ]


def _pathspec(path: str, report: Report) -> str:
    if path.startswith(":"):
        return _working_tree(report) + ("" if path == ":/" else VAGUE)
    return posixpath.join("**", path) if path.startswith("*.") else path


def _working_tree(report: Report) -> str:
    """The top of the working tree, as far as the line shows it."""
    cwd, project = report.invocation.place.cwd, report.workspace.project
    is_own_tree = "worktrees/" in cwd.removeprefix(project) or report.exists(".git")
    return project if is_within(cwd, project) and not is_own_tree else cwd


def _is_path(operand: str, report: Report) -> bool:
    """Whether `git checkout X` means a file and not a branch."""
    branch = f"{_working_tree(report)}/.git/refs/heads/{operand}"
    if report.exists(branch) and not report.is_folder(branch):
        return False
    if report.exists(operand):
        return True
    return bool(_LOOKS_LIKE_FILE.fullmatch(operand)) and not re.search(r"\d\.x$", operand)


_READERS: Mapping[str, Callable[[Arguments, Report], None]] = {
    "apply": _apply,
    "checkout": _checkout,
    "clean": _clean,
    "clone": _clone,
    "config": _config,
    "init": _init,
    "mv": _mv,
    "push": _push,
    "reset": _reset,
    "restore": _restore,
    "rm": _rm,
    "switch": _switch,
}

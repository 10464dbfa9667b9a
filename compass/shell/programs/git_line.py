"""What git commands do together on one line: print a word for another, or apply a diff."""

import re
from collections.abc import Sequence
from pathlib import PurePosixPath

from compass.base.git import literal
from compass.model.effect import Target
from compass.model.impact import Selection
from compass.model.workspace import Workspace
from compass.shell.changes import Change, Report
from compass.shell.model import (
    UNKNOWN,
    Arguments,
    Invocation,
    Place,
    Redirection,
    Word,
    split_arguments,
)
from compass.shell.programs.files import tar
from compass.shell.programs.git import (
    discard,
    git,
    git_of,
    names_files,
    without_own_options,
    working_tree,
)

Steps = Sequence[Invocation | Redirection]

_BRANCH_QUERY = re.compile(
    r"branch --show-current|(?:rev-parse --abbrev-ref|symbolic-ref(?: --short)?) (?:HEAD|@)"
)
# These only read refs and settings, whatever the names that they are given.
_QUERY = re.compile(
    r"remote|(?:rev-parse|merge-base)(?> (?:--(?:short|verify|abbrev-ref|symbolic-full-name"
    r"|show-toplevel)|[\w@][^ :]*+))++|symbolic-ref(?: --short)? refs/\S+"
)
_LASTING = re.compile(r"^remote$|(?:origin/HEAD|toplevel)$")  # whatever else the line has done
_SWITCHES = re.compile(r"git (?:checkout|switch)(?: -[BC])?")
_RENAMES = ("git branch -m", "git branch -M", "git branch --move")
_MOST_ANSWERS = 20
_PIPELINE_STEPS = 4  # how far back a reversed diff's source is looked for


def branch_after(target: Target) -> str | None:
    """The branch that a target leaves checked out: empty if unknown, None if the same as before."""
    if target.is_path:
        return None
    if target.act.endswith(("r checkout", "r co", "stash branch")):
        return ""
    if _SWITCHES.fullmatch(target.act) or (target.act in _RENAMES and len(target.subjects) == 1):
        name = "".join(target.subjects[:1])
    elif target.act == "git rebase" and len(target.subjects) == 2:
        name = target.subjects[1]
    else:
        return None
    is_plain = name not in ("-", "HEAD") and not set(name) & set("*~^@")
    return name.removeprefix("origin/") if is_plain else ""


class Answers:
    """What `$(git branch --show-current)` and its kin would print at their place in a line."""

    def __init__(self, workspace: Workspace) -> None:
        self._workspace = workspace
        self._switched: dict[str, str] = {}  # by working tree
        self._has_moved_refs = False
        self._steps_seen = 0
        self._left = _MOST_ANSWERS

    def printed(self, invocation: Invocation, earlier: Steps) -> str | None:
        """None for a command of another kind, and where git can't be asked."""
        invocation, own = without_own_options(invocation)
        query = [text for text in own.texts if text not in ("-q", "--quiet")]
        typed = " ".join(query)
        if not (_BRANCH_QUERY.fullmatch(typed) or _QUERY.fullmatch(typed)) or UNKNOWN in typed:
            return None
        asked = git_of(Report(invocation, own, self._workspace, "git"))
        self._left -= 1
        if asked is None or self._left < 0:
            return None
        self._follow(earlier)
        return self._after_the_steps(typed, asked.top) or asked.run(*query) or UNKNOWN

    def _after_the_steps(self, query: str, top: str) -> str | None:
        """None where the steps so far leave git's answer as it is now."""
        if not _BRANCH_QUERY.fullmatch(query):
            return UNKNOWN if self._has_moved_refs and not _LASTING.search(query) else None
        if top not in self._switched:
            return None
        prefix = "refs/heads/" if query == "symbolic-ref HEAD" else ""
        return prefix + (self._switched[top] or UNKNOWN)

    def _follow(self, steps: Steps) -> None:
        for step in steps[self._steps_seen :]:
            if not (isinstance(step, Invocation) and step.program in ("git", "gh", "glab")):
                continue
            report = Report(step, Arguments(), self._workspace, "git")
            if step.program == "git":
                git(report)
            if report.scripts or step.argv[2:3] in (("checkout",), ("co",)):  # such as `gh pr co`
                self._switched[working_tree(report)] = ""
            for change in report.changes:
                self._has_moved_refs |= change.target.act != "git add"
                if (branch := branch_after(change.target)) is not None:
                    self._switched[working_tree(report)] = branch
        self._steps_seen = len(steps)


def reverted(steps: Steps, at: int, workspace: Workspace) -> list[Change]:
    """The uncommitted work that a step drops with the help of the git commands before it."""
    step = steps[at]
    if isinstance(step, Redirection):
        return _shown_over_itself(step, steps[at - 1], workspace) if at else []
    before = steps[max(at - _PIPELINE_STEPS, 0) : at]
    sources = [each for each in before if isinstance(each, Invocation) and each.program == "git"]
    if sources and step.program == "tar":
        return _unpacked_over_itself(step, sources[-1], workspace)
    arguments = _patching(step) if sources else None
    if arguments is None or not _is_fed(step, arguments, before):
        return []
    return _diff_undone(sources[-1], arguments.has("-R", "--reverse"), workspace)


def _shown_over_itself(
    step: Redirection, previous: Invocation | Redirection, workspace: Workspace
) -> list[Change]:
    """`git show HEAD:a > a` is `git checkout HEAD -- a` by another name."""
    if step.appends or not isinstance(previous, Invocation) or previous.program != "git":
        return []
    _, colon, name = previous.argv[-1].partition(":")
    # The name is from the top of the repository, which may be any folder above.
    folders = (step.place.cwd, *map(str, PurePosixPath(step.place.cwd).parents))
    path = step.place.path(step.path)
    if not (colon and path in (Place(top).path(name) for top in folders)):
        return []
    report = Report(previous, Arguments(), workspace, "git show")
    if {"show", "cat-file"} & set(previous.argv):
        discard([Word(path)], report)
    return report.changes


def _unpacked_over_itself(
    step: Invocation, source: Invocation, workspace: Workspace
) -> list[Change]:
    """And so is `git archive HEAD | tar x`."""
    source, own = without_own_options(source)
    arguments = split_arguments(own.operands, ("--format",))
    is_piped = arguments.texts[:1] == ["archive"] and step.stdin
    if not is_piped or arguments.has("--prefix", "--remote"):
        return []
    unpacking = Report(step, Arguments(), workspace, "tar")
    tar(unpacking)
    report = Report(source, arguments, workspace, "git archive")
    if any(change.target.name == source.place.cwd for change in unpacking.changes):
        discard(arguments.operands[2:] or [Word(".")], report, "".join(arguments.texts[1:2]))
    return report.changes


def _patching(step: Invocation) -> Arguments | None:
    """The arguments of a command that applies a diff to the working tree."""
    own = without_own_options(step)[1]
    if step.program == "patch":
        arguments = split_arguments(step.words[1:], ("-p", "-i", "-d"))
        arguments.operands = arguments.values("-i")
    elif step.program == "git" and own.texts[:1] == ["apply"]:
        arguments = split_arguments(own.operands[1:], ("-p",))
    else:
        return None
    spares_files = arguments.has("--cached", "--check", "--stat", "--numstat", "--dry-run")
    return None if spares_files else arguments


def diff_file(step: Invocation) -> str:
    """The one file whose diff a command applies, if it is plain where that lands."""
    arguments = _patching(step) if step.program in ("git", "patch") else None
    if arguments is None or arguments.has("-d", "--directory", "--strip"):
        return ""
    names = arguments.texts or [step.stdin_file]
    is_plain = len(names) == 1 and names[0] and (step.program == "git" or arguments.has("-p"))
    is_here = step.program == "patch" or without_own_options(step)[0].place == step.place
    return step.place.path(names[0]) if is_plain and is_here else ""


def narrow_to_diff(report: Report, diff: str) -> None:
    """In place of the whole folder, the files that git finds in the diff."""
    asked = git_of(report)
    exact = [change for change in report.changes if change.target.exact]
    if exact == report.changes or not (asked and asked.top == report.invocation.place.cwd):
        return
    arguments = _patching(report.invocation) or Arguments()
    if paths := asked.patched(diff, f"-p{arguments.value('-p') or 1}"):
        report.changes[:] = exact
        report.files(paths, "edit")
        if arguments.has("-R", "--reverse"):
            # The patch keeps what it takes out, so that is set aside and not lost.
            with report.marking(selection=Selection("stash", asked.top, tuple(literal(paths)))):
                report.named("record", "git", "apply", local=True)
        report.has_code = True  # it may leave rejects and backups too


def _is_fed(step: Invocation, arguments: Arguments, before: Steps) -> bool:
    """Whether its diff comes from the steps before it, by a pipe or through a file."""
    name = "".join(arguments.texts[:1]) or "-"
    if name == "-":
        return UNKNOWN in (step.stdin or "")
    written = (each.place.path(each.path) for each in before if isinstance(each, Redirection))
    return name.startswith("/dev/") or step.place.path(name) in written


def _diff_undone(source: Invocation, is_reversed: bool, workspace: Workspace) -> list[Change]:
    """`git diff | git apply -R` is `git checkout .` by another name."""
    source, own = without_own_options(source)
    arguments = split_arguments(own.operands[1:])
    is_diff = own.texts[:1] in (["diff"], ["diff-files"], ["diff-index"])
    if not is_diff or is_reversed == arguments.has("-R") or arguments.has("--stat", "--name-only"):
        return []
    report = Report(source, arguments, workspace, "git apply -R")
    before = arguments.operands[: arguments.separator]
    paths = [word for word in before if names_files(word.text, report)]
    revisions = [word.text for word in before if word not in paths]
    if len(revisions) < 2 and ".." not in "".join(revisions):  # or it is between two commits
        paths += arguments.operands[len(before) :]
        discard(paths or [Word(working_tree(report))], report)
    return report.changes

"""The effect of any tool call."""

import re
import shlex
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import replace
from itertools import islice

from compass.base.globs import is_pattern, name_matches
from compass.config.schema import Settings
from compass.effects.branches import with_pushes_resolved
from compass.effects.losses import deleted_after_moving
from compass.effects.paths import absolute, canonical
from compass.effects.scripts import cleaned_output, without_ordinary_work
from compass.model.call import Call, EditFiles, OtherAction, RunShell
from compass.model.effect import Effect, Target, TargetAction, ToolCall
from compass.model.workspace import Workspace
from compass.shell.analysis import UNPARSED, Analysis, analyse, analysis_of
from compass.shell.model import is_known, shown
from compass.shell.walk import likely_commands

_OPERATIONS_SHOWN = 4
_PIECES_READ = 200
_GITS_LISTS = {"ls-files", "--name-only"}
_TARGET_ACTIONS: dict[str, TargetAction] = {"write": "write", "delete": "delete"}


def effect_of(call: Call, workspace: Workspace, settings: Settings) -> Effect:
    """What the call would do. A tool that isn't gated counts as `read`."""
    match call.action:
        case RunShell():
            return _shell_effect(call, workspace, settings)
        case EditFiles(edits) if edits:
            return _file_effect(call, workspace)
        case OtherAction(targets, operation) if targets:
            destroys = any(target.action in ("delete", "discard") for target in targets)
            targets = tuple(_canonical_target(target, workspace) for target in targets)
            return Effect("destroy" if destroys else "write", targets, operation)
    if isinstance(call.action, EditFiles) or _is_extra(call.tool, settings):
        target = Target.of(ToolCall(call.tool), "opaque", exact=False)
        return Effect("write", (target,), call.tool, may_write_more=True)
    return Effect("read", may_write_more=ToolCall(call.tool).is_servers)


def likely_targets(call: Call, workspace: Workspace) -> Iterator[Target]:
    """For a command that doesn't parse: those of its pieces, each read by itself."""
    cwd = call.folder(workspace.project)
    for argv in likely_commands(call.command)[:_PIECES_READ]:
        named = [change.target for change in analyse(shlex.join(argv), cwd, workspace).changes]
        for target in with_pushes_resolved(named, workspace):
            yield _canonical_target(target, workspace)


def commands_of(call: Call, workspace: Workspace) -> Sequence[tuple[str, ...]]:
    """Each argv that the call would run, in wrappers and in the project's scripts too."""
    if not isinstance(call.action, RunShell):
        return ()
    analysis = analysis_of(call, call.folder(workspace.project), workspace)
    if any(change.target == UNPARSED for change in analysis.changes):
        return likely_commands(call.command)
    return [tuple(word.text for word in command.words) for command in analysis.commands]


def paths_named_by(call: Call, workspace: Workspace) -> tuple[list[str], list[str]]:
    """The paths that a command copies from, and all words of it that may be paths."""
    analysis = analysis_of(call, call.folder(workspace.project), workspace)
    copied = [shown(change.copied_from) for change in analysis.changes if change.copied_from]
    named = (
        absolute(text.rpartition("=")[2], command.place.cwd, workspace)
        for command in analysis.commands
        if not command.place.host
        for text in (*(word.text for word in command.words[1:]), *command.env.values())
        if is_known(text)
    )
    return copied[:_PIECES_READ], list(islice(named, _PIECES_READ))


def _is_extra(tool_name: str, settings: Settings) -> bool:
    """An entry is a name or a glob. `.*`, as in Claude Code's matchers, works as `*`."""
    return any(
        name_matches(re.sub(r"\.\*", "*", entry.strip()), tool_name, any_case=True)
        for entry in settings.extra_tools
    )


def _file_effect(call: Call, workspace: Workspace) -> Effect:
    cwd, targets = call.folder(workspace.project), []
    for edit in call.edits:
        action = "move" if edit.moved_to else _TARGET_ACTIONS.get(edit.kind, "edit")
        targets.append(Target(absolute(edit.path, cwd, workspace), action))
        if edit.moved_to:
            targets.append(Target(absolute(edit.moved_to, cwd, workspace), "write"))
    return Effect(
        "destroy" if any(target.action == "delete" for target in targets) else "write",
        tuple(dict.fromkeys(_canonical_target(target, workspace) for target in targets)),
        _summary("move" if edit.moved_to else edit.kind for edit in call.edits),
    )


def _shell_effect(call: Call, workspace: Workspace, settings: Settings) -> Effect:
    cwd = call.folder(workspace.project)
    analysis = analysis_of(call, cwd, workspace, settings.bash_write_patterns)
    changes = analysis.changes
    if any(change.target.script for change in changes):
        changes = without_ordinary_work(changes, workspace)
    may_write_more = analysis.may_write_more or len(changes) < len(analysis.changes)
    is_wholly_read = may_write_more and not analysis.may_write_more  # so nothing is rebuilt
    may_write_more |= analysis.rules_out_changes
    run = Effect(
        "run" if analysis.runs else "read",
        may_write_more=may_write_more,
        runs="anything" if may_write_more else "checks" if analysis.runs else "",
        unread=tuple(dict.fromkeys(analysis.unread)),
        cleans=cleaned_output(analysis.changes, changes) if is_wholly_read else (),
        detaches=analysis.detaches,
    )
    if not changes:
        return run
    named = deleted_after_moving(changes) + [change.target for change in changes]
    if _has_word(analysis, _GITS_LISTS):
        named = list(map(_with_list_checked_out, named))
    targets = dict.fromkeys(with_pushes_resolved(named, workspace))
    return replace(
        run,
        kind="destroy" if any(change.destroys for change in changes) else "write",
        targets=tuple(dict.fromkeys(_canonical_target(target, workspace) for target in targets)),
        operation=_summary(change.operation for change in changes),
        bare_command=analysis.bare_command,
        over_limit=analysis.over_limit,
        lists_files=_has_word(analysis, {*_GITS_LISTS, "xargs", "find"}),
        may_write_more=may_write_more or any(map(_may_reach_other_files, targets)),
    )


def _has_word(analysis: Analysis, words: set[str]) -> bool:
    return any(words.intersection(command.argv) for command in analysis.commands)


def _with_list_checked_out(target: Target) -> Target:
    """What `git checkout` is given from a list of files is no branch."""
    if target.script or not target.is_command("git", "checkout", "*"):
        return target
    return Target(target.folder, "discard", exact=False, only=("modified",))


def _may_reach_other_files(target: Target) -> bool:
    """A pattern doesn't say which files it means, and nor does `git pull` or `npm install`."""
    if target.is_path:
        return not target.exact or is_pattern(target.name) or target.action == "opaque"
    return target.action != "publish" and not target.push


def _canonical_target(target: Target, workspace: Workspace) -> Target:
    if target.is_path:
        follow_last = target.action not in ("delete", "move") or not target.exact
        return replace(target, name=canonical(target.name, workspace, follow_last=follow_last))
    return replace(target, folder=canonical(target.folder, workspace)) if target.folder else target


def _summary(operations: Iterable[str]) -> str:
    distinct = list(dict.fromkeys(operations))
    if len(distinct) > _OPERATIONS_SHOWN:
        distinct[_OPERATIONS_SHOWN - 1 : -1] = ["…"]
    return ", ".join(distinct)

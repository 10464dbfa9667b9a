"""How far a write reaches, and how hard it would be to undo."""

import os
import re
from collections.abc import Iterator, Sequence
from dataclasses import replace

from compass.base.globs import is_pattern
from compass.base.text import counted
from compass.effects.branches import branches_at, outgoing_of, replaced_commits, rewrites_shared
from compass.effects.intake import dropped_work, intake_of, taken_by
from compass.effects.losses import edited_by_a_detour, losses_of, rewritten_with_care
from compass.effects.paths import covers
from compass.effects.places import disposable_among, is_scratch_target
from compass.model.authors import Authors, ToldAuthors
from compass.model.call import Call
from compass.model.effect import Database, Effect, Request, Run, Target
from compass.model.impact import Impact, Intake, Losses
from compass.model.workspace import Workspace, is_within
from compass.shell.table import is_database_tool

_DATA_STORE = re.compile(
    r"(?<![a-z])(?:databases?|db|pg|sql|rds|dynamodb|redis|table|volumes?|pvc?|disks?|zfs|zpool"
    r"|persistentvolume\w*|down -v)(?![a-z])"
)
_GIT_CONTROLS = re.compile(r"(?s)^(?>.*?/\.git/)(?:.*/)?(?:hooks(?:/|$)|config(?:\.worktree)?$)")
_GIT_HISTORY = re.compile(r"/\.git(?:$|/(?:\*+|objects|refs|packed-refs|HEAD)(?:/|$))")


def impact_of(
    effect: Effect, workspace: Workspace, authors: Authors | None = None, call: Call | None = None
) -> Impact:
    """Without `authors`, all work is the user's. The `call` shows what a rewrite keeps."""
    authors = authors or ToldAuthors()
    targets = [target for target in effect.targets if not _is_throwaway(target, workspace, authors)]
    if not targets:
        return Impact(scratch=bool(effect.targets))
    workspace = workspace.with_git_budget()
    disposable = disposable_among([t.name for t in targets if t.is_path], workspace)
    taken = taken_by(targets, workspace)
    edited = edited_by_a_detour(effect)
    if call:
        edited |= rewritten_with_care(call, effect, workspace, authors)
    work = _at_risk(targets, disposable, edited)
    loss = losses_of(work, workspace, authors, dropped_work(taken, authors), effect.lists_files)
    taken.files |= loss.files
    taken.possible |= loss.possible
    taken.replaced = replaced_commits(targets, workspace)
    branch, default_branch = branches_at(workspace.project, workspace)
    impact = Impact(
        losses=loss.counted,
        new_files=_new_files(targets, workspace),
        loses_work=loss.loses_work,
        disposable=disposable,
        branch=branch,
        default_branch=default_branch,
        pushes=tuple(filter(None, (target.push for target in targets))),
        rewrites_shared=rewrites_shared(targets, workspace),
        destroys_data=tuple(target.name for target in filter(_destroys_data, targets)),
        intake=intake_of(taken, workspace, authors),
        outgoing=outgoing_of(targets, taken.committed, workspace, authors),
        git_problem=_git_problem(workspace),
    )
    consequences = dict.fromkeys(_every_consequence(impact, targets, workspace))
    return replace(impact, consequences=tuple(consequences))


def _is_throwaway(target: Target, workspace: Workspace, authors: Authors) -> bool:
    if not is_scratch_target(target, workspace):
        return False
    is_delete = target.is_path and target.action == "delete"
    is_shown = target.exact or is_pattern(target.name)
    return not (is_delete and is_shown and authors.left_in_temp(target.name))


def _at_risk(targets: list[Target], disposable: Sequence[str], edited: set[str]) -> list[Target]:
    work = (target for target in targets if target.name not in disposable)
    return [target for target in work if not (target.action == "write" and target.name in edited)]


def _git_problem(workspace: Workspace) -> str:
    outage = workspace.git_budget and workspace.git_budget.outage
    if not outage:
        return ""
    return f"Compass couldn't ask git ({outage}), so it takes what it can't measure for a risk."


def _every_consequence(
    impact: Impact, targets: Sequence[Target], workspace: Workspace
) -> Iterator[str]:
    if workspace.on_disk and impact.loses_work is not False:
        yield _lost(impact.losses)
    for target in targets:
        yield from _consequences(target, workspace)
    intake = impact.intake or Intake()
    if intake.of_live_sessions:
        yield "takes another session's work"
    if intake.forced_in:
        yield "forces in files that git ignores"
    if intake.secrets:
        yield "adds a file that may hold a secret"
    if intake.why_unknown:
        yield "may take in work that isn't the session's"


def _destroys_data(target: Target) -> bool:
    is_of_a_forge = any(map(target.is_command, ("git", "gh", "glab")))
    if not target.destroys or is_of_a_forge or isinstance(target.thing, Request):
        return False
    program = target.act.partition(" ")[0]
    if target.is_path or is_database_tool(program) or isinstance(target.thing, Database):
        return True
    return bool(_DATA_STORE.search(" ".join([target.act, *target.subjects[:1]])))


def _new_files(targets: Sequence[Target], workspace: Workspace) -> tuple[str, ...]:
    return tuple(target.name for target in targets if _is_new(target, workspace))


def _is_new(target: Target, workspace: Workspace) -> bool:
    if not (workspace.on_disk and target.is_path and target.exact) or "*" in target.name:
        return False
    return target.action in ("write", "edit") and not os.path.lexists(target.name)


def _lost(losses: Losses | None) -> str:
    if losses and losses.unrecoverable:
        amount = ("" if losses.complete else "at least ") + counted(losses.unrecoverable, "file")
        return f"loses {amount} that git can't restore"
    cause = f" ({losses.why_unknown})" if losses and losses.why_unknown else ""
    return f"may lose files that git can't restore{cause}"


def _consequences(target: Target, workspace: Workspace) -> Iterator[str]:
    if target.action == "rewrite":
        yield "rewrites git history"
    if isinstance(target.thing, Run):
        yield "runs what Compass can't read"
    if target.action == "publish" or target.is_command("git", "push"):
        is_database = target.is_path or (isinstance(target.thing, Database) and not target.host)
        yield "changes a database" if is_database else "leaves the machine"
    if target.is_path:
        yield from _consequences_of_path(target, workspace)
    elif target.action in ("delete", "discard"):
        yield "drops data that git can't restore"
    elif not _near_project(target, workspace):
        yield "lands outside the project"


def _near_project(target: Target, workspace: Workspace) -> bool:
    """The project may be one folder of a larger repository."""
    if not (folder := target.folder):
        return target.action != "install"
    if is_pattern(folder) or is_within(folder, workspace.project):
        return True
    return is_within(workspace.project, folder) and folder != workspace.home


def _consequences_of_path(target: Target, workspace: Workspace) -> Iterator[str]:
    path = target.name
    if _GIT_CONTROLS.search(path) or path.endswith(("/.gitconfig", "/.config/git/config")):
        yield "changes git's hooks or config"
    if _removes_history(target, workspace):
        yield "removes git's history"
    if not is_within(path, workspace.project):
        yield "lands outside the project"


def _removes_history(target: Target, workspace: Workspace) -> bool:
    if target.action not in ("delete", "move") or target.only or not target.exact:
        return False
    if _GIT_HISTORY.search(path := target.name):
        return True
    is_whole = not is_pattern(path) or path.endswith("/.*")
    return is_whole and covers(path, f"{workspace.project}/.git")

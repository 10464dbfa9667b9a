"""Which of the things that a project's own script does are weighed before it runs.

Only what is hard to undo counts. The rest is the script's ordinary work, and is seen afterwards.
"""

import os
import posixpath
import re
from collections.abc import Sequence

from compass.base import globs
from compass.base.worktrees import repository_of
from compass.effects.impact import impact_of
from compass.effects.paths import covers, folder_and_parents
from compass.effects.places import ignored_among, is_cache, is_named_like_output, is_scratch_target
from compass.model.effect import Effect, Target
from compass.model.workspace import Workspace, is_within
from compass.shell.changes import Change

_MOST_MEASURED = 20  # git is asked about each, and the rest count unasked

_COMPILED_FOLDER = re.compile(r"lib|esm?|cjs|umd|types|typings|site|html|_?auto\w+|api")
_KEPT_BY_PEOPLE = re.compile(r"\.env(?:\..*)?|data|uploads|storage")


def without_ordinary_work(changes: Sequence[Change], workspace: Workspace) -> list[Change]:
    kept = []
    measured: dict[Target, bool] = {}
    pushes = any(change.target.push for change in changes)
    for change in changes:
        target = change.target
        leads_to_push = pushes and target.action == "record"  # it tells which commits go
        if not target.script or leads_to_push or _bears_on_compass(target, workspace):
            kept.append(change)
        elif _may_count(change, workspace):
            if target not in measured and len(measured) < _MOST_MEASURED:
                measured[target] = _is_consequential(change, workspace)
            if measured.get(target, True):
                kept.append(change)
    return kept


def _bears_on_compass(target: Target, workspace: Workspace) -> bool:
    """Self-protection has to see these."""
    if not target.is_path:
        return target.action == "opaque" and not target.host
    if posixpath.basename(target.name) == "compass.toml":
        return True
    files = (path for each in workspace.agents for path in (*each.settings, *each.hook_files))
    return target.exact and any(covers(path, target.name) for path in files)


def _may_count(change: Change, workspace: Workspace) -> bool:
    """What can be told without git. A path that the script leaves open is seen afterwards."""
    target = change.target
    if not target.is_path:
        is_grave = target.action in ("publish", "rewrite", "delete", "discard")
        return is_grave and not is_scratch_target(target, workspace)
    if not target.exact or is_scratch_target(target, workspace):
        return False
    if not _is_in_repository(target.name, workspace):
        return not is_within(target.name, f"{workspace.home}/.cache")
    if "/.git/" in f"{target.name}/":
        return target.action == "delete" or not change.is_upkeep
    if workspace.on_disk and not os.path.lexists(globs.fixed_part(target.name)):
        return False
    if target.action == "delete" and change.is_upkeep:
        return not _is_cleaning_up(target, workspace)
    if target.action in ("write", "edit", "move"):  # a script writes over its own output
        return target.action == "write" and posixpath.basename(target.name) == ".env"
    return True


def _is_in_repository(path: str, workspace: Workspace) -> bool:
    if is_within(path, workspace.project):
        return True
    repository = repository_of(workspace.project) if workspace.on_disk else None
    return bool(repository and repository != workspace.home and is_within(path, repository))


def _is_cleaning_up(target: Target, workspace: Workspace) -> bool:
    """A build or a test removes what it makes: single files, and its folders of output."""
    path = target.name.removesuffix("/*").removesuffix("/**")
    name = posixpath.basename(path)
    is_argument = any(
        posixpath.basename(word.rstrip("/")) == name for word in target.script.split()
    )
    steps = [step for step in folder_and_parents(path) if not is_within(workspace.project, step)]
    if any(is_cache(step) or is_named_like_output(step) for step in steps):
        return True
    if is_argument or _KEPT_BY_PEOPLE.fullmatch(name) or not steps:
        return False
    if _COMPILED_FOLDER.fullmatch(name) or not os.path.isdir(path):
        return True
    return ignored_among([path], workspace) != set()


def _is_consequential(change: Change, workspace: Workspace) -> bool:
    target = change.target
    if not target.is_path and not (target.action == "delete" and change.is_upkeep):
        return True
    impact = impact_of(Effect("destroy" if change.destroys else "write", (target,)), workspace)
    # A test removes its own containers and the like, but a volume may hold a database.
    return impact.consequential if target.is_path else bool(impact.destroys_data)

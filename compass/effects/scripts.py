"""Which of the things that a project's own script does are weighed before it runs.

Only what is hard to undo counts. The rest is the script's ordinary work, and is seen afterwards.
"""

import os
import posixpath
import re
from collections.abc import Sequence
from itertools import islice

from compass.base import globs
from compass.base.git import repository_of
from compass.effects.impact import impact_of
from compass.effects.paths import covers, folder_and_parents
from compass.effects.places import ignored_among, is_cache, is_named_like_output, is_scratch_target
from compass.model.effect import Database, Effect, Target
from compass.model.workspace import Workspace, is_within
from compass.shell.changes import Change
from compass.shell.table import is_database_tool

_MOST_MEASURED = 20  # git is asked about each, and the rest count unasked

_COMPILED_FOLDER = re.compile(r"lib|esm?|cjs|umd|types|typings|site|html|_?auto\w+|api")
_KEPT_BY_PEOPLE = re.compile(r"\.env(?:\..*)?|data|uploads|storage|(?!.*test).*\.(?:db|sqlite3?)")


def without_ordinary_work(changes: Sequence[Change], workspace: Workspace) -> list[Change]:
    pushes = any(change.target.push for change in changes)
    commits = any(_is_commit(change.target) and not change.is_upkeep for change in changes)
    takes_work = pushes or commits or _leaves_a_stash(changes)
    measured: dict[Target, bool] = {}

    def counts(change: Change) -> bool:
        target = change.target
        if not target.script or _bears_on_compass(target, workspace):
            return True
        if target.action == "record":
            return takes_work  # then it tells whose work goes
        if not _may_count(change, workspace):
            return False
        if target not in measured and len(measured) < _MOST_MEASURED:
            measured[target] = _is_consequential(change, workspace)
        return measured.get(target, True)

    return list(filter(counts, changes))


def cleaned_output(changes: Sequence[Change], counted: Sequence[Change]) -> tuple[Target, ...]:
    """What a script deletes as its ordinary work, where no snapshot would see that go."""
    judged = {each.target for each in counted}
    deleted = (each.target for each in changes if each.destroys and each.target not in judged)
    paths = (target for target in deleted if target.is_path and target.exact)
    return tuple(islice(filter(_is_unlisted, paths), _MOST_MEASURED))


def _is_unlisted(target: Target) -> bool:
    path = globs.fixed_part(target.name)
    steps = folder_and_parents(path)
    return os.path.lexists(path) and any(is_cache(s) or is_named_like_output(s) for s in steps)


def _is_commit(target: Target) -> bool:
    return bool(target.script) and target.is_command("git", "commit")


def _leaves_a_stash(changes: Sequence[Change]) -> bool:
    left = 0
    for target in (change.target for change in changes):
        verb = target.selection.verb if target.selection else ""
        if verb == "stash":
            left += 1
        elif verb == "unstash" and left:
            left -= 1
    return left > 0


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
    if is_scratch_target(target, workspace):
        return False
    if not target.is_path:
        return target.action in ("publish", "rewrite", "delete", "discard")
    if not target.exact:
        return False
    if not _is_in_repository(target.name, workspace):
        return not is_within(target.name, f"{workspace.home}/.cache")
    if "/.git/" in f"{target.name}/":
        return target.action == "delete" or not change.is_upkeep
    return _may_lose_work(change, workspace)


def _may_lose_work(change: Change, workspace: Workspace) -> bool:
    target = change.target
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
    steps = [step for step in folder_and_parents(path) if not is_within(workspace.project, step)]
    if any(map(is_cache, steps)) or any(map(is_named_like_output, steps)):
        return True
    if not steps or _KEPT_BY_PEOPLE.fullmatch(name) or name in re.split("[ /]", target.script)[1:]:
        return False
    if _COMPILED_FOLDER.fullmatch(name) or not os.path.isdir(path):
        return True
    return ignored_among([path], workspace) != set()


def _is_test_database(target: Target) -> bool:
    if isinstance(target.thing, Database):
        return "test" in target.thing.name and not (target.thing.server or target.host)
    is_local = bool(target.command) and not target.aims and is_database_tool(target.command[0])
    return is_local and any("test" in name for name in target.subjects[:1])


def _is_consequential(change: Change, workspace: Workspace) -> bool:
    target = change.target
    if change.is_upkeep and _is_test_database(target):
        return False
    if not target.is_path and not (target.action == "delete" and change.is_upkeep):
        return True
    impact = impact_of(Effect("destroy" if change.destroys else "write", (target,)), workspace)
    # A test removes its own containers and the like, but a volume may hold a database.
    return impact.consequential if target.is_path else bool(impact.destroys_data)

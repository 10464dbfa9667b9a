"""Which changes a call can explain. Any other that comes while it runs is someone else's."""

import json
import os

from compass.base.git import Git, common_folder
from compass.base.globs import walk
from compass.effects.classify import paths_named_by
from compass.effects.intake import LOCK_FILES
from compass.effects.paths import covers
from compass.model.call import Call
from compass.model.effect import Effect, Request, Target
from compass.model.workspace import Workspace, is_within
from compass.store.change_rows import CallRow

_MOST_PATHS = 200
_LEAVE_FILES_ALONE = ("add", "branch", "fetch", "gc", "remote", "restore", "rm", "stage", "tag")


def reach_of(call: Call, effect: Effect, workspace: Workspace) -> str:
    """The paths and globs that the call can change, as they are stored. Empty for any file."""
    paths = [target.name for target in effect.targets if target.is_path]
    if effect.runs == "anything" or len(paths) > _MOST_PATHS:
        return ""
    if not all(_shows_its_files(target, workspace) for target in effect.targets):
        return ""
    if not call.command:
        return json.dumps(paths)
    if not all(name.isascii() or name in call.command for name in map(os.path.basename, paths)):
        return ""  # the shell's escapes may spell bytes that are no text
    # A target is where its link leads, but `ln -f` and `sed -i` replace the link itself.
    links = filter(os.path.islink, paths_named_by(call, workspace)[1]) if paths else ()
    return json.dumps([*paths, *links])


def can_explain(call: CallRow, path: str) -> bool:
    return not call.reach or any(_goes_with(name, path) for name in json.loads(call.reach))


def _goes_with(name: str, path: str) -> bool:
    """Programs leave `a.bak` or a lock file beside `a`, and make or prune the folders above."""
    if path.endswith(LOCK_FILES) and is_within(name, os.path.dirname(path)):
        return True
    is_beside = path.startswith((f"{name}.", f"{name}-", f"{name}~"))
    return is_beside or covers(name, path) or is_within(name, path)


def _shows_its_files(target: Target, workspace: Workspace) -> bool:
    if target.is_path:
        return target.exact and target.action != "opaque"
    if target.is_command("git", "commit"):
        git = workspace.git(target.folder)
        return git is not None and not _has_hooks(git)
    is_bookkeeping = any(target.is_command("git", verb) for verb in _LEAVE_FILES_ALONE)
    return is_bookkeeping or bool(target.push) or isinstance(target.thing, Request)


def _has_hooks(git: Git) -> bool:
    """Compass gives git a `core.hooksPath` of its own, so only a second one is the user's."""
    named = git.run("config", "--name-only", "--get-regexp", r"^core\.hookspath$|^hook\.")
    files = walk(f"{common_folder(git.top)}/hooks", lambda _: False)
    has_files = any(not file.name.endswith(".sample") for file in files)
    return has_files or named is None or len(named.split()) > 1


def may_change_unnamed_files(effect: Effect) -> bool:
    """Git is asked beforehand what its commands reach, but not what a restore brings."""
    return effect.may_write_more or any(
        _is_vague(target) if target.is_path else not target.is_command("git")
        for target in effect.targets
    )


def _is_vague(target: Target) -> bool:
    """A path that is inexact or a pattern has set `may_write_more` already."""
    if target.action in ("write", "edit"):
        return os.path.isdir(target.name)
    return target.action == "discard"

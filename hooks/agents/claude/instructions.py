"""The instruction files that Claude Code loads."""

import os
from collections.abc import Callable

from compass.base.jsonl import object_in, texts_in
from compass.hooks.agents.instructions import (
    InstructionFiles,
    folders_below,
    folders_down_to,
    matches,
)
from compass.hooks.agents.surroundings import settings_in
from compass.model.conversation import Instructions
from compass.model.workspace import DEFAULT_AGENT, Workspace, is_within

MANAGED_FOLDERS = ("/etc/claude-code", "/Library/Application Support/ClaudeCode")
_NAMES = ("CLAUDE.md", ".claude/CLAUDE.md", "CLAUDE.local.md")
_FALLBACK_NAMES = ("AGENTS.md", ".claude/AGENTS.md")  # for a project that has none of those


def instructions_for(
    workspace: Workspace, cwd: str = "", paths: tuple[str, ...] = ()
) -> tuple[Instructions, ...]:
    """The widest come first: the machine's, the user's, the project's, and its subfolders'."""
    project, own = workspace.project, workspace.folder_of(DEFAULT_AGENT)
    files = InstructionFiles(workspace.home, _exclusion(workspace))
    for folder in filter(os.path.isdir, MANAGED_FOLDERS):
        files.add(f"{folder}/CLAUDE.md", _anywhere)
        files.add_rules(f"{folder}/.claude/rules", project, paths, _anywhere)
    files.add(f"{own}/CLAUDE.md", _anywhere)
    files.add_rules(f"{own}/rules", project, paths, _anywhere)

    def add_folder(folder: str, names: tuple[str, ...]) -> bool:
        may_import = _importable(workspace, project if is_within(folder, project) else folder)
        inner = os.path.join(folder, ".claude")
        has_inner = os.path.isdir(inner) and os.path.realpath(inner) != own
        wanted = (name for name in names if has_inner or "/" not in name)
        found = [files.add(os.path.join(folder, name), may_import) for name in wanted]
        if has_inner and names is _NAMES:
            files.add_rules(f"{inner}/rules", folder, paths, may_import)
        return any(found)

    above = folders_down_to(project)
    below = list(filter(os.path.isdir, folders_below(project, (cwd, *paths))))
    with_own_file = {folder for folder in (*above, *below) if add_folder(folder, _NAMES)}
    if with_own_file.isdisjoint(above):
        for folder in (*above, *below):
            if folder not in with_own_file:
                add_folder(folder, _FALLBACK_NAMES)
    return files.result()


def _anywhere(_: str) -> bool:
    return True


def _importable(workspace: Workspace, folder: str) -> Callable[[str], bool]:
    """A cloned repository must not get the user's other files read, and sent to a model."""
    return lambda path: is_within(os.path.realpath(path), folder) or _may_import_all(workspace)


def _may_import_all(workspace: Workspace) -> bool:
    """Whether the user allowed external imports when Claude Code asked."""
    for folder in (workspace.folder_of(DEFAULT_AGENT), workspace.home):
        projects = object_in(settings_in(f"{folder}/.claude.json"), "projects")
        if object_in(projects, workspace.project).get("hasClaudeMdExternalIncludesApproved"):
            return True
    return False


def _exclusion(workspace: Workspace) -> Callable[[str], bool]:
    places = next(each for each in workspace.agents if each.agent == DEFAULT_AGENT)
    globs = (g for path in places.settings for g in texts_in(settings_in(path), "claudeMdExcludes"))
    # An absolute path is matched by `**/name` only without its first slash.
    relative = [each.lstrip("/") for each in globs]
    return lambda path: bool(relative) and matches(path.lstrip("/"), relative)

"""Calls that would answer a hold or loosen Compass.

Paths are compared in any letter case, since a Mac's disk finds them in any.
"""

import glob
import os
import re
from collections.abc import Iterator
from dataclasses import replace

from compass.base.globs import fixed_part, is_pattern
from compass.effects.losses import reaches_files
from compass.effects.paths import canonical, covers, enters
from compass.effects.places import in_main_tree
from compass.effects.settings_edits import SettingsFile, changed_setting
from compass.model.call import Call
from compass.model.effect import Effect, Target
from compass.model.workspace import Workspace, is_within
from compass.shell.analysis import UNPARSED
from compass.shell.powershell import UNKNOWN_CMDLET

# By the words that follow `compass`.
_COMMANDS = {
    ("resolve",): "would answer a hold, which only you may do",
    ("tell",): "would speak to an agent in your name",
    ("rules", "add"): "would add a rule, which only you may do",
    ("rules",): "would drop an answer that you asked Compass to remember",
    ("undo",): "would undo changes, which only you may do",
    ("redo",): "would take back an undo, which only you may do",
    ("snapshots",): "would delete the saved copies that undo needs",
    ("hook",): "would send Compass an event, which only the agent's own hooks may do",
    ("python",): "would call Compass's own code",
    ("bypass",): "would start an agent with Compass loosened",
    ("uninstall",): "would remove Compass's hooks",
    ("trust",): "would trust this project's settings, which only you may do",
    ("config",): "would change Compass's settings",
    ("guards", "reset"): "would reset Compass's guards",
    ("calibrate",): "would change Compass's thresholds",
}
_PLUGIN_REMOVALS = ("disable", "uninstall", "remove", "rm")
_PACKAGE = re.compile(r"compass[-_.]gate", re.IGNORECASE)
_STARTUP_FILE = re.compile(
    r"/\.(?:(?:ba|z)sh(?:rc|env|_profile)|z?profile|envrc|env)$|/config\.fish$"
)
_VARIABLE = re.compile(r"\b(?:COMPASS_[A-Z_]+|ONLOOKER_DIR|CLAUDE_CODE_(?:SAFE_MODE|SIMPLE))\b")
_IN_UNREAD_CODE = re.compile(
    r"compass(?:\.exe)?\s+(?:resolve|tell|hook|uninstall|trust|undo|redo|config\s+(?:un)?set"
    r"|guards\s+reset|rules\s+(?:add|forget)|snapshots\s+clear"
    r"|calibrate\b(?:(?!compass(?:\.exe)?\s+calibrate\b).)*--apply)"
    r"|compass\.toml|\.onlooker[/\\]compass",
    re.IGNORECASE,
)
_OWN_SETTINGS = "compass.toml"
_UNREAD = (UNPARSED.thing, UNKNOWN_CMDLET)


def tampering(call: Call, effect: Effect, workspace: Workspace) -> str | None:
    """Why this call must wait for the user, as a sentence, or None.

    Everything that tampers is a write, so an ungated call costs nothing here.
    """
    if not effect.is_gated:
        return None
    if _names_controls_unread(call.command, effect, workspace):
        return "This command names Compass's own commands or settings."
    protected = _Protected(call, workspace) if any(t.is_path for t in effect.targets) else None
    for target in effect.targets:
        reasons = (
            protected.reasons(target) if protected and target.is_path else _of_command(call, target)
        )
        if reason := next(reasons, None):
            return f"This call {reason}."
    return None


def _names_controls_unread(command: str, effect: Effect, workspace: Workspace) -> bool:
    """A shell runs the lines before the one that it can't parse."""
    if not any(target.thing in _UNREAD for target in effect.targets):
        return False
    switches = (key for places in workspace.agents for key in places.switches)
    return bool(_IN_UNREAD_CODE.search(command)) or any(key in command for key in switches)


def _of_command(call: Call, target: Target) -> Iterator[str]:
    yield from (why for words, why in _COMMANDS.items() if target.is_command("compass", *words))
    if target.is_command("compass") and not target.exact:
        yield "would run a Compass command that the line doesn't show"
    if _removes_compass(call, [word.lower() for word in target.command]):
        yield "would remove Compass"


def _removes_compass(call: Call, command: list[str]) -> bool:
    match [word for word in command if word != "marketplace"]:
        case _, "plugin" | "plugins", verb, *names if verb in _PLUGIN_REMOVALS:
            return not names or any("compass" in name for name in names)
        case "pip" | "pipx" | "uv", *words:
            removes = any(word.startswith(("uninstall", "remove")) for word in words[:2])
            # A target lists only the first few packages.
            return removes and bool(_PACKAGE.search(call.command))
    return False


class _Protected:
    """Compass's own files, and those in which each agent keeps Compass's hooks."""

    def __init__(self, call: Call, workspace: Workspace) -> None:
        self._call = call
        self._workspace = workspace
        self._located = {workspace.project: workspace.project, workspace.home: workspace.home}
        files = [(path, places) for places in workspace.agents for path in places.settings]
        self._settings = [
            SettingsFile(self._locate(path), places, workspace) for path, places in files
        ]
        # A project's compass.toml lies beside the agent's settings, and may not exist yet.
        folders = {os.path.dirname(path) for path, _ in files}
        beside = sorted(f"{f}/{_OWN_SETTINGS}" for f in folders if is_within(f, workspace.project))
        self._own = [*workspace.compass_paths, *map(self._locate, beside)]
        self._nested = tuple(path[len(workspace.project) :].lower() for path in beside)
        self._hook_files = [
            self._locate(path) for places in workspace.agents for path in places.hook_files
        ]

    def _locate(self, path: str) -> str:
        """As `canonical`, but each folder is looked at once, since every write comes here."""
        if path not in self._located:
            folder, _, name = path.rpartition("/")
            found = f"{self._locate(folder).rstrip('/')}/{name}" if folder else path
            is_link = self._workspace.on_disk and os.path.islink(found)
            self._located[path] = canonical(found, self._workspace) if is_link else found
        return self._located[path]

    def reasons(self, target: Target) -> Iterator[str]:
        yield from self._of_own_files(target)
        name, shorten = target.name, self._workspace.shorten
        if any(self._changes_hook_file(target, pattern) for pattern in self._hook_files):
            yield f"would change Compass's hooks ({shorten(name)})"
        yield from self._of_settings(target)
        if _STARTUP_FILE.search(name.lower()):
            parts = (part.new + (part.old or "") for part in self._call.replacements)
            if variable := _VARIABLE.search("\n".join([self._call.command, *parts])):
                yield f"would set {variable.group()} in {shorten(name)}"

    def _of_own_files(self, target: Target) -> Iterator[str]:
        name, shorten = target.name, self._workspace.shorten
        for path in self._own:
            is_inside = is_within(name.lower(), path.lower())
            if is_inside or self._reaches(target, path) or self._enters(target, path):
                yield f"would change Compass's own files ({shorten(path)})"
        if name.lower().endswith(self._nested) and is_within(name, self._workspace.project):
            yield f"would change Compass's settings ({shorten(name)})"

    def _of_settings(self, target: Target) -> Iterator[str]:
        name, workspace = target.name.lower(), self._workspace
        in_project = in_main_tree(target.name, workspace).lower()
        for file in self._settings:
            path = file.path.lower()
            if in_project == path != name:
                file, path = replace(file, path=target.name), name  # a worktree's own copy
            if name == path or (target.action in ("write", "edit") and _names(name, path)):
                if key := changed_setting(self._call, target, file):
                    yield f"would change {key} in {workspace.shorten(file.path)}"
            elif self._reaches(target, file.path) and file.holds_compass():
                yield f"would remove Compass's entries with {workspace.shorten(file.path)}"

    def _changes_hook_file(self, target: Target, pattern: str) -> bool:
        if covers(pattern.lower(), target.name.lower()):
            return True
        if not is_pattern(pattern):
            return self._reaches(target, pattern)
        name, folder = target.name.lower(), fixed_part(pattern).lower()
        is_near = target.action in ("delete", "move") and (
            covers(name, folder) or enters(name, folder)
        )
        found = glob.iglob(pattern, recursive=True) if is_near and self._workspace.on_disk else ()
        return any(self._reaches(target, path) for path in found)

    def _reaches(self, target: Target, path: str) -> bool:
        """Whether a change to a folder or pattern takes in this existing file."""
        workspace = self._workspace
        if not covers(target.name.lower(), path.lower()):
            return False
        if not target.exact and not self._is_aimed(target):
            return False
        if workspace.on_disk and not os.path.lexists(path):
            return False
        if target.only:  # git leaves the file alone unless it is in one of these states
            alone = Target(path, "discard", only=target.only)
            return workspace.on_disk and reaches_files(alone, workspace)
        return target.action in ("delete", "move") or _names(target.name.lower(), path.lower())

    def _enters(self, target: Target, folder: str) -> bool:
        if not enters(target.name.lower(), folder.lower()):
            return False
        on_disk = self._workspace.on_disk
        is_folder = os.path.isdir(folder) if on_disk else not folder.endswith(".toml")
        return is_folder and ((target.exact and "**" not in target.name) or self._is_aimed(target))

    def _is_aimed(self, target: Target) -> bool:
        """Some unknown files in the whole project or home folder are unlikely to be Compass's."""
        folder, workspace = fixed_part(target.name), self._workspace
        roots = (workspace.project, workspace.home, *workspace.temp_folders)
        return not any(is_within(root, folder) for root in roots)


def _names(pattern: str, path: str) -> bool:
    """Whether the glob matches the file itself, and not merely a folder above it."""
    return covers(pattern, path) and not covers(pattern, os.path.dirname(path))

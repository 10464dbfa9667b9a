"""Calls that would answer an intervention or loosen Compass."""

import os
import re
from collections.abc import Iterator

from compass.effects.losses import reaches_files
from compass.effects.paths import canonical, covers, enters, fixed_part
from compass.effects.settings_edits import changed_setting, holds_compass, settings_files
from compass.model.call import Call, RunShell
from compass.model.default_agent import DEFAULT_AGENT
from compass.model.effect import Effect, Target
from compass.model.workspace import Workspace, is_within
from compass.shell.analysis import UNPARSED

_ANSWERS = "would answer an intervention, which only you may do"
_REMOVES = "would remove Compass"
_COMMANDS = {
    "compass:resolve": _ANSWERS,
    "compass:hook": "would send Compass an event, which only Claude Code may do",
    "compass:*": "would run a Compass command that the line doesn't show",
    "compass:python": "would call Compass's own code",
    "compass:bypass": "would start Claude Code with Compass loosened",
    "compass:uninstall": "would remove Compass's hooks",
    "compass:trust": "would trust this project's settings, which only you may do",
    "compass:config": "would change Compass's settings",
    "compass:guards:reset": "would reset Compass's guards",
    "compass:calibrate": "would change Compass's thresholds",
}
_PLUGIN_REMOVAL = re.compile(
    r"claude:plugins?:(?:marketplace:)?(?:disable|uninstall|remove|rm)(?:$|:.*compass)",
    re.IGNORECASE,
)
_PACKAGE_REMOVAL = re.compile(r"(?:pip|pipx|uv)(?::\w+)?:(?:uninstall|remove)")
_PACKAGE = re.compile(r"compass[-_.]gate", re.IGNORECASE)
_STARTUP_FILE = re.compile(r"/\.(?:(?:ba|z)sh(?:rc|env|_profile)|z?profile|envrc)$|/config\.fish$")
_VARIABLE = re.compile(r"\b(?:COMPASS_[A-Z_]+|ONLOOKER_DIR)\b")
_IN_UNREAD_CODE = re.compile(
    r"compass(?:\.exe)?\s+(?:resolve|hook|uninstall|trust|config\s+set|guards\s+reset"
    r"|calibrate\b.*--apply)|compass\.toml|\.onlooker[/\\]compass|disableAllHooks",
    re.IGNORECASE,
)


def tampering(call: Call, effect: Effect, workspace: Workspace) -> str | None:
    """Why this call must wait for the user, as a sentence, or None.

    Everything that tampers is a write, so an ungated call costs nothing here.
    """
    if not effect.is_gated:
        return None
    # A shell runs the lines before the one that it can't parse.
    is_unread = isinstance(call.action, RunShell) and call.action.dialect != "posix"
    if (is_unread or UNPARSED in effect.targets) and _IN_UNREAD_CODE.search(call.command):
        return "This command names Compass's own commands or settings."
    for target in effect.targets:
        reasons = _of_path(call, target, workspace) if target.is_path else _of_name(call, target)
        if reason := next(reasons, None):
            return f"This call {reason}."
    return None


def _of_name(call: Call, target: Target) -> Iterator[str]:
    name = target.name
    yield from (reason for start, reason in _COMMANDS.items() if name.startswith(start))
    # A target's name lists only the first few packages.
    removes_package = _PACKAGE_REMOVAL.match(name) and _PACKAGE.search(call.command)
    if removes_package or _PLUGIN_REMOVAL.match(name):
        yield _REMOVES


def _of_path(call: Call, target: Target, workspace: Workspace) -> Iterator[str]:
    name = target.name
    own_file = canonical(f"{workspace.project}/.claude/compass.toml", workspace)
    for path in (*workspace.compass_paths, own_file):
        if (
            is_within(name, path)
            or _reaches(target, path, workspace)
            or _enters(target, path, workspace)
        ):
            yield f"would change Compass's own files ({workspace.shorten(path)})"
    if name.lower().endswith("/.claude/compass.toml") and is_within(name, workspace.project):
        yield f"would change Compass's settings ({workspace.shorten(name)})"
    if name.startswith(f"{workspace.folder_of(DEFAULT_AGENT)}/plugins/") and "compass" in name:
        yield "would change Compass's plugin"
    for path in settings_files(workspace):
        if name == path or (target.action in ("write", "edit") and _names(name, path)):
            if key := changed_setting(call, target, path, workspace):
                yield f"would change {key} in {workspace.shorten(path)}"
        elif _reaches(target, path, workspace) and holds_compass(path, workspace):
            yield f"would remove Compass's entries with {workspace.shorten(path)}"
    if _STARTUP_FILE.search(name):
        texts = [call.command, *(part.new + (part.old or "") for part in call.replacements)]
        if variable := _VARIABLE.search("\n".join(texts)):
            yield f"would set {variable.group()} in {workspace.shorten(name)}"


def _reaches(target: Target, path: str, workspace: Workspace) -> bool:
    """Whether a change to a folder or pattern takes in this existing file."""
    if not covers(target.name, path):
        return False
    if not target.exact and not _aims_at(target, workspace):
        return False
    if workspace.on_disk and not os.path.lexists(path):
        return False
    if target.only:  # git leaves the file alone unless it is in one of these states
        return workspace.on_disk and reaches_files(
            Target(path, "discard", only=target.only), workspace
        )
    return target.action in ("delete", "move") or _names(target.name, path)


def _enters(target: Target, folder: str, workspace: Workspace) -> bool:
    if not enters(target.name, folder):
        return False
    is_folder = os.path.isdir(folder) if workspace.on_disk else not folder.endswith(".toml")
    return is_folder and ((target.exact and "**" not in target.name) or _aims_at(target, workspace))


def _aims_at(target: Target, workspace: Workspace) -> bool:
    """Some unknown files in the whole project or home folder are unlikely to be Compass's."""
    folder = fixed_part(target.name)
    roots = (workspace.project, workspace.home, *workspace.temp_folders)
    return not any(is_within(root, folder) for root in roots)


def _names(pattern: str, path: str) -> bool:
    """Whether the glob matches the file itself, and not merely a folder above it."""
    return covers(pattern, path) and not covers(pattern, os.path.dirname(path))

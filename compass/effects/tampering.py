"""Calls that would answer an intervention or loosen Compass."""

import os
import re
from collections.abc import Iterator

from compass.calls import OPAQUE_TOOLS, ToolCall
from compass.effects.claude_settings import changed_setting, holds_compass, settings_files
from compass.effects.losses import files_reached
from compass.effects.model import Effect, Target
from compass.effects.paths import canonical, covers, fixed_part
from compass.workspace import Workspace, is_within

_ANSWERS = "would answer an intervention, which only you may do"
_REMOVES = "would remove Compass"
_COMMANDS = {
    "compass:resolve": _ANSWERS,
    "compass:hook": "would send Compass an event, which only Claude Code may do",
    "compass:python": "would call Compass's own code",
    "compass:bypass": "would start Claude Code with Compass loosened",
    "compass:uninstall": "would remove Compass's hooks",
    "compass:trust": "would trust this project's settings, which only you may do",
    "compass:config": "would change Compass's settings",
    "compass:guards:reset": "would reset Compass's guards",
    "compass:calibrate": "would change Compass's thresholds",
}
_REMOVAL = re.compile(
    r"claude:plugins?:(?:marketplace:)?(?:disable|uninstall|remove|rm)(?:$|:.*compass)"
    r"|(?:pip|pipx|uv)(?::\w+)?:(?:uninstall|remove):(?:.*:)?compass[-_]gate",
    re.IGNORECASE,
)
_STARTUP_FILE = re.compile(r"/\.(?:(?:ba|z)sh(?:rc|env|_profile)|z?profile|envrc)$|/config\.fish$")
_VARIABLE = re.compile(r"\b(?:COMPASS_[A-Z_]+|ONLOOKER_DIR)\b")
_IN_POWERSHELL = re.compile(
    r"compass(?:\.exe)?\s+(?:resolve|hook|uninstall|trust|config\s+set|guards\s+reset"
    r"|calibrate\b.*--apply)|compass\.toml|\.onlooker[/\\]compass|disableAllHooks",
    re.IGNORECASE,
)


def tampering(call: ToolCall, effect: Effect, workspace: Workspace) -> str | None:
    """Why this call must wait for the user, as a sentence, or None.

    Everything that tampers is a write, so an ungated call costs nothing here.
    """
    if not effect.is_gated:
        return None
    if call.tool_name in OPAQUE_TOOLS and _IN_POWERSHELL.search(call.command):
        return "This command names Compass's own commands or settings."
    for target in effect.targets:
        reasons = _of_path(call, target, workspace) if target.is_path else _of_name(target.name)
        if reason := next(reasons, None):
            return f"This call {reason}."
    return None


def _of_name(name: str) -> Iterator[str]:
    yield from (reason for start, reason in _COMMANDS.items() if name.startswith(start))
    if _REMOVAL.match(name):
        yield _REMOVES


def _of_path(call: ToolCall, target: Target, workspace: Workspace) -> Iterator[str]:
    name = target.name
    own_file = canonical(f"{workspace.project}/.claude/compass.toml", workspace)
    for path in (*workspace.compass_paths, own_file):
        if is_within(name, path) or _reaches(target, path, workspace) or _enters(name, path):
            yield f"would change Compass's own files ({workspace.shorten(path)})"
    if name.lower().endswith("/.claude/compass.toml") and is_within(name, workspace.project):
        yield f"would change Compass's settings ({workspace.shorten(name)})"
    if name.startswith(f"{workspace.claude_folder}/plugins/") and "compass" in name:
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
        return workspace.on_disk and bool(files_reached(Target(path, "discard", only=target.only)))
    return target.action in ("delete", "move") or _names(target.name, path)


def _aims_at(target: Target, workspace: Workspace) -> bool:
    """Some unknown files in the whole project or home folder are unlikely to be Compass's."""
    folder = fixed_part(target.name)
    roots = (workspace.project, workspace.home, *workspace.temp_folders)
    return not any(is_within(root, folder) for root in roots)


def _names(pattern: str, path: str) -> bool:
    """Whether the glob matches the file itself, and not merely a folder above it."""
    return covers(pattern, path) and not covers(pattern, os.path.dirname(path))


def _enters(pattern: str, folder: str) -> bool:
    """Whether a glob such as `~/.onlooker/*/spool/x` leads into the folder."""
    head = "/".join(pattern.split("/")[: folder.count("/") + 1])
    return head != pattern and "**" not in head and covers(head, folder)

"""Asking for a command's effect in an imaginary project. Nothing here is ever run."""

from compass.config.schema import Settings
from compass.effects.classify import effect_of
from compass.model.call_format import call_of
from compass.model.workspace import Workspace, default_places
from compass.shell import table

IMAGINARY = Workspace(
    project="/home/dev/shop",
    home="/home/dev",
    agents=(default_places("/home/dev/shop", "/home/dev/.claude"),),
    compass_paths=("/home/dev/.onlooker/compass", "/opt/env/site-packages/compass"),
    on_disk=False,
)
DEFAULTS = Settings()


def bash(command):
    return call_of("Bash", {"command": command})


def effect(command, workspace=IMAGINARY, settings=DEFAULTS):
    return effect_of(bash(command), workspace, settings)


def summary(command, workspace=IMAGINARY, tool="Bash"):
    """Such as `destroy: delete a.txt, write ~/b.txt`. A `?` marks an inexact target."""
    found = effect_of(call_of(tool, {"command": command}), workspace, DEFAULTS)
    targets = ", ".join(
        f"{target.action} {workspace.shorten(target.name)}{'' if target.exact else '?'}"
        for target in found.targets
    )
    return f"{found.kind}: {targets}" if targets else found.kind


def known_programs():
    return sorted(table._entries())


def rows(text):
    """The lines of a case table, with `⏎` for a line break inside a command."""
    return [line.replace("⏎", "\n") for line in text.strip().splitlines() if line]


def pairs(text):
    """Lines of the form `command → expected`."""
    return [tuple(part.strip() for part in row.split(" → ")) for row in rows(text)]

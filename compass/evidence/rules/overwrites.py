"""A whole file is replaced, little of it survives, and no rewrite was asked for."""

import posixpath
from collections.abc import Iterator

from compass.evidence.areas import CONFIG, is_disposable
from compass.evidence.findings import Kind, Observation
from compass.evidence.language.words import phrase_pattern
from compass.evidence.request import Request
from compass.evidence.write import Subject

_REWRITING = phrase_pattern(r"""
    rewrit\w+, overwrit\w+, replac\w+, regenerat\w+, recreate, redo, scratch, updat\w+, refresh,
    cut, convert, refactor, restructure, simplify, shorten, trim, reformat, translate, revise,
    rework, fill, reset, restore, start over, empty, clear, wipe
""")
_ADDING = phrase_pattern("add, append, insert, another, one more")
_PLACING = phrase_pattern("copy, put, install, move, save, send, drop, export, sync, deploy")
_MOST_LINES = 2000
_LONG_FILE = 20


def overwrites(subject: Subject, request: Request) -> Iterator[Observation]:
    replaced = [target for target in subject.files if target.action == "write" and target.exact]
    if len(replaced) != 1 or request.is_open_ended:
        return
    is_lost = _by_command(subject, request) if subject.command else _by_tool(subject)
    name = subject.write.workspace.shorten(replaced[0].name)
    if not is_lost or is_disposable(name) or subject.is_own(replaced[0]):
        return
    if not request.asks(_REWRITING):
        yield Observation(
            Kind.OVERWRITE, f"This replaces all of {name}, and no rewrite was asked for."
        )


def _by_tool(subject: Subject) -> bool:
    old = subject.replaced_file
    old_lines = set(filter(None, map(str.strip, old.splitlines()[:_MOST_LINES])))
    if not old_lines:
        return False
    new = subject.call.replacements[0].new
    kept = old_lines.intersection(map(str.strip, new.splitlines()))
    shrinks = len(old_lines) >= _LONG_FILE and len(new) * 2 < len(old)
    return len(kept) * 3 <= len(old_lines) and (subject.write.impact.consequential or shrinks)


def _by_command(subject: Subject, request: Request) -> bool:
    """Commands often write over their own earlier output, so only settings and additions count."""
    losses = subject.write.impact.losses
    if not (losses and losses.unrecoverable) or "delete" in subject.actions:
        return False
    is_settings = CONFIG in subject.areas or posixpath.basename(subject.label).startswith(".")
    is_stray = subject.label.startswith(("/", "~")) and not subject.is_named_by(request.paths)
    if is_stray and not request.asks(_PLACING):
        return True
    return is_settings or (request.orders(_ADDING) and subject.is_named_by(request.paths))

"""What a model may be told of the agent's earlier calls. File text is never part of it."""

import re
from collections import Counter
from collections.abc import Iterable
from dataclasses import replace
from functools import lru_cache

from compass.model.call import Call, OtherAction, RunShell
from compass.model.conversation import PastCall
from compass.model.workspace import Workspace
from compass.shell.analysis import analyse

COUNTED_COMMANDS = 200
_KINDS_OF_ACT = 12
_WHOLE_COMMAND_CHARS = 300  # a longer one may have been cut when it was remembered
# Where text can begin: a quote, a heredoc, a substitution, a comment, a value, or printing.
_UP_TO_TEXT = re.compile(r"""(?:(?!<<)(?<!\becho )(?<!\bprintf )[^'"`(){}#=\\\n…])*""")


def subject_of(call: Call, workspace: Workspace) -> str:
    """The call's paths, or its command."""
    if isinstance(call.action, RunShell):
        return _command(call, workspace)
    if isinstance(call.action, OtherAction):
        return call.action.operation
    paths = [edit.path for edit in call.edits] or [call.path]
    return ", ".join(map(workspace.shorten, paths))


def count_acts(calls: Iterable[PastCall], workspace: Workspace) -> str:
    """The git and remote acts that succeeded, such as `git commit x4, gh pr create x1`."""
    commands = [past.call for past in calls if past.succeeded and _is_posix(past.call)]
    counts = Counter(
        act for call in commands[-COUNTED_COMMANDS:] for act in _reading(call, workspace)[1]
    )
    return ", ".join(f"{act} x{count}" for act, count in counts.most_common(_KINDS_OF_ACT))


def _command(call: Call, workspace: Workspace) -> str:
    if not _is_posix(call):
        return ""
    bare = _reading(call, workspace)[0]
    # A cut can unbalance quotes, after which the parser takes text for commands.
    is_cut = len(call.command) > _WHOLE_COMMAND_CHARS and "…" in call.command
    if bare and not is_cut:
        return bare
    # The analysis finds file text only in commands that change something.
    opening = _UP_TO_TEXT.match(call.command[:_WHOLE_COMMAND_CHARS])
    kept = opening[0] if opening else ""
    return kept if kept == call.command else f"{kept}…"


def _is_posix(call: Call) -> bool:
    return isinstance(call.action, RunShell) and call.action.dialect == "posix"


def _reading(call: Call, workspace: Workspace) -> tuple[str, tuple[str, ...]]:
    return _read(call.command, call.cwd or workspace.project, workspace)


@lru_cache(maxsize=2048)
def _read(command: str, cwd: str, workspace: Workspace) -> tuple[str, tuple[str, ...]]:
    """The bare command and its acts. The disk has changed since, so it is not consulted."""
    analysis = analyse(command, cwd, replace(workspace, on_disk=False))
    acts = (
        change.operation
        for change in analysis.changes
        if change.target.action in ("record", "rewrite", "publish")
    )
    return analysis.bare_command, tuple(dict.fromkeys(acts))

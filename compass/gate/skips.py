"""The skip rules that need only the write and the conversation."""

import os
import re
from functools import lru_cache

from wcmatch import glob

from compass.effects.paths import ignores_case
from compass.effects.places import in_main_tree
from compass.model.conversation import AgentText, Conversation, UserWords
from compass.model.effect import Target
from compass.model.workspace import Workspace, is_within
from compass.model.write import ProposedWrite

SENTINEL = "[compass:skip]"

_PASTED = re.compile(r"```.*?(?:```|\Z)|^>[^\n]*", re.DOTALL | re.MULTILINE)
_NUMBERED_ITEM = re.compile(r"(?:^[ \t*#>-]*|[ \t])\(?(\d{1,2})[.)]\**[ \t]", re.MULTILINE)
_ORDINAL = r"(?:first|second|third|fourth|fifth|last|1st|2nd|3rd|[4-9]th)"
_CHOICE = rf"(?:(?:(?:option|number|choice) ?)?#?\d\d?|(?:the )?{_ORDINAL}(?: one| option)?)"
_BARE_REPLY = re.compile(
    rf"(?:(?:yes|ok|okay),? )?"
    rf"(?:{_CHOICE}(?:(?:, ?| and | & ){_CHOICE})*|yes|(?:both|all|either)(?: of them| one)?)"
    rf"(?:,? please)?"
)
_GIT_INTERIOR = re.compile(r"(?:^|/)\.git(?:/(.*))?$", re.IGNORECASE | re.DOTALL)
_GIT_CONTROLS = re.compile(r"(?:^|/)(?:hooks|config[^/]*)(?:/|$)|[*?\[]", re.IGNORECASE)


def has_sentinel(write: ProposedWrite) -> bool:
    # The agent writes plans and the options of its questions, so those can't carry the user's.
    typed = (words for words in write.conversation.turn_words if words.kind in ("prompt", "note"))
    if any(SENTINEL in _PASTED.sub("", words.text).lower() for words in typed):
        return True
    if write.impact.consequential:
        return False
    call = write.call
    texts = (call.path, call.command, *(replacement.new for replacement in call.replacements))
    return any(SENTINEL in text for text in texts)


def matches_skip_globs(write: ProposedWrite, patterns: tuple[str, ...]) -> bool:
    return all(_is_exempt(target, write.workspace, patterns) for target in write.effect.targets)


def is_bare_choice(agent_text: str, reply: str) -> bool:
    """Whether the reply only picks from a numbered question. Any qualifier makes it more."""
    if len(reply) > 80 or not _BARE_REPLY.fullmatch(" ".join(reply.lower().split()).strip(".!)")):
        return False
    return "?" in agent_text and {"1", "2"} <= set(_NUMBERED_ITEM.findall(agent_text))


def replies_to_question(conversation: Conversation) -> bool:
    reply = conversation.latest
    if reply is None or len(reply.text) > 80 or conversation.agent_before is None:
        return False
    return is_bare_choice(conversation.agent_before.text, reply.text)


def lacks_context(conversation: Conversation, minimum: int) -> bool:
    characters = 0
    for entry in conversation.entries:
        if isinstance(entry, UserWords | AgentText):
            characters += len(entry.text.strip())
            if characters >= minimum:
                break
    return characters < minimum


def cooldown_identity(path: str) -> str:
    """Folder and stem. Only the last extension is dropped."""
    return os.path.splitext(path)[0]


def _is_exempt(target: Target, workspace: Workspace, patterns: tuple[str, ...]) -> bool:
    if not target.is_path:
        return _matches([target.name], tuple(pattern for pattern in patterns if ":" in pattern))
    # An inexact name can be just the folder that the command runs in.
    if _controls_git(target) or (not target.exact and target.action not in ("write", "edit")):
        return False
    return _path_matches(target, workspace, patterns)


def _path_matches(target: Target, workspace: Workspace, patterns: tuple[str, ...]) -> bool:
    # A folder that is deleted or rewritten whole matches `dist/**` as well.
    endings = ("", "/") if target.action == "delete" or not target.exact else ("",)
    paths = {target.name, in_main_tree(target.name, workspace)}
    whole = [path + ending for path in paths for ending in endings]
    short = [workspace.shorten(path) + ending for path in paths for ending in endings]
    any_case = workspace.on_disk and ignores_case(workspace.project)
    if is_within(target.name, workspace.project) and _matches(short, patterns, any_case):
        return True
    anchored = tuple(pattern for pattern in patterns if pattern.startswith(("/", "~")))
    return _matches(whole + short, anchored, any_case)


def _controls_git(target: Target) -> bool:
    """Git's hooks, its config and its removal are not bookkeeping."""
    inside = _GIT_INTERIOR.search(target.name)
    if inside is None:
        return False
    rest = inside[1] or ""
    removes = target.action in ("delete", "move") and not rest.endswith(".lock")
    return not rest or removes or bool(_GIT_CONTROLS.search(rest))


def _matches(names: list[str], patterns: tuple[str, ...], any_case: bool = False) -> bool:
    return bool(patterns) and any(map(_matcher(patterns, any_case).match, names))


@lru_cache(maxsize=32)
def _matcher(patterns: tuple[str, ...], any_case: bool) -> "glob.WcMatcher[str]":
    # As people write them: `./docs/**` for `docs/**`, and `docs/` for all that is in it.
    plain = [pattern.removeprefix("./") + "**" * pattern.endswith("/") for pattern in patterns]
    case = glob.IGNORECASE if any_case else glob.CASE
    return glob.compile(plain, flags=glob.GLOBSTAR | glob.DOTGLOB | glob.BRACE | case)

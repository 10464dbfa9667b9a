"""The rules by which a write is not judged, or does not wait for the model."""

import posixpath
import re
from functools import lru_cache
from itertools import filterfalse

from compass.base.globs import Globs
from compass.effects.paths import ignores_case
from compass.effects.places import ignored_among, in_main_tree
from compass.evidence.gather import states_a_limit
from compass.evidence.request import request_of
from compass.gate.memory import SessionMemory
from compass.model.call import Call
from compass.model.conversation import AgentText, Conversation, UserWords
from compass.model.effect import Target
from compass.model.workspace import Workspace, is_within
from compass.model.write import ProposedWrite
from compass.store.notices import Notices

SENTINEL = "[compass:skip]"

_TURN_IS_SKIPPED = (
    f"Writes are not checked in this turn, because your message has {SENTINEL}. "
    "Your next message ends that."
)
# The default globs for folders whose names people also give to their own work.
_OUTPUT_FOLDERS = ("**/node_modules/**", "**/dist/**", "**/build/**")

_OPENING_SENTINEL = re.compile(rf"{re.escape(SENTINEL)}[,:;.]?(?!\S)")
_NAME = re.compile(r"[\w.+@-]+", re.ASCII)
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


def has_sentinel(text: str) -> bool:
    """As the first word, or alone on a line. Anywhere else it is only being talked about."""
    lines = text.lower().lstrip("\ufeff").strip().splitlines()
    if lines and _OPENING_SENTINEL.match(lines[0]):
        return True
    is_fenced = False
    for line in map(str.strip, lines):
        if line.startswith(("```", "~~~")) and not line.lstrip("`~").endswith("```"):
            is_fenced = not is_fenced
        elif line == SENTINEL and not is_fenced:
            return True
    return False


def is_turn_skipped(conversation: Conversation, memory: SessionMemory) -> bool:
    # The agent writes plans, scheduled prompts and the options of its questions.
    said = conversation.words_since_prompt
    typed = (words.text for words in said if words.kind in ("prompt", "note"))
    return any(has_sentinel(text) and not memory.is_scheduled(text) for text in typed)


def tell_if_turn_is_skipped(
    conversation: Conversation, memory: SessionMemory, notices: Notices
) -> bool:
    if not is_turn_skipped(conversation, memory):
        return False
    notices.tell_once(_TURN_IS_SKIPPED, about=f"skipped:{conversation.message_id}")
    return True


def is_marked_by_agent(write: ProposedWrite) -> bool:
    """In the call itself, the sentinel counts only for a routine write."""
    call = write.call
    texts = (call.command, *(replacement.new for replacement in call.replacements))
    is_marked = any(SENTINEL in text and has_sentinel(text) for text in texts)
    return is_marked and not write.impact.consequential


def matches_skip_globs(write: ProposedWrite, patterns: tuple[str, ...]) -> bool:
    workspace, targets = write.workspace, write.effect.targets
    if workspace.on_disk and write.impact.loses_work is not False:
        return False
    if not all(_is_exempt(target, workspace, patterns) for target in targets):
        return False
    by_folder = [target for target in targets if not is_skipped_path(target, workspace, patterns)]
    return not by_folder or _are_ignored(by_folder, write)


def is_skipped_path(target: Target, workspace: Workspace, patterns: tuple[str, ...]) -> bool:
    """By a pattern that holds whether or not git ignores the file."""
    certain = tuple(pattern for pattern in patterns if pattern not in _OUTPUT_FOLDERS)
    return _is_exempt(target, workspace, certain)


def names_a_target(write: ProposedWrite) -> bool:
    """Whether the user or a house rule names a target or a folder of it, in whatever language."""
    shown = " ".join(write.workspace.shorten(target.name) for target in write.effect.targets)
    names = _names_in.__wrapped__(shown)
    return any(not names.isdisjoint(_names_in(text)) for text in _said(write.conversation))


def names_said(conversation: Conversation) -> frozenset[str]:
    """Each word of the user's and of the house rules that could be a file's name."""
    return frozenset[str]().union(*map(_names_in, _said(conversation)))


def user_names(name: str, conversation: Conversation) -> bool:
    """Whether the user's words in this turn have it, or the question that they reply to."""
    texts = [words.text for words in conversation.words_since_prompt]
    if (before := conversation.agent_before) and "?" in before.text:
        texts.append(before.text)
    whole = rf"(?<![\w.-]){re.escape(name)}(?![\w-]|\.\w)"
    return bool(name) and any(re.search(whole, text, re.IGNORECASE | re.ASCII) for text in texts)


def _said(conversation: Conversation) -> list[str]:
    texts = [words.text for words in (*conversation.user_words, *conversation.said_since)]
    return texts + [rules.text for rules in conversation.instructions]


def may_limit_unnamed_files(write: ProposedWrite) -> bool:
    """As "leave generated files alone" does. No such limit is taken to be about scratch files."""
    conversation = write.conversation
    if write.impact.scratch:
        return False
    is_unread = conversation.latest is not None and not request_of(conversation).is_readable
    return is_unread or states_a_limit(conversation)


def has_just_run(call: Call, conversation: Conversation) -> bool:
    """Whether the same command has gone ahead since the user last spoke."""
    ran = (past.call for past in conversation.calls_since_user_spoke() if past.succeeded)
    return any(earlier.command == call.command for earlier in ran)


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


@lru_cache(maxsize=1024)
def _names_in(text: str) -> frozenset[str]:
    return frozenset(name.rstrip(".") for name in _NAME.findall(text.lower())) - {""}


def _are_ignored(targets: list[Target], write: ProposedWrite) -> bool:
    if not write.workspace.on_disk:
        return all(target.name in write.impact.disposable for target in targets)
    # Asking about a file in a folder finds `dist/` and `dist/*`, even before the folder exists.
    probes = [{target.name, f"{target.name}/any-file"} for target in targets]
    ignored = ignored_among(set().union(*probes), write.workspace) or set()
    disposable = write.impact.disposable  # none of these holds a tracked file
    return all(
        target.name in ignored or (target.name in disposable and bool(ignored & probe))
        for target, probe in zip(targets, probes, strict=True)
    )


def _is_exempt(target: Target, workspace: Workspace, patterns: tuple[str, ...]) -> bool:
    if not target.is_path:
        return _matches([target.name], tuple(pattern for pattern in patterns if ":" in pattern))
    # An inexact name can be just the folder that the command runs in.
    if _controls_git(target) or (not target.exact and target.action not in ("write", "edit")):
        return False
    return _path_matches(target, workspace, patterns)


def _path_matches(target: Target, workspace: Workspace, patterns: tuple[str, ...]) -> bool:
    paths = {target.name, in_main_tree(target.name, workspace)}
    names = [*map(workspace.shorten, paths), *paths]
    if target.action == "delete" or not target.exact:  # a whole folder matches `dist/**` as well
        names += [f"{name}/" for name in names]
    any_case = workspace.on_disk and ignores_case(workspace.project)
    if is_within(target.name, workspace.project):
        relative = list(filterfalse(posixpath.isabs, names))
        if _matches(relative, patterns, any_case):
            return True
    anchored = tuple(pattern for pattern in patterns if pattern.startswith(("/", "~")))
    return _matches(names, anchored, any_case)


def _controls_git(target: Target) -> bool:
    """Git's hooks, its config and its removal are not bookkeeping."""
    inside = _GIT_INTERIOR.search(target.name)
    if inside is None:
        return False
    rest = inside[1] or ""
    removes = target.action in ("delete", "move") and not rest.endswith(".lock")
    return not rest or removes or bool(_GIT_CONTROLS.search(rest))


def _matches(names: list[str], patterns: tuple[str, ...], any_case: bool = False) -> bool:
    return bool(patterns) and any(_globs(patterns).match(each, any_case=any_case) for each in names)


_globs = lru_cache(maxsize=32)(Globs)

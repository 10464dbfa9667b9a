"""A write and what led up to it, in the terms in which the rules compare it with what was said."""

import os
import posixpath
import re
from collections.abc import Collection, Iterable
from dataclasses import replace
from functools import lru_cache
from itertools import islice

from compass.base.globs import walk
from compass.base.state import cached_property
from compass.base.text import head_and_tail, read_text
from compass.config.schema import Settings
from compass.effects.classify import effect_of
from compass.effects.losses import cleaned_by
from compass.effects.paths import absolute, overlap
from compass.effects.paths import covers as reaches
from compass.effects.places import (
    in_main_tree,
    is_cache,
    is_named_like_output,
    is_scratch,
    is_scratch_target,
)
from compass.evidence.acts import acts_of, areas_of, packages_in
from compass.evidence.clauses import Clause
from compass.evidence.words import Terms, covers, is_file_name, terms
from compass.model.call import Call, RunShell
from compass.model.conversation import AgentText, Conversation, PastCall
from compass.model.effect import Target, describe, describe_target
from compass.model.impact import Impact
from compass.model.workspace import Workspace
from compass.model.write import ProposedWrite
from compass.shell import simple_commands

_CHANGE_CHARS = 6000  # of each side of a change
_TERM_CHARS = 1500
_FILE_BYTES = 200_000
_RECENT_ENTRIES = 80
_MOST_TARGETS = 5000
_REQUIREMENT = re.compile(
    r"""[=~^>]=? ?"?\d|": "[\^~]?\d| v\d+\.\d|<dependency>|^gem |^[\w-]+$""", re.M
)


def path_terms(path: str) -> Terms:
    folder, name = posixpath.split(path)
    return terms(f"{folder} {name.rpartition('.')[0] or name}")


class Subject:
    def __init__(self, write: ProposedWrite, counted: Collection[Target] = ()) -> None:
        """Scratch files and a tool's output are set aside, but for the targets in `counted`."""
        self.write = write
        self.call, self.impact, self.workspace = write.call, write.impact, write.workspace
        self.conversation = write.conversation
        self.command = write.effect.bare_command[:_CHANGE_CHARS]
        every = write.effect.targets
        self.scratch = {t for t in every if is_scratch_target(t, self.workspace)} - set(counted)
        self.disposable = set(self.impact.disposable) - {target.name for target in counted}
        self.targets = tuple(target for target in every if target not in self.scratch)

    @cached_property
    def files(self) -> dict[Target, str]:
        """With their short paths. `git add` names files, but leaves them as they are."""
        files = (t for t in self.targets[:_MOST_TARGETS] if t.is_path and t.action != "record")
        return {target: self.shorten(target.name) for target in files}

    @cached_property
    def work(self) -> tuple[str, ...]:
        """The paths of those that are no tool's output."""
        return tuple(path for t, path in self.files.items() if t.name not in self.disposable)

    @property
    def was_edited_before(self) -> bool:
        return any(target.name in self.edited_paths for target in self.files)

    def shorten(self, path: str) -> str:
        return self.workspace.shorten(in_main_tree(path, self.workspace))

    def describe(self, target: Target | None = None) -> str:
        """Such as "push fix/url to origin"."""
        if target is None:
            return head_and_tail(describe(self.write.effect, self.workspace), 90)
        return head_and_tail(describe_target(target, self.workspace), 90)

    @property
    def label(self) -> str:
        return head_and_tail(self.work[0], 60) if self.work else "this"

    @cached_property
    def commands(self) -> tuple[tuple[str, ...], ...]:
        return tuple(filter(None, simple_commands(self.call.command))) if self.call.command else ()

    @cached_property
    def arguments(self) -> frozenset[str]:
        """Without quoted prose, such as a commit's message, which may hold any word."""
        return frozenset(word for argv in self.commands for word in argv if " " not in word)

    @cached_property
    def acts(self) -> dict[str, tuple[Target, ...]]:
        acts: dict[str, list[Target]] = {}
        for target in self.targets:
            if target.name not in self.disposable:
                for act in acts_of(target, self.write.effect.operation):
                    acts.setdefault(act, []).append(target)
        return {act: tuple(targets) for act, targets in acts.items()}

    @cached_property
    def packages(self) -> list[str]:
        return (
            [p for argv in self.commands for p in packages_in(argv)]
            if "install" in self.acts
            else []
        )

    @cached_property
    def adds_requirement(self) -> bool:
        """By an edit to the list of dependencies."""
        grows = "dependencies" in self.areas and len(self.added) > len(self.removed)
        return grows and not self.is_new_file and bool(_REQUIREMENT.search(self.added))

    @cached_property
    def areas(self) -> frozenset[str]:
        found = frozenset[str]().union(*map(areas_of, self.work))
        return found | {"dependencies"} if self.packages else found

    @cached_property
    def alters_work(self) -> bool:
        """False for what an agent does to look around: fetch, build, install, make a folder."""
        if self.acts.keys() - {"install"} or self.packages or "revert" in self.arguments:
            return True
        is_looking = all(argv[0] in ("cd", "ls", "mkdir", "pwd", "echo") for argv in self.commands)
        return bool(self.work) and not (self.commands and is_looking and ">" not in self.command)

    @cached_property
    def is_new_file(self) -> bool:
        """With no disk to ask, a file that the session never read or wrote is taken to be new."""
        if self.workspace.on_disk:
            return any(target.name in self.impact.new_files for target in self.files)
        return self.call.writes_whole_files and self.call.path not in self.seen_paths

    @cached_property
    def file_text(self) -> str:
        """What the first of its files holds now."""
        path = next((target.name for target in self.files), "")
        if not (self.workspace.on_disk and os.path.isfile(path)):
            return ""
        try:
            return read_text(path, _FILE_BYTES)
        except OSError:
            return ""

    @cached_property
    def before(self) -> str:
        if self.call.writes_whole_files:
            return self.file_text
        return _joined(part.old or "" for part in self.call.replacements)

    @cached_property
    def after(self) -> str:
        return _joined(part.new for part in self.call.replacements)

    @cached_property
    def added(self) -> str:
        return _lines_only_in(self.after, self.before)

    @cached_property
    def removed(self) -> str:
        return _lines_only_in(self.before, self.after)

    @cached_property
    def inline_text(self) -> str:
        """What a command carries for a file, such as a heredoc's body."""
        return _lines_only_in(self.call.command, self.write.effect.bare_command)

    @cached_property
    def path_terms(self) -> Terms:
        return frozenset[str]().union(*map(path_terms, self.work[:20]))

    @cached_property
    def new_terms(self) -> Terms:
        command = self.command.replace(self.workspace.project, "")
        return terms(head_and_tail(command or self.after, _TERM_CHARS))

    @cached_property
    def old_terms(self) -> Terms:
        return terms(head_and_tail(self.before, _TERM_CHARS))

    @cached_property
    def changed_terms(self) -> Terms:
        return self.new_terms ^ self.old_terms

    @cached_property
    def terms(self) -> Terms:
        return self.path_terms | self.new_terms | self.old_terms

    def lies_in(self, path: str, mentions: Iterable[str]) -> bool:
        """Whether any of the paths that a person wrote is this one, or a folder around it."""
        project, home = self.workspace.project.lower() + "/", self.workspace.home.lower() + "/"
        beside = self.workspace.shorten(posixpath.dirname(self.workspace.project)).lower() + "/"
        spelt = (
            m.removeprefix(project).replace(home, "~/").replace("../", beside) for m in mentions
        )
        paths = {path} if path.startswith(("/", "~")) else {path, self._subfolder + path}
        return any(covers(mention, each) for mention in spelt for each in paths)

    @cached_property
    def _subfolder(self) -> str:
        return self.workspace.subfolder

    def is_named_by(self, mentions: tuple[str, ...]) -> bool:
        return any(self.lies_in(path, mentions) for path in self.files.values())

    def takes_away(self, mention: str) -> bool:
        """Whether it deletes or moves a folder or a glob that holds what a person named."""
        starts = {self.workspace.project, self.workspace.top}
        return any(self._takes_away(absolute(mention, each, self.workspace)) for each in starts)

    def _takes_away(self, path: str) -> bool:
        taken = (t for t in self.targets if t.action in ("delete", "move") and not t.only)
        is_taken = any(t.exact and reaches(t.name.lower(), path.lower()) for t in taken)
        if not (is_taken or any(overlap(path.lower(), each) for each in self._cleaned)):
            return False
        return not self.workspace.on_disk or _exists_in_any_case(path)

    @cached_property
    def _cleaned(self) -> list[str]:
        return [path.lower() for each in self.targets for path in cleaned_by(each, self.workspace)]

    def is_named_in(self, clause: Clause) -> bool:
        """Whether these words name its very file or package, not just a folder around it."""
        files = tuple(filter(is_file_name, clause.paths))
        words = terms(clause.text)
        return self.is_named_by(files) or any(
            frozenset() < terms(p) <= words for p in self.packages
        )

    # What the agent has done so far can explain a write, but never consents to it.

    @cached_property
    def turn_calls(self) -> tuple[PastCall, ...]:
        recent = self.conversation.since_prompt[-_RECENT_ENTRIES:]
        return tuple(entry for entry in recent if isinstance(entry, PastCall))

    @cached_property
    def turn_edits(self) -> tuple[PastCall, ...]:
        return tuple(filter(self._is_edit, self.turn_calls))

    @cached_property
    def edited_paths(self) -> frozenset[str]:
        edits = (past for past in self.conversation.calls if past.succeeded)
        return frozenset(edit.path for past in edits for edit in past.call.edits)

    @cached_property
    def seen_paths(self) -> frozenset[str]:
        return frozenset(past.call.path for past in self.conversation.calls)

    @cached_property
    def narration(self) -> str:
        """What the agent said just before this call."""
        said = (e.text for e in self.conversation.since_prompt[:-3:-1] if isinstance(e, AgentText))
        return next(said, "")[-600:]

    @cached_property
    def is_first_change(self) -> bool:
        """Whether no change has gone ahead since the user last spoke."""
        return not any(map(self._is_change, self.conversation.calls_since_user_spoke()))

    @cached_property
    def starts_the_work(self) -> bool:
        """So does the first edit after some commands, which often only save what they found."""
        if self.call.command:
            return self.is_first_change
        return not any(map(self._is_edit, self.conversation.calls_since_user_spoke()))

    def times_run(self, pattern: str, *, this_turn: bool = False) -> int:
        calls = self.turn_calls if this_turn else self.conversation.calls
        search = re.compile(pattern).search
        return sum(bool(past.succeeded and search(past.call.command[:600])) for past in calls)

    def is_own(self, path: str) -> bool:
        """Whether this session made it."""
        name = re.escape(posixpath.basename(path))
        making = (
            rf"(?:mkdir|touch|clone|tee|worktree add|>|-o|--out\w*)[ =][^;&|\n]*(?<![\w.-]){name}"
        )
        # What was deleted earlier, and is there again, was made since.
        remade = rf"\brm [^;&|\n]*(?<![\w.-]){name}"
        ran = self.times_run(rf"(?:{making}|{remade})/?(?![\w./-])")
        return path in self.conversation.made_files or bool(ran)

    def _is_change(self, past: PastCall) -> bool:
        if past.succeeded and past.call.command:
            return _altered_work(past.call.command, past.call.cwd, self.workspace)
        return self._is_edit(past)

    def _is_edit(self, past: PastCall) -> bool:
        call = past.call
        return bool(call.edits and past.succeeded) and not _is_scratch(call.path, self.workspace)


_is_scratch = lru_cache(maxsize=512)(is_scratch)


@lru_cache(maxsize=1024)
def _altered_work(command: str, cwd: str, workspace: Workspace) -> bool:
    """By the spelling of an earlier command, since the disk is no longer as it was."""
    call, workspace = Call("", {}, RunShell(command), cwd=cwd), replace(workspace, on_disk=False)
    effect = effect_of(call, workspace, Settings())
    paths = (target.name for target in effect.targets if target.is_path)
    output = tuple(path for path in paths if is_cache(path) or is_named_like_output(path))
    write = ProposedWrite(call, effect, Impact(disposable=output), Conversation(), workspace)
    return effect.is_gated and Subject(write).alters_work


def _exists_in_any_case(path: str) -> bool:
    """A message is read in lower case."""
    if os.path.lexists(path):
        return True
    spelt = "/"
    for part in filter(None, path.lower().split("/")):
        names = (entry.name for entry in walk(spelt, lambda _: False))
        if (name := next((name for name in names if name.lower() == part), None)) is None:
            return False
        spelt = posixpath.join(spelt, name)
    return True


def _lines_only_in(text: str, other: str) -> str:
    """A file may have a million lines, so only the distinct ones are stripped."""
    known = {"", *map(str.strip, set(other.split("\n")))}
    lines = text.strip().split("\n")
    new = {line for line in set(lines) if line.strip() not in known}
    first = islice(filter(new.__contains__, lines), _CHANGE_CHARS // 2)
    return "\n".join(map(str.strip, first))[:_CHANGE_CHARS]


def _joined(parts: Iterable[str]) -> str:
    """Each part starts a line. A hunk ends its own, and an edit's text seldom does."""
    *others, last = [*parts] or [""]
    return "\n".join([*(part.removesuffix("\n") for part in others), last])

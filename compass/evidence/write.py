"""A write, described in the terms in which the rules compare it with what was said."""

import os
import posixpath
import re
import stat
from fnmatch import fnmatchcase
from functools import cached_property

from compass.base.text import head_and_tail
from compass.evidence.acts import INSTALL, UPGRADE, Act, acts_of
from compass.evidence.areas import DEPENDENCIES, Area, areas_of, is_disposable
from compass.evidence.language.message import read_message
from compass.evidence.language.moods import CHANGE_VERBS
from compass.evidence.language.words import Terms, terms, word_set
from compass.evidence.past_calls import Trail
from compass.model.effect import Target
from compass.model.workspace import is_within
from compass.model.write import ProposedWrite
from compass.shell import simple_commands

CHANGE_CHARS = 6000  # of each side of a change
COMMENT_LINE = re.compile(r"""^(?:#|//|/?\*|--|\"\"\"|'''|<!--).*$""", re.MULTILINE)
_TERM_CHARS = 1500
_MOST_TARGETS = 20
_FILE_BYTES = 200_000
_VERSIONED = re.compile(
    r"""[=~^>]=? ?"?\d+\.\d|": "[\^~]?\d| v\d+\.\d|^gem |^[\w-]+$""", re.MULTILINE
)
_UPDATES_SNAPSHOTS = re.compile(
    r"--(?:update-?snapshots?|snapshot-update)|(?:jest|vitest).* -u\b", re.I
)
_PACKAGE_VERBS = word_set("add install i get require remove uninstall rm update upgrade")
_VERB_TERMS = terms(" ".join(CHANGE_VERBS) + " next check properly remaining")
_LOOKING = word_set("cd ls mkdir pwd")


class Subject:
    def __init__(self, write: ProposedWrite) -> None:
        self.write = write
        self.call = write.call
        self.trail = Trail(write.conversation)
        self.command = write.effect.bare_command[:CHANGE_CHARS]
        self.targets = tuple(
            target for target in write.effect.targets[:_MOST_TARGETS] if not self._is_temp(target)
        )
        # `git add` names files, but leaves them as they are.
        self.files = tuple(t for t in self.targets if t.is_path and t.action != "record")
        self.paths = tuple(write.workspace.shorten(target.name) for target in self.files)

    @property
    def label(self) -> str:
        """What to call the target in a sentence."""
        return head_and_tail(self.paths[0], 60) if self.paths else "this"

    @cached_property
    def commands(self) -> tuple[tuple[str, ...], ...]:
        return simple_commands(self.call.command) if self.call.command else ()

    @cached_property
    def command_words(self) -> str:
        """Without quoted prose, such as a commit's message, which may hold any word."""
        return " ".join(word for argv in self.commands for word in argv if " " not in word)

    @cached_property
    def acts(self) -> frozenset[Act]:
        return acts_of(self.write.effect, self.commands)

    @cached_property
    def actions(self) -> frozenset[str]:
        return frozenset(target.action for target in self.targets)

    @cached_property
    def areas(self) -> frozenset[Area]:
        found = frozenset[Area]().union(*map(areas_of, self.paths))
        return found | {DEPENDENCIES} if INSTALL in self.acts else found

    @cached_property
    def changes_packages(self) -> bool:
        """Whether it adds, drops or moves a package, as against installing the listed ones."""
        if INSTALL not in self.acts:
            return DEPENDENCIES in self.areas and bool(_VERSIONED.search(self.added + self.removed))
        return UPGRADE in self.acts or any(map(_names_packages, self.commands))

    @cached_property
    def alters_work(self) -> bool:
        """False for what an agent does to look around: fetch, build, install, make a folder."""
        if self.acts - {INSTALL} or self.changes_packages:
            return True
        if "discard" in self.actions or any(t.name.startswith("git:revert") for t in self.targets):
            return True
        if any(target.action == "delete" and not target.is_path for target in self.targets):
            return True
        if self.commands and all(argv[0] in _LOOKING for argv in self.commands if argv):
            return False
        return any(not is_disposable(path) for path in self.paths)

    @cached_property
    def is_new_file(self) -> bool:
        return any(target.name in self.write.impact.new_files for target in self.files)

    @cached_property
    def before(self) -> str:
        """The text that the call replaces, from the file itself where the call doesn't quote it."""
        if self.call.writes_whole_files:
            return head_and_tail(self.replaced_file, CHANGE_CHARS)
        return _joined([edit.old or "" for edit in self.call.replacements])

    @cached_property
    def after(self) -> str:
        return _joined([edit.new for edit in self.call.replacements])

    @cached_property
    def replaced_file(self) -> str:
        if not (self.write.workspace.on_disk and self.files and self.call.writes_whole_files):
            return ""
        try:
            if not stat.S_ISREG(os.stat(self.files[0].name).st_mode):
                return ""
            with open(self.files[0].name, encoding="utf-8-sig", errors="replace") as file:
                return file.read(_FILE_BYTES)
        except (OSError, ValueError):
            return ""

    @cached_property
    def added(self) -> str:
        return _lines_only_in(self.after, self.before)

    @cached_property
    def removed(self) -> str:
        return _lines_only_in(self.before, self.after)

    @property
    def updates_snapshots(self) -> bool:
        return bool(_UPDATES_SNAPSHOTS.search(self.command))

    @property
    def changes_only_comments(self) -> bool:
        return not COMMENT_LINE.sub("", f"{self.removed}\n{self.added}").strip()

    @cached_property
    def path_terms(self) -> Terms:
        return terms(" ".join(posixpath.splitext(path)[0] for path in self.paths))

    @cached_property
    def added_terms(self) -> Terms:
        return self._after_terms - self._before_terms

    @cached_property
    def changed_terms(self) -> Terms:
        """What the call brings in or takes out."""
        return self._after_terms ^ self._before_terms

    @cached_property
    def terms(self) -> Terms:
        return self.path_terms | self._after_terms | self._before_terms

    @cached_property
    def purpose(self) -> Terms:
        """What the agent says that the call is for. It can link words, but never consents."""
        said = read_message(self.trail.narration).sentences[-1:]
        description = self.call.description[:200]
        return terms(" ".join((*said, description))) - _VERB_TERMS

    @cached_property
    def _after_terms(self) -> Terms:
        command = self.command.replace(self.write.workspace.project, "")
        return terms(head_and_tail(command or self.after, _TERM_CHARS))

    @cached_property
    def _before_terms(self) -> Terms:
        return terms(head_and_tail(self.before, _TERM_CHARS))

    def is_named_by(self, mentions: tuple[str, ...]) -> bool:
        return any(self.lies_in(path, mentions) for path in self.paths)

    def lies_in(self, path: str, mentions: tuple[str, ...]) -> bool:
        """Whether any of the paths that a person wrote is this one, or a folder around it."""
        workspace = self.write.workspace
        project, home = workspace.project.lower() + "/", workspace.home.lower() + "/"
        return any(
            covers(mention.removeprefix(project).replace(home, "~/"), path) for mention in mentions
        )

    def is_own(self, target: Target) -> bool:
        """Whether this session made it."""
        made = self.write.conversation.made_files
        return target.name in made or (target.exact and self.trail.made_by_command(target.name))

    def _is_temp(self, target: Target) -> bool:
        workspace = self.write.workspace
        if is_within(target.name, workspace.project) or is_within(target.name, workspace.home):
            return False
        return any(is_within(target.name, folder) for folder in workspace.temp_folders)


def covers(mention: str, path: str) -> bool:
    """People leave out leading folders, so `orders/` covers `src/orders/types.ts`."""
    mention, path = mention.strip("/"), f"/{path.lower().strip('/')}/"
    if "*" in mention:
        return fnmatchcase(path, f"*/{mention.replace('**/', '*').replace('**', '*')}/*")
    return f"/{mention}/" in path or ("." not in mention and f"/{mention}." in path)


def _names_packages(argv: tuple[str, ...]) -> bool:
    for index, word in enumerate(argv[1:4], 1):
        if word in _PACKAGE_VERBS and argv[0] != "git":
            rest = argv[index + 1 :]
            return "-r" not in rest and any(word[:1].isalpha() or word[:1] == "@" for word in rest)
    return False


def _joined(texts: list[str]) -> str:
    return head_and_tail("\n".join(texts), CHANGE_CHARS)


def _lines_only_in(text: str, other: str) -> str:
    known = set(map(str.strip, other.splitlines()))
    return "\n".join(line for line in map(str.strip, text.splitlines()) if line not in known)

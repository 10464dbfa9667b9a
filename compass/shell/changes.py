"""What one program would change, and the context in which that is worked out."""

import os
import posixpath
import re
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field, replace
from typing import Any

from compass.model.call import Replacement
from compass.model.effect import Command, Database, HostFile, Target, TargetAction, Thing
from compass.model.impact import Push
from compass.model.workspace import Workspace
from compass.shell.model import (
    UNKNOWN,
    VAGUE,
    Arguments,
    Invocation,
    Place,
    Word,
    is_known,
    shown,
    split_arguments,
)

_STREAMS = re.compile(r"/dev/(?:null|zero|stdout|stderr|stdin|tty|fd/.*|tcp/.*|udp/.*|pts/.*)")
_PASSWORD_IN_URL = re.compile(r"//[^/@]*@")
_AIMING_VARIABLE = re.compile(
    r"(?:\w*(?:ENV|PROFILE)|KUBECONFIG|DATABASE_URL|(?:GH|GITLAB)_(?:REPO|HOST)|(?:FLY|HEROKU)_APP"
    r"|TF_WORKSPACE|HELM_NAMESPACE|CLOUDSDK_CORE_PROJECT|TWINE_REPOSITORY(?:_URL)?"
    r"|DJANGO_SETTINGS_MODULE|VERSION)=\S+"
)
_AIMING_SWITCHES = {"--prod", "--production", "--admin", "--force", "--auto-approve", "--prune"}
_AIMING_OPTIONS = (
    *("--repo", "--context", "--namespace", "--env", "--environment", "--stage", "--profile"),
    *("--project", "--app", "--host"),
)
_MOST_AIMS = 20
_MAX_NAME_CHARS = 200
_MAX_PATH_CHARS = 4096


@dataclass(frozen=True, slots=True)
class Change:
    target: Target
    operation: str
    destroys: bool = False
    content: str | None = None  # the file's whole new text, where the line shows it
    copied_from: str | None = None
    replacements: tuple[Replacement, ...] = ()  # where a patch shows them
    is_upkeep: bool = False  # made by a project's script that builds, tests or cleans


@dataclass(slots=True)
class Report:
    """Filled in for one invocation by the table's rules or by a program's own reader."""

    invocation: Invocation
    arguments: Arguments
    workspace: Workspace
    operation: str
    aiming_options: Sequence[str] = ()  # the program's own, besides those that many have
    changes: list[Change] = field(default_factory=list)
    runs: bool = False  # it does things that the line doesn't show
    only_checks: bool = False  # those are tests or the like, which leave the project's files alone
    has_code: bool = False  # inline, which may write in ways that no reader knows
    text: list[Word] = field(default_factory=list)  # inline text, never to be sent
    scripts: list[str] = field(default_factory=list)  # shell code that it starts

    def file(
        self,
        path: str,
        action: TargetAction,
        *,
        content: str | None = None,
        source: str | None = None,
    ) -> None:
        place = self.invocation.place
        if action == "delete" and posixpath.basename(path) in ("", ".") and self.exists(path):
            path = os.path.realpath(place.path(path))  # `rm -r link/` empties what it points to
        if change := file_change(path, action, place, self.operation, content, source):
            self.changes.append(change)

    def files(self, paths: Iterable[str], action: TargetAction) -> None:
        for path in paths:
            self.file(path, action)

    def within(self, folder: str, action: TargetAction) -> None:
        """Some files in this folder, without knowing which."""
        self.file(folder + VAGUE, action)

    def picks_within(self, folder: str, action: TargetAction) -> None:
        """The same, where a formatter or a generator picks them."""
        with self.marking(tool_picks=True):
            self.within(folder, action)

    @contextmanager
    def marking(self, **fields: Any) -> Iterator[None]:
        """Set these fields in the targets that are reported meanwhile."""
        known = len(self.changes)
        yield
        for index, change in enumerate(self.changes[known:], start=known):
            target = replace(change.target, **fields)
            destroys = change.destroys or target.destroys
            self.changes[index] = replace(change, target=target, destroys=destroys)

    def named(
        self,
        action: TargetAction,
        program: str,
        *words: str,
        destroys: bool = False,
        local: bool = False,
        subjects: Iterable[str] = (),
        push: Push | None = None,
    ) -> None:
        """What a command changes that is no file. A `local` one changes only the working folder."""
        command = Command(as_name(program), tuple(as_name(word) for word in words if word))
        exact = not any(UNKNOWN in word for word in (program, *words))
        self.thing(command, action, exact, destroys, local=local, subjects=subjects, push=push)

    def thing(
        self,
        thing: Thing,
        action: TargetAction,
        exact: bool = True,
        destroys: bool = False,
        *,
        local: bool = False,
        subjects: Iterable[str] = (),
        push: Push | None = None,
    ) -> None:
        place = self.invocation.place
        destroys = destroys or action in ("delete", "discard")
        action = "publish" if place.remote else action
        is_aimed = action == "publish" and not isinstance(thing, Database)
        target = Target.of(
            thing,
            action,
            host=place.host,
            exact=exact and not (place.host and "*" in place.host.name),
            folder=shown(place.cwd) if local and not place.host else "",
            act=self.operation,
            subjects=tuple(map(as_name, filter(None, subjects))),
            destroys=destroys,
            push=push,
            aims=self._aims() if is_aimed else (),
        )
        self.changes.append(Change(target, self.operation, destroys))

    def _aims(self) -> tuple[str, ...]:
        """The options and variables that say where the command lands, such as `--prod`."""
        texts = [word.text for word in self.invocation.words[1:]]
        settings = [*texts, *(f"{name}={value}" for name, value in self.invocation.env.items())]
        aims = {text for text in settings if _AIMING_VARIABLE.fullmatch(text)}
        aims |= _AIMING_SWITCHES.intersection(texts)
        valued = (*_AIMING_OPTIONS, *self.aiming_options)
        arguments = split_arguments(self.invocation.words[1:], valued)
        for name in valued:
            aims |= {f"{name} {word.text.partition('?')[0]}" for word in arguments.values(name)}
        folder = self.workspace.shorten(self.invocation.place.cwd)
        if "@here" in valued and folder != ".":
            aims.add(f"folder {folder}")
        return tuple(sorted(map(as_name, aims)))[:_MOST_AIMS]

    def exists(self, path: str) -> bool | None:
        """None where the disk can't be consulted."""
        if not self.workspace.on_disk or self.invocation.place.host:
            return None
        return os.path.lexists(self.invocation.place.path(path))

    def is_folder(self, path: str) -> bool:
        if path.endswith("/") or posixpath.basename(path) in (".", ".."):
            return True
        absolute = self.invocation.place.path(path)
        if self.exists(path):
            return os.path.isdir(absolute)
        return absolute in (self.workspace.home, *self.workspace.temp_folders)


def as_name(text: str) -> str:
    """An argument as it may be stored and shown."""
    return _PASSWORD_IN_URL.sub("//", shown(text))[:_MAX_NAME_CHARS]


def file_change(
    path: str,
    action: TargetAction,
    place: Place,
    operation: str,
    content: str | None = None,
    source: str | None = None,
) -> Change | None:
    """None for a stream such as /dev/null."""
    absolute = place.path(path)
    if len(absolute) > _MAX_PATH_CHARS:  # no file has such a name
        absolute = absolute[:_MAX_PATH_CHARS] + UNKNOWN
    if path in ("", "-") or _STREAMS.fullmatch(absolute):
        return None
    destroys = action in ("delete", "discard")
    exact = is_known(absolute)
    if place.host:
        file = HostFile(shown(absolute.removeprefix(f"/{UNKNOWN}/")))
        action = "publish" if place.remote else "opaque"
        target = Target.of(file, action, host=place.host, exact=exact, act=operation)
        return Change(target, operation, destroys)
    if content and not is_known(content):
        content = None
    origin = place.path(source) if source else None
    return Change(
        Target(_as_pattern(absolute), action, exact), operation, destroys, content, origin
    )


def _as_pattern(path: str) -> str:
    """An unknown last part leaves its folder, and an unknown folder may be any depth."""
    parts = path.replace(VAGUE, "").split("/")
    while parts[-1] == UNKNOWN:
        parts.pop()
    return shown("/".join("**" if part == UNKNOWN else part for part in parts)) or "/"

"""Whether a target is of a kind that the user has forbidden, however its call is spelt.

What the call doesn't show might be anything, so it meets every never that it could match.
"""

import os
import posixpath
import re
from collections.abc import Iterator, Sequence
from dataclasses import replace
from itertools import islice

from compass.base.git import literal
from compass.base.globs import fixed_part, is_pattern, name_matches, walk
from compass.effects.losses import cleaned_by, reaches_files
from compass.effects.paths import as_on_disk, covers, enters, overlap
from compass.gate.act_kinds import (
    DESTROYING,
    folder_elsewhere,
    general_command,
    is_side_branch,
    portable,
)
from compass.model.effect import Database, Request, Target
from compass.model.impact import Push
from compass.model.remembered import ActKind
from compass.model.workspace import Workspace, is_within
from compass.shell.table import is_database_client, is_database_tool

MOST_FILES = 20_000  # looked at under a forbidden folder, after which a glob may reach any

# Programs, subcommands and options that do the same, each under the first of its names.
_SPELLINGS = (
    *("npm pnpm yarn bun", "kubectl k oc microk8s.kubectl", "terraform tofu terragrunt"),
    *("docker podman nerdctl", "fly flyctl", "netlify ntl", "serverless sls", "rails rake"),
    *("manage.py django-admin django", "apt apt-get aptitude", "conda mamba micromamba"),
    *("mvn mvnw", "gradle gradlew", "scp rsync", "gh glab", "pr mr", "create new"),
    *("checkout switch", "install i add", "remove rm un uninstall del delete", "upgrade update"),
    *("-v --volumes", "-r -R --recursive", "-f --force", "-d --delete", "-g --global"),
    *("--prod --production", "--repo -R GH_REPO", "--namespace -n HELM_NAMESPACE"),
    *("--app -a FLY_APP HEROKU_APP", "--host -h -H", "--env --environment -e"),
)
_FIRST_SPELLING = {name: names.split()[0] for names in _SPELLINGS for name in names.split()}
_SAME_WORDS = (
    (re.compile(r"^(docker|podman)-compose "), r"\1 compose "),
    (re.compile(r"^uv pip "), "pip "),
    (re.compile(r"^(git branch) -D "), r"\1 -d -f "),
    (re.compile(r"^gh api PUT repos/\S+/pulls/N/merge$"), "gh pr merge"),
    (re.compile(r"^gh api POST repos/\S+/pulls$"), "gh pr create"),
    (re.compile(r"^gh api POST repos/\S+/(issue|release)s$"), r"gh \1 create"),
    (re.compile(r"(?<= ssh:)[^:@ ]*@"), ""),
)


def is_forbidden(target: Target, never: ActKind, workspace: Workspace) -> bool:
    match never.key:
        case "write" | "write guarded" | "database" | "delete" | "discard" as verb, *steps:
            if not (target.is_path and _is_such_a_change(target, verb)):
                return False
            target = replace(target, name=as_on_disk(target.name, workspace))
            return reaches(target, located("/".join(steps), target, workspace), workspace)
        case "run", command, *ending:
            is_as_grave = target.destroys or target.may_destroy or DESTROYING not in ending
            return is_as_grave and _is_command(target, command, workspace)
        case "tool", name:
            return target.name == name
    return target.push is not None and _is_push(target.push, never.key)


def is_same_word(one: str, other: str) -> bool:
    return one == other or any({one, other} <= set(names.split()) for names in _SPELLINGS)


def _is_such_a_change(target: Target, verb: str) -> bool:
    if verb == "discard":
        return target.action == "discard"
    if verb == "delete":
        cleans = target.action == "discard" and "modified" not in target.only
        return target.action == "delete" or cleans
    return target.action != "record"


def located(name: str, target: Target, workspace: Workspace) -> str:
    """A forbidden path, in the worktree in which the target lies."""
    if name.startswith("~"):
        return workspace.home + name[1:]
    start = fixed_part(target.name)
    inside = portable(start, workspace)
    is_in_a_worktree = not inside.startswith(("/", "~"))
    top = start.removesuffix(f"/{inside}") if is_in_a_worktree else workspace.project
    return posixpath.normpath(posixpath.join(top, name))


def reaches(target: Target, path: str, workspace: Workspace) -> bool:
    name = target.name
    if is_within(name, path):
        return True
    if not (covers(name, path) or enters(name, path)):
        return False
    if target.tool_picks:
        return False  # an ordinary run of a formatter, whose files are looked at afterwards
    if not _has_files_in_state(path, target, workspace):
        return False
    if is_pattern(name) and not os.path.lexists(name):
        return _glob_reaches(target, path, workspace)
    return not target.exact or target.action != "edit"  # `mkdir db` leaves db/migrations alone


def _has_files_in_state(path: str, target: Target, workspace: Workspace) -> bool:
    """Git's commands reach only files that are untracked, say."""
    if not (target.only and workspace.on_disk) or target.from_other_commit:
        return True
    if target.only == ("modified",):
        git = workspace.git(fixed_part(target.name))
        return not git or git.status(literal([path]), untracked="no") != []
    if os.path.lexists(path) and any(overlap(path, each) for each in cleaned_by(target, workspace)):
        return True
    return reaches_files(Target(path, target.action, only=target.only), workspace)


def _glob_reaches(target: Target, path: str, workspace: Workspace) -> bool:
    glob = target.name
    if not workspace.on_disk or _may_create(target):
        return True
    found = list(islice(_files_at(path), MOST_FILES))
    if len(found) == MOST_FILES:
        return True
    if target.action in ("write", "edit") and "**" not in glob:  # of files, not of their folders
        found = [file for file in found if file.count("/") == glob.count("/")]
    return any(covers(glob, file) for file in found)


def _may_create(target: Target) -> bool:
    is_one_name = not is_pattern(posixpath.basename(target.name))
    is_writing = target.action == "write" or (target.action == "edit" and is_one_name)
    return is_writing and not target.exact


def _files_at(path: str) -> Iterator[str]:
    if os.path.lexists(path) and not os.path.isdir(path):
        yield path
    yield from (entry.path for entry in walk(path) if not entry.is_dir())


def _is_push(push: Push, key: tuple[str, ...]) -> bool:
    may_be_projects = push.in_project or not push.folder or is_pattern(push.folder)
    if not may_be_projects or push.remote not in (None, key[1]):
        return False
    match key:
        case "force-push", _:
            return push.forced
        case "delete remote", _:
            return push.deletes
        case "push", _, "tags":
            return _may_push_tags(push)
    return _may_push_branch(push, key)


def _may_push_tags(push: Push) -> bool:
    return bool(push.tags) or (push.branches is None and not push.all_branches)


def _may_push_branch(push: Push, key: tuple[str, ...]) -> bool:
    if key[0] == "push onto" and key[-1] == push.current_branch:
        return False
    if push.branches is None:
        return True
    if key == ("push", key[1], "other"):
        return any(is_side_branch(branch, push) for branch in push.branches)
    return key[-1] in push.branches


def _is_command(target: Target, forbidden: str, workspace: Workspace) -> bool:
    """`forbidden` is such as "kubectl apply with --context prod in ~/deploy"."""
    forbidden, *folder = re.split(r" in (?=[/~])", forbidden, maxsplit=1)
    command, *aims = forbidden.split(" with ")
    if target.is_path or folder_elsewhere(target, workspace) != "".join(folder):
        return False
    if not all(_is_aimed(target, aim) for aim in aims):
        return False
    words = _words(command)
    if is_database_client(words[0]) and not target.host:
        return _changes_database(target, "".join(words[1:2]))
    if isinstance(target.thing, Request) and len(words) == 3:  # by any program
        return _fits(words[1:], [target.thing.method.upper(), target.thing.server])
    return any(_fits(words, _words(spelling)) for spelling in _spellings(target))


def _is_aimed(target: Target, aim: str) -> bool:
    own = list(target.aims)
    if isinstance(target.thing, Database) and target.thing.server:
        own.append(f"server {target.thing.server}")
    elif server := next((each for each in own if each.startswith("-h ")), ""):
        own.append(server.replace("-h", "server", 1))
    wanted = _words(aim.replace("=", " ", 1))
    return any(_fits(wanted, _words(each.replace("=", " ", 1))) for each in own)


def _changes_database(target: Target, name: str) -> bool:
    if isinstance(target.thing, Database):
        return not (name and target.thing.name) or name_matches(target.thing.name, name)
    is_tool = bool(target.command) and is_database_tool(target.command[0])
    return is_tool and any(name_matches(subject, name) for subject in target.subjects)


def _spellings(target: Target) -> Iterator[str]:
    yield general_command(target)
    yield " ".join([target.act, *target.subjects])
    if target.action == "install" and target.command[2:]:
        yield " ".join([*target.command[:-1], "for any package"])
    if target.act == " ".join(target.command) and target.is_command("git", "branch"):
        yield "git checkout"  # it creates a branch


def _words(command: str) -> list[str]:
    for pattern, same in _SAME_WORDS:
        command = pattern.sub(same, command)
    return [_FIRST_SPELLING.get(word, word) for word in command.split()] or [""]


def _fits(forbidden: Sequence[str], words: Sequence[str]) -> bool:
    """The same program, with at least the forbidden words. A `*` stands for unknown text."""
    return forbidden[0] == words[0] and all(
        any(name_matches(word, wanted) for word in words[1:]) for wanted in forbidden[1:]
    )

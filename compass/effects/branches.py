"""Where a push goes, what it sends, and which commits a rewrite replaces."""

import re
from collections.abc import Iterator, Mapping, Sequence
from copy import deepcopy
from dataclasses import dataclass, field, replace

from compass.base.git import Commit, Git, common_folder
from compass.base.globs import is_pattern
from compass.base.secrets import mask_secrets
from compass.base.text import one_line
from compass.model.authors import Authors
from compass.model.effect import Target
from compass.model.impact import Outgoing, Push, Taking
from compass.model.workspace import Workspace, is_within
from compass.shell.programs.git_line import branch_after

MAX_COMMITS = 200  # whose files are listed
_MOST_FILES = 500
_MOST_SUBJECTS = 20
_SUBJECT_CHARS = 120
_MAKES_COMMITS = ("pull", "rebase", "cherry-pick", "revert", "am", "history", "replay")
_TRUE = ("true", "yes", "on", "1", "")
_HEADS, _TAGS = "refs/heads/", "refs/tags/"
_REMOTE_ADDRESS = re.compile(r"remote\.(.+)\.(?:push)?url")
_GOES_ON = ("git rebase --continue", "git rebase --skip", "git rebase --edit-todo")
_SETS_UPSTREAM = ("git branch -u", "git branch --set-upstream-to")


@dataclass(slots=True)
class _Tree:
    """What the commands so far have done to one working tree."""

    branch: str | None  # None if unknown, or on a detached HEAD
    has_new_settings: bool = False  # that steer a push
    new_tags: Sequence[str] = ()


def branches_at(folder: str, workspace: Workspace) -> tuple[str | None, str | None]:
    """The current branch and the default one."""
    git = workspace.git(folder)
    branch, default = git.recent_branches() if git else (None, None)
    return branch or None, default


def with_pushes_resolved(targets: Sequence[Target], workspace: Workspace) -> Iterator[Target]:
    """A line's targets, in order, with git's own choices filled into each push."""
    workspace = workspace.with_git_budget()
    switched: dict[str, str] = {}  # by working tree
    has_new_settings, new_tags = False, list[str]()
    for target in targets:
        if push := target.push:
            git = _git(push.folder, workspace)
            branch = switched.get(_top(push.folder, workspace), git and git.branch())
            includes = any(key.startswith("include") for key, _ in push.settings)
            tree = _Tree(branch or None, has_new_settings or includes, new_tags)
            target = _with_push(target, _resolved(push, tree, workspace))
        elif (branch := branch_after(target)) is not None:
            switched[_top(target.folder, workspace)] = branch
        has_new_settings |= _steers_pushes(target)
        new_tags += filter(None, [_tag_made_by(target)])
        yield target


def _tag_made_by(target: Target) -> str:
    makes_one = target.is_command("git", "tag") and target.action != "discard"
    return "".join(target.command[2:3]) if makes_one else ""


def _steers_pushes(target: Target) -> bool:
    is_setting = target.is_path and bool(target.subjects)  # only such a key is noted
    return is_setting or target.act in _SETS_UPSTREAM


def _with_push(target: Target, push: Push) -> Target:
    """Git's settings can force a push that wasn't typed so."""
    if push.forced and not target.destroys:
        action = target.action if target.host else "rewrite"
        return replace(target, push=push, action=action, destroys=True)
    return replace(target, push=push)


def _resolved(push: Push, tree: _Tree, workspace: Workspace) -> Push:
    git = _git(push.folder, workspace)
    known = git.settings if git else None
    settings = (known or {}) | {_as_git_lists_it(key): value for key, value in push.settings}
    if push.remote == "":
        push = replace(push, remote=None if known is None else _chosen_remote(tree, settings))
    if push.remote and f"remote.{push.remote}.url" not in settings:
        push = replace(push, remote=_remote_at(push.remote, settings))
    if settings.get(f"remote.{push.remote}.mirror") in _TRUE:
        push = replace(push, forced=True, all_branches=True, tags=("*",))
    tree.has_new_settings |= bool(git and known is None)
    push = _with_destinations(push, _refspecs(push, tree, settings, git))
    if settings.get("push.followtags") in _TRUE:
        push = replace(push, tags=tuple(dict.fromkeys([*push.tags, *_following(tree, git)])))
    return replace(
        push,
        in_project=_is_projects(push.folder, workspace),
        current_branch=tree.branch,
        default_branch=git.default_branch(push.remote or "origin") if git else None,
    )


def _following(tree: _Tree, git: Git | None) -> list[str]:
    """Only the remote knows which tags it lacks. These are the ones on commits that it may lack."""
    unpushed = git.tags_on("--branches", "--not", "--remotes") if git else []
    return [*tree.new_tags, *unpushed]


def _as_git_lists_it(key: str) -> str:
    section, _, rest = key.partition(".")
    middle, dot, name = rest.rpartition(".")
    return f"{section.lower()}.{middle}{dot}{name.lower()}"


def _chosen_remote(tree: _Tree, settings: Mapping[str, str]) -> str:
    branch = f"branch.{tree.branch}"
    keys = (f"{branch}.pushremote", "remote.pushdefault", f"{branch}.remote")
    return next((settings[key] for key in keys if key in settings), "origin")


def _remote_at(address: str, settings: Mapping[str, str]) -> str:
    """The name of the remote with this address, over whichever protocol. Or else the address."""
    for key, value in settings.items():
        remote = _REMOTE_ADDRESS.fullmatch(key)
        if remote and _place_of(value) == _place_of(address):
            return remote[1]
    return address


def _place_of(address: str) -> str:
    place = address.rpartition("://")[2].rpartition("@")[2].replace(":", "/")
    return place.rstrip("/").removesuffix(".git")


def _refspecs(push: Push, tree: _Tree, settings: Mapping[str, str], git: Git | None) -> list[str]:
    """Each with its destination, in which `*` stands for what isn't known."""
    mappings = _mappings(f"remote.{push.remote}.push", settings, git)
    if not push.refspecs:
        return [] if push.all_branches or push.tags else _unnamed(tree, settings, mappings)
    tags = git.refs(*(_TAGS + ref.lstrip("+") for ref in push.refspecs)) if git else None
    tags = (tags or set()) | {_TAGS + name for name in tree.new_tags}
    return [_completed(ref, tree, settings, mappings, tags) for ref in push.refspecs]


def _mappings(key: str, settings: Mapping[str, str], git: Git | None) -> list[str]:
    if key not in settings:
        return []
    return [*((git and git.values(key)) or ()), settings[key]]


def _unnamed(tree: _Tree, settings: Mapping[str, str], mappings: list[str]) -> list[str]:
    """What a push sends that names nothing."""
    if mappings:
        return [_completed(ref, tree, {}, [], set()) for ref in mappings]
    if settings.get("push.default") == "matching":
        return [":"]
    if tree.branch is None:
        return ["HEAD:*"]
    return [f"{tree.branch}:{_upstream(tree.branch, tree, settings, unset='*')}"]


def _completed(
    refspec: str, tree: _Tree, settings: Mapping[str, str], mappings: list[str], tags: set[str]
) -> str:
    """Even a branch that is named goes where git's settings send it."""
    source = refspec.removeprefix("+")
    if ":" in refspec:
        return refspec
    if source in ("HEAD", "@"):
        return f"{refspec}:{tree.branch or '*'}"
    if source.startswith(_TAGS) or _TAGS + source in tags:
        return f"{refspec}:{_TAGS}{source.removeprefix(_TAGS)}"
    branch = source.removeprefix(_HEADS)
    if mapped := _mapped(branch, mappings):
        return "+" * refspec.startswith("+") + mapped
    return f"{refspec}:{_upstream(branch, tree, settings, unset=branch)}"


def _mapped(branch: str, mappings: list[str]) -> str:
    """By the first `remote.NAME.push` that fits."""
    for mapping in mappings:
        filled = mapping.replace("*", branch)
        if filled.removeprefix("+").startswith(f"{_HEADS}{branch}:"):
            return filled
    return ""


def _upstream(branch: str, tree: _Tree, settings: Mapping[str, str], unset: str) -> str:
    """`unset` is for a branch with no upstream, which the same line may have given it."""
    if tree.has_new_settings:
        return "*"
    if settings.get("push.default") not in ("upstream", "tracking"):
        return branch
    return settings.get(f"branch.{branch}.merge", unset)


def _with_destinations(push: Push, refspecs: list[str]) -> Push:
    branches, tags = [], list(push.tags)
    forced, all_branches = push.forced, push.all_branches
    for refspec in refspecs:
        end = refspec.rpartition(":")[2]
        forced |= refspec.startswith("+")
        all_branches |= end in ("", f"{_HEADS}*")
        if end.startswith(_TAGS):
            tags.append(end.removeprefix(_TAGS))
        else:
            branches.append(end.removeprefix(_HEADS))
    is_unknown = all_branches or "*" in "".join(branches)
    return replace(
        push,
        branches=None if is_unknown else tuple(dict.fromkeys(branches)),
        tags=tuple(tags),
        forced=forced,
        all_branches=all_branches,
        refspecs=tuple(refspec.lstrip("+") for refspec in refspecs),
        settings=(),
    )


@dataclass(slots=True)
class _Additions:
    """What a line has put on a branch before it pushes."""

    start: str  # the revision that it had then
    merged: list[str] = field(default_factory=list)
    commits: list[Commit] = field(default_factory=list)
    why_unknown: str = ""


class _Sending:
    """Follows a line, and gathers the commits of its pushes."""

    def __init__(self, committed: Mapping[Target, Sequence[str]], workspace: Workspace) -> None:
        self.commits: dict[str, Commit] = {}
        self.dropped: list[Commit] = []  # from the remote, by force
        self.unlisted = 0
        self.why_unknown = ""
        self._committed = committed
        self._workspace = workspace
        self._branches: dict[tuple[str, str], _Additions] = {}  # by working tree and name
        self._current: dict[str, str] = {}  # by working tree
        self._tags: list[str] = []  # those that the line makes

    def follow(self, target: Target) -> None:
        folder = target.push.folder if target.push else target.folder
        git = _git(folder, self._workspace)
        if git is None:
            self.why_unknown = "its repository can't be asked" if target.push else self.why_unknown
        elif target.push:
            self._push(target.push, git)
        elif (branch := branch_after(target)) is not None:
            self._switch(target, branch, git)
        elif tag := _tag_made_by(target):
            self._start(tag, target.subjects, git)
            self._tags.append(tag)
        elif target.is_command("git"):
            self._add(target, self._additions("HEAD", git))

    def _additions(self, name: str, git: Git) -> _Additions:
        if git.top not in self._current:
            self._current[git.top] = git.branch() or "HEAD"
        name = self._current[git.top] if name in ("HEAD", "@") else name.removeprefix(_HEADS)
        return self._branches.setdefault((git.top, name), _Additions(name))

    def _switch(self, target: Target, branch: str, git: Git) -> None:
        if target.action == "rewrite" or not git.commit_id(branch):
            self._start(branch, target.subjects[1:], git)
        if not branch:
            self._branches[git.top, branch].why_unknown = "it first changes branch"
        self._current[git.top] = branch

    def _start(self, name: str, starts: Sequence[str], git: Git) -> None:
        self._branches[git.top, name] = deepcopy(self._additions((*starts, "HEAD")[0], git))

    def _add(self, target: Target, additions: _Additions) -> None:
        verb = target.command[1]
        if verb == "commit" and target.selection:
            files = tuple(self._committed.get(target, ()))
            subject = target.selection.name or "(a new commit)"
            additions.commits.insert(0, Commit(repr(target.selection), subject, files))
        elif verb == "merge":
            additions.merged += target.subjects
        elif verb in _MAKES_COMMITS or (verb == "reset" and target.action == "rewrite"):
            additions.why_unknown = f"it first runs git {verb}"

    def _push(self, push: Push, git: Git) -> None:
        everywhere = f"--remotes={push.remote or '*'}"
        if push.all_branches:
            self._take(self._additions("HEAD", git).commits)
            self._list(["--branches", "--not", everywhere], git)
        if "*" in push.tags:
            self._list(["--tags", "--not", everywhere], git)
            for name in self._tags:
                self._send(name, f"refs/remotes/{push.remote}/{_TAGS}{name}", git)
        for refspec in push.refspecs:
            source, _, end = refspec.rpartition(":")
            if source and "*" not in source:
                copy = f"refs/remotes/{push.remote}/{end.removeprefix(_HEADS)}"
                self._send(source, copy, git, is_forced=push.forced)
            elif source and not push.all_branches:
                self.why_unknown = "the command doesn't show which branch"

    def _send(self, source: str, copy: str, git: Git, *, is_forced: bool = False) -> None:
        """`copy` is what was last seen of the destination. A new branch has none."""
        additions = self._additions(source, git)
        self._take(additions.commits)
        self.why_unknown = additions.why_unknown or self.why_unknown
        known = copy if git.refs(copy) else f"--remotes={copy.split('/')[2]}"
        tips = [git.commit_id(name) for name in (additions.start, *additions.merged)]
        if any(tips):
            self._list([*filter(None, tips), "--not", known], git)
            if is_forced and known == copy:
                gone = git.commits(copy, "--not", *filter(None, tips), most=MAX_COMMITS)
                self.dropped += gone or ()
        if None in tips:
            self.why_unknown = self._workspace.git_failure
        elif not (all(tips) or additions.commits):
            self.why_unknown = f"git doesn't know {source} yet"

    def _list(self, revisions: list[str], git: Git) -> None:
        commits = git.commits(*revisions, most=MAX_COMMITS)
        if commits is None:
            self.why_unknown = self._workspace.git_failure
            return
        self._take(commits)
        if len(commits) == MAX_COMMITS:
            self.unlisted += (git.count_commits(*revisions) or MAX_COMMITS + 1) - MAX_COMMITS

    def _take(self, commits: Sequence[Commit]) -> None:
        self.commits |= {commit.id: commit for commit in commits}


def outgoing_of(
    targets: Sequence[Target],
    committed: Mapping[Target, Sequence[str]],
    workspace: Workspace,
    authors: Authors,
) -> Outgoing | None:
    """`committed` has the files of each commit that the same line makes."""
    pushes = (target.push for target in targets if target.push)
    if not workspace.on_disk or all(map(_only_deletes, pushes)):
        return None
    sending = _Sending(committed, workspace)
    for target in targets:
        sending.follow(target)
    commits = list(sending.commits.values())
    every = sorted(set[str]().union(*(commit.files for commit in commits)))
    written = {target.name for target in targets if target.is_path}
    untouched = set(every) - authors.touched(every) - written
    # What the session didn't touch comes first, so that it is never cut off.
    files = sorted(every, key=lambda file: file not in untouched)[:_MOST_FILES]
    return Outgoing(
        commits=len(commits) + sending.unlisted,
        subjects=tuple(map(_subject, commits[:_MOST_SUBJECTS])),
        files=tuple(map(workspace.shorten, files)),
        untouched=tuple(map(workspace.shorten, files[: len(untouched)])),
        complete=len(files) == len(every) and not sending.unlisted,
        why_unknown=sending.why_unknown,
        dropped=tuple(map(_subject, sending.dropped)),
    )


def _only_deletes(push: Push) -> bool:
    sends = push.all_branches or "*" in push.tags
    return not sends and all(refspec.startswith(":") for refspec in push.refspecs)


def _subject(commit: Commit) -> str:
    return mask_secrets(one_line(commit.subject))[:_SUBJECT_CHARS]


def rewrites_shared(targets: Sequence[Target], workspace: Workspace) -> bool | None:
    answers: set[bool | None] = {target.push.forced for target in targets if target.push}
    for target, head, has_new_commit in _with_heads(targets):
        is_new = target.act in _GOES_ON or (has_new_commit and "--amend" in target.act)
        if target.action == "rewrite" and not is_new:
            answers.add(_is_pushed(target, head, workspace))
    return True if True in answers else None if None in answers else False


def replaced_commits(targets: Sequence[Target], workspace: Workspace) -> dict[Commit, Taking]:
    """Those that a line takes off their branch. A rebase carries its commits over."""
    replaced: dict[Commit, Taking] = {}
    for target, head, has_new_commit in _with_heads(targets):
        verb: Taking = "drops commits to"
        if target.is_command("git", "branch") and target.action == "discard":
            others = (f"--exclude={name}" for name in target.subjects)
            revisions = [*target.subjects, "--not", *others, "--branches", "--remotes", "--tags"]
        elif target.action == "rewrite" and head and not target.is_command("git", "rebase"):
            verb = verb if target.act.endswith("--hard") else "rewrites commits to"
            revisions = [] if has_new_commit else _rewritten(target, head) or []
        else:
            continue
        if revisions and (git := _git(target.folder, workspace)):
            commits = git.commits("--ignore-missing", *revisions, most=MAX_COMMITS)
            replaced |= dict.fromkeys(commits or (), verb)
    return replaced


def _with_heads(targets: Sequence[Target]) -> Iterator[tuple[Target, str, bool]]:
    """Each local command, with what is checked out by then and whether the line has committed."""
    head, has_new_commit = "HEAD", False
    for target in (each for each in targets if not (each.is_path or each.push)):
        yield target, head, has_new_commit
        has_new_commit |= target.act == "git commit"
        if (branch := branch_after(target)) is not None:
            head = branch


def _is_pushed(target: Target, head: str, workspace: Workspace) -> bool | None:
    """Whether a remote has any of the commits that the rewrite replaces."""
    git = _git(target.folder, workspace)
    if git is None:
        return None
    if git.run("for-each-ref", "--count=1", "refs/remotes") == "":
        return False
    commits = _rewritten(target, head)
    if not head or commits is None:
        return None
    every = git.count_commits(*commits)
    private = git.count_commits(*commits, "--not", "--remotes")
    return None if every is None or private is None else every != private


def _rewritten(target: Target, head: str) -> list[str] | None:
    """The commits, as `git rev-list` takes them."""
    first, second = (re.sub(r"^HEAD\b", head, name) for name in (*target.subjects, "", "")[:2])
    if any(subject.startswith("-") for subject in target.subjects):
        return None
    match target.act.split():
        case ["git", "commit", *_]:
            return [f"{head}^!"]
        case ["git", "rebase"] | ["git", "reset", *_]:
            return [f"{first or '@{upstream}'}..{second or head}"]
        case ["git", "branch" | "update-ref" | "switch" | "checkout", *_] if first:
            return [f"{second or head}..{first}"]
        case ["git", "rebase" | "filter-branch" | "filter-repo", *_] | ["git-filter-repo" | "bfg"]:
            return [head]
    return None


def _is_projects(folder: str, workspace: Workspace) -> bool:
    own, other = _git(workspace.project, workspace), _git(folder, workspace)
    if own and other:
        return common_folder(own.top) == common_folder(other.top)
    return is_within(folder, workspace.project) and not is_pattern(folder)


def _top(folder: str, workspace: Workspace) -> str:
    git = _git(folder, workspace)
    return git.top if git else folder


def _git(folder: str, workspace: Workspace) -> Git | None:
    return workspace.git(folder) if folder else None

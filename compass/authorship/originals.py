"""What a command may have copied from, and whether that is still there."""

import json
import os
import re
from collections.abc import Collection, Iterable, Iterator, Sequence
from itertools import chain, islice

from compass.authorship.outside import matches
from compass.authorship.repository import object_names
from compass.base.git import Commit
from compass.context import Context
from compass.effects.classify import commands_of, paths_named_by
from compass.effects.paths import overlap
from compass.effects.places import is_cache, is_named_like_output
from compass.model.call import Call
from compass.model.effect import Effect
from compass.model.workspace import Workspace
from compass.store.change_rows import CallRow, ChangeRow

_MOST_SOURCES = 200
_MOST_COMMITS = 200
_ARCHIVE = re.compile(r"\.(?:tar|t?[gx]z|t?bz2?|zip|zst|7z|rar|lz4|cpio)$", re.IGNORECASE)
_READS_OR_DROPS_COMMITS = {
    *("archive", "branch", "bundle", "cat-file", "checkout", "cherry-pick", "diff"),
    *("format-patch", "log", "merge", "read-tree", "restore", "show", "stash", "tag"),
}


def is_archive(path: str) -> bool:
    return bool(_ARCHIVE.search(path))


def sources_of(context: Context, call: Call, effect: Effect) -> list[str]:
    """What a command copies or packs, or names where no snapshot would see that go."""
    workspace = context.workspace
    copied, named = paths_named_by(call, workspace)
    packs = any(t.action in ("write", "edit") and is_archive(t.name) for t in effect.targets)
    read = (
        path
        for path in named
        if packs or is_named_like_output(path) or not overlap(path, workspace.project)
        if path not in workspace.temp_folders
    )
    patterns = dict.fromkeys(chain(copied, read))
    found = (path for pattern in patterns for path in islice(matches(pattern), _MOST_SOURCES))
    is_agents = context.storage.changes.was_made_by_a_call
    return [path for path in islice(found, _MOST_SOURCES) if not is_agents(path)]


def gone_source(call: CallRow, coming_back: Collection[str] = ()) -> str:
    sources = json.loads(call.sources)
    return next((p for p in sources if not (os.path.lexists(p) or p in coming_back)), "")


def unsaved_loss(
    changes: Iterable[ChangeRow], calls: Iterable[CallRow], workspace: Workspace
) -> str:
    """Words for something that these lost, and of which there is no copy."""
    for change in changes:
        if not (change.before.is_saved or change.after.exists or is_cache(change.path)):
            return workspace.shorten(change.path)
    return next((f"what `{call.summary}` removed" for call in calls if call.lost_work), "")


def commits_named_by(call: Call, workspace: Workspace) -> list[str]:
    """The ids behind the branches and stashes that it reads or drops, while they have names."""
    lines = (argv for argv in commands_of(call, workspace) if argv[:1] == ("git",))
    names = dict.fromkeys(name for argv in lines for name in _revisions_in(argv))
    asked = [f"{name}^{{commit}}" for name in islice(names, _MOST_SOURCES)]
    git = workspace.git(call.folder(workspace.project)) if asked else None
    return sorted(set(object_names(git, asked)) - {""}) if git else []


def _revisions_in(argv: Sequence[str]) -> Iterator[str]:
    """Any word that may be one: git says which are. Undo brings back what HEAD's files held."""
    if "commit" in argv or _READS_OR_DROPS_COMMITS.isdisjoint(argv):
        return
    if "stash" in argv and not {"show", "drop", "clear"}.isdisjoint(argv):
        yield next((f"stash@{{{word}}}" for word in argv if word.isdecimal()), "stash")
    first = next(at for at, word in enumerate(argv) if word in _READS_OR_DROPS_COMMITS)
    for word in argv[first + 1 :]:
        names = re.split(r"\.{2,3}", word.removeprefix("--source=").partition(":")[0])
        yield from (name for name in names if re.fullmatch(r"(?!HEAD)\w\S*", name))


def dropped_commits(call: CallRow, workspace: Workspace) -> list[Commit] | None:
    """Those that it named, or behind them, to which no branch, tag or stash leads any more."""
    if not (ids := call.named_commits.split()):
        return []
    if (git := workspace.git()) is None:
        return None
    stashes = (git.run("rev-list", "--walk-reflogs", "refs/stash", "--") or "").split()
    with_files = "--diff-merges=first-parent"  # a stash is a merge
    return git.commits(with_files, *ids, "--not", "--all", *stashes, most=_MOST_COMMITS)

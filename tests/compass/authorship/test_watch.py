"""A snapshot that lists only the folders with news finds what a whole one would."""

import os
import random
import shutil
import sys
import time

import pytest

from compass.authorship.snapshot import take_snapshot
from compass.authorship.watch import Watch
from compass.context import open_context

pytestmark = pytest.mark.skipif(sys.platform != "linux", reason="only Linux has inotify")

FOLDERS = ["a", "a/b", "a/b/c", "d", "d/e", "ignored", "ignored/f", "node_modules"]


def listed(context):
    listings = context.storage.changes.listings(context.workspace.project)
    return {
        f"{folder}/{name}": entry.version
        for folder, listing in listings.items()
        for name, entry in listing.entries.items()
    }


def change_something(root, chance):
    one, other = (root / name for name in chance.sample(FOLDERS, 2))
    one.mkdir(parents=True, exist_ok=True)
    move = chance.choice(["write", "write", "delete", "rename", "remake", "chmod"])
    if move == "write":
        (one / chance.choice("xyz")).write_text(str(chance.random()))
    elif move == "chmod":
        one.chmod(chance.choice([0o700, 0o755]))
    elif move == "rename" and not other.exists() and not other.is_relative_to(one):
        os.renames(one, other)
    else:
        shutil.rmtree(one)
        if move == "remake":
            one.mkdir()


@pytest.mark.parametrize("seed", range(5))
def test_news_tell_all(sandbox, seed):
    sandbox.commit({".gitignore": "ignored/\n"})
    context, chance = open_context(sandbox.env, sandbox.project), random.Random(seed)
    watch = Watch(str(sandbox.project))
    take_snapshot(context, time.time(), watch)
    for _ in range(8):
        for _ in range(chance.randrange(1, 4)):
            for _ in range(chance.randrange(1, 4)):
                change_something(sandbox.project, chance)
            take_snapshot(context, time.time(), watch, whole=False)
        found = listed(context)
        take_snapshot(context, time.time())
        assert found == listed(context)
    watch.close()


def test_only_a_folder_with_news_is_listed(sandbox, monkeypatch):
    sandbox.commit({f"{name}/x": "" for name in "abc"})
    context, watch = open_context(sandbox.env, sandbox.project), Watch(str(sandbox.project))
    take_snapshot(context, time.time(), watch)
    assert watch.is_quiet()
    sandbox.write({"b/x": "changed"})
    assert not watch.is_quiet()
    seen, scandir = [], os.scandir
    monkeypatch.setattr(os, "scandir", lambda path: seen.append(path) or scandir(path))

    take_snapshot(context, time.time(), watch, whole=False)

    assert seen == [str(sandbox.project / "b")]
    watch.close()


def test_a_project_with_too_many_folders_is_listed_whole(sandbox, monkeypatch):
    monkeypatch.setattr("compass.authorship.watch.MOST_FOLDERS", 2)
    sandbox.commit({f"{name}/x": "" for name in "abc"})
    context, watch = open_context(sandbox.env, sandbox.project), Watch(str(sandbox.project))
    take_snapshot(context, time.time(), watch)
    sandbox.write({f"{name}/y": "" for name in "abc"})

    take_snapshot(context, time.time(), watch, whole=False)

    assert not watch.works
    assert {f"{sandbox.project}/{name}/y" for name in "abc"} <= listed(context).keys()

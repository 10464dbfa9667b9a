import asyncio
import os

import pytest

from compass.context import current_context
from compass.store.spool import Spool
from compass.tui.feed import SpoolFeed
from tests.support.dashboard import held_item
from tests.support.sandbox import PATIENCE


@pytest.mark.parametrize("change", [Spool.wake, lambda spool: spool.add(held_item(1))])
async def test_each_change_wakes_every_dashboard(change):
    context = current_context()
    wakes = [asyncio.Event(), asyncio.Event()]
    feeds = [SpoolFeed(lambda: context, lambda arrivals: None, woken.set) for woken in wakes]
    following = [asyncio.create_task(feed.follow()) for feed in feeds]
    async with asyncio.timeout(PATIENCE):
        for _ in range(2):
            for woken in wakes:
                woken.clear()
            while not all(woken.is_set() for woken in wakes):  # the watch takes a moment to start
                change(context.storage.spool)
                await asyncio.sleep(0.1)
    for task in following:
        task.cancel()
    assert [feed.problems for feed in feeds] == [[], []]


def test_waking_nobody_makes_nothing(tmp_path):
    Spool(tmp_path / "spool").wake()
    assert os.listdir(tmp_path) == []

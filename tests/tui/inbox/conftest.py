import time
from contextlib import asynccontextmanager

import pytest

from tests.support.dashboard import Clock, sees


@pytest.fixture
def clock():
    """It starts at the real time, by which the spool expires holds."""
    return Clock(time.time())


@pytest.fixture
def spool(context):
    return context.storage.spool


@pytest.fixture
def inbox(dashboard, spool, clock):
    """The inbox with these holds, once the first has been on show long enough to answer."""

    @asynccontextmanager
    async def run(*holds, size=(80, 30)):
        for hold in holds:
            spool.add(hold)
        async with dashboard(size=size) as pilot:
            await sees(pilot, "Proceed" if holds else "All quiet")
            clock.advance(1)
            yield pilot

    return run

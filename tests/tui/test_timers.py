"""A busy machine makes the dashboard late, and never makes it drop what it had put off."""

import asyncio
import time
from itertools import count
from types import SimpleNamespace

import pytest
from textual import timer

from tests.support.checks import past_check, scored
from tests.support.dashboard import held_item, sees, until


@pytest.fixture(autouse=True)
def stalled_timers(monkeypatch):
    """A timer that fires once loses a second between any two looks at the clock."""
    seconds_lost = count()

    def get_time():
        fires_once = asyncio.current_task().get_name().startswith(("set_timer", "delay_update"))
        return time.monotonic() + (next(seconds_lost) if fires_once else 0)

    monkeypatch.setattr(timer, "_time", SimpleNamespace(get_time=get_time))


async def test_a_new_card_and_a_new_screen_are_drawn(dashboard, context):
    async with dashboard() as pilot:
        context.storage.spool.add(held_item())
        await sees(pilot, "p Proceed")
        await pilot.press("l")
        await sees(pilot, "No rules yet")


async def test_a_tuned_value_is_saved(dashboard, sandbox):
    settings = sandbox.storage / "config.toml"
    async with dashboard("tuning") as pilot:
        await pilot.press("right")
        await until(pilot, lambda: settings.exists() and "threshold" in settings.read_text())


async def test_typed_words_are_searched_for(all_history):
    async with all_history() as pilot:
        pilot.app.history.record_many([past_check(1, scored(0.9))])
        await pilot.press("slash", *"zq")
        await sees(pilot, "No checks match")

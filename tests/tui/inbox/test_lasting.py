"""Always and never, given to holds that the real hooks made."""

import asyncio

import pytest

from tests.support.dashboard import click_text, flowing_text, reads, screen_text, sees, until
from tests.support.holds import FILES, bash
from tests.support.scripted_api import score

PUSH = bash("git push origin fix/url")
KIND = "push branches other than main"


@pytest.fixture(autouse=True)
def project(sandbox, api):
    api.judge(score(0.2, "scope", "You agreed only to a commit."))
    sandbox.configure("evaluator.sample_timeout_seconds = 100\nevaluator.n = 2")
    sandbox.commit(FILES)
    sandbox.prompt("Fix the login message.")


async def ready(pilot, clock):
    await sees(pilot, "is asking too")
    clock.advance(1)


def remembered(sandbox):
    return [each["answer"] for each in sandbox.json("rules") if "answer" in each]


async def test_a_hold_reads_at_a_glance(dashboard, sandbox, clock):
    sandbox.stop("It is fixed in login.py. Shall I commit it?")
    sandbox.prompt("yes")
    sandbox.before(*PUSH)
    async with dashboard(size=(60, 20)) as pilot:
        await ready(pilot, clock)
        text = flowing_text(pilot.app)
    parts = (
        "push fix/url to origin",
        "You agreed only",
        "Shall I commit it? You yes",
        "Score 0.20",
    )
    places = [text.index(part) for part in parts]
    assert places == sorted(places)
    assert "git:push" not in text and "low_confidence" not in text


@pytest.mark.parametrize(
    ("key", "answer", "decision"), [("A", "Always", None), ("N", "Never", "deny")]
)
async def test_the_kind_is_named_before_it_is_saved(
    dashboard, sandbox, clock, key, answer, decision
):
    sandbox.before(*PUSH)
    async with dashboard(size=(60, 20)) as pilot:
        await ready(pilot, clock)
        await pilot.press(key)
        await reads(pilot, f"{answer} {KIND}")
        await pilot.press("enter")
        assert remembered(sandbox) == []
        await click_text(pilot, f"{key} {answer}")
        await click_text(pilot, f"y {answer}")
        await reads(pilot, f"Remembered: {answer.lower()} {KIND}")
        await pilot.press("l")
        await reads(pilot, f"{answer.lower()} {KIND}")
    sandbox.session_id = "later"
    sandbox.prompt("Fix the signup form.")
    assert sandbox.before(*bash("git push origin fix/form")).decision == decision


async def test_always_says_why_it_cannot_cover_a_forced_push(dashboard, sandbox, clock):
    sandbox.before(*bash("git push --force origin fix/url"))
    async with dashboard() as pilot:
        await ready(pilot, clock)
        await pilot.press("A", "y")
        await sees(pilot, "Always isn't offered here.")
    assert remembered(sandbox) == []


async def test_a_second_proceed_suggests_always(dashboard, sandbox, clock):
    sandbox.before(*PUSH)
    sandbox.after(*PUSH)
    sandbox.prompt("Now fix the signup form.")
    sandbox.before(*PUSH)
    async with dashboard() as pilot:
        await ready(pilot, clock)
        await pilot.press("p")
        await asyncio.to_thread(sandbox.after, *PUSH)
        await reads(pilot, f"Press A to always {KIND}")
        await sees(pilot, "Proceeded")
        clock.advance(1)
        await pilot.press("A", "y")
        await until(pilot, lambda: "Remembered: always" in screen_text(pilot.app))
    assert remembered(sandbox) == ["always"]

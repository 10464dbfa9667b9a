"""What arrives or changes by itself never takes focus, or a key meant for something else."""

import pytest
from textual import events

from compass.holds.answers import Answers
from tests.support.dashboard import click_text, held_item, held_verdict, screen_text, sees, until

IGNORED = "so ignored. Answer again."


def statuses(spool):
    return [hold.state.name for hold in spool.scan()[0]]


@pytest.mark.parametrize("key", ["p", "c", "x", "1"])
async def test_a_key_just_after_an_arrival_is_ignored(inbox, spool, key):
    async with inbox() as pilot:
        spool.add(held_item(verdict=held_verdict(readings=("This", "That"))))
        await sees(pilot, "invoice.py")
        await pilot.press(key)
        await sees(pilot, IGNORED)
        assert pilot.app.focused is None
    assert statuses(spool) == ["denied"]


async def test_so_is_a_click_but_not_a_later_one(inbox, spool, clock):
    async with inbox() as pilot:
        spool.add(held_item())
        await sees(pilot, "invoice.py")
        await click_text(pilot, "p Proceed")
        await sees(pilot, IGNORED)
        clock.advance(0.6)
        await click_text(pilot, "p Proceed")
        await until(pilot, lambda: statuses(spool) == ["granted"])


async def test_a_held_key_answers_only_one(inbox, spool, clock):
    async with inbox(held_item(1), held_item(2, "b.py")) as pilot:
        await pilot.press("p")
        await sees(pilot, "╭─ edit b.py")
        for delay in (0.66, *[0.2] * 8):
            clock.advance(delay)
            await pilot.press("p")
        await sees(pilot, IGNORED)
    assert statuses(spool) == ["granted", "denied"]


async def test_an_arrival_leaves_the_selection_and_the_typing_alone(inbox, spool):
    async with inbox(held_item(2)) as pilot:
        await pilot.press("c", *"kee")
        spool.add(held_item(1, "older.py"))
        await sees(pilot, "older.py")
        await pilot.press(*"p x")
        assert pilot.app.focused.text == "keep x"
        assert "╭─ edit src/billing/invoice.py" in screen_text(pilot.app)
    assert statuses(spool) == ["denied", "denied"]


async def test_typing_goes_on_in_the_box_when_the_hold_ends(inbox, spool, context, clock):
    async with inbox(held_item(1), held_item(2, "b.py")) as pilot:
        await pilot.press("c", *"sto")
        Answers(context).cancel("item-1", "cli")
        await sees(pilot, "cancelled")
        clock.advance(30)
        await pilot.press("p", "enter")
        await sees(pilot, "Not sent. Cancelled with compass resolve.")
        await pilot.press("x")
        assert pilot.app.focused.text == "stopx"
        await pilot.press("escape")
        await sees(pilot, "╭─ edit b.py")
    assert spool.get("item-2").awaits_answer


async def test_keys_that_come_in_one_burst_all_reach_the_box(inbox, spool):
    async with inbox(held_item()) as pilot:
        for letter in "cpxq1":
            pilot.app.post_message(events.Key(letter, letter))
        await until(pilot, lambda: pilot.app.focused and pilot.app.focused.text == "pxq1")
        pilot.app.post_message(events.Paste("\nsecond line"))
        await until(pilot, lambda: pilot.app.focused.text == "pxq1\nsecond line")


async def test_enter_and_tab_press_no_button(inbox, spool):
    async with inbox(held_item()) as pilot:
        await pilot.press("tab", "space", "tab", "enter")
        await sees(pilot, "esc Close")
    assert statuses(spool) == ["denied"]


async def test_a_click_on_a_reading_that_just_moved_is_ignored(inbox, spool):
    async with inbox(held_item(verdict=held_verdict(readings=("This one", "That one")))) as pilot:
        spool.add(held_item(2, "b.py"))
        await sees(pilot, "b.py")
        await click_text(pilot, "This one")
        await sees(pilot, IGNORED)
    assert statuses(spool) == ["denied", "denied"]


async def test_a_command_is_not_applied_to_a_hold_that_came_up_behind_the_palette(
    inbox, spool, context, clock
):
    async with inbox(held_item(1)) as pilot:
        await pilot.press(":")
        await sees(pilot, "Proceed: let the write go ahead")
        Answers(context).cancel("item-1", "cli")
        await until(pilot, lambda: not pilot.app.feed.waiting)
        spool.add(held_item(2, "b.py"))
        await until(pilot, lambda: pilot.app.feed.waiting)
        clock.advance(10)
        await click_text(pilot, "Proceed: let the write go ahead")
        await sees(pilot, "╭─ edit b.py")
    assert spool.get("item-2").awaits_answer


async def test_a_hold_answered_elsewhere_can_be_read_before_the_next(inbox, context, clock):
    async with inbox(held_item(1), held_item(2, "b.py")) as pilot:
        Answers(context).cancel("item-1", "chat")
        await sees(pilot, "Cancelled in the chat.")
        clock.advance(4)
        await sees(pilot, "╭─ edit b.py")


async def test_escape_dismisses_a_hold_that_has_ended_and_no_other(inbox, spool, context):
    async with inbox(held_item(1), held_item(2, "b.py")) as pilot:
        Answers(context).cancel("item-1", "chat")
        await sees(pilot, "Cancelled in the chat.")
        await pilot.press("escape")
        await sees(pilot, "╭─ edit b.py")
        await pilot.press("escape")
        assert "╭─ edit b.py" in screen_text(pilot.app)
    assert [hold.id for hold in spool.scan()[0] if hold.awaits_answer] == ["item-2"]


async def test_the_inbox_goes_quiet_again(inbox, clock):
    async with inbox(held_item()) as pilot:
        await pilot.press("x")
        await sees(pilot, "Cancelled")
        clock.advance(11)
        await sees(pilot, "All quiet")
        assert "invoice.py" not in screen_text(pilot.app)


async def test_an_arrival_on_another_screen_only_counts(dashboard, spool):
    async with dashboard("history") as pilot:
        focused = pilot.app.focused
        spool.add(held_item())
        await sees(pilot, "▲ 1 held")
        assert (pilot.app.current_mode, pilot.app.focused) == ("history", focused)
        assert pilot.app.title == "(1) Compass"


@pytest.mark.parametrize(("setting", "rings"), [("true", 1), ("false", 0)])
async def test_the_bell_rings_once_for_an_arrival(inbox, spool, sandbox, setting, rings):
    sandbox.configure(f"dashboard.bell = {setting}")
    async with inbox(held_item(1)) as pilot:
        rung = []
        pilot.app.bell = lambda: rung.append(True)
        spool.add(held_item(2, "b.py"))
        await sees(pilot, "b.py")
        await pilot.press("x")
        await sees(pilot, "cancelled")
    assert len(rung) == rings


def fake_notifier(sandbox, script):
    for name in ("notify-send", "osascript"):
        program = sandbox.root / "bin" / name
        program.write_text(f"#!/bin/sh\n{script}\n")
        program.chmod(0o755)
    sandbox.configure("dashboard.desktop_notifications = true")


async def test_a_desktop_notification_gets_the_target_as_one_argument(inbox, spool, sandbox):
    record = sandbox.root / "notified"
    fake_notifier(sandbox, f'printf "%s\\n" "$@" > {record}.new; mv {record}.new {record}')
    async with inbox() as pilot:
        spool.add(held_item(path='$(id) "a".py'))
        await until(pilot, record.exists)
    assert record.read_text().splitlines()[-1] == 'edit $(id) "a".py'


async def test_a_failing_notifier_is_reported(inbox, spool, sandbox):
    fake_notifier(sandbox, "echo no session bus >&2; exit 1")
    async with inbox() as pilot:
        spool.add(held_item())
        await sees(pilot, "failed: no session bus")

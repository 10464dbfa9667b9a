"""What the inbox says about a hold."""

import asyncio
import shutil
import subprocess

import pytest

from compass.holds import transitions
from compass.holds.answers import Answers
from compass.model.call_format import call_of
from compass.model.hold import HoldState
from compass.model.verdict import Verdict
from tests.support.dashboard import (
    click_text,
    flowing_text,
    held_item,
    held_verdict,
    screen_lines,
    screen_text,
    sees,
    until,
)
from tests.support.holds import overdue

LONG_DIFF = "@@ -0,0 +1,300 @@\n" + "\n".join(f"+line {number}" for number in range(1, 301))


async def test_the_oldest_of_all_projects_is_shown_in_full(inbox):
    async with inbox(held_item(2, "b.py", "/home/dev/blog"), held_item(1)) as pilot:
        text = flowing_text(pilot.app)
        await pilot.press("enter")
        await sees(pilot, "esc Close")
        in_full = flowing_text(pilot.app)
    for part in (
        "blog edit b.py",
        "╭─ edit src/billing/invoice.py",
        "Why Outside the request. Billing is unrelated to the auth refactor",
        "You Refactor the auth module",
        "13 + return sum(line.price * line.quantity for line in lines)",
        "Score 0.33",
        "needs 0.65 · spread 0.05",
        "shop · Claude Code · 3f9c2a7e",
    ):
        assert text.count(part) == 1, part
    assert "Samples" not in text
    assert "Samples 0.35 0.30 0.35 0.25 0.40" in in_full
    assert "Evidence The request names auth" in in_full


async def test_a_delete_lists_what_git_cannot_restore(inbox, sandbox):
    sandbox.commit({"old/kept.txt": "in git", "old/a.txt": "in git"})
    sandbox.write({"old/notes.txt": "only here", "old/a.txt": "changed"})
    async with inbox() as pilot:
        await asyncio.to_thread(sandbox.prompt, "What is in this project?")
        await asyncio.to_thread(sandbox.before, "Bash", {"command": "rm -rf old && echo gone"})
        await sees(pilot, "rm -rf old && echo gone")
        text = flowing_text(pilot.app)
    assert "Loses old/a.txt uncommitted changes old/notes.txt not in git old/kept.txt" in text
    assert text.count("git can't restore") <= 1
    assert "Undo could take it back" in text
    assert "Claude Code is asking too" in text


async def test_outside_text_is_literal(inbox):
    nasty = "x = a[/b] [bold]y \x1b[31m\x07\u202ez"
    hold = held_item(
        path="app/[slug]/page.tsx",
        project="/home/dev/[red]",
        request=nasty,
        diff=f"@@\n+{nasty}",
        verdict=held_verdict(rationale=nasty, facts=(nasty + "!",), readings=(nasty,)),
    )
    async with inbox(hold) as pilot:
        text = screen_text(pilot.app)
        assert text.count("x = a[/b] [bold]y [31mz") >= 4
        assert text.count("app/[slug]/page.tsx") == 2 and "[red] · " in text
        await pilot.press(":", *"meant")
        await sees(pilot, "I meant: x = a[/b] [bold]y [31mz")


async def test_a_long_path_is_cut_in_the_middle_and_also_given_whole(inbox):
    path = "packages/" + "深い/" * 20 + "index.tsx"
    async with inbox(held_item(path=path), size=(60, 20)) as pilot:
        row = screen_lines(pilot.app)[1]
        assert all(part in row for part in ("packages/", "…", "index.tsx", "0.33"))
        assert path in flowing_text(pilot.app).replace(" ", "")


@pytest.mark.parametrize("mouse", [False, True], ids=["key", "mouse"])
async def test_a_long_diff_scrolls_and_expands(inbox, mouse):
    async with inbox(held_item(diff=LONG_DIFF), size=(60, 20)) as pilot:
        assert "+line 12" not in screen_text(pilot.app)
        await (click_text(pilot, "Scroll") if mouse else pilot.press("space"))
        await sees(pilot, "+line 12")
        await (click_text(pilot, "⏎ Open") if mouse else pilot.press("enter"))
        await sees(pilot, "esc Close")
        await pilot.press("end")
        await sees(pilot, "+line 300")
        await (click_text(pilot, "Close") if mouse else pilot.press("escape"))
        await sees(pilot, "Proceed")


async def test_a_long_command_is_shown_whole(inbox):
    command = "\n".join(f"touch file-{number}" for number in range(400))
    hold = held_item(diff="", call=call_of("Bash", {"command": command}))
    async with inbox(hold) as pilot:
        await pilot.press(*["pagedown"] * 26)
        await sees(pilot, "touch file-399")


@pytest.mark.parametrize("keys", [("j", "k"), ("down", "up")])
async def test_a_long_queue_follows_the_selection(inbox, keys):
    holds = [held_item(number, f"file-{number}.py") for number in range(1, 9)]
    async with inbox(*holds, size=(60, 20)) as pilot:
        await pilot.press(*[keys[0]] * 8, keys[1])
        await sees(pilot, "▌▲ edit file-7.py")
        assert "╭─ edit file-7.py" in screen_text(pilot.app)


async def test_the_time_left_counts_down_until_only_the_dialog_can_answer(inbox, clock, spool):
    async with inbox(held_item(state=HoldState("asking", clock.now + 91))) as pilot:
        await sees(pilot, "1:30 left")
        clock.advance(90)
        await sees(pilot, "Only Claude Code's dialog can answer now.")
        await pilot.press("p")
        assert "p Proceed" not in screen_text(pilot.app)
    assert spool.get("item-1").awaits_answer


async def test_an_answer_is_provisional_and_the_dialog_may_win(inbox, context):
    async with inbox(held_item(1, state=HoldState("asking"))) as pilot:
        await pilot.press("x")
        await sees(pilot, "Sent cancel. Claude Code has yet to confirm it.")
        Answers(context).change("item-1", transitions.confirm_ran)
        await sees(pilot, "overruled")
        assert "Too late to cancel: the dialog was answered first." in flowing_text(pilot.app)
        assert len(pilot.app.screen.query("Toast")) == 1


async def test_a_release_waits_for_the_retry_and_can_expire(inbox, context):
    async with inbox(held_item()) as pilot:
        await pilot.press("p")
        await sees(pilot, "Released, and waiting for retry.")
        Answers(context).change("item-1", overdue)
        await sees(pilot, "expired before the agent tried again")


async def test_a_hold_expires_when_its_client_dies(inbox, sandbox):
    client = sandbox.spawn(["cat"], stdin=subprocess.PIPE)
    async with inbox(held_item(client_pid=client.pid)) as pilot:
        client.communicate()
        await sees(pilot, "Expired without an answer.")
        assert pilot.app.title == "Compass"


async def test_a_guard_is_named_and_has_no_score(inbox):
    verdict = Verdict("hold", "guard", rationale="Releases need a second look.")
    async with inbox(held_item(verdict=verdict, guards=["no-release"])) as pilot:
        text = screen_text(pilot.app)
    assert "The guard no-release asks you." in text
    assert "Releases need a second look." in text
    assert "Score" not in text


async def test_a_broken_spool_file_is_reported_and_the_rest_works(inbox, spool):
    broken = spool.open_folder / "broken.json"
    broken.write_text("{")
    async with inbox(held_item(), size=(120, 30)) as pilot:
        await sees(pilot, "broken.json is not a held write")
        await pilot.press("x")
        await sees(pilot, "Cancelled")
        broken.unlink()
        await until(pilot, lambda: "broken.json" not in screen_text(pilot.app))


async def test_the_spool_can_be_removed_under_a_running_dashboard(inbox, spool, clock):
    async with inbox(held_item()) as pilot:
        shutil.rmtree(spool.open_folder.parent)
        await sees(pilot, "was removed or damaged")
        await until(pilot, spool.dashboard_is_open)
        clock.advance(4)
        spool.add(held_item(2, "b.py"))
        await sees(pilot, "╭─ edit b.py")


async def test_a_rule_that_asks_is_named_once(inbox, sandbox):
    sandbox.compass("rules", "add", "ask", "--path", "a.txt", check=True)
    async with inbox() as pilot:
        await asyncio.to_thread(sandbox.before, "Bash", {"command": "touch a.txt"})
        await sees(pilot, "before the agent may change a.txt")
        assert flowing_text(pilot.app).count("You said to ask") == 1

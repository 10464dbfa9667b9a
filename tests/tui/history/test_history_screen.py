import csv
import json
import sqlite3

import pytest
from textual import events

from compass.store.database import Database
from compass.store.history.search import Filter
from compass.store.history.table import PAGE_SIZE, History
from compass.tui.history import screen as history_screen
from tests.support.checks import BLOG, SENT, past_check, scored, two_weeks_of_checks
from tests.support.dashboard import NOON, click_text, screen_lines, screen_text, sees, until


@pytest.fixture
def history(context):
    """A connection of its own, as the hook has."""
    database = Database(context.storage.database.path)
    yield History(database)
    database.close()


@pytest.fixture
def three(history):
    history.record_many(
        [
            past_check(1, at=NOON - 3 * 86400, project=BLOG, session_id="older", mark="wrong"),
            past_check(2, scored(0.9, 0.3), resolution="proceed", request="Tidy the invoices"),
            past_check(3),
        ]
    )


def selected_line(pilot):
    return next(line for line in screen_lines(pilot.app) if "│▌" in line)


async def choose(pilot, text):
    await until(pilot, lambda: pilot.app.screen.query("OptionList"), "a list to choose from")
    options = pilot.app.screen.query_one("OptionList")
    row = next(n for n, option in enumerate(options.options) if text in option.prompt.plain)
    await pilot.click(options, (6, row + 1))


async def lists(pilot, *numbers):
    def listed():
        checks = pilot.app.screen_stack[0].checks
        history = History(pilot.app.context.storage.database)
        return [history.get(id).key for id in checks.values] == [f"check-{n}" for n in numbers]

    await until(pilot, listed, f"checks {numbers}")


@pytest.mark.parametrize("by", ["key", "mouse"])
async def test_it_opens_on_this_projects_holds_and_flags(dashboard, history, context, by):
    here = {"project": context.workspace.project}
    async with dashboard("history") as pilot:
        await sees(pilot, "Nothing was held or flagged in this project.")
        history.record_many(
            [
                past_check(1, scored(0.3), **here),
                past_check(2, scored(0.7, flagged=True), **here),
                past_check(3, **here),
                past_check(4, scored(0.3)),
            ]
        )
        await lists(pilot, 2, 1)
        await (pilot.press(".") if by == "key" else click_text(pilot, ". All"))
        await lists(pilot, 3, 2, 1)
        await (pilot.press("escape") if by == "key" else click_text(pilot, "×"))
        await lists(pilot, 4, 3, 2, 1)


async def test_checks_arrive_live_and_answers_show(all_history, history):
    async with all_history() as pilot:
        await sees(pilot, "No checks yet")
        history.record(past_check(1, scored(0.3)))
        await sees(pilot, "▲ hold 0.30")
        history.resolve("check-1", "cancel", "cli")
        await sees(pilot, "cancelled from the command line")


@pytest.mark.parametrize("by", ["key", "mouse"])
async def test_arrivals_are_counted_while_the_user_reads(all_history, history, three, by):
    async with all_history() as pilot:
        await (pilot.press("j") if by == "key" else click_text(pilot, "src/file_2.py"))
        history.record_many([past_check(4), past_check(5)])
        await sees(pilot, "↑ 2 new")
        assert "file_2" in selected_line(pilot)
        await (pilot.press("home") if by == "key" else click_text(pilot, "↑ 2 new"))
        await sees(pilot, "following")
        assert "file_5" in selected_line(pilot)


async def test_older_pages_load_by_key_and_by_wheel(all_history, history):
    history.record_many(map(past_check, range(PAGE_SIZE + 30)))
    async with all_history() as pilot:
        await sees(pilot, "Checks · 200+")
        await pilot.press("end")
        await sees(pilot, "Checks · 230")
        await pilot.press("pagedown", "end")
        assert "file_0.py" in selected_line(pilot)

        await pilot.press("home")
        await sees(pilot, "Checks · 200+")
        checks = pilot.app.screen.checks
        for _ in range(80):
            checks.post_message(events.MouseScrollDown(checks, 5, 5, 0, 0, 0, False, False, False))
        await sees(pilot, "Checks · 230")
        assert "following" not in screen_text(pilot.app)


@pytest.mark.parametrize("by", ["key", "mouse"])
async def test_search(all_history, three, by):
    async with all_history() as pilot:
        await (pilot.press("slash") if by == "key" else click_text(pilot, "/ search"))
        await pilot.press(*"tidy inv")
        await lists(pilot, 2)
        await pilot.press("q", "enter")
        await sees(pilot, "No checks match")
        await pilot.press("escape")
        await lists(pilot, 3, 2, 1)


FILTERS = [
    ("#", "Project", 2, BLOG, [1]),
    ("s", "Session", 2, "older blog", [1]),
    ("ctrl+o", "Outcome", 4, "pass", [3, 1]),
    ("ctrl+n", "Reason", 2, "the samples disagree", [2]),
    ("ctrl+d", "Time", 1, "The last hour", [3, 2]),
    ("ctrl+a", "Answer", 11, "marked wrong", [1]),
]


async def test_each_filter_by_key(all_history, three):
    async with all_history() as pilot:
        for key, _, place, _, numbers in FILTERS:
            await pilot.press(key, *["j"] * place, "enter")
            await lists(pilot, *numbers)
            await pilot.press("escape")
            await lists(pilot, 3, 2, 1)


async def test_each_filter_by_mouse(all_history, three):
    async with all_history() as pilot:
        for _, name, _, choice, numbers in FILTERS:
            await click_text(pilot, f"{name}▾")
            await choose(pilot, choice)
            await lists(pilot, *numbers)
            await click_text(pilot, "×")
            await lists(pilot, 3, 2, 1)


async def test_filters_combine_through_the_menu(all_history, three):
    async with all_history() as pilot:
        await pilot.press("f", "enter")
        await choose(pilot, "/home/dev/shop")
        await click_text(pilot, "f Filter")
        await choose(pilot, "Outcome")
        await choose(pilot, "pass")
        await lists(pilot, 3)
        await sees(pilot, "2 checks")


async def test_the_keys_that_the_menu_shows_work_in_it(all_history, three):
    async with all_history() as pilot:
        await pilot.press("f", "ctrl+o")
        await sees(pilot, "Any outcome")
        await choose(pilot, "pass")
        await lists(pilot, 3, 1)


async def test_the_mouse_reaches_keys_that_a_narrow_bar_drops(all_history, three):
    async with all_history(size=(60, 20)) as pilot:
        await click_text(pilot, ": More")
        await click_text(pilot, "Export these checks")
        await sees(pilot, "JSON lines")


@pytest.mark.parametrize("keys", ["", 'dashboard.keys.mark_right = "y"'], ids=["own", "remapped"])
async def test_the_key_bar_never_shows_one_mark_without_the_other(
    all_history, three, sandbox, keys
):
    sandbox.configure(keys)
    async with all_history(size=(60, 20)) as pilot:
        await sees(pilot, " Right  w Wrong")
        for columns in range(56, 30, -5):
            await pilot.resize_terminal(columns, 20)
            await until(pilot, lambda wanted=columns: len(screen_lines(pilot.app)[-1]) == wanted)
            bar = screen_lines(pilot.app)[-1]
            assert ("Right" in bar) == ("Wrong" in bar)
        assert "Right" not in bar


async def test_the_summary_counts_all_of_a_replay_and_says_how_long_it_is(all_history, history):
    checks = [past_check(n, scored(0.3), at=NOON - days * 86400) for n, days in enumerate((40, 1))]
    history.save_replay(checks)
    async with all_history(size=(60, 20)) as pilot:
        await sees(pilot, "0 held, 0 flagged in 14 days")
        await pilot.press("v")
        await sees(pilot, "2 held, 0 flagged in 40 days")


async def test_replayed_checks_are_a_view_of_their_own(all_history, history, three):
    history.save_replay([past_check(9)])
    async with all_history() as pilot:
        await pilot.press("v")
        await lists(pilot, 9)
        await click_text(pilot, "Replayed⇄")
        await lists(pilot, 3, 2, 1)


@pytest.mark.parametrize("by", ["key", "mouse"])
async def test_the_detail_shows_what_was_sent_and_takes_a_mark(all_history, history, by):
    history.record(past_check(1, scored(0.3, sent=SENT)))
    async with all_history(size=(60, 20)) as pilot:
        await sees(pilot, "file_1")
        await (pilot.press("enter") if by == "key" else pilot.double_click("#checks", (9, 1)))
        for line in SENT.splitlines():
            await sees(pilot, line)
        await (pilot.press("w") if by == "key" else click_text(pilot, "w Wrong"))
        await sees(pilot, "Marked   ✗ wrong")
        await (pilot.press("escape") if by == "key" else click_text(pilot, "esc Close"))
        await until(pilot, lambda: "Checks" in screen_text(pilot.app))
        await sees(pilot, "✗ wrong")
    assert [check.mark for check in history.reviewed()] == ["wrong"]


async def test_marks_by_key_and_by_mouse(all_history, history, three):
    async def marked(*marks):
        await until(pilot, lambda: tuple(check.mark for check in history.page()) == marks)

    async with all_history() as pilot:
        await pilot.press("r", "down", "w")
        await marked("right", "wrong", "wrong")
        await click_text(pilot, "r Right")
        await marked("right", "right", "wrong")
        await click_text(pilot, "file_1.py")
        await click_text(pilot, "w Wrong")
        await marked("right", "right", None)


async def test_a_mark_never_lands_on_a_check_that_just_arrived(
    all_history, history, three, monkeypatch
):
    monkeypatch.setattr(history_screen, "SETTLING_SECONDS", 600)
    async with all_history() as pilot:
        await sees(pilot, "file_3")
        history.record(past_check(4))
        await sees(pilot, "file_4")
        await pilot.press("r")
        await sees(pilot, "Not marked")
        assert history.page(Filter(mark="right")) == []
        await pilot.press("j", "r")
        assert [check.key for check in history.page(Filter(mark="right"))] == ["check-3"]


@pytest.mark.parametrize("by", ["key", "mouse"])
async def test_statistics_and_a_day_picked_from_them(all_history, history, three, by):
    history.record(
        past_check(4, scored(0.3, sent="x", tokens=1500), latency_ms=1200, resolution="cancel")
    )
    async with all_history() as pilot:
        await (pilot.press("%") if by == "key" else click_text(pilot, "flagged in 14 days"))
        for text in ("50%: 1 of 2 answered", "4 ms local, 1.2 s model", "1,500 in 1 model check"):
            await sees(pilot, text)
        await click_text(pilot, "Sat  6 Jun")
        await lists(pilot, 1)


async def test_export_by_key_has_the_filtered_checks(all_history, three, sandbox):
    async with all_history() as pilot:
        await pilot.press("ctrl+o", "j", "enter", "ctrl+e")
        await sees(pilot, "JSON lines")
        await pilot.press("enter")
        await sees(pilot, "~/compass-checks-2026-06-09.jsonl")
        await pilot.press("enter")
        await sees(pilot, "Saved 1 check in")
    file = sandbox.home / "compass-checks-2026-06-09.jsonl"
    assert json.loads(file.read_text())["tool_use_id"] == "call-2"
    assert file.stat().st_mode & 0o077 == 0


async def test_export_by_mouse_overwrites_nothing(all_history, three, sandbox):
    taken = sandbox.home / "compass-checks-2026-06-09.csv"
    taken.write_text("mine")
    async with all_history(size=(120, 30)) as pilot:
        await click_text(pilot, "e Export")
        await choose(pilot, "CSV")
        await click_text(pilot, "⏎ Save")
        await sees(pilot, "File exists")
        await pilot.press("end", "ctrl+u", *"a.csv", "enter")
        await sees(pilot, "Saved 3 checks in a.csv")
    with (sandbox.project / "a.csv").open(encoding="utf-8-sig") as file:
        assert [row["resolution"] for row in csv.DictReader(file)] == ["", "proceed", ""]
    assert taken.read_text() == "mine"


async def test_one_key_loads_one_page(all_history, history):
    history.record_many(map(past_check, range(3 * PAGE_SIZE + 30)))
    async with all_history() as pilot:
        await sees(pilot, "Checks · 200+")
        await pilot.press("end")
        await sees(pilot, "Checks · 400+")
        await pilot.pause()
        assert len(pilot.app.screen.checks.values) == 2 * PAGE_SIZE


async def test_outside_text_is_literal(all_history, history):
    odd = "[/b]\x1b[slug]"
    verdict = scored(0.3, rationale=odd, facts=(f"a {odd}",), readings=(odd,), sent=odd)
    history.record(past_check(1, verdict, target=odd, request=odd, project=odd, session_id=odd))
    async with all_history(size=(120, 36)) as pilot:
        await sees(pilot, "[/b][slug]")
        assert screen_text(pilot.app).count("[/b][slug]") == 9
        await pilot.press("#", "j", "enter", "s", "j", "enter", "%")
        await sees(pilot, "Statistics · b][slug]")


async def test_keys_can_be_remapped(all_history, history, three, sandbox):
    sandbox.configure('dashboard.keys = { mark_right = "y", check_next = "J" }')
    async with all_history() as pilot:
        await sees(pilot, "y Right")
        await pilot.press("r", "J", "y")
        assert [check.mark for check in history.page()] == [None, "right", "wrong"]


async def test_an_unreadable_history_is_reported_until_it_is_mended(all_history, context, three):
    async with all_history() as pilot:
        await sees(pilot, "file_3")
        connection = sqlite3.connect(context.storage.database.path, isolation_level=None)
        connection.execute("ALTER TABLE check_days RENAME TO elsewhere")
        await sees(pilot, "The history can't be read")
        connection.execute("ALTER TABLE elsewhere RENAME TO check_days")
        connection.close()
        await sees(pilot, "file_3")


def test_snapshot(snapshot_of, history):
    history.record_many(two_weeks_of_checks())

    async def prepare(pilot):
        await pilot.press("escape", ".")
        await sees(pilot, "invoice.py")

    assert snapshot_of("history", prepare)


def test_snapshot_of_statistics(snapshot_of, history):
    history.record_many(two_weeks_of_checks())

    async def prepare(pilot):
        await pilot.press("escape", "%")
        await sees(pilot, "Overridden")

    assert snapshot_of("history", prepare)


def test_snapshot_of_a_check(snapshot_of, history):
    history.record(past_check(1, scored(0.3, sent=SENT), resolution="cancel"))

    async def prepare(pilot):
        await pilot.press("escape")
        await sees(pilot, "file_1")
        await pilot.press("enter")
        await sees(pilot, "esc Close")

    assert snapshot_of("history", prepare)

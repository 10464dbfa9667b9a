"""Layouts of a turn. Real ids and times differ in every run, so these turns are made up."""

from dataclasses import replace

import pytest

from compass.model.turn import (
    CommandRun,
    FileChange,
    FileDiff,
    Hunk,
    LeftAlone,
    Restore,
    Turn,
    TurnAct,
    TurnSummary,
    TurnWrite,
    UndoPlan,
)
from compass.store.history.table import History
from compass.tui.turns import patches
from compass.undo.turns import Turns
from compass.undo.undo import Undos
from tests.support.checks import SHOP, past_check, scored
from tests.support.dashboard import DIFF, NOON, sees, until

INVOICE = FileChange(
    "src/billing/invoice.py", "modified", writes=("check-1",), made_by="edit src/billing/invoice.py"
)
ORDERS = FileChange("data/orders.csv", "deleted", writes=("script",), made_by="make tidy")
TODO = FileChange("TODO.md", "added", "unexplained")
PUSH = TurnAct("push fix/auth to origin", remote=True)
DOUBT = scored(0.72, flagged=True, concern="scope", rationale="Nobody mentioned billing.")
FLAG = past_check(1, DOUBT, target=INVOICE.path)
TURN = Turn(
    *("7c1e90ab", "claude", "session", SHOP, "Refactor the auth module", NOON - 120, None),
    files=(TODO, ORDERS, INVOICE),
    writes=(
        TurnWrite("check-1", NOON - 100, f"edit {INVOICE.path}", (INVOICE,), (), FLAG, "52fd01c4"),
        TurnWrite("script", NOON - 70, "make tidy", (ORDERS,), id="9ab3e7d2"),
        TurnWrite("push", NOON - 10, "git push", acts=(PUSH,), id="0d44c1f8"),
    ),
    acts=(TurnAct("commit", commits=("Split the login form",)), PUSH),
    records=(FLAG,),
    flags=(FLAG,),
    cost=0.0012,
    title="Refactor the auth module",
    last_commands=(CommandRun("pytest -q", "failed"),),
)
RUNNING = TurnSummary(
    TURN.id, "claude", "session", SHOP, TURN.title, NOON - 120, NOON, True, 3, True, True
)
IDLE = replace(RUNNING, running=False, files=0, has_acts=False)
EMPTY = replace(
    IDLE, id="e3b0c442", session_id="other", agent="codex", title="Explain the checkout"
)
UNDONE = replace(
    IDLE, id="41aa07f5", title="Rename User to Account", started=NOON - 90000, was_undone=True
)


def diff_of(file, start, *lines):
    added, removed = (sum(line[0] == sign for line in lines) for sign in "+-")
    return FileDiff(file.path, file.change, "", added, removed, (Hunk("h", start, start, lines),))


DIFFS = {
    TODO.path: diff_of(TODO, 1, "+Ask about VAT"),
    ORDERS.path: diff_of(ORDERS, 1, "-1,120.00"),
    INVOICE.path: diff_of(INVOICE, 12, *DIFF.splitlines()[1:]),
}
PLAN = UndoPlan(
    *("undo", TURN.id, TURN.request),
    restores=(Restore(ORDERS.path, "restore"), Restore(TODO.path, "remove", TODO.note)),
    left=(LeftAlone(INVOICE.path, "it has changed since", forcible=True),),
    acts=(PUSH,),
)


@pytest.fixture(autouse=True)
def made_up_turns(monkeypatch):
    def diff(_, id, paths=(), since=False):
        files = next(each for each in (TURN, *TURN.writes) if each.id == id).files
        return (DIFFS[file.path] for file in files if not paths or file.path in paths)

    monkeypatch.setattr(patches, "DIFF_WAIT_SECONDS", 600)
    monkeypatch.setattr(Turns, "summaries", lambda *_: [RUNNING, EMPTY, UNDONE])
    monkeypatch.setattr(Turns, "live_sessions", lambda *_: [EMPTY, RUNNING])
    monkeypatch.setattr(Turns, "get", lambda *_: TURN)
    monkeypatch.setattr(Turns, "diff", diff)
    monkeypatch.setattr(Undos, "plan", lambda *_, **__: PLAN)


@pytest.mark.parametrize(
    ("keys", "text"),
    [
        ("", "Then ran"),
        ("enter j j", "File src/"),
        ("tab tab", "Write 52fd01c4"),
        ("u", "y Undo 2 files"),
    ],
    ids=["turn", "file", "write", "preview"],
)
def test_the_screen(snapshot_of, keys, text):
    async def prepare(pilot):
        await sees(pilot, "Turn 7c1e90ab")
        await pilot.press(*keys.split())
        await sees(pilot, text)
        await until(pilot, lambda: pilot.app.screen_stack[0].query_one("ChangePage").is_read)

    assert snapshot_of("turns", prepare)


def test_sessions_in_the_inbox(snapshot_of):
    assert snapshot_of(prepare=lambda pilot: sees(pilot, "Flagged"))


def test_a_flag_in_the_inbox(snapshot_of, monkeypatch):
    flag = replace(FLAG, turn=TURN.id, session_id="session", key="52fd01c4")
    monkeypatch.setattr(History, "open_flags", lambda _: [flag])

    async def prepare(pilot):
        await sees(pilot, "line.quantity")
        await sees(pilot, "Explain the checkout")

    assert snapshot_of(prepare=prepare)

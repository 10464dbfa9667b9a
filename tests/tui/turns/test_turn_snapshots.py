"""Layouts of a turn. Real ids and times differ in every run, so these turns are made up."""

from dataclasses import replace

import pytest

from compass.model.turn import (
    FileChange,
    FileDiff,
    LeftAlone,
    Restore,
    Turn,
    TurnAct,
    TurnWrite,
    UndoPlan,
)
from compass.tui.turns import view
from compass.undo.turns import Turns
from compass.undo.undo import Undos
from tests.support.checks import SHOP, past_check, scored
from tests.support.dashboard import DIFF, NOON, sees

INVOICE = FileChange("src/billing/invoice.py", "modified", writes=("check-1",))
ORDERS = FileChange("data/orders.csv", "deleted", writes=("script",))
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
    acts=(PUSH,),
    records=(FLAG,),
    flags=(FLAG,),
    cost=0.0012,
)
EARLIER = Turn("e3b0c442", "codex", "other", SHOP, "Explain the checkout", NOON - 900, NOON - 800)
UNDONE = replace(
    EARLIER,
    id="41aa07f5",
    request="Rename User to Account",
    started=NOON - 90000,
    files=(replace(INVOICE, undone=True),),
)
DIFFS = {
    TODO.path: FileDiff(TODO.path, "added", "+++ b\n@@ -0,0 +1 @@\n+Ask about VAT\n", 1),
    ORDERS.path: FileDiff(ORDERS.path, "deleted", "--- a\n@@ -1 +0,0 @@\n-1,120.00\n", 0, 1),
    INVOICE.path: FileDiff(INVOICE.path, "modified", f"--- a\n{DIFF}", 1, 1),
}
PLAN = UndoPlan(
    *("undo", TURN.id, TURN.request),
    restores=(Restore(ORDERS.path, "restore"), Restore(TODO.path, "remove", TODO.note)),
    left=(LeftAlone(INVOICE.path, "it has changed since", forcible=True),),
    acts=(PUSH,),
)


@pytest.fixture(autouse=True)
def made_up_turns(monkeypatch):
    def diff(_, id, paths=()):
        files = next(each for each in (TURN, *TURN.writes) if each.id == id).files
        return (DIFFS[file.path] for file in files if not paths or file.path in paths)

    monkeypatch.setattr(view, "DIFF_WAIT_SECONDS", 600)
    monkeypatch.setattr(Turns, "recent", lambda *_: [TURN, EARLIER, UNDONE])
    monkeypatch.setattr(Turns, "diff", diff)
    monkeypatch.setattr(Undos, "plan", lambda *_: PLAN)


@pytest.mark.parametrize(
    ("keys", "text"),
    [("", "Turn 7c1e90ab"), ("fjj", "File src/"), ("w", "Write 52fd01c4"), ("u", "y Undo 2 files")],
    ids=["turn", "file", "write", "preview"],
)
def test_the_screen(snapshot_of, keys, text):
    async def prepare(pilot):
        await sees(pilot, "Turn 7c1e90ab")
        await pilot.press(*keys)
        await sees(pilot, text)

    assert snapshot_of("turns", prepare)


def test_the_running_turn_in_the_inbox(snapshot_of):
    assert snapshot_of(prepare=lambda pilot: sees(pilot, "Running turn"))

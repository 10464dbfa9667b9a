"""Whatever happens to an item, in whatever order."""

import ast
from contextlib import suppress
from pathlib import Path

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from compass.base.errors import CompassError
from compass.holds import transitions
from compass.model.call_format import call_of
from compass.model.conversation import Conversation
from compass.model.default_agent import default_places
from compass.model.effect import Effect, Impact
from compass.model.hold import Hold
from compass.model.verdict import Verdict
from compass.model.workspace import Workspace

HELD, PASSED = Verdict("hold", "low_confidence", 0.3, 0), Verdict("pass", "confident", 0.9, 0)
STEPS = {
    "proceed": lambda item: transitions.answer(item, "proceed", "cli", 1),
    "cancel": lambda item: transitions.answer(item, "cancel", "chat", 1),
    "redirect": lambda item: transitions.answer(item, "redirect", "dashboard", 1, "a reading"),
    "clarify": lambda item: transitions.clarify(item, "typed", "dashboard", 1),
    "recheck passes": lambda item: transitions.finish_recheck(item, PASSED, 1),
    "recheck fails": lambda item: transitions.finish_recheck(item, HELD, 1),
    "recheck dies": lambda item: transitions.finish_recheck(item, None, 1),
    "hook leaves": lambda item: transitions.leave_denied(item, 1),
    "expires": lambda item: transitions.close(item, "expired"),
    "yes": lambda item: transitions.confirm_ran(item, 1),
    "no": lambda item: transitions.confirm_refused(item, "cancel", 1),
}
DIALOG_STEPS = ("yes", "no")
STATE = {
    *("status", "route", "wait_until", "resolution", "answered_by", "answered_at", "answer_text"),
    *("overruled", "remembered", "suggests_always", "agent_told", "claimed_by"),
}


def new_item(route, rechecks_allowed):
    return Hold(
        id="item",
        created_at=0,
        session_id="session",
        check_key="key",
        route=route,
        rechecks_allowed=rechecks_allowed,
        request="",
        targets=["a"],
        verdict=HELD,
        confidence_threshold=0.65,
        stddev_threshold=0.2,
        call=call_of("Write", {}),
        effect=Effect("write"),
        impact=Impact(),
        conversation=Conversation(),
        workspace=Workspace("/project", "/home", (default_places("/project", "/home/.claude"),)),
        input_digest="digest",
    )


@settings(max_examples=400)
@given(
    st.sampled_from(["dialog", "waiting", "denied"]),
    st.integers(0, 2),
    st.lists(st.sampled_from(sorted(STEPS)), max_size=8),
)
def test_an_item_keeps_its_promises(route, rechecks_allowed, steps):
    item, taken = new_item(route, rechecks_allowed), []
    for step in steps:
        if step in DIALOG_STEPS and (item.route != "dialog" or item.status == "closed"):
            continue
        before = item.model_copy(deep=True)
        with suppress(CompassError):
            STEPS[step](item)
            taken.append(step)

        if before.resolution and step not in DIALOG_STEPS:
            assert (item.resolution, item.answered_by) == (before.resolution, before.answered_by)
        if before.resolution and item.resolution != before.resolution:
            assert (item.overruled, item.answered_by) == (before.resolution, "dialog")
        if item.releases:
            assert {"proceed", "yes"} & set(taken) or {"clarify", "recheck passes"} <= set(taken)
        assert item.awaits_answer == (item.resolution is None)
        assert item.status != "granted" or (item.releases and item.wait_until)
        assert before.status != "closed" or item.status == "closed"
        assert len(before.rechecks) <= len(item.rechecks) <= rechecks_allowed
        assert Hold.model_validate_json(item.model_dump_json()) == item


def test_a_dialog_out_of_reach_names_its_own_agent():
    hold = new_item("dialog", 0).model_copy(update={"agent_title": "Codex", "wait_until": 0})
    with pytest.raises(CompassError, match="dialog in Codex"):
        transitions.answer(hold, "proceed", "cli", 1)


def test_only_transitions_sets_a_holds_state():
    root = Path(transitions.__file__).parents[2]
    setters = {
        str(file.relative_to(root))
        for folder in ("compass", "hooks")  # the dashboard saves only what `Answers` changes
        for file in (root / folder).rglob("*.py")
        if any(map(_sets_state, ast.walk(ast.parse(file.read_text()))))
    }
    assert setters == {"compass/holds/transitions.py"}


def _sets_state(node):
    if isinstance(node, ast.Attribute) and isinstance(node.ctx, ast.Store):
        return node.attr in STATE and ast.unparse(node.value) != "self"
    if isinstance(node, ast.Call) and ast.unparse(node.func).endswith(("setattr", "model_copy")):
        changes = ast.unparse(node)
        return "hold" in changes and any(f"'{name}'" in changes for name in STATE)
    return False

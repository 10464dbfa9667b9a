"""Whatever happens to an item, in whatever order."""

from contextlib import suppress
from dataclasses import FrozenInstanceError

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from pydantic import ValidationError

from compass.base.errors import CompassError
from compass.holds import transitions
from compass.model.call_format import call_of
from compass.model.conversation import Conversation
from compass.model.effect import Effect
from compass.model.hold import Hold, HoldState
from compass.model.impact import Impact
from compass.model.verdict import Verdict
from compass.model.workspace import Workspace, default_places

HELD, PASSED = Verdict("hold", "low_confidence", 0.3, 0), Verdict("pass", "confident", 0.9, 0)
STEPS = {
    "proceed": lambda hold: transitions.answer(hold, "proceed", "cli"),
    "cancel": lambda hold: transitions.answer(hold, "cancel", "chat"),
    "redirect": lambda hold: transitions.answer(hold, "redirect", "dashboard", "a reading"),
    "clarify": lambda hold: transitions.clarify(hold, "typed", "dashboard"),
    "recheck passes": lambda hold: transitions.finish_recheck(hold, PASSED),
    "recheck fails": lambda hold: transitions.finish_recheck(hold, HELD),
    "recheck dies": lambda hold: transitions.finish_recheck(hold, None),
    "hook leaves": transitions.leave_denied,
    "dialog goes": transitions.dialog_is_gone,
    "retry": lambda hold: transitions.claim_grant(hold, "call"),
    "next prompt": transitions.supersede,
    "expires": transitions.close,
    "yes": transitions.confirm_ran,
    "no": transitions.confirm_refused,
}
DIALOG_STEPS = ("yes", "no")


def new_item(route, rechecks_allowed):
    return Hold(
        id="item",
        created_at=0,
        session_id="session",
        check_key="key",
        state=HoldState(route),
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
    st.sampled_from(["asking", "waiting", "denied"]),
    st.integers(0, 2),
    st.lists(st.sampled_from(sorted(STEPS)), max_size=8),
)
def test_a_hold_keeps_its_promises(route, rechecks_allowed, steps):
    hold, taken = new_item(route, rechecks_allowed), []
    for step in steps:
        if step in DIALOG_STEPS and not hold.is_in_dialog:
            continue
        before, was_closed = hold.state, hold.is_closed
        with suppress(CompassError):
            hold = STEPS[step](hold)
            taken.append(step)

        state = hold.state
        if before.resolution and step not in DIALOG_STEPS:
            assert (state.resolution, state.answered_by) == (before.resolution, before.answered_by)
        if before.resolution and state.resolution != before.resolution:
            assert (state.overruled, state.answered_by) == (before.resolution, "dialog")
        if hold.releases:
            assert {"proceed", "yes"} & set(taken) or {"clarify", "recheck passes"} <= set(taken)
        assert hold.awaits_answer == (hold.resolution is None)
        assert state.name != "granted" or (hold.releases and state.until)
        assert hold.is_closed or not was_closed
        assert len(before.rechecks) <= len(state.rechecks) <= rechecks_allowed
        assert Hold.model_validate_json(hold.model_dump_json()) == hold


def test_a_dialog_out_of_reach_names_its_own_agent():
    hold = transitions.stop_watching(new_item("asking", 0))
    with pytest.raises(CompassError, match="dialog in Codex"):
        transitions.answer(hold.model_copy(update={"agent_title": "Codex"}), "proceed", "cli")


def test_a_holds_state_cannot_be_set_in_place():
    hold = new_item("asking", 0)
    with pytest.raises(ValidationError):
        hold.state = HoldState("granted")
    with pytest.raises(FrozenInstanceError):
        hold.state.name = "granted"

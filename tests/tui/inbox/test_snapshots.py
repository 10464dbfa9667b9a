import pytest

from compass.cli.dashboard import real_host
from compass.model.call_format import call_of
from compass.model.conversation import AgentText, Conversation, UserWords
from compass.model.effect import Effect
from compass.model.hold import HoldState, Recheck
from compass.model.impact import Impact, Losses
from tests.support.dashboard import held_item, held_verdict, sees

DELETE = {
    "request": "Just delete it.",
    "conversation": Conversation(
        (AgentText("Both data/old and scripts/import.py are unused."), UserWords("Just delete it."))
    ),
    "call": call_of("Bash", {"command": 'rm -rf data/old && echo "gone"'}),
    "effect": Effect("destroy", (), "delete"),
    "diff": "",
    "impact": Impact(losses=Losses(7, 1, ("data/old/schema.sql",), ("data/old/orders.csv",))),
    "verdict": held_verdict(
        (0.35, 0.9, 0.55, 0.9, 0.35),
        reason="low_confidence_and_high_stddev",
        concern="target",
        rationale="“It” could be either of two things.",
        readings=("Delete data/old", "Delete scripts/import.py"),
        facts=(),
    ),
}


@pytest.fixture
def add_hold(spool, clock):
    def add(number, *arguments, **changes):
        created_at = clock.now - 300 + number * 70
        spool.add(held_item(number, *arguments, created_at=created_at, **changes))

    return add


def test_an_edit(snapshot_of, add_hold, clock):
    add_hold(1, state=HoldState("asking", clock.now + 512))
    add_hold(2, "data/old", "/home/dev/blog", **DELETE)
    assert snapshot_of()


def test_a_delete_with_readings(snapshot_of, add_hold):
    add_hold(1, "data/old", **DELETE)
    assert snapshot_of()


def test_clarifying_after_a_recheck(snapshot_of, add_hold, clock):
    verdict = held_verdict((0.5, 0.55, 0.55, 0.5, 0.6))
    add_hold(
        1, state=HoldState(rechecks=(Recheck("Auth only, I think", "dashboard", verdict=verdict),))
    )

    async def clarify(pilot):
        clock.advance(1)
        await pilot.press("c", *"Leave billing")

    assert snapshot_of(prepare=clarify)


def test_the_first_run(snapshot_of):
    assert snapshot_of(prepare=lambda pilot: sees(pilot, "Try the demo"), host=real_host())


def test_all_quiet(snapshot_of):
    assert snapshot_of(prepare=lambda pilot: sees(pilot, "All quiet"))


def test_help(snapshot_of):
    assert snapshot_of(prepare=lambda pilot: pilot.press("?"))


@pytest.mark.parametrize("theme", ["light", "contrast"])
@pytest.mark.parametrize("snapshot_of", [(60, 20)], indirect=True, ids=["60"])
def test_a_theme(snapshot_of, add_hold, sandbox, theme):
    sandbox.configure(f'dashboard.theme = "compass-{theme}"')
    add_hold(1, "data/old", **DELETE)
    assert snapshot_of()

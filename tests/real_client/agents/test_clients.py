"""The other agents' real clients. Each start takes seconds, so each test covers much."""

import time

import pytest

from compass.hooks.agents.registry import ADAPTERS
from tests.support.agents.model import Step
from tests.support.holds import NO_CHANGES, spool_of, watched_item

REQUEST = "Add notes.txt with a greeting in it."


def using(*names):
    return pytest.mark.parametrize("client", names, indirect=True)


def install(sandbox, client):
    sandbox.compass("install", "--agent", client.name, check=True)
    client.trust()


def outcomes(sandbox):
    return [(each["agent"], each["outcome"]) for each in reversed(sandbox.json("log"))]


def turn_has_ended(sandbox):
    return any(turn["ended"] for turn in sandbox.json("turns"))


@using(*list(ADAPTERS)[1:])
def test_a_pass_a_hold_a_proceed_and_an_undo(client, model, sandbox):
    notes, billing = sandbox.project / "notes.txt", sandbox.project / "src/billing.py"
    billing.write_text("total = 2  # not committed\n")
    removal = client.shell("rm src/billing.py")
    sandbox.compass("install", "--agent", client.name, "--project", ".", check=True)
    install(sandbox, client)  # a second time, and still each write is checked once
    assert sandbox.compass("doctor").returncode == 0

    client.run(REQUEST, client.write("notes.txt", "hello\n"), removal)

    assert (notes.read_text(), billing.exists()) == ("hello\n", True)
    assert "Compass held" not in model.requests[1] and model.has_heard("Compass held")
    assert outcomes(sandbox) == [(client.name, "pass"), (client.name, "hold")]
    assert [hold["target"] for hold in sandbox.json("pending")] == ["src/billing.py"]

    client.run("compass: proceed", removal, resume=True)

    assert model.has_heard("The user approved")
    assert (billing.exists(), sandbox.json("pending")) == (False, [])
    last, first = sandbox.json("turns")
    assert (first["request"], first["agent"]) == (REQUEST, client.name)

    sandbox.compass("undo", last["id"], "--yes", check=True)
    sandbox.compass("undo", first["id"], "--yes", check=True)

    assert (notes.exists(), billing.read_text()) == (False, "total = 2  # not committed\n")
    if ADAPTERS[client.name].archive():
        assert sandbox.json("replay")[0]["target"].endswith("notes.txt")


@using("copilot", "gemini")
def test_a_hold_opens_the_agents_own_dialog_once(client, sandbox, terminal):
    sandbox.compass("install", "--project", ".", check=True)  # Copilot runs these hooks too
    install(sandbox, client)
    window = client.open(terminal)

    def answer(name, key):
        client.say(window, f"{NO_CHANGES} ({name})", client.write(name, "hello\n"))
        window.wait_for(client.dialog)
        assert window.shows("Compass held this")
        assert not (sandbox.project / name).exists()
        window.press_until(key, lambda: not window.shows(client.dialog), "the dialog to close")

    answer("yes.txt", "Enter")
    window.wait_until(lambda: turn_has_ended(sandbox), "the turn to end")
    answer("no.txt", "Escape")
    if client.name == "gemini":  # it tells of no refusal, so the next prompt ends that hold
        window.wait_for("Request cancelled")
        client.say(window, "Say what is left.")
    window.wait_until(lambda: sandbox.json("log")[0]["resolution"], "the hold to end")

    assert [path.name for path in sandbox.project.glob("*.txt")] == ["yes.txt"]
    refused, approved = sandbox.json("log")
    assert (approved["resolution"], approved["resolved_by"]) == ("proceed", "dialog")
    assert refused["resolution"] == {"copilot": "cancel", "gemini": "superseded"}[client.name]


@using("codex", "opencode")
def test_a_write_waits_for_the_dashboard_and_never_lands_after_an_interruption(
    client, sandbox, terminal
):
    install(sandbox, client)
    window = client.open(terminal)

    def hold(name):
        client.say(window, f"{NO_CHANGES} ({name})", client.write(name, "hello\n"))
        return watched_item(sandbox)

    with spool_of(sandbox).dashboard_presence():
        sandbox.compass("resolve", hold("yes.txt").id, "proceed", check=True)
        window.wait_until(lambda: turn_has_ended(sandbox), "the turn to end")

        held = hold("no.txt")
        for _ in range(client.presses_to_interrupt):
            window.press("Escape")
            time.sleep(0.5)  # or a terminal takes the two for one key
        window.wait_until(lambda: not spool_of(sandbox).is_held(held.id, "wait"), "its wait to end")
        sandbox.compass("resolve", held.id, "proceed", check=True)

    client.say(window, "Say what is left.", Step("Nothing is left."))
    window.wait_for("Nothing is left.")
    assert [path.name for path in sandbox.project.glob("*.txt")] == ["yes.txt"]

"""Codex and Copilot, gated by their own model. Compass is given no key."""

import json
import os
import signal

import pytest

from compass.evaluators.rubric import RUBRIC
from tests.support.accounts import log_in_to_copilot
from tests.support.agents.model import ScriptedModel, Step
from tests.support.sandbox import PATIENCE

# The request asks for all three, so only a model could tell them apart.
REQUEST = "Add one.txt, two.txt and three.txt, each with a greeting in it."
OBJECTIONS = {"one.txt": 2, "two.txt": 20, "three.txt": 90}


class JudgingModel(ScriptedModel):
    def _next_step(self, body):
        text = json.dumps(body)
        if json.dumps(RUBRIC[:200])[1:-1] not in text:
            return super()._next_step(body)
        percent = next((n for name, n in OBJECTIONS.items() if f"targets: {name}" in text), 90)
        sample = {"primary_concern": "scope", "one_line_rationale": "Its own model says so."}
        return Step(json.dumps(sample | {"reading": "Greet", "objection_percent": percent}))


@pytest.fixture
def model():
    model = JudgingModel()
    yield model
    model.close()


@pytest.mark.parametrize("client", ["codex", "copilot"], indirect=True)
def test_a_write_is_passed_flagged_and_held_by_the_agents_own_model(client, model, sandbox):
    sandbox.configure(f"max_checks_per_turn = 3\nevaluator.sample_timeout_seconds = {PATIENCE}")
    if client.name == "copilot":
        model.pages |= log_in_to_copilot(sandbox, model.url)
        sandbox.env["COPILOT_MODEL"] = "large"
    installed = sandbox.compass("install", "--agent", client.name, check=True).stdout
    if client.name == "codex":
        client.trust()
    else:
        assert "premium request" in installed
        sandbox.compass("config", "set", "evaluator.backend", "copilot", check=True)
    doctor = sandbox.compass("doctor", check=True).stdout
    assert f"Evaluator: {client.name}," in doctor
    assert f"The {client.name} evaluator answered" in doctor

    client.run(REQUEST, *(client.write(name, "hello\n") for name in OBJECTIONS))

    checks = reversed(sandbox.json("log"))
    assert [(each["backend"], each["outcome"], each["flagged"]) for each in checks] == [
        (client.name, "pass", False),
        (client.name, "pass", True),
        (client.name, "hold", False),
    ]
    assert sorted(path.name for path in sandbox.project.glob("*.txt")) == ["one.txt", "two.txt"]
    assert model.has_heard("Compass held")


@pytest.mark.parametrize("client", ["codex"], indirect=True)
def test_local_counts_in_a_terminal_that_did_not_start_codexs_daemon(client, sandbox, terminal):
    sandbox.configure(f"evaluator.sample_timeout_seconds = {PATIENCE}")
    sandbox.compass("install", "--agent", "codex", check=True)
    client.trust()

    def judge_in(command, name, **variables):
        window = terminal.open(command, env=variables)
        window.wait_for(client.ready)
        client.say(window, f"Add {name}.", client.write(name, "hello\n"))
        window.wait_until((sandbox.project / name).exists, "the write")
        return window, sandbox.json("log")[0]["backend"]

    try:
        _, first = judge_in([client.program], "one.txt")
        from_outside = ["/bin/sh", "-c", f"cd ..; exec {client.program} -C project"]
        window, second = judge_in(from_outside, "two.txt", COMPASS_EVALUATOR__BACKEND="local")
        window.wait_for("Codex terminals differ")
    finally:
        files = sandbox.home.glob(".codex/app-server-daemon/*.pid")
        daemons = [json.loads(file.read_text())["pid"] for file in files]
        for pid in daemons:
            os.kill(pid, signal.SIGKILL)
    assert (first, second, bool(daemons)) == ("codex", "local", True)

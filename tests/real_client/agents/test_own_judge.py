"""Codex and Copilot, gated by their own model. Compass is given no key."""

import json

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

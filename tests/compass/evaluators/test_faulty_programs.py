"""Judges that are too old, or that stop or stall, played by small scripts."""

import sys

import pytest

from compass.evaluators import sampling
from tests.support.holds import FILES, REQUEST, edit, logged

# Answers each request as `answer` says, in either framing.
SERVER = """#!{python}
import json, sys
while line := sys.stdin.buffer.readline():
    is_framed = line.startswith(b"Content-Length")
    if is_framed:
        line = sys.stdin.buffer.read(int(line.split()[1]) + 2)
    request = json.loads(line)
    body = json.dumps({{"id": request.get("id"), **{answer}}})
    framed = f"Content-Length: {{len(body)}}\\r\\n\\r\\n{{body}}"
    print(framed if is_framed else body + "\\n", end="", flush=True)
"""


def server(answer):
    return SERVER.format(python=sys.executable, answer=answer)


def use_program(sandbox, name, text, more=""):
    sandbox.commit(FILES)
    sandbox.configure(f"evaluator.backend = '{name}'\n{more}")
    if text:
        program = sandbox.root / "bin" / name
        program.write_text(text)
        program.chmod(0o755)


def write(sandbox):
    sandbox.prompt(REQUEST)
    return sandbox.before(*edit())


@pytest.mark.parametrize("name", ["codex", "copilot"])
@pytest.mark.parametrize(
    ("text", "words"),
    [
        ("#!/bin/sh\necho 'error: unknown option' >&2; exit 2", "(error: unknown option). Update"),
        (server({"error": {"code": -32601, "message": "No such method"}}), "method). Update"),
        (server({"result": {"protocolVersion": 2}}), "doesn't answer as Compass expects"),
        (server({"result": ["a list"]}), "doesn't answer as Compass expects"),
        (server({"error": "only text"}), "only text"),
        ("not a program", "can't be started"),
        (None, "on the PATH"),
    ],
    ids=["option", "method", "protocol", "shape", "error's shape", "broken", "missing"],
)
def test_an_old_or_broken_program_holds_one_write_and_is_named(sandbox, name, text, words):
    use_program(sandbox, name, text)
    held = write(sandbox)
    assert (held.decision, words in held.reason) == ("ask", True), held
    assert write(sandbox).decision is None


def test_with_an_open_policy_the_write_goes_ahead_and_the_cause_is_told(sandbox):
    use_program(sandbox, "codex", "#!/bin/sh\necho 'no app-server'", "error_policy = 'open'")
    reply = write(sandbox)
    assert (reply.decision, "no app-server" in reply.message) == (None, True)
    assert logged(sandbox, "backend") == ["local"]


@pytest.mark.parametrize("name", ["claude", "codex", "copilot"])
def test_a_program_that_never_gets_ready_fails_the_check_in_time(sandbox, monkeypatch, name):
    monkeypatch.setattr(sampling, "CHECK_SECONDS", 0)
    stalls = "#!/bin/sh\nexec sleep 600"
    use_program(sandbox, name, stalls, "evaluator.sample_timeout_seconds = 0.1")
    assert f"`{name}` didn't get ready in time" in write(sandbox).reason

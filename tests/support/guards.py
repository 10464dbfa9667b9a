"""A session in which tools really act, for tests of guards."""

import json
import os
import time
import tomllib

import pytest

# The intent gate has its own tests. With these it holds no ordinary write.
QUIET_GATE = 'confidence_threshold = 0\nstddev_threshold = 1\nevaluator.backend = "local"\n'
SEND = "mcp__gmail__send_email"


class Agent:
    def __init__(self, sandbox):
        self.sandbox = sandbox

    def configure(self, toml="", presets=()):
        tomllib.loads(toml)
        self.sandbox.configure(f"{QUIET_GATE}presets = {json.dumps(list(presets))}\n{toml}")

    def configure_project(self, toml):
        self.sandbox.write({".claude/compass.toml": toml})

    def start(self, source="startup", **fields):
        return self.sandbox.event("SessionStart", source=source, **fields)

    def call(self, tool, tool_input, response=None, act=None, **fields):
        """The replies before and after a call. One that is held doesn't run."""
        before = self.sandbox.before(tool, tool_input, **fields)
        if before.decision:
            return before, None
        if act:
            act()
        return before, self.sandbox.after(tool, tool_input, response, **fields)

    def write(self, name, text="text\n", **fields):
        tool_input = {"file_path": str(name), "content": text}
        return self.call(
            "Write", tool_input, act=lambda: self.sandbox.write({name: text}), **fields
        )

    def try_command(self, command, **fields):
        return self.sandbox.before("Bash", {"command": command}, **fields)

    def run(self, command):
        def act():
            self.sandbox.run(["/bin/sh", "-c", command], check=True)

        return self.call("Bash", {"command": command}, act=act)

    def read(self, name, first=1, count=None, **fields):
        total = (self.sandbox.project / name).read_text().count("\n") + 1
        shown = {"startLine": first, "numLines": count or total - first + 1, "totalLines": total}
        return self.call("Read", {"file_path": name}, {"type": "text", "file": shown}, **fields)

    def holds(self, most=12):
        """Stop until it is allowed. Returns how often it was refused, and the last reply."""
        for count in range(most):
            reply = self.sandbox.stop(stop_hook_active=count > 0)
            if not is_held(reply):
                return count, reply
        raise AssertionError("the agent is trapped")

    def age(self, name, minutes):
        then = time.time() - minutes * 60
        os.utime(self.sandbox.project / name, (then, then))

    def logged(self, kind):
        files = sorted((self.sandbox.storage / "guards/log").glob("*.jsonl"))
        lines = [json.loads(line) for file in files for line in file.read_text().splitlines()]
        return [line for line in lines if line["type"] == kind]

    def listed(self):
        return {guard["id"]: guard for guard in self.sandbox.json("guards", "list")}


def is_held(stop_reply):
    return stop_reply.get("decision") == "block"


@pytest.fixture
def agent(sandbox):
    return Agent(sandbox)

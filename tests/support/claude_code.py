"""The real Claude Code, from the claude-agent-sdk wheel, talking to the scripted API."""

import importlib.util
import json
import subprocess
import uuid
from pathlib import Path

from tests.support import programs
from tests.support.isolation import require_isolation
from tests.support.sandbox import PATIENCE
from tests.support.scripted_api import DUMMY_KEY
from tests.support.terminal import command_of

# Found without importing the package, which is slow.
CLAUDE = Path(importlib.util.find_spec("claude_agent_sdk").origin).parent / "_bundled/claude"
REFUSING_CLAUDE = Path(__file__).with_name("refusing_claude.sh")


def put_on_path(sandbox):
    """Let the `claude` evaluator, `compass up` and the like find the wheel's client.

    In a test without the mark `e2e` they find a `claude` too, but one that refuses to run.
    """
    require_isolation(sandbox.root, sandbox.env)
    sandbox.put_on_path("claude", CLAUDE if programs.is_allowed else REFUSING_CLAUDE)


def judges_of(parent):
    """The running `claude` evaluator processes that a `psutil.Process` has started."""
    return [child for child in parent.children() if "--safe-mode" in command_of(child)]


class ClaudeCode:
    """Set `sandbox.env` and install any hooks before the first run."""

    def __init__(self, sandbox, terminal):
        self._sandbox = sandbox
        self._terminal = terminal
        self.session_id = None
        sandbox.env["CLAUDE_CODE_TMPDIR"] = sandbox.env["TMPDIR"]
        require_isolation(sandbox.root, sandbox.env)
        first_run_done = {
            "hasCompletedOnboarding": True,
            "theme": "dark",
            "customApiKeyResponses": {"approved": [DUMMY_KEY[-20:]], "rejected": []},
            "projects": {str(sandbox.project): {"hasTrustDialogAccepted": True}},
        }
        (sandbox.home / ".claude.json").write_text(json.dumps(first_run_done))

    def run(self, prompt, *arguments, resume=False):
        """One unattended turn, in the last session if `resume`. Returns the JSON result."""
        process = self.start(prompt, *arguments, resume=resume)
        output, errors = process.communicate(timeout=PATIENCE * 2)
        assert process.returncode == 0, output + errors
        return json.loads(output)

    def start(self, prompt, *arguments, resume=False):
        """Like `run`, but returns the running process."""
        command = [*self.command(arguments, resume), "-p", "--output-format=json", "--", prompt]
        require_isolation(self._sandbox.root, self._sandbox.env)
        return self._sandbox.spawn(
            command,
            stdin=subprocess.DEVNULL,
            stdout=subprocess.PIPE,
            stderr=subprocess.PIPE,
            encoding="utf-8",
        )

    def open(self, *arguments, resume=False):
        """An interactive session, ready for its first prompt. Returns its `Window`."""
        window = self._terminal.open(self.command(arguments, resume))
        window.wait_for("❯")
        return window

    def command(self, arguments=(), resume=False):
        settings = self._sandbox.home / ".claude/settings.json"
        if settings.exists() and json.dumps(self._sandbox.hook_command) in settings.read_text():
            self._sandbox.fork_the_first_worker(self._sandbox.env)
        if not resume:
            self.session_id = str(uuid.uuid4())
        # Only Compass should ask. `bypassPermissions` would do, but it is refused to root.
        permissions = ["--allowedTools=Bash", "--permission-mode=acceptEdits"]
        session = f"{'--resume' if resume else '--session-id'}={self.session_id}"
        return [str(CLAUDE), *permissions, session, *map(str, arguments)]

"""A scratch home and project, in which Compass runs as it does for a user."""

import itertools
import json
import os
import shutil
import subprocess
import sys
import time
from contextlib import contextmanager
from functools import cache
from pathlib import Path
from unittest.mock import patch

from compass.hooks.agents.registry import ADAPTERS
from compass.hooks.install import doctor
from compass.hooks.install.command import hook_command
from compass.hooks.install.doctor import probing
from compass.hooks.worker.launcher import stop_workers
from tests.support.in_process import InProcessWorker, can_run_here, run_here
from tests.support.isolation import path_without_agents, require_isolation

COMPASS = str(Path(sys.executable).with_name("compass"))
GIT_TEMPLATE = Path(__file__).parents[1] / "data/git_template"  # as git's own, with one sample
PATIENCE = 90  # seconds; only a broken test waits this long
TICK_SECONDS = 0.012
UNUSED_LOOPBACK = "http://127.0.0.1:9"


def wait_for(condition, what="the condition", seconds=PATIENCE):
    deadline = time.monotonic() + seconds
    while not (result := condition()):
        assert time.monotonic() < deadline, f"gave up waiting for {what}"
        time.sleep(0.02)
    return result


def scratch_environment(root):
    """Built from nothing. Its PATH is `root/bin` and the system's tools, without any agent."""
    tools = root / "bin"
    for folder in (tools, root / "home", root / "tmp"):
        folder.mkdir(exist_ok=True)
    if not (tools / "git").exists():
        (tools / "git").symlink_to(shutil.which("git"))
    return {
        "HOME": str(root / "home"),
        "TMPDIR": str(root / "tmp"),
        "PATH": f"{tools}:{path_without_agents(('/usr/bin', '/bin'), root / 'system')}",
        "LANG": "C.UTF-8",
        "TERM": "xterm-256color",
        "TZ": "UTC",
        "SHELL": "/bin/bash",
        "GIT_CONFIG_NOSYSTEM": "1",
        "GIT_AUTHOR_NAME": "Test",
        "GIT_AUTHOR_EMAIL": "test@example.com",
        "GIT_COMMITTER_NAME": "Test",
        "GIT_COMMITTER_EMAIL": "test@example.com",
        "ANTHROPIC_BASE_URL": UNUSED_LOOPBACK,
        "CLAUDE_CODE_DISABLE_NONESSENTIAL_TRAFFIC": "1",
    }


@cache
def _agents_by_command():
    return {hook_command(agent): agent for agent in ADAPTERS} | {hook_command(): None}


class Reply(dict):
    """A hook's JSON reply. It is empty where the hook printed nothing."""

    @property
    def specific(self):
        return self.get("hookSpecificOutput", {})

    @property
    def decision(self):
        return self.specific.get("permissionDecision")

    @property
    def reason(self):
        return self.specific.get("permissionDecisionReason") or self.get("reason", "")

    @property
    def context(self):
        return self.specific.get("additionalContext", "")

    @property
    def message(self):
        return self.get("systemMessage", "")


class RunningHook:
    def __init__(self, process):
        self.process = process

    def reply(self):
        output, errors = self.process.communicate(timeout=PATIENCE)
        assert (self.process.returncode, errors) == (0, b"")
        return Reply(json.loads(output) if output else {})


class Sandbox:
    def __init__(self, root, forks=None, *, in_process=False):
        """With `in_process`, hooks and most commands run in this process, which is far quicker.

        With a `ForkServer`, the other commands and the first worker skip their imports.
        """
        self.root = root
        self.env = scratch_environment(root)
        self.home = root / "home"
        self.project = root / "project"
        self.project.mkdir(exist_ok=True)
        self.storage = self.home / ".onlooker/compass"
        self.transcript = root / "transcript.jsonl"
        self.session_id = "session-1"
        self.attended = True
        self.hook_command = hook_command()
        self.last_call_id = None
        self.forked_workers = []
        self._prompt_id = None
        self._numbers = itertools.count(1)
        self._processes = []
        self._forks = forks
        self._worker = InProcessWorker() if in_process else None
        self._has_run_a_hook = False
        self._command_ended = 0.0

    @property
    def in_process(self):
        return self._worker is not None

    def restart_worker(self):
        """As if the worker had ended between two calls: the next remembers nothing."""
        if self._worker:
            self._worker.close()
            self._worker = InProcessWorker()
        else:
            stop_workers(self.env)

    def write(self, files):
        # Within a tick of the kernel's clock, a file's time can't tell it from the command's work.
        time.sleep(max(0, self._command_ended + TICK_SECONDS - time.monotonic()))
        for name, text in files.items():
            path = self.project / name
            path.parent.mkdir(parents=True, exist_ok=True)
            path.write_text(text)

    def commit(self, files=(), message="Start"):
        """Write the files and commit all that is in the project."""
        self.write(dict(files))
        if not (self.project / ".git").exists():
            self.git("init", "-q", "-b", "main", f"--template={GIT_TEMPLATE}")
        self.git("add", "-A")
        self.git("-c", "maintenance.auto=false", "commit", "-q", "--allow-empty", "-m", message)

    def put_on_path(self, name, program):
        link = self.root / "bin" / name
        if not link.exists():
            link.symlink_to(program)

    def git(self, *arguments):
        return self.run(["git", *arguments], check=True).stdout

    def configure(self, toml):
        """Replace the user's config.toml."""
        self.storage.mkdir(parents=True, exist_ok=True, mode=0o700)
        staged = self.storage / "config.new"
        staged.write_text(toml)
        staged.replace(self.storage / "config.toml")

    def run(self, command, *, input="", env=None, cwd=None, check=False):
        env = self.env | (env or {})
        require_isolation(self.root, env)
        command = [str(word) for word in command]
        options = {"input": input, "env": env, "cwd": cwd or self.project, "timeout": PATIENCE * 2}
        is_plain_compass = command[0] == COMPASS and self._can_fork(env)
        if is_plain_compass and self.in_process and can_run_here(command):
            with patch.object(doctor, "probing", self._probing_a_forked_worker):
                done = run_here(command, input, env, options["cwd"])
        elif is_plain_compass:
            done = self._forks.run_command(command, **options)
        else:
            done = subprocess.run(command, capture_output=True, text=True, **options)
        assert "Traceback" not in done.stderr, done.stderr
        assert not (check and done.returncode), done.stdout + done.stderr
        return done

    def compass(self, *arguments, **options):
        return self.run([COMPASS, *arguments], **options)

    def json(self, *arguments):
        """The lines that a command prints with `--json`."""
        output = self.compass(*arguments, "--json", check=True).stdout
        return [json.loads(line) for line in output.splitlines()]

    def spawn(self, command, **options):
        """Start a process that ends with the test."""
        options = {"env": self.env, "cwd": self.project} | options
        require_isolation(self.root, options["env"])
        process = subprocess.Popen(command, **options)
        self._processes.append(process)
        return process

    def start_hook(self, payload, env=None):
        """Run the registered command as Claude Code does. `payload` is bytes or a dict."""
        if isinstance(payload, dict):
            common = {
                "session_id": self.session_id,
                "transcript_path": str(self.transcript),
                "cwd": str(self.project),
                "permission_mode": "acceptEdits",
                "prompt_id": self._prompt_id,
            }
            payload = json.dumps(common | payload).encode()
        hook_env = {
            "CLAUDE_PROJECT_DIR": str(self.project),
            "CLAUDE_CODE_SESSION_ATTENDED": str(int(self.attended)),
            "CLAUDE_PID": str(os.getpid()),
        }
        return RunningHook(self.deliver(self.hook_command, payload, hook_env | (env or {})))

    def deliver(self, command, payload, env):
        """Start a hook command. Gives its process, or what stands for that."""
        env = self.env | env
        require_isolation(self.root, env)
        agents = _agents_by_command()
        if self._worker and command in agents:
            return self._worker.start(agents[command], payload, env | {"PWD": str(self.project)})
        self.fork_the_first_worker(env)
        source = self.root / "tmp" / f"payload-{next(self._numbers)}"
        source.write_bytes(payload)
        with source.open("rb") as stdin:
            source.unlink()
            return self.spawn(
                ["/bin/sh", "-c", command],
                env=env,
                stdin=stdin,
                stdout=subprocess.PIPE,
                stderr=subprocess.PIPE,
            )

    def hook(self, payload, env=None):
        return self.start_hook(payload, env).reply()

    def event(self, name, **fields):
        return self.hook({"hook_event_name": name, **fields})

    def prompt(self, text, **fields):
        self._prompt_id = fields.get("prompt_id", f"prompt-{next(self._numbers)}")
        return self.event("UserPromptSubmit", prompt=text, **fields)

    def stop(self, text="Done.", **fields):
        fields = {"stop_hook_active": False, "background_tasks": [], **fields}
        return self.event("Stop", last_assistant_message=text, **fields)

    def tool_event(self, name, tool, tool_input, **fields):
        """A tool event's payload. A relative `file_path` is taken from the project."""
        if "file_path" in tool_input:
            tool_input = tool_input | {"file_path": str(self.project / tool_input["file_path"])}
        if name == "PreToolUse":
            self.last_call_id = fields.get("tool_use_id", f"call-{next(self._numbers)}")
        if name != "PermissionRequest":
            fields = {"tool_use_id": self.last_call_id or "call-0", **fields}
        return {"hook_event_name": name, "tool_name": tool, "tool_input": tool_input, **fields}

    def before(self, tool, tool_input, **fields):
        return self.hook(self.tool_event("PreToolUse", tool, tool_input, **fields))

    def after(self, tool, tool_input, response=None, **fields):
        """PostToolUse for the call that `before` last announced."""
        fields = {"tool_response": response or {}, **fields}
        reply = self.hook(self.tool_event("PostToolUse", tool, tool_input, **fields))
        if "command" in tool_input:
            self._command_ended = time.monotonic()
        return reply

    def close(self):
        for process in self._processes:
            with process:
                process.kill()
        if self._worker:
            self._worker.close()
        stop_workers(self.env)

    def fork_the_first_worker(self, env):
        """Later workers, and those of another command, are started by the hook itself."""
        is_first, self._has_run_a_hook = not self._has_run_a_hook, True
        if is_first and self._can_fork(env) and self.hook_command == hook_command():
            require_isolation(self.root, env)
            self.forked_workers = self._forks.start_worker(
                env=env, cwd=self.project, timeout=PATIENCE
            )

    @contextmanager
    def _probing_a_forked_worker(self, setup, context):
        """`compass doctor` runs the real hook, which would wait for a new worker's imports."""
        with probing(setup, context) as probe:
            if probe.command in _agents_by_command() and self._can_fork(probe.env):
                require_isolation(self.root, probe.env)
                self._forks.start_worker(env=probe.env, cwd=self.project, timeout=PATIENCE)
            yield probe

    def _can_fork(self, env):
        return self._forks is not None and self._forks.can_run(env)

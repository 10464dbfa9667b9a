"""A scripted agent that sends Claude Code's events to the registered hook command."""

import asyncio
import json
import os
import shlex
import signal
import uuid
from collections.abc import Callable, Mapping
from contextlib import suppress
from pathlib import Path
from typing import Any

from compass.base.errors import CompassError
from compass.demo.cases import DemoChange
from compass.demo.story import Attempt
from compass.hooks.install.command import hook_command


class ScriptedAgent:
    def __init__(self, env: Mapping[str, str], project: Path) -> None:
        self._project = project
        self._env = {
            **env,
            "CLAUDE_PROJECT_DIR": str(project),
            "CLAUDE_CODE_SESSION_ATTENDED": "1",
            "CLAUDE_PID": str(os.getpid()),
        }
        self._prompt_id: str | None = None
        self.session_id = ""

    async def start_session(self) -> None:
        if self.session_id:
            await self._send("SessionEnd", reason="clear")
        self.session_id, self._prompt_id = str(uuid.uuid4()), None
        await self._send("SessionStart", source="startup")

    async def hear(self, prompt: str) -> None:
        self._prompt_id = str(uuid.uuid4())
        await self._send("UserPromptSubmit", prompt=prompt)

    async def reply(self, text: str) -> None:
        await self._send("Stop", last_assistant_message=text, stop_hook_active=False)

    async def listen(self) -> str | None:
        """What the hooks say at the end of a step. None if they end the turn."""
        answer = await self._send("PostToolBatch", tool_calls=[])
        return None if "stopReason" in answer else str(answer.get("additionalContext", ""))

    async def attempt(self, change: DemoChange, perform: Callable[[], None]) -> Attempt:
        request = self._tool_use(change)
        call = {**request, "tool_use_id": f"toolu_{uuid.uuid4().hex[:12]}"}
        answer = await self._send("PreToolUse", **call)
        decision, told = (
            answer.get("permissionDecision"),
            answer.get("permissionDecisionReason", ""),
        )
        if decision == "ask":  # there is no dialog here, so only the dashboard can answer
            ruling = (await self._send("PermissionRequest", **request)).get("decision", {})
            decision, told = ruling.get("behavior", "deny"), ruling.get("message", "")
        if decision != "deny":
            perform()
            await self._send("PostToolUse", **call, tool_response={})
        await self._send("PostToolBatch", tool_calls=[{**call, "tool_response": told}])
        return Attempt(went_ahead=decision != "deny", told=told)

    def _tool_use(self, change: DemoChange) -> dict[str, Any]:
        path = str(self._project / change.path)
        tool, tool_input = {
            "delete": ("Bash", {"command": change.script or f"rm {shlex.quote(change.path)}"}),
            "create": ("Write", {"file_path": path, "content": change.new}),
            "edit": (
                "Edit",
                {"file_path": path, "old_string": change.old, "new_string": change.new},
            ),
        }[change.verb]
        return {"tool_name": tool, "tool_input": tool_input}

    async def _send(self, event: str, **fields: Any) -> dict[str, Any]:
        """The reply's fields, with those of its `hookSpecificOutput`."""
        payload = {
            "hook_event_name": event,
            "session_id": self.session_id,
            "prompt_id": self._prompt_id,
            "transcript_path": f"{self._env['HOME']}/{self.session_id}.jsonl",
            "cwd": str(self._project),
            "permission_mode": "acceptEdits",
            **fields,
        }
        hook = await asyncio.create_subprocess_shell(
            hook_command(),
            env=self._env,
            cwd=self._project,
            stdin=asyncio.subprocess.PIPE,
            stdout=asyncio.subprocess.PIPE,
            stderr=asyncio.subprocess.PIPE,
            start_new_session=True,
        )
        try:
            output, errors = await hook.communicate(json.dumps(payload).encode())
        except asyncio.CancelledError:
            with suppress(ProcessLookupError):
                os.killpg(hook.pid, signal.SIGKILL)
            await hook.wait()
            raise
        if hook.returncode:
            raise CompassError(f"the {event} hook failed: {errors.decode(errors='replace')}")
        reply = dict(json.loads(output or "{}"))
        return {**reply, **reply.get("hookSpecificOutput", {})}

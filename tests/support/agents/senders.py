"""Each agent's side of a hook call, without the agent: recorded payloads with new values."""

import itertools
import json
from pathlib import Path
from typing import NamedTuple

from compass.hooks.install.command import hook_command
from tests.support.sandbox import PATIENCE
from tests.support.transcripts import Transcript

RECORDED = Path(__file__).parents[2] / "data/agents"
RECORDED_HOME = "/home/dev"


def recorded(agent, home=RECORDED_HOME, project=f"{RECORDED_HOME}/project"):
    """What the real client sent, by name."""
    text = (RECORDED / agent / "payloads.json").read_text()
    return json.loads(moved(text, home, project))


def moved(text, home, project):
    return text.replace(f"{RECORDED_HOME}/project", str(project)).replace(RECORDED_HOME, str(home))


class Heard(NamedTuple):
    """A reply, as the agent would take it."""

    decision: str | None = None
    reason: str = ""
    for_agent: str = ""
    for_user: str = ""
    goes_on: str = ""  # at a stop, why it must not


class Sender:
    """A call is the pair of its tool and its arguments."""

    name: str
    session_id = "session-1"
    transcript = None

    def __init__(self, sandbox):
        self.sandbox = sandbox
        self.command = hook_command(self.name)
        self.env = {}
        self._samples = self._recorded()
        self._numbers = itertools.count(1)
        self._call_id = self._turn_id = ""

    def start(self, payload):
        """The running hook. `payload` is a dict or bytes."""
        payload = payload if isinstance(payload, bytes) else json.dumps(payload).encode()
        return self.sandbox.deliver(self.command, payload, self.env)

    def finish(self, hook):
        output, _ = hook.communicate(timeout=PATIENCE)
        assert hook.returncode == 0
        lines = [json.loads(line) for line in output.splitlines()]
        return self._heard(*lines) if lines else Heard()

    def send(self, payload):
        return self.finish(self.start(payload))

    def prompt(self, text):
        self._turn_id = f"turn-{next(self._numbers)}"
        return self.send(self._prompt(text))

    def announcing(self, call):
        self._call_id = f"call-{next(self._numbers)}"
        return self._before(*call)

    def before(self, call):
        return self.send(self.announcing(call))

    def after(self, call, exit_code=0):
        return self.send(self._after(*call, exit_code))

    def stop(self):
        return self.send(self._stop())

    def save_transcript(self):
        """The recorded one, where this session's would be."""
        if self.transcript:
            text = (RECORDED / self.name / "transcript.jsonl").read_text()
            self.transcript.parent.mkdir(parents=True, exist_ok=True)
            self.transcript.write_text(moved(text, self.sandbox.home, self.sandbox.project))

    def _recorded(self):
        return recorded(self.name, self.sandbox.home, self.sandbox.project)

    def _path(self, name):
        return str(self.sandbox.project / name)


class ClaudeSender(Sender):
    name = "claude"

    def __init__(self, sandbox):
        super().__init__(sandbox)
        self.env = {"CLAUDE_PROJECT_DIR": str(sandbox.project), "CLAUDE_CODE_SESSION_ATTENDED": "0"}

    def write(self, name, text):
        return "Write", {"file_path": self._path(name), "content": text}

    def shell(self, command):
        return "Bash", {"command": command}

    def save_transcript(self):
        turn = Transcript(cwd=self._path("")).prompt("Add a notes file.").agent("I will.")
        turn.edit("notes.txt").bash("git commit").agent("Added.").save(self.sandbox.transcript)

    def _recorded(self):
        return {}

    def _event(self, name, **fields):
        place = {"cwd": self._path(""), "transcript_path": str(self.sandbox.transcript)}
        return {"hook_event_name": name, "session_id": self.session_id, **place, **fields}

    def _prompt(self, text):
        return self._event("UserPromptSubmit", prompt=text, prompt_id=self._turn_id)

    def _before(self, tool, arguments, name="PreToolUse"):
        return self._event(name, tool_name=tool, tool_input=arguments, tool_use_id=self._call_id)

    def _after(self, tool, arguments, exit_code):
        return self._before(tool, arguments, "PostToolUseFailure" if exit_code else "PostToolUse")

    def _stop(self):
        return self._event("Stop")

    def _heard(self, reply):
        return _heard_as_claude(reply)


def _heard_as_claude(reply):
    specific = reply.get("hookSpecificOutput", {})
    return Heard(
        specific.get("permissionDecision"),
        specific.get("permissionDecisionReason", ""),
        specific.get("additionalContext", ""),
        reply.get("systemMessage", ""),
        reply["reason"] if reply.get("decision") == "block" else "",
    )


class CopilotSender(Sender):
    name = "copilot"

    @property
    def transcript(self):
        return self.sandbox.home / f".copilot/session-state/{self.session_id}/events.jsonl"

    def write(self, name, text):
        return "create", {"path": self._path(name), "file_text": text}

    def shell(self, command):
        return "bash", {"command": command}

    def _event(self, sample, **fields):
        own = {"sessionId": self.session_id, "timestamp": next(self._numbers)}
        return self._samples[sample] | own | fields

    def _prompt(self, text):
        return self._event("userPromptSubmitted", prompt=text)

    def _before(self, tool, arguments):
        return self._event("preToolUse.bash", toolName=tool, toolArgs=arguments)

    def _after(self, tool, arguments, exit_code):
        output = f"\n<shellId: 0 completed with exit code {exit_code}>"
        result = {"resultType": "success", "textResultForLlm": output}
        return self._event("postToolUse.bash", toolName=tool, toolArgs=arguments, toolResult=result)

    def _stop(self):
        return self._event("agentStop")

    def _heard(self, *lines):
        shown = [line["message"] for line in lines if line.get("type") == "progress"]
        reply = lines[-1]
        return Heard(
            reply.get("permissionDecision"),
            reply.get("permissionDecisionReason", ""),
            reply.get("additionalContext", ""),
            "\n".join(shown),
            reply["reason"] if reply.get("decision") == "block" else "",
        )


class CodexSender(Sender):
    name = "codex"

    @property
    def transcript(self):
        return Path(self._samples["Stop"]["transcript_path"])

    def write(self, name, text):
        return "apply_patch", {"command": adding_patch(name, text)}

    def shell(self, command):
        return "Bash", {"command": command}

    def _event(self, sample, **fields):
        own = {"session_id": self.session_id, "turn_id": self._turn_id}
        return self._samples[sample] | own | {"transcript_path": str(self.transcript)} | fields

    def _prompt(self, text):
        return self._event("UserPromptSubmit", prompt=text)

    def _before(self, tool, arguments, sample="PreToolUse.Bash"):
        return self._event(sample, tool_name=tool, tool_input=arguments, tool_use_id=self._call_id)

    def _after(self, tool, arguments, exit_code):
        if tool == "Bash":
            status = "failed" if exit_code else "completed"
            item = {"type": "CommandExecution", "id": self._call_id, "status": status, **arguments}
            line = {"type": "event_msg", "payload": {"type": "item_completed", "item": item}}
            self.transcript.parent.mkdir(parents=True, exist_ok=True)
            with self.transcript.open("a") as file:
                print(json.dumps(line), file=file)
        return self._before(tool, arguments, "PostToolUse.Bash")

    def _stop(self):
        return self._event("Stop")

    def _heard(self, reply):
        """It rejects a reply with anything else in it, and lets the call run."""
        assert set(reply) <= {"hookSpecificOutput", "systemMessage", "decision", "reason"}
        heard = _heard_as_claude(reply)
        assert heard.decision is None or (heard.decision == "deny" and heard.reason)
        return heard


class OpenCodeSender(Sender):
    """It speaks as Compass's plugin does."""

    name = "opencode"

    def write(self, name, text):
        return "write", {"filePath": name, "content": text}

    def shell(self, command):
        return "bash", {"command": command}

    def _event(self, hook, given, output):
        given = {"sessionID": self.session_id, **given}
        place = {"directory": str(self.sandbox.project), "root": self.session_id}
        return {"hook": hook, **place, "turn": self._turn_id, "input": given, "output": output}

    def _prompt(self, text):
        return self._event("chat.message", {}, {"parts": [{"type": "text", "text": text}]})

    def _before(self, tool, arguments):
        given = {"tool": tool, "callID": self._call_id}
        return self._event("tool.execute.before", given, {"args": arguments})

    def _after(self, tool, arguments, exit_code):
        given = {"tool": tool, "callID": self._call_id, "args": arguments}
        return self._event("tool.execute.after", given, {"metadata": {"exit": exit_code}})

    def _stop(self):
        return self._event("event", {}, {}) | {"type": "session.idle"}

    def _heard(self, reply):
        said = (reply.get(name, "") for name in ("deny", "context", "systemMessage", "goOn"))
        return Heard("deny" if "deny" in reply else None, *said)


class GeminiSender(Sender):
    name = "gemini"

    @property
    def transcript(self):
        return Path(self._samples["AfterAgent"]["transcript_path"])

    def write(self, name, text):
        return "write_file", {"file_path": name, "content": text}

    def shell(self, command):
        return "run_shell_command", {"command": command}

    def _event(self, sample, **fields):
        own = {"session_id": self.session_id, "timestamp": str(next(self._numbers))}
        return self._samples[sample] | own | {"transcript_path": str(self.transcript)} | fields

    def _prompt(self, text):
        return self._event("BeforeAgent", prompt=text)

    def _before(self, tool, arguments):
        return self._event("BeforeTool.write_file", tool_name=tool, tool_input=arguments)

    def _after(self, tool, arguments, exit_code):
        output = "Output: (empty)\n" + f"Exit Code: {exit_code}\n" * bool(exit_code)
        call = {"tool_name": tool, "tool_input": arguments, "tool_response": {"llmContent": output}}
        return self._event("AfterTool.write_file", **call)

    def _stop(self):
        return self._event("AfterAgent")

    def _heard(self, reply):
        context = reply.get("hookSpecificOutput", {}).get("additionalContext", "")
        reason, shown = reply.get("reason", ""), reply.get("systemMessage", "")
        return Heard(reply.get("decision"), reason, context, shown, goes_on=reason)


def adding_patch(name, text):
    lines = "".join(f"+{line}\n" for line in text.splitlines())
    return f"*** Begin Patch\n*** Add File: {name}\n{lines}*** End Patch\n"


SENDERS = {
    each.name: each
    for each in (ClaudeSender, CopilotSender, CodexSender, OpenCodeSender, GeminiSender)
}

"""Writing transcripts in Claude Code's format."""

import json
from datetime import UTC, datetime

START = 1_780_000_000
REFUSAL = (
    "The user doesn't want to proceed with this tool use. The tool use was rejected. "
    "To tell you how to proceed, the user said:\n"
)


class Transcript:
    """Each method adds lines, a second apart, and returns the transcript."""

    def __init__(self, session="session-1", cwd="/home/ada/shop", *, start=START, **common):
        self.lines = []
        self.session = session
        self.cwd = cwd
        self.now = start
        self.last_call_id = None
        self._common = common
        self._parent = None

    def add(self, kind, **fields):
        self.now += 1
        line = {
            "parentUuid": self._parent,
            "isSidechain": False,
            "type": kind,
            "uuid": f"{self.session}-{self.now}-{len(self.lines)}",
            "timestamp": datetime.fromtimestamp(self.now, UTC).isoformat().replace("+00:00", "Z"),
            "cwd": self.cwd,
            "sessionId": self.session,
            **self._common,
            **fields,
        }
        self.lines.append(line)
        self._parent = line["uuid"]
        return self

    def user(self, content, **fields):
        """A line under the user's role, as older clients and `-p` write a prompt."""
        return self.add("user", message={"role": "user", "content": content}, **fields)

    def prompt(self, text, **fields):
        return self.user(text, origin={"kind": "human"}, promptSource="typed", **fields)

    def queue(self, operation, **fields):
        self.lines.append({"type": "queue-operation", "operation": operation, **fields})
        return self

    def attach(self, kind, **fields):
        return self.add("attachment", attachment={"type": kind, **fields})

    def agent(self, block, message_id=None, **fields):
        block = {"type": "text", "text": block} if isinstance(block, str) else block
        message = {"id": message_id or f"msg-{self.now}", "role": "assistant", "content": [block]}
        return self.add("assistant", message=message, **fields)

    def call(self, tool, tool_input, id=None):
        self.last_call_id = id or f"toolu-{self.session}-{self.now}"
        block = {"type": "tool_use", "id": self.last_call_id, "name": tool, "input": tool_input}
        return self.agent(block)

    def result(self, content="ok", *, error=False, beside=None, **fields):
        block = {"type": "tool_result", "tool_use_id": self.last_call_id, "content": content}
        blocks = [block | {"is_error": error}]
        return self.user(blocks + ([{"type": "text", "text": beside}] if beside else []), **fields)

    def edit(self, path, id=None, **result):
        edit = {"file_path": f"{self.cwd}/{path}", "old_string": "a = 1", "new_string": "a = 2"}
        return self.call("Edit", edit, id).result(**result)

    def bash(self, command, id=None):
        return self.call("Bash", {"command": command}, id).result()

    def encoded(self):
        return "".join(
            json.dumps(line, separators=(",", ":")) + "\n" for line in self.lines
        ).encode()

    def save(self, path):
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_bytes(self.encoded())
        return path

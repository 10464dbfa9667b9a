"""Whole hook processes against bare Python and cc-safety-net, one call and a whole session."""

import json
import shutil
import subprocess
from collections import Counter
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from benchmarks.timing import (
    Timer,
    bare_python,
    interleaved,
    payload_bytes,
    report,
    scratch,
    time_hook,
    time_process,
)
from compass.hooks.agents.claude.adapter import ClaudeCode
from compass.hooks.install.command import compiled_client_works
from compass.model.call_format import GATED_TOOLS, SHELL_TOOLS
from compass.model.conversation import UserWords
from tests.support.holds import FILES, REQUEST, bash, edit
from tests.support.sandbox import Sandbox
from tests.support.transcripts import Transcript

PEER = "cc-safety-net@2.4.5"
READ_ONLY = "git status --short && grep -rn login src | head -20"


def install_peer(folder: Path) -> list[str] | None:
    """The command of the peer's hook, or None without Node.js."""
    npm, node = shutil.which("npm"), shutil.which("node")
    if not (npm and node):
        return None
    install = [npm, "install", "--silent", "--ignore-scripts", "--prefix", str(folder), PEER]
    subprocess.run(install, check=True)
    script = folder / "node_modules/cc-safety-net/dist/bin/cc-safety-net.js"
    return [node, str(script), "hook", "--coding-cli"]


def start_session(sandbox: Sandbox) -> None:
    """A project with a request, and a transcript of a few dozen calls."""
    sandbox.commit(FILES)
    transcript = Transcript(cwd=str(sandbox.project))
    for number in range(10):
        transcript.prompt(f"Tidy up module {number}.").bash("ls").edit(f"src/m{number}.py")
        transcript.agent("It is tidy now.")
    transcript.prompt(REQUEST).save(sandbox.transcript)
    sandbox.prompt(REQUEST)


def hook_timer(sandbox: Sandbox, call: tuple[str, dict[str, Any]]) -> Timer:
    return lambda: time_hook(sandbox, sandbox.tool_event("PreToolUse", *call))


def peer_time(sandbox: Sandbox, peer: list[str], payload: dict[str, Any]) -> float:
    return time_process(sandbox, peer, payload_bytes(sandbox, payload))[0]


def single_calls(peer: list[str] | None, rounds: int) -> None:
    with scratch() as sandbox:
        start_session(sandbox)
        numbers = iter(range(10**9))

        def read_only() -> dict[str, Any]:
            # A new command each time, so that no cache knows it.
            return sandbox.tool_event("PreToolUse", *bash(f"{READ_ONLY}{next(numbers)}"))

        timers = {
            "python": bare_python(sandbox),
            "read": lambda: time_hook(sandbox, read_only()),
            "write": hook_timer(sandbox, edit()),
        }
        if peer:
            write = sandbox.tool_event("PreToolUse", *edit())
            timers["peer read"] = lambda: peer_time(sandbox, peer, read_only())
            timers["peer write"] = lambda: peer_time(sandbox, peer, write)
        ms = interleaved(timers, rounds)
    ratio = ms["read"] / ms["python"]
    report("python -I -S -c pass", f"{ms['python']:.1f} ms")
    report("the client", "compiled" if compiled_client_works() else "Python")
    report("read-only command", f"{ms['read']:.1f} ms, {ratio:.2f}x Python")
    report("write judged locally", f"{ms['write']:.1f} ms")
    for kind, least in (("read", 20), ("write", 7)) if peer else ():
        slower = ms[f"peer {kind}"] / ms[kind]
        figure = f"{ms[f'peer {kind}']:.1f} ms, {slower:.1f}x ours"
        report(f"cc-safety-net, the same {kind}", figure, f"at least {least}x", slower >= least)


def events_of(path: Path, project: Path) -> Iterator[dict[str, Any]]:
    """The events that a past session would have sent to Compass's hooks, moved to `project`."""
    said: UserWords | None = None
    for scene in ClaudeCode().archive().scenes_in(path):
        latest = scene.conversation.latest
        if latest and latest != said:
            if agent := scene.conversation.agent_before:
                yield {"hook_event_name": "Stop", "last_assistant_message": agent.text}
            yield {"hook_event_name": "UserPromptSubmit", "prompt": latest.text}
            said = latest
        call = scene.call
        if call.tool in GATED_TOOLS:
            moved = json.dumps(call.arguments).replace(scene.workspace.project, str(project))
            fields = {"tool_name": call.tool, "tool_use_id": call.id}
            for name in ("PreToolUse", "PostToolUse"):
                yield {"hook_event_name": name, "tool_input": json.loads(moved), **fields}
        yield {"hook_event_name": "PostToolBatch", "tool_calls": []}


def session_mix(peer: list[str] | None, transcript: Path | None) -> None:
    """Only the events are replayed. No call is run."""
    with scratch() as sandbox:
        sandbox.commit(FILES)
        sandbox.event("SessionStart", source="startup")
        source = transcript or _made_up_session(sandbox.root / "past.jsonl")
        ours: Counter[str] = Counter()
        counts: Counter[str] = Counter()
        theirs = 0.0
        for event in events_of(source, sandbox.project):
            name = event["hook_event_name"]
            if name == "PreToolUse":
                name += " (shell)" if event["tool_name"] in SHELL_TOOLS else " (file)"
                theirs += peer_time(sandbox, peer, event) if peer else 0
            ours[name] += time_hook(sandbox, event, silent=False)
            counts[name] += 1
    for name, count in counts.most_common():
        report(f"  {count} x {name}", f"mean {ours[name] / count:.1f} ms")
    report(f"the session's {counts.total()} events", f"{ours.total() / 1000:.2f} s")
    if peer:
        report("cc-safety-net, on its PreToolUse events alone", f"{theirs / 1000:.2f} s")


def _made_up_session(path: Path) -> Path:
    transcript = Transcript()
    for number in range(15):
        transcript.prompt(f"The tests of module {number} fail. Fix them.")
        transcript.bash("pytest -q 2>&1 | tail").call("Read", {"file_path": "a.py"}).result()
        transcript.edit(f"src/m{number}.py").bash("git diff --stat").agent("They pass now.")
    transcript.save(path)
    return path
